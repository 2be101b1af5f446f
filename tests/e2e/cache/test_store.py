"""Storing, restoring and looking after the cache, also when things go wrong."""

import contextlib
import hashlib
import os
import random
import resource
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from harness import BINARY, log, output

TREE = """
    [steps.a]
    inputs = []
    run = '''
    cd {{ out }}
    mkdir -p bin empty locked
    echo tool > bin/tool && chmod 750 bin/tool
    ln -s bin/tool link
    echo data > locked/data && chmod 555 locked
    echo built
    '''
"""


def files(felloe, kind):
    return [path for path in (felloe.cache / "v1" / kind).rglob("*") if path.is_file()]


def assert_whole(job):
    out = Path(job["out"])
    assert output(job, "bin/tool") == "tool\n"
    assert (out / "bin/tool").stat().st_mode & 0o777 == 0o750
    assert (out / "locked").stat().st_mode & 0o777 == 0o555
    assert os.readlink(out / "link") == "bin/tool"
    assert sorted(os.listdir(out)) == ["bin", "empty", "link", "locked"]
    assert log(job) == "built\n"


@pytest.fixture
def stored(felloe):
    felloe.pipeline(TREE)
    felloe.run()
    return felloe.clone("second")


def test_a_restore_keeps_modes_symlinks_and_the_log_and_makes_no_hard_link(stored):
    job = stored.run()["a"]
    assert job["state"] == "cached"
    assert_whole(job)
    assert (Path(job["out"]) / "bin/tool").stat().st_nlink == 1


def test_an_intact_out_is_left_alone(stored):
    tool = Path(stored.run()["a"]["out"]) / "bin/tool"
    before = tool.stat()
    assert stored.state() == "cached"
    assert (tool.stat().st_ino, tool.stat().st_ctime_ns) == (before.st_ino, before.st_ctime_ns)


@pytest.mark.parametrize(
    "tamper",
    [
        "echo TOOL > bin/tool",
        "rm link",
        "touch extra",
        "chmod 700 bin/tool",
        "echo > ../result.json",
    ],
)
def test_an_out_that_was_changed_is_restored(stored, tamper):
    subprocess.run(tamper, shell=True, cwd=stored.run()["a"]["out"], check=True)
    job = stored.run()["a"]
    assert job["state"] == "cached"
    assert_whole(job)


def test_a_failure_is_not_stored(felloe):
    felloe.pipeline('steps.a = { inputs = [], run = "touch {{ out }}/x; test -e ok" }')
    assert felloe.state(status=1) == "failed"
    assert felloe.json("cache", "stats")["entries"] == 0
    felloe.write("ok", "")
    assert felloe.state() == "succeeded"


@pytest.mark.parametrize(
    ("kind", "damage"),
    [
        ("blobs", lambda path: path.write_bytes(path.read_bytes().upper())),
        ("blobs", lambda path: path.write_bytes(b"")),
        ("blobs", Path.unlink),
        ("entries", lambda path: path.write_bytes(path.read_bytes()[:-9])),
        ("entries", lambda path: path.write_text(path.read_text().replace("488", "511"))),
    ],
    ids=["flipped", "emptied", "removed", "truncated-entry", "edited-entry"],
)
def test_a_damaged_entry_is_a_miss_with_a_warning_and_is_mended(stored, kind, damage):
    for path in files(stored, kind):
        damage(path)
    done = stored("run")
    assert "warning: a: its cache entry cannot be used" in done.stderr
    assert "1 succeeded" in done.stderr
    job = stored.clone("third").run()["a"]
    assert job["state"] == "cached"
    assert_whole(job)


def test_verify_finds_and_removes_damage(stored):
    assert stored.json("cache", "verify")["ok"]
    files(stored, "blobs")[0].write_text("damaged")
    assert len(stored.json("cache", "verify", status=1)["damaged"]) == 2
    after = stored.json("cache", "verify")
    assert (after["entries"], after["blobs"]) == (0, 2)


def test_gc_spares_recent_blobs(stored):
    assert stored.json("cache", "gc")["entries"] == 1
    after = stored.json("cache", "gc", "--max-size", "0")
    assert (after["entries"], after["blobs"], after["spared"]["blobs"]) == (0, 3, 3)
    assert stored.json("cache", "gc", "--grace", "0")["bytes"] == 0


def test_gc_drops_what_was_used_least_recently(felloe):
    felloe.pipeline("""
        axes.x = ["used", "idle"]
        steps.a = { each = ["x"], inputs = [], run = "printf %100000s {{ x }} > {{ out }}/f" }
    """)
    felloe.run()
    for path in files(felloe, "entries") + files(felloe, "blobs"):
        os.utime(path, (time.time() - 86400,) * 2)
    felloe.run("--only", "x=used")
    assert felloe.json("cache", "gc", "--max-size", "150kB")["removed"]["blobs"] == 1
    assert felloe.clone("second").states() == {"a[x=used]": "cached", "a[x=idle]": "succeeded"}


