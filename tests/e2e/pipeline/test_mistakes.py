"""A mistake in the file is exit 2 before anything runs, with its place and what to do."""

import pytest

CANARY = '[steps.canary]\nrun = "touch ran"\n'
AXIS = '[axes]\npython = ["3.11", "3.12"]\n'


def refusal(felloe, text, *args):
    felloe.pipeline(text + "\n" + CANARY)
    done = felloe("run", *args, status=2)
    assert not (felloe.folder / "ran").exists()
    assert not (felloe.folder / ".felloe").exists()
    return done.stderr


def test_an_unknown_key_gets_its_line_a_caret_and_a_suggestion(felloe):
    assert refusal(felloe, '[steps.a]\nwheel.pyhton = "3.12"') == (
        "error: unknown key 'wheel.pyhton'\n"
        " --> felloe.toml:3:7\n"
        "  |\n"
        '3 | wheel.pyhton = "3.12"\n'
        "  |       ^^^^^^ did you mean 'python'?\n"
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[axes]\npython = [3.10]", 'write "3.10"'),
        ("[steps.a]\nwheel.python = 3.10", 'write "3.10"'),
        ("[params]\np = { default = 3.10 }", 'write "3.10"'),
        (AXIS + '[steps.a]\neach = ["python"]\nwhen = { python = 3.10 }', 'write "3.10"'),
        ("[steps.a]\nwheel.python = 3.10.1", "go in quotes"),
        ('[steps.a]\nrun = "x"\ncpus = "2"', "remove the quotes"),
        ('[steps.a]\nrun = "x"\ncpus = 0', "must be from 1"),
        ("[steps.a]\nrun = 5", "must be a string"),
        ('[steps.a]\nrun = ["a", "b"]', "must be a string, not a list"),
        ('[steps.a]\nrun = "x"\ntimeout = 90', 'write "90s"'),
        ('[steps.a]\nrun = "x"\ntimeout = "soon"', "a duration"),
        ('[steps.a]\nrun = "x"\nenv.A = 2024-01-01', "not a date"),
        ('[steps]\na = "echo"', "must be a table"),
        ('[steps.a]\nrun = "x"\n[steps.a.override]\nrun = "y"', "[[double brackets]]"),
        ('[steps.a]\nrun = "x"\n[[steps.a.override]]\nrun = "y"', "needs a `when`"),
        ('[steps.a]\nrun = "x"\ncmake.source = "."', "two actions"),
        ('[steps.a]\nrun = "echo {{ ot }}"', "did you mean 'out'?"),
        ('[params]\nmode.default = "a"\n[steps.a]\nrun = "echo {{ mode }}"', "'params.mode'?"),
        ('[params]\nmode.default = "a"\n[steps.a]\nrun = "echo {{ params.mod }}"', "'mode'?"),
        ('[steps.a]\nrun = "echo {{ steps.canry.out }}"', "did you mean 'canary'?"),
        ('[steps.a]\nrun = "echo {{ steps.canary.fils }}"', "did you mean 'files'?"),
        ('[steps.a]\nrun = "echo {{ out | jion }}"', "did you mean 'join'?"),
        ('[steps.a]\nrun = "echo {{ out | take }}"', "take(2)"),
        ('[steps.a]\nrun = "echo {{ out"', "malformed placeholder"),
        ('[steps.a]\nrun = "echo {{ case }}"', "only in test.command"),
        (AXIS + '[steps.a]\nrun = "echo {{ python }}"', 'add "python" to its `each`'),
        (AXIS + '[steps.a]\neach = ["pyton"]', "did you mean 'python'?"),
        (AXIS + '[steps.a]\neach = ["python"]\nwhen = { python = "3.13" }', "is never '3.13'"),
        (AXIS + '[[exclude]]\npyton = "3.11"', "did you mean 'python'?"),
        (
            '[axes]\ng = [{ name = "a", arch = "b" }]\n'
            '[steps.a]\neach = ["g"]\nrun = "{{ g.ach }}"',
            "'arch'?",
        ),
        ('[axes]\ng = [{ arch = "b" }]', "needs a `name`"),
        ('[axes]\ng = ["a", "a"]', "twice"),
        (
            'axes.g = [{ name = "a", vendor = "cuda" }]\nexclude = [{ g.vendor = "cdua" }]',
            "'cuda'?",
        ),
        (
            '[steps.a]\nneeds = ["b"]\n[steps.b]\nrun = "x {{ steps.c.out }}"\n'
            '[steps.c]\nneeds = ["a"]\nrun = "y"',
            "a -> b -> c -> a",
        ),
        ('[steps.a]\nneeds = ["a"]', "a -> a"),
        ('[steps.a]\nrun = "x"\ncpus = "{{ steps.canary.values.N }}"', "known only once jobs run"),
        ('[steps.a]\nrun = "x {{ env.TOKEN }}"\nsecrets = ["TOKEN"]', "is a secret"),
        ('[params]\nt.env = "TOKEN"\n[steps.a]\nrun = "x"\nsecrets = ["TOKEN"]', "is a secret"),
        ('[steps.a]\nrun = "x {{ env.NEVER_SET }}/y"', "is unset"),
        ('[steps.a]\nrun = "x --in={{ steps.canary.files }}"', "cannot touch other text"),
        ('[steps.a]\nrun = "x"\nenv.A = "{{ steps.canary.files }}"', "join"),
        ('[steps.a]\nrun = "echo $(( {{ job.cpus }} + 1 ))"', "in arithmetic"),
        ('[steps.a]\ntest.files = "*.py"', "no test.command"),
        ('[steps.a]\nrun = "x"\nretry.reset = "y"', "only one attempt"),
        ('[steps.a]\nneeds = ["canary"]\nexport = "dist"', "has no action"),
        ('[steps.a]\nwheel.plat = "manylinux_2_28_x86"', "manylinux_2_28_x86_64"),
        ('[steps.a]\nwheel.local-version = "a b!"', "local version"),
        ("[params]\np = {}", "pass --set p=VALUE"),
        ('[params]\np = { default = "c", choices = ["a", "b"] }', "not a choice"),
        ('[profiles.unused]\ntimout = "1s"', "did you mean 'timeout'?"),
    ],
)
def test_each_kind_of_mistake_is_located(felloe, text, expected):
    message = refusal(felloe, text)
    assert expected in message
    assert message.count("error:") == 1
    assert "--> felloe.toml:" in message
    assert "^" in message


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ('container = "ubuntu"', 'write container.image = "ubuntu"'),
        ('container.network = "none"', "no container.image"),
        ('container = { image = "x", user = "1234" }', "could not write its outputs"),
        ('container.image = "x"\nnodes = 2', "a container runs on one"),
        ('gpus.vendor = "cude"', "did you mean 'cuda'?"),
        ("gpus = { min = 4, max = 2 }", "needs 4 GPUs per node, but may take only 2"),
        ("gpus = -1", "must be from 0"),
        ('gpus = "{{ job.cpus }}"', "cannot decide 'gpus'"),
        ('slurm.options.array = "1-3"', "make the jobs with `each`"),
        ("slurm = 1", "must be true or false"),
        ('slurm.partiton = "gpu"', "did you mean 'partition'?"),
        ('env.X = "{{ steps.canary.commit }}"', "only a step with the `git` action has"),
    ],
)
def test_mistakes_in_where_a_step_runs(felloe, keys, expected):
    assert expected in refusal(felloe, f'[steps.a]\nrun = "true"\n{keys}')


