"""Only a pass clears a failure: on a retry, on the step's next attempt, and under --failed."""

import shutil
import subprocess
import sys

import pytest

from harness import BINARY, log

# Each call takes the next line of `script` as its test of the GPU.
CASE = """
    read -r test < script; sed -i 1d script
    echo "<testsuite><testcase name='cpu'/>$test</testsuite>" > "$1"
    [[ $test != crash ]]
"""
FAILS = "<testcase name='gpu'><failure/></testcase>"
SKIPS = "<testcase name='gpu'><skipped message='no GPU'/></testcase>"
PASSES = "<testcase name='gpu'/>"


def scripted(felloe, tests, keys=""):
    felloe.write("case.sh", CASE)
    felloe.write("script", "".join(test + "\n" for test in tests))
    felloe.pipeline(f"""
        params.mode.default = "a"
        steps.build.run = "test ! -e broken; : {{{{ params.mode }}}}"
        [steps.t]
        needs = ["build"]
        test.cases = ["c"]
        test.command = "bash case.sh {{{{ junit }}}}"
        {keys}
    """)


@pytest.mark.parametrize("keys", ["test.retries = 2", "retry.attempts = 3"])
def test_a_retry_has_to_pass_the_test_that_failed(felloe, keys):
    scripted(felloe, [FAILS, SKIPS, "", FAILS, SKIPS, PASSES], keys)
    assert "failed in gpu: it failed before" in felloe.run(status=1)["t"]["reason"]
    assert felloe.run()["t"]["note"] == "2 passed, flaky: c"
    assert [each["case"] for each in felloe.json("report")["flaky"]] == ["c"]


def test_a_steps_next_attempt_remembers_the_failure_in_a_new_container(contained):
    contained.pipeline("""
        [steps.t]
        retry.attempts = 2
        test.cases = ["c"]
        test.command = "[ -e tried ] || { touch tried; false; }"
    """)
    assert contained.run()["t"]["note"] == "1 passed, flaky: c"


@pytest.mark.slow
def test_a_crash_is_not_cleared_while_a_test_that_may_have_crashed_is_skipped(felloe):
    other = "<testcase name='other'><failure/></testcase>"
    mended = "<testcase name='other'/>"
    scripted(
        felloe, ["crash", SKIPS + other, SKIPS + mended, SKIPS, PASSES + mended], "test.retries = 2"
    )
    assert "perhaps in gpu, which was skipped since" in felloe.run(status=1)["t"]["reason"]
    assert felloe.run("--failed")["t"]["note"] == "3 passed, flaky: c"


@pytest.mark.slow
@pytest.mark.parametrize(("then", "status"), [("pass", 0), ("pytest.skip()", 1)])
def test_pytests_crash_is_cleared_by_the_test_that_crashed(felloe, then, status):
    felloe.write(
        "test_a.py",
        f"""
        import os, pytest
        def test_plain(): pass
        def test_never(): pytest.skip()
        @pytest.mark.parametrize("n", [1])
        def test_kernel(n):
            if not os.path.exists("tried"):
                open("tried", "w").close()
                os.abort()
            {then}
        """,
    )
    felloe.pipeline("""
        steps.t.test.files = "test_a.py"
        steps.t.test.command = "pytest {{ case }} --junitxml {{ junit }}"
        steps.t.test.retries = 1
    """)
    said = felloe("run", status=status).stderr
    assert ("before in test_kernel, which was skipped" if status else "flaky: test_a.py") in said


@pytest.mark.slow
def test_failed_remembers_the_test_across_other_params_and_a_broken_build(felloe):
    scripted(felloe, [FAILS, PASSES, SKIPS, SKIPS, SKIPS])
    felloe.run(status=1)
    felloe.run("--set", "mode=b")
    assert "was skipped since" in felloe.run("--failed", status=1)["t"]["reason"]
    broken = felloe.write("broken", "")
    assert felloe.state("--failed", status=1) == "skipped"
    broken.unlink()
    felloe.run("--failed", status=1)
    assert felloe.run()["t"]["note"] == "1 passed, 1 skipped (no GPU)"


@pytest.mark.slow
@pytest.mark.parametrize(
    "other", [["--set", "mode=b"], ["--profile", "p"], ["-f", "other.toml"], ["--set", "flag=true"]]
)
def test_failed_trusts_no_pass_under_other_settings(felloe, other):
    file = felloe.pipeline("""
        params = { mode.default = "a", flag.default = false }
        profiles.p.env.P = "1"
        steps.build.run = ": {{ params.mode }}"
        steps.build.override = [{ when = { flag = true }, env.F = "1" }]
        steps.t.needs = ["build"]
        steps.t.test = { cases = ["good", "bad"], command = "test ! -e {{ case }}" }
    """)
    shutil.copy(file, file.with_name("other.toml"))
    bad = felloe.write("bad", "")
    felloe.run(status=1)
    bad.unlink()
    felloe.run(*other)
    bad.touch()
    assert "1 of 1 case failed" in felloe.run("--failed", status=1)["t"]["reason"]


