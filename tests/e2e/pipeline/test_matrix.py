"""From the file to jobs: params, axes, conditions, layers and selection."""

import pytest

from harness import log, output

MATRIX = """
    [params]
    pythons = { default = ["3.11", "3.12"] }
    [axes]
    python = "{{ params.pythons }}"
    gpu = [
      { name = "cuda13", vendor = "cuda", archs = ["sm_80", "sm_90a"] },
      { name = "rocm7", vendor = "rocm", archs = ["gfx90a", "gfx942"] },
    ]
    [[exclude]]
    gpu.vendor = "rocm"
    python = "3.11"
    [steps.kernels]
    each = ["gpu"]
    run = "echo {{ gpu.archs | archs('cmake') }} > {{ out }}/archs"
    [steps.wheel]
    each = ["gpu", "python"]
    run = "cp {{ steps.kernels.out }}/archs {{ out }}/{{ gpu }}-{{ python }}"
    [steps.upload]
    default = false
    run = "cat {{ steps.wheel.files }}"
    [steps.all]
    default = false
    needs = ["wheel"]
"""


def test_jobs_depend_on_those_that_agree_on_shared_axes(felloe):
    felloe.pipeline(MATRIX)
    jobs = felloe.run("upload")
    assert list(jobs) == [
        "kernels[gpu=cuda13]",
        "kernels[gpu=rocm7]",
        "wheel[gpu=cuda13,python=3.11]",
        "wheel[gpu=cuda13,python=3.12]",
        "wheel[gpu=rocm7,python=3.12]",
        "upload",
    ]
    assert jobs["wheel[gpu=rocm7,python=3.12]"]["axes"] == {"gpu": "rocm7", "python": "3.12"}
    assert log(jobs["upload"]) == "80;90a\n80;90a\ngfx90a;gfx942\n"


def test_only_narrows_the_matrix_through_a_group(felloe):
    felloe.pipeline(MATRIX)
    jobs = felloe.run(
        "all", "--only", "gpu=cuda13", "--only", "python=3.13", "--set", "pythons=3.12,3.13"
    )
    assert list(jobs) == ["kernels[gpu=cuda13]", "wheel[gpu=cuda13,python=3.13]"]


def test_only_must_not_starve_a_gathering_step(felloe):
    felloe.pipeline(MATRIX)
    assert "only part of" in felloe("run", "upload", "--only", "python=3.12", status=2).stderr


def test_selecting_no_job_is_an_error(felloe):
    felloe.pipeline(MATRIX)
    done = felloe("run", "wheel", "--only", "gpu=rocm7,python=3.11", status=2)
    assert "no job is selected" in done.stderr


def test_a_job_can_be_named_by_its_id(felloe):
    felloe.pipeline(MATRIX)
    assert len(felloe.run("wheel[gpu=cuda13,python=3.12]")) == 2


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        ("{ n = 2 }", ["2"]),
        ("{ n = [1, 3] }", ["1", "3"]),
        ("{ n = { not = 2 } }", ["1", "3"]),
        ("{ n = 1, on = true }", ["1"]),
        ("{ params.on = false }", []),
        ("{ extra = { set = true } }", []),
        ("{ extra = { set = false } }", ["1", "2", "3"]),
    ],
)
def test_when(felloe, when, expected):
    felloe.pipeline(f"""
        params = {{ on.default = true, extra.optional = true }}
        axes.n = {{ from = 1, to = 3 }}
        steps.a = {{ each = ["n"], when = {when}, run = "true" }}
    """)
    assert [job["axes"]["n"] for job in felloe.json("list")["jobs"]] == expected


def test_a_step_that_is_off_satisfies_needs_and_leaves_its_placeholders_unset(felloe):
    felloe.pipeline("""
        params.on.default = false
        steps.a = { when = { on = true }, run = "false" }
        [steps.b]
        needs = ["a"]
        env.A = "{{ steps.a.out }}"
        run = "echo ${A-absent} {{ steps.a.out | default('none') }}"
    """)
    assert log(felloe.run()["b"]) == "absent none\n"