def test_a_cache_that_cannot_be_written_is_only_a_warning(felloe):
    felloe.pipeline(TREE)
    felloe.cache.write_text("a file where the folder should be")
    assert "were not stored in the cache" in felloe("run").stderr


MANY = """
    params.seed.default = "0"
    axes.n = { from = 1, to = 12 }
    [steps.make]
    each = ["n"]
    inputs = []
    run = "seq {{ params.seed }} {{ n }}0000 > {{ out }}/{{ n }}.txt"
    export = "dist"
    [steps.sum]
    inputs = []
    run = "cat {{ steps.make.files }} | sha256sum > {{ out }}/sum"
"""


def numbers(seed, n):
    return "".join(f"{number}\n" for number in range(seed, n * 10000 + 1))


def assert_right(felloe, seed=0):
    everything = "".join(numbers(seed, n) for n in range(1, 13))
    job = felloe.run("--set", f"seed={seed}")["sum"]
    assert output(job, "sum").split()[0] == hashlib.sha256(everything.encode()).hexdigest()
    assert (
        "".join((felloe.folder / f"dist/{n}.txt").read_text() for n in range(1, 13)) == everything
    )


def assert_no_partial_export(folder):
    for path in folder.glob("dist/*.txt"):
        text = path.read_text()
        assert text == numbers(int(text.split()[0]), int(path.stem))


def test_projects_share_the_cache_at_the_same_moment_as_gc(felloe):
    felloe.pipeline(MANY)
    projects = [felloe.clone(f"project-{index}") for index in range(3)]
    processes = [project.start("run") for project in projects]
    while any(process.poll() is None for process in processes):
        felloe("cache", "gc", "--max-size", "0", "--grace", "0")
    assert [process.wait() for process in processes] == [0, 0, 0]
    for project in projects:
        assert_right(project)


def waiting_for_the_watch(folder):
    waiting = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cwd").readlink() == folder and "seccomp" in (
                process / "wchan"
            ).read_text():
                waiting.append(process.name)
    return waiting


@pytest.mark.slow
@pytest.mark.parametrize("rounds", [12, pytest.param(300, marks=pytest.mark.proof)])
def test_kill_9_at_any_moment(felloe, rounds):
    felloe.pipeline(MANY)
    start = time.monotonic()
    felloe.run()
    span = time.monotonic() - start
    chance = random.Random(1)
    for _ in range(rounds):
        seed = chance.randrange(rounds)
        process = felloe.start("run", "--set", f"seed={seed}")
        time.sleep(chance.uniform(0, span))
        process.kill()
        process.communicate()
        assert_no_partial_export(felloe.folder)
        assert_right(felloe, seed)
    assert felloe.json("cache", "verify")["ok"]
    assert not waiting_for_the_watch(felloe.folder)


@pytest.mark.parametrize("limit", [0, 100, 2000, 200_000])
@pytest.mark.parametrize("warm", [False, True])
def test_writes_that_fail(felloe, limit, warm):
    """A limit on file size stands in for a full disk, which takes a mount; see the next test."""
    felloe.pipeline(MANY)
    if warm:
        felloe.clone("first").run()
    done = felloe(
        "run",
        "-k",
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert "error:" in done.stderr
    assert_no_partial_export(felloe.folder)
    assert_right(felloe)


@pytest.mark.proof
@pytest.mark.parametrize("kilobytes", [8, 24, 64, 200, 1000, 5000, 9000, 12000])
def test_a_full_disk(felloe, tmp_path, kilobytes):
    pipeline = felloe.pipeline(MANY)
    small = tmp_path / "small"
    small.mkdir()
    script = f"""
        mount -t tmpfs -o size={kilobytes}k none {small} && cd {small} && cp {pipeline} . || exit 9
        FELLOE_CACHE_DIR={small}/cache {BINARY} run -k
        status=$?
        cp -a {small} {tmp_path}/kept
        exit $status
    """
    done = subprocess.run(["unshare", "-rm", "sh", "-c", script], capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    shutil.copytree(tmp_path / "kept", felloe.folder, dirs_exist_ok=True)
    felloe.env["FELLOE_CACHE_DIR"] = str(felloe.folder / "cache")
    assert_no_partial_export(felloe.folder)
    assert_right(felloe)


def test_a_failure_under_force_takes_back_the_earlier_success(felloe):
    felloe.pipeline('steps.a = { inputs = [], run = "test $TERM != broken" }')
    felloe.run(env={"TERM": "dumb"})
    felloe.env["TERM"] = "broken"
    assert felloe.state() == "cached"
    assert [felloe.state("--force", status=1), felloe.state(status=1)] == ["failed", "failed"]