def test_all_mistakes_come_at_once_and_in_order(felloe):
    felloe.pipeline("""
        [axes]
        python = [3.10]
        [steps.a]
        neds = ["b"]
        run = "echo {{ nothing }}"
        [steps.b]
        needs = ["c"]
        cpus = true
        [steps.c]
        needs = ["b"]
    """)
    report = felloe.json("run", status=2)
    assert (report["ok"], report["jobs"]) == (False, [])
    assert [error["line"] for error in report["errors"]] == [3, 5, 6, 9, 11]


def test_the_caret_finds_a_placeholder_deep_in_a_script(felloe):
    felloe.pipeline('[steps.a]\nrun = """\ntrue\necho é {{ nope }}\n"""')
    (error,) = felloe.json("run", status=2)["errors"]
    assert (error["line"], error["column"]) == (5, 8)


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        (["--set", "mod=x"], "did you mean 'mode'?"),
        (["--set", "mode=Relase"], "did you mean 'Release'?"),
        (["--set", "mode"], "NAME=VALUE"),
        (["--profile", "fst"], "did you mean 'fast'?"),
        (["--only", "python=3.1"], "selects no job"),
        (["--only", "pyton=3.11"], "did you mean 'python'?"),
        (["canry"], "did you mean 'canary'?"),
        (["-j", "0"], "a number from 1"),
        (["--forse"], "did you mean '--force'?"),
        (["--detach"], "no selected step runs on Slurm"),
        (["--gpus", "rocm"], "rocm"),
    ],
)
def test_mistakes_on_the_command_line(felloe, args, expected):
    text = (
        '[params]\nmode = { default = "Debug", choices = ["Debug", "Release"] }\n[profiles.fast]\n'
    )
    assert expected in refusal(felloe, text + AXIS, *args)


@pytest.mark.parametrize(
    "text",
    [
        "# " + "x" * 5_000_000,
        "a" + ".a" * 500_000 + " = 1",
        "[a" + ".a" * 500_000 + "]",
        "a = " + "[" * 100 + "]" * 100,
        "[axes]\nn = { from = 1, to = 9000000000000000000 }",
        "[axes]\na = { from = 1, to = 9999 }\nb = { from = 1, to = 9999 }\n"
        '[steps.s]\neach = ["a", "b"]',
        '[params]\np0.default = "xx"\n'
        + "".join(
            f'p{n + 1}.default = "{{{{ params.p{n} }}}}{{{{ params.p{n} }}}}"\n' for n in range(60)
        ),
    ],
    ids=["size", "dotted-key", "dotted-table", "brackets", "range", "product", "doubling"],
)
def test_past_a_limit_the_file_is_refused(felloe, text):
    message = refusal(felloe, text)
    assert "limit" in message or "too large" in message
    assert len(message) < 2000


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", "format = 1"),
        (b"format = 2\nanything = 1", "upgrade felloe"),
        ("format = 1".encode("utf-16"), "UTF-8"),
        (b"format = 1\n# caf\xe9\n", "UTF-8"),
    ],
)
def test_a_file_that_is_not_format_1_in_utf8(felloe, content, expected):
    (felloe.folder / "felloe.toml").write_bytes(content)
    assert expected in felloe("run", status=2).stderr
