"""How a test job's cases share GPUs, in which order they start, and which run again."""

import signal

import pytest

from harness import log, wait_for


def cases_of(felloe, job="t"):
    jobs = {job["id"]: job for job in felloe.json("report", status=None)["jobs"]}
    return {case["name"]: case for case in jobs[job]["cases"]}


def take_trace(felloe):
    trace = felloe.folder / "trace"
    names = trace.read_text().split() if trace.exists() else []
    trace.unlink(missing_ok=True)
    return names


@pytest.mark.parametrize(
    ("vendor", "variable", "each"),
    [("rocm", "ROCR_VISIBLE_DEVICES", 1), ("cuda", "CUDA_VISIBLE_DEVICES", 2)],
)
def test_cases_fill_all_devices_and_never_share_one(felloe, vendor, variable, each):
    felloe.write(
        "case.sh",
        f"""
        set -e
        mine=$(echo ${variable} | tr , ' ')
        for gpu in $mine; do mkdir busy-$gpu; touch used-$gpu; done
        until [ "$(echo used-*)" = "used-0 used-1 used-2 used-3" ]; do sleep 0.01; done
        for gpu in $mine; do rmdir busy-$gpu; done
        """,
    )
    felloe.pipeline(f"""
        [steps.t.test]
        cases-from = "seq 12"
        gpus = {each}
        timeout = "60s"
        command = "sh case.sh"
    """)
    assert felloe.run("-j1", "--gpus", f"{vendor}:4")["t"]["note"] == "12 passed"
    lent = [case["attempts"][0]["places"][0]["gpus"] for case in cases_of(felloe).values()]
    assert {len(gpus) for gpus in lent} == {each}
    assert {gpu for gpus in lent for gpu in gpus} == {f"{vendor}:{n}" for n in range(4)}


def test_a_case_never_runs_on_fewer_gpus_than_it_needs(felloe):
    felloe.pipeline('steps.t.test = { cases = ["a"], gpus = 4, command = "touch ran" }')
    assert "4 " in felloe("run", "--gpus", "rocm:2", status=1).stderr
    assert not (felloe.folder / "ran").exists()


def test_cases_start_longest_first_and_new_ones_before_them(felloe):
    pipeline = """
        steps.t.test.cases = ["0", "0.6", "0.3"%s]
        steps.t.test.command = "echo {{ case }} >> trace; sleep {{ case }}"
    """
    felloe.pipeline(pipeline % "")
    felloe.run()
    assert take_trace(felloe) == ["0", "0.6", "0.3"]
    felloe.pipeline(pipeline % ', "0.01"')
    felloe.run()
    assert take_trace(felloe) == ["0.01", "0.6", "0.3", "0"]
    (felloe.folder / ".felloe/jobs/t/history.json").write_text('{"format": 1, "cases": 7}')
    felloe.run("--failed")
    assert take_trace(felloe) == ["0", "0.6", "0.3", "0.01"]


def test_each_way_to_end_has_its_verdict(felloe):
    felloe.write("crash.sh", "kill -ABRT $$")
    felloe.pipeline("""
        [steps.t]
        cpus = 4
        test.cases = ["true", "false", "sh crash.sh; true", "sleep 600", "! mkdir tried"]
        test.retries = 1
        test.timeout = "1s"
        test.command = 'script={{ case }}; eval "$script"'
    """)
    felloe.run("-j4", status=1)
    assert {
        name: (case["verdict"], [attempt["verdict"] for attempt in case["attempts"]])
        for name, case in cases_of(felloe).items()
    } == {
        "true": ("passed", ["passed"]),
        "false": ("failed", ["failed", "failed"]),
        "sh crash.sh; true": ("crashed", ["crashed", "crashed"]),
        "sleep 600": ("timed-out", ["timed-out", "timed-out"]),
        "! mkdir tried": ("flaky", ["failed", "passed"]),
    }


