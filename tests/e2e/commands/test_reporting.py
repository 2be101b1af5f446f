"""status, logs, list, why, --dry-run, and what a run prints."""

import os
import pty
import subprocess

import pytest

from harness import BINARY

PIPELINE = """
    params.word = { default = "hello", help = "What to say" }
    axes.n = ["1", "2"]
    [steps.say]
    help = "Says it"
    each = ["n"]
    inputs = ["*.txt"]
    run = "echo {{ params.word }} {{ n }} | tee {{ out }}/said"
    [steps.check]
    inputs = []
    run = "grep -q hello {{ steps.say.files }}"
"""


@pytest.fixture
def project(felloe):
    felloe.pipeline(PIPELINE)
    felloe.write("a.txt", "")
    return felloe


def test_status_shows_a_run_again(project):
    assert "nothing has run" in project("status", status=1).stderr
    first = project("run")
    assert first.stderr.endswith(project("status").stdout)
    assert "\x1b" not in first.stderr
    second = project.json("run", "--set", "word=bye", status=1)
    assert project.json("status", status=1) == second
    assert project.json("status", "1")["ok"]
    assert "no run '7'" in project("status", "7", status=2).stderr


def test_logs_by_run_and_job_also_for_cached_jobs(project):
    project.run()
    project.run("say", "--set", "word=bye")
    project.run()
    assert project("logs", "say[n=2]").stdout == "hello 2\n"
    assert (
        project("logs", "2").stdout
        == "==> say[n=1] (succeeded) <==\nbye 1\n==> say[n=2] (succeeded) <==\nbye 2\n"
    )
    assert [job["text"] for job in project.json("logs", "say")["jobs"]] == [
        "hello 1\n",
        "hello 2\n",
    ]


def test_list_for_people_and_as_a_matrix(project):
    text = project("list").stdout
    assert all(part in text for part in ("Says it", "What to say", "say[n=2]"))
    assert project.json("list", "say")["matrix"] == {
        "include": [{"n": "1", "job": "say[n=1]"}, {"n": "2", "job": "say[n=2]"}]
    }


def test_list_tells_of_required_params(felloe):
    felloe.pipeline('params.version.help = "What to release"\nsteps.a.run = "true"')
    assert "version  (required)  What to release" in felloe("list").stdout


def test_a_dry_run_shows_commands_and_writes_nothing(project):
    jobs = project.run("--dry-run")
    assert jobs["say[n=1]"]["commands"] == [f"echo hello 1 | tee '{jobs['say[n=1]']['out']}'/said"]
    assert {job["state"] for job in jobs.values()} == {"pending"}
    assert sorted(os.listdir(project.folder)) == ["a.txt", "felloe.toml"]
    assert not project.cache.exists()
    project.run()
    assert set(project.states("--dry-run").values()) == {"cached"}


def test_why_names_what_changed(project):
    assert "has not run" in project("why", "say[n=1]").stdout
    project.run()
    assert (
        project("why", "check").stdout
        == "check is up to date: nothing has changed since it last ran\n"
    )
    project.write("a.txt", "changed")
    project.write("b.txt", "")
    (job,) = project.json("why", "say[n=1]", "--set", "word=bye", env={"CFLAGS": "-O3"})["jobs"]
    assert job["changes"] == [
        "the input a.txt changed",
        'run changed from "echo hello 1 | tee {{ out }}/said" to "echo bye 1 | tee {{ out }}/said"',
        "the input b.txt is new",
        "the inherited variable CFLAGS is new: '-O3'",
    ]
    assert "it needs say[n=2], which will run first" in project("why", "check").stdout
    project.run("say", "--set", "word=hello!")
    assert (
        "the output of say[n=1] changed" in project("why", "check", "--set", "word=hello!").stdout
    )


def test_shell_has_the_jobs_environment(felloe):
    felloe.pipeline(
        'axes.n = ["1", "2"]\nsteps.a = { each = ["n"], env.N = "{{ n }}", run = "false" }'
    )
    assert felloe("shell", "a[n=2]", "-c", "echo $N; exit 7", status=7).stdout == "2\n"
    assert "felloe shell 'a[n=1]'" in felloe("shell", "a", status=2).stderr


def test_a_terminal_gets_a_live_board_with_each_jobs_last_line(felloe):
    felloe.pipeline("""
        steps.a.timeout = "60s"
        steps.a.run = "echo compiling; until [ -e seen ]; do sleep 0.01; done"
    """)
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [BINARY, "run"], cwd=felloe.folder, env=felloe.env | {"TERM": "xterm"}, stderr=theirs
    )
    os.close(theirs)
    screen = b""
    while b"compiling" not in screen:
        screen += os.read(ours, 4096)
    assert b"0/1 done, 1 running" in screen
    felloe.write("seen", "")
    while b"1 succeeded" not in screen:
        screen += os.read(ours, 4096)
    assert process.wait() == 0
    os.close(ours)


def test_closed_streams_do_not_turn_into_the_journal(project):
    subprocess.run(
        f"{BINARY} run <&- >&- 2>&-", shell=True, cwd=project.folder, env=project.env, check=True
    )
    assert project.json("status")["ok"]
