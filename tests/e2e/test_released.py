"""What the released felloe stored still opens.

released/ was made by commit 64998f7 in /tmp/project: a project, its .felloe folder (`state`), its
cache, and what that felloe printed about its two runs. Run 1 had a Slurm job and a failed test.
Run 2 was killed while the job `sum` waited for a file `go`. Never regenerate these files.
"""

import json
import shutil
from pathlib import Path

import pytest

from harness import log, output

RELEASED = Path(__file__).parent / "released"


@pytest.fixture
def old(felloe):
    shutil.copytree(RELEASED / "project", felloe.folder, dirs_exist_ok=True)
    shutil.copytree(RELEASED / "state", felloe.folder / ".felloe")
    shutil.copytree(RELEASED / "cache", felloe.cache)
    return felloe


def printed(felloe, name):
    return (RELEASED / "printed" / name).read_text().replace("/tmp/project", str(felloe.folder))


@pytest.mark.parametrize("run", [1, 2])
def test_a_run_reads_as_it_did(old, run):
    assert old.json("status", run, status=1) == json.loads(printed(old, f"status-{run}.json"))


def only_members_of(was, now):
    """`now` without the members that later releases have added, however deep."""
    if isinstance(was, dict):
        return {name: only_members_of(member, now[name]) for name, member in was.items()}
    if isinstance(was, list):
        return [only_members_of(*pair) for pair in zip(was, now, strict=True)]
    return now


def test_its_reports_and_logs_are_whole(old):
    report = old("report", 1, "--format=json", status=None).stdout
    was = json.loads(printed(old, "report-1.json"))
    assert only_members_of(was, json.loads(report)) == was
    assert old("report", 1, "--format=junit", status=None).stdout == printed(old, "report-1.xml")
    assert old("logs", 1, "node").stdout == "on a node\n"


def test_a_killed_run_resumes_from_its_stored_jobs_and_results(old):
    (old.folder / "felloe.toml").unlink()
    old.write("go", "")
    assert output(old.json("resume")["jobs"][-1], "all") == "some data\n1\n2\n1 2\n"


def test_the_failed_cases_are_remembered(old):
    job = old.run("tests", "--failed", status=1)["tests"]
    assert ("bad" in log(job), "good" in log(job)) == (True, False)


def test_the_cache_is_intact_and_still_hits(old):
    assert old.json("cache", "verify")["damaged"] == []
    old.forget()
    # A new version of felloe has new keys, and may then miss.
    is_same_version = old("--version").stdout.split()[-1] == "0.1.0"
    assert old.state("data") == ("cached" if is_same_version else "succeeded")


def test_a_new_run_stores_all_the_released_files_and_fields(old):
    old.forget()
    old("run", "-k", "data", "count", "tests", status=1)
    state = old.folder / ".felloe"
    for path in (RELEASED / "state").glob("jobs/*/*.json"):
        if path.parent.name not in ("node", "sum"):
            new = state / path.relative_to(RELEASED / "state")
            assert json.loads(new.read_text()).keys() >= json.loads(path.read_text()).keys(), path
    for name in ["journal.jsonl", "tests.details.json"]:
        was, now = ((top / "runs/1" / name).read_text() for top in (RELEASED / "state", state))
        assert json.loads(now.split("\n")[0]).keys() == json.loads(was.split("\n")[0]).keys()