def test_the_terminal_shows_the_failed_case_although_others_came_after_it(felloe):
    felloe.pipeline("""
        steps.t.test.cases = ["echo the cause; false", "seq 100"]
        steps.t.test.command = 'script={{ case }}; eval "$script"'
    """)
    assert "  | the cause\n" in felloe("run", status=1).stderr


def test_exclude_takes_globs_and_names(felloe):
    for name in ("a", "multi_b", "multi_c"):
        felloe.write(f"tests/{name}.sh", "")
    felloe.pipeline("""
        [steps.t.test]
        files = "tests/*.sh"
        cases = ["d", "e"]
        exclude = ["tests/multi_*", "e"]
        command = "echo {{ case }} >> trace"
    """)
    felloe.run()
    assert take_trace(felloe) == ["tests/a.sh", "d"]


MATRIX = """
    axes.n = ["1", "2"]
    [steps.t]
    each = ["n"]
    inputs = ["*.txt"]
    test.cases = ["a", "b", "c"]
    test.command = "echo {{ n }}{{ case }} >> trace; ! grep -q {{ n }}{{ case }} broken.txt"
"""


def test_only_the_failed_cases_run_again_and_that_is_never_cached(felloe):
    felloe.pipeline(MATRIX)
    felloe.write("broken.txt", "1b 1c")
    felloe.run("-k", status=1)
    take_trace(felloe)
    felloe.write("broken.txt", "1c")
    felloe.run("-k", "--failed", status=1)
    assert sorted(take_trace(felloe)) == ["1b", "1c"]
    felloe.write("broken.txt", "")
    assert [job["note"] for job in felloe.run("--failed").values()] == [
        "1 passed, left out 2 cases that did not fail last time",
        "left out all 3 cases that did not fail last time",
    ]
    assert take_trace(felloe) == ["1c"]
    felloe.run()
    assert len(take_trace(felloe)) == 6


def test_running_again_does_not_turn_a_job_without_tests_green(felloe):
    felloe.write("a", "")
    felloe.pipeline("""
        steps.t.test = { files = ["a"], command = "echo '<testsuite/>' > {{ junit }}" }
    """)
    for options in ([], ["--failed"]):
        assert "no test ran" in felloe.run(*options, status=1)["t"]["reason"]


def test_a_pass_is_forgotten_once_the_job_fails_before_its_cases(felloe):
    felloe.write("cases", "a\nb\n")
    felloe.pipeline('steps.t.test = { cases-from = "cat cases", command = "true" }')
    felloe.run()
    (felloe.folder / "cases").rename(felloe.folder / "gone")
    felloe.run(status=1)
    (felloe.folder / "gone").rename(felloe.folder / "cases")
    assert felloe.run("--failed")["t"]["note"] == "2 passed"


@pytest.mark.parametrize("cpus", [1, 2])
def test_an_interrupted_job_keeps_its_output_and_goes_on_where_it_stopped(felloe, cpus):
    felloe.write("hang", "")
    felloe.pipeline(f"""
        [steps.t]
        cpus = {cpus}
        test.cases = ["a", "b", "c", "d"]
        test.command = '''
        echo said by {{{{ case }}}}; echo {{{{ case }}}} >> trace
        if [[ -e hang && {{{{ case }}}} != a ]]; then touch {{{{ case }}}}.hangs; sleep 600; fi
        '''
    """)
    process = felloe.start("run", "-j2")
    wait_for(lambda: len(list(felloe.folder.glob("*.hangs"))) == cpus)
    process.send_signal(signal.SIGINT)
    process.communicate()
    (job,) = felloe.json("status", status=1)["jobs"]
    assert "said by b" in log(job)
    verdicts = [case["verdict"] for case in cases_of(felloe).values()]
    assert verdicts == ["passed", "unfinished", "unfinished", "unfinished"]
    take_trace(felloe)
    (felloe.folder / "hang").unlink()
    felloe.run("--failed")
    assert sorted(take_trace(felloe)) == ["b", "c", "d"]
