"""What runs when. Overlap is shown by jobs that meet, or that would trip over each other."""

import pytest

from harness import log

ALONE = "mkdir busy; sleep 0.1; rmdir busy"


def test_jobs_run_side_by_side(felloe):
    felloe.pipeline("""
        axes.n = { from = 1, to = 3 }
        [steps.meet]
        each = ["n"]
        timeout = "60s"
        run = "touch {{ n }}; until [ -e 1 -a -e 2 -a -e 3 ]; do sleep 0.01; done"
    """)
    assert set(felloe.states("-j3").values()) == {"succeeded"}


@pytest.mark.parametrize(
    ("key", "jobs"),
    [("", 1), ("cpus = 2", 3), ("cpus = 99", 2), ('lock = "gpu"', 4), ('memory = "100TiB"', 4)],
)
def test_jobs_that_must_not_overlap(felloe, key, jobs):
    felloe.pipeline(
        f'axes.n = {{ from = 1, to = 4 }}\n[steps.a]\neach = ["n"]\n{key}\nrun = "{ALONE}"'
    )
    assert set(felloe.states(f"-j{jobs}").values()) == {"succeeded"}


FAILING = """
    steps.bad.run = "echo partial > {{ out }}/file; seq 100; exit 3"
    steps.after = { needs = ["bad"], run = "echo stale > {{ out }}/file" }
    steps.other.run = "true"
    steps.report = { always = true, run = "cat {{ steps.bad.files }} {{ steps.after.files }}" }
"""


def test_a_failure_stops_the_run_but_for_always_jobs(felloe):
    felloe.pipeline(FAILING.replace("exit 3", "true"))
    felloe.run()
    felloe.pipeline(FAILING)
    jobs = felloe.run("-j1", status=1)
    assert [job["state"] for job in jobs.values()] == ["failed", "skipped", "skipped", "succeeded"]
    assert jobs["bad"]["reason"] == "the script exited with status 3"
    assert jobs["after"]["reason"] == "it needs bad, which failed"
    assert log(jobs["report"]) == "partial\n"


def test_keep_going_runs_what_does_not_need_the_failure(felloe):
    felloe.pipeline(FAILING)
    states = felloe.states("-j1", "-k", status=1)
    assert (states["after"], states["other"]) == ("skipped", "succeeded")


def test_a_failure_shows_the_end_of_its_log_and_its_path(felloe):
    felloe.pipeline(FAILING)
    done = felloe("run", status=1)
    assert "  | 99\n  | 100\nerror: the script exited with status 3\n" in done.stderr
    assert "| 5\n" not in done.stderr
    assert f"log: {felloe.folder}/.felloe/runs/1/bad.log" in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize(
    "script", ["false | true", "echo $UNSET_VARIABLE", "false; true", "kill -SEGV $$"]
)
def test_scripts_are_strict(felloe, script):
    felloe.pipeline(f"steps.a.run = '{script}'")
    assert felloe.state(status=1) == "failed"


def test_retry_waits_resets_and_starts_from_an_empty_out(felloe):
    felloe.pipeline("""
        [steps.a]
        retry = { attempts = 4, delays = ["200ms"], reset = "echo reset >> trace" }
        run = '''
        mkdir {{ out }}/fresh
        date +%s%3N >> times
        echo try >> trace
        [ $(grep -c try trace) = 3 ]
        '''
    """)
    job = felloe.run()["a"]
    assert (job["state"], job["attempts"]) == ("succeeded", 3)
    assert (felloe.folder / "trace").read_text().split() == ["try", "reset", "try", "reset", "try"]
    first, second, third = map(int, (felloe.folder / "times").read_text().split())
    assert min(second - first, third - second) >= 200


def test_each_attempt_has_its_own_timeout_and_attempts_run_out(felloe):
    felloe.pipeline('steps.a = { run = "sleep 600", timeout = "100ms", retry.attempts = 2 }')
    job = felloe.run(status=1)["a"]
    assert (job["state"], job["attempts"], job["reason"]) == ("failed", 2, "timed out after 100ms")


def test_secrets_are_passed_masked_and_neither_keyed_nor_stored(felloe):
    felloe.pipeline("""
        [steps.a]
        inputs = []
        secrets = ["TOKEN"]
        run = 'printf "is ${TOKEN:0:4}"; sleep 0.05; echo "${TOKEN:4}" >&2'
        [steps.b]
        run = "echo ${TOKEN-hidden}${UPLOAD-}"
        [steps.off]
        when.params.upload = true
        secrets = ["UPLOAD"]
        run = "true"
        [params]
        upload.default = false
        [steps.leak]
        inputs = []
        secrets = ["TOKEN"]
        run = "echo $TOKEN > {{ out }}/file"
    """)
    jobs = felloe.run(env={"TOKEN": "hunter2hunter2", "UPLOAD": "hunter2"})
    assert (log(jobs["a"]), log(jobs["b"])) == ("is ***\n", "hidden\n")
    files = [*felloe.cache.rglob("*"), *felloe.folder.rglob("*")]
    leaks = [path.name for path in files if path.is_file() and b"hunter2" in path.read_bytes()]
    assert leaks == ["file"]
    assert felloe.states(env={"TOKEN": "another"})["a"] == "cached"


def test_an_always_job_does_not_clear_the_way_for_those_after_it(felloe):
    felloe.pipeline(FAILING + '    steps.upload = { needs = ["report"], run = "true" }')
    assert felloe.run("-k", status=1)["upload"]["reason"] == "it needs bad, which failed"