@pytest.mark.slow
def test_a_case_that_failed_may_not_vanish_from_the_listing(felloe):
    felloe.write("cases", "cpu\ngpu\n")
    felloe.pipeline("""
        steps.t.retry.attempts = 2
        steps.t.test.cases-from = "cat cases"
        steps.t.test.command = "[ {{ case }} = cpu ] || { echo cpu > cases; false; }"
    """)
    for options in ([], ["--failed"]):
        assert (
            "no longer lists what has failed: gpu" in felloe.run(*options, status=1)["t"]["reason"]
        )
    felloe.run()


@pytest.mark.parametrize(
    ("command", "status"), [("true --out {{ junit }}", 1), ("true # {{ junit }}", 0)]
)
def test_a_command_with_the_junit_path_owes_the_file(felloe, command, status):
    felloe.pipeline(f'steps.t.test = {{ cases = ["a"], command = "{command}" }}')
    assert ("wrote no JUnit file" in felloe("run", status=status).stderr) == bool(status)


@pytest.mark.slow
def test_a_secret_in_a_name_is_not_stored(felloe):
    felloe.write(
        "case.py",
        """
        import os, sys
        from xml.sax.saxutils import quoteattr
        text = quoteattr(os.environ["TOKEN"])
        open(sys.argv[1], "w").write(
            f"<testsuite><testcase name={text} classname={text} file={text}><properties>"
            f"<property name={text} value={text}/></properties>"
            f"<failure message={text}/></testcase></testsuite>"
        )
        """,
    )
    felloe.pipeline("""
        steps.t.secrets = ["TOKEN"]
        steps.t.test = { cases = ["a", "hunter<2>"], command = "python3 case.py {{ junit }}" }
    """)
    felloe.run(env={"TOKEN": "hunter<2>"}, status=1)
    state = felloe.folder / ".felloe"
    for path in [
        state / "jobs/t/history.json",
        *state.glob("runs/1/t.*"),
        *state.glob("runs/1/report/*"),
    ]:
        assert "***" in path.read_text()
        assert "hunter" not in path.read_text(), path
    assert not list(state.rglob("*hunter*"))


@pytest.mark.slow
def test_imports_from_the_source_tree_are_told_in_an_existing_environment(felloe, tmp_path):
    site = tmp_path / "site"
    site.mkdir()
    (site / "sitecustomize.py").write_text("print('its own hook')")
    felloe.env["PYTHONPATH"] = str(site)
    felloe.write("demo/__init__.py", "")
    felloe.write("tests/helper.py", "")
    felloe.write("tests/test_a.py", "import helper\ndef test_a(): import demo")
    pipeline = 'steps.t.test = {{ files = "tests/test_*.py", command = "{} {{{{ case }}}}" }}'
    felloe.pipeline(pipeline.format("python3 -m pytest"))
    done = felloe("run")
    assert "1 passed, with demo from the source tree" in done.stderr
    assert "warning" not in done.stderr
    (site / "demo.py").write_text("")
    assert "imported demo from the source tree, and not as it is installed" in felloe("run").stderr
    felloe.pipeline(pipeline.format("pytest"))
    job = felloe.run()["t"]
    assert job["note"] == "1 passed"
    assert "its own hook" in log(job)


def peak_bytes(felloe, *args):
    """The most memory that felloe, or any process that it started, has had."""
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)"
    )
    command = [sys.executable, "-c", measure, BINARY, *args]
    return int(subprocess.check_output(command, cwd=felloe.folder, env=felloe.env))


@pytest.mark.proof
def test_a_flood_of_failures_is_reported_whole_in_little_memory(felloe):
    trace = "a line of a long trace\n" * 100
    tests = (
        f'<testcase classname="c" name="t{n}"><failure message="no">{trace}</failure></testcase>'
        for n in range(50_000)
    )
    size = felloe.write("all.xml", f"<testsuite>{''.join(tests)}</testsuite>").stat().st_size
    felloe.pipeline('steps.t.test = { cases = ["a"], command = "cp all.xml {{ junit }}" }')
    assert peak_bytes(felloe, "run") < 2 * size
    assert felloe.json("report", status=1)["tests"]["failed"] == 50_000


@pytest.mark.slow
def test_logs_as_json_are_streamed(felloe):
    felloe.pipeline('steps.a.run = "cat text"')
    text = 'é€😀"\\\n' * 30_000 + '"text": "'
    felloe.write("text", "").write_bytes(text.encode() + b"\xf0\x9f")
    felloe.run()
    assert felloe.json("logs", "a", "a")["jobs"][1]["text"] == text + "\uf7f0\uf79f"
    small = peak_bytes(felloe, "logs", "--json")
    (felloe.folder / ".felloe/runs/1/a.log").write_text("x" * 20_000_000)
    assert peak_bytes(felloe, "logs", "--json") < small + 10_000_000