def test_later_layers_win_tables_merge_and_lists_replace(felloe):
    felloe.pipeline("""
        params.unset.optional = true
        axes.x = ["plain", "changed"]
        [defaults]
        env = { A = "defaults", B = "defaults", C = "defaults", E = "defaults", P.prepend = ["/a"] }
        wheel.repair = false
        [profiles.p]
        env = { B = "profile", C = "profile" }
        [steps.s]
        each = ["x"]
        env = { C = "step", D = "step", E = "{{ params.unset }}", P.prepend = ["/c"] }
        run = "echo $A $B $C $D ${E-removed} $P"
        [[steps.s.override]]
        when = { x = "changed" }
        env = { D = "override", E = "{{ params.unset }}" }
    """)
    jobs = felloe.run("--profile", "p", env={"P": "/inherited"})
    assert log(jobs["s[x=plain]"]) == "defaults profile step step defaults /c:/inherited\n"
    assert log(jobs["s[x=changed]"]) == "defaults profile step override removed /c:/inherited\n"


def test_profiles_and_options_from_the_users_own_file(felloe):
    felloe.write(
        "../config/felloe/config.toml", 'options.profile = "mine"\nprofiles.mine.env.A = "1"'
    )
    felloe.pipeline('options.keep-going = true\nsteps.bad.run = "false"\nsteps.a.run = "echo $A"')
    assert log(felloe.run("-j1", status=1)["a"]) == "1\n"


def test_where_a_param_comes_from(felloe):
    felloe.pipeline("""
        params.p = { default = "default", default-file = "pin", env = ["P1", "P2"] }
        steps.a.run = "echo {{ params.p }}"
    """)
    assert log(felloe.run()["a"]) == "default\n"
    (felloe.folder / "pin").write_bytes(b"\xef\xbb\xbffile\r\n")
    assert log(felloe.run()["a"]) == "file\n"
    assert log(felloe.run(env={"P2": "variable"})["a"]) == "variable\n"
    assert log(felloe.run("--set", "p=a=[b,c]", env={"P2": "variable"})["a"]) == "a=[b,c]\n"


def test_params_are_typed(felloe):
    felloe.pipeline("""
        [params]
        count.default = 1
        flag.default = false
        table.default = { A = "1" }
        here = { type = "path", default = "x/../y" }
        given.type = "path"
        [steps.a]
        cpus = "{{ params.count }}"
        env = "{{ params.table }}"
        run = "echo {{ job.cpus }} {{ params.flag | not }} $B {{ params.here }} {{ params.given }}"
    """)
    below = felloe.write("below/file", "").parent
    settings = ["count=2", "flag=yes", "table=B=b", "given=z"]
    jobs = felloe.run("-j2", *(f"--set={setting}" for setting in settings), cwd=below)
    assert log(jobs["a"]) == f"2 false b {felloe.folder}/y {below}/z\n"


@pytest.mark.parametrize(
    ("placeholder", "expected"),
    [
        ("'6.4.1' | split('.') | take(2) | join('.')", "6.4"),
        ("params.archs | first | replace('sm_', '')", "80"),
        ("params.archs | archs('torch')", "8.0;9.0a;12.0+PTX"),
        ("params.archs | archs('cmake')", "80;90a;120-virtual"),
        ("env.NEVER_SET | default(3)", "3"),
        ("params.archs\u00a0|\u00a0first", "sm_80"),
        ("'{{'", "{{"),
    ],
)
def test_filters(felloe, placeholder, expected):
    felloe.pipeline(f"""
        params.archs.default = ["sm_80", "sm_90a", "compute_120"]
        steps.a = {{ env.V = "{{{{ {placeholder} }}}}", run = 'echo "$V"' }}
    """)
    assert log(felloe.run()["a"]) == expected + "\n"


def test_values_and_logs_reach_later_jobs(felloe):
    felloe.pipeline("""
        steps.a.run = "echo said; echo 'V=1.2 $(x)=y' >> $FELLOE_VALUES"
        steps.b.run = "echo {{ steps.a.values.V | replace('1', '9') }} $(cat {{ steps.a.log }})"
        steps.c.run = "echo {{ steps.a.values.MISSING }}"
    """)
    jobs = felloe.run("-k", status=1)
    assert log(jobs["b"]) == "9.2 $(x)=y said\n"
    assert "steps.a.values.MISSING" in jobs["c"]["reason"]


def test_a_script_may_gather_more_than_one_argument_holds(felloe):
    felloe.pipeline("""
        steps.a.run = "cd {{ out }}; touch $(seq -f '%0100g' 2000)"
        steps.b.run = "printf '%s\\\\n' {{ steps.a.files }} | wc -l > {{ out }}/n"
    """)
    assert output(felloe.run()["b"], "n") == "2000\n"


def test_an_empty_axis_cannot_make_a_step_vanish(felloe):
    felloe.pipeline(MATRIX)
    assert "has no values" in felloe("run", "kernels,wheel", "--set", "pythons=", status=2).stderr
    assert len(felloe.run("kernels,wheel")) == 5
