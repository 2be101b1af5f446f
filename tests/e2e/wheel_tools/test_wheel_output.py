"""The bytes that repair writes: the same every time, whatever the cache or the threads do."""

import os
import pty
import random
import resource
import signal
import subprocess
import time
import zipfile

import pytest
from wheelkit import EXTENSION, contents, imported_answer, repair, unpack

from harness import BINARY


@pytest.fixture
def bulky(demo):
    """The demo, with a graft of several chunks: some dense like device code, some like text."""
    rng = random.Random(1)
    words = [rng.randbytes(rng.randrange(3, 12)) for _ in range(500)]
    with demo.outer.open("ab") as library:
        for _ in range(12):
            library.write(rng.randbytes(rng.randrange(400_000)))
            library.write(b"".join(rng.choices(words, k=rng.randrange(50_000))))
    return demo


@pytest.mark.parametrize("mode", [[], ["--fast"]])
def test_threads_and_the_cache_do_not_change_the_bytes(felloe, bulky, mode):
    variants = [["-j1", "--no-cache"], ["-j7", "--no-cache"], ["-j2"], ["-j3"]]
    wheels = [repair(felloe, bulky.wheel, *mode, *one, out=one[0][1:]) for one in variants]
    assert len({wheel.read_bytes() for wheel in wheels}) == 1
    assert imported_answer(unpack(wheels[-1])) == 42


def test_unchanged_members_keep_their_compressed_bytes_time_and_mode(felloe, demo):
    with zipfile.ZipFile(demo.wheel, "a") as archive:
        member = zipfile.ZipInfo("demo/run.sh", (2001, 1, 1, 1, 1, 2))
        member.external_attr = 0o100750 << 16
        archive.writestr(member, "echo\n" * 999, zipfile.ZIP_DEFLATED, compresslevel=0)
    copied = zipfile.ZipFile(repair(felloe, demo.wheel)).getinfo("demo/run.sh")
    for field in ["compress_size", "date_time", "external_attr"]:
        assert getattr(copied, field) == getattr(member, field)


@pytest.mark.parametrize(
    ("epoch", "expected"),
    [
        ("1700000000", (2023, 11, 14, 22, 13, 20)),
        ("0", (1980, 1, 1, 0, 0, 0)),
        ("", (2021, 2, 3, 4, 5, 6)),
    ],
)
def test_times_come_from_source_date_epoch_or_else_the_input(felloe, demo, epoch, expected):
    wheel = repair(felloe, demo.wheel, env={"SOURCE_DATE_EPOCH": epoch, "TZ": "Asia/Tokyo"})
    assert {member.date_time for member in zipfile.ZipFile(wheel).infolist()} == {expected}


def hits(felloe, wheel, *options):
    return felloe("wheel", "repair", wheel, *options).stderr.count("from the cache")


def test_grafts_come_from_the_cache_only_if_nothing_about_them_changed(felloe, demo):
    assert hits(felloe, demo.wheel) == 0
    assert hits(felloe, demo.wheel) == 2
    assert hits(felloe, demo.wheel, "--fast") == 0
    assert hits(felloe, demo.wheel, "-z", "9") == 0
    assert hits(felloe, demo.wheel, "--strip") == 0
    assert hits(felloe, demo.wheel, "--exclude", "libinner*") == 0
    # libouter's bytes are the same, but it must now name another libinner.
    with (demo.libs / "libinner.so.2").open("ab") as inner:
        inner.write(b"x")
    assert hits(felloe, demo.wheel) == 0


@pytest.mark.parametrize("kind", ["blobs", "entries"])
@pytest.mark.parametrize("harm", [lambda data: data[:-1] + b"?", lambda data: data * 3])
def test_a_damaged_cache_is_a_warning_and_heals(felloe, bulky, kind, harm):
    wheel = repair(felloe, bulky.wheel)
    expected = wheel.read_bytes()
    for path in felloe.cache.glob(f"*/{kind}/*/*"):
        path.write_bytes(harm(path.read_bytes()))
    assert "damaged" in felloe("wheel", "repair", bulky.wheel, "-w", "out").stderr
    assert wheel.read_bytes() == expected
    assert hits(felloe, bulky.wheel) == 2


def test_a_cache_that_cannot_be_written_is_a_warning(felloe, demo):
    felloe.cache.write_text("a file")
    assert "not cached" in felloe("wheel", "repair", demo.wheel, "-w", "out").stderr
    assert EXTENSION in contents(next((felloe.folder / "out").iterdir()))


def test_a_full_disk_leaves_no_partial_wheel(felloe, bulky):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    done = felloe("wheel", "repair", bulky.wheel, "-w", "out", preexec_fn=limit, status=1)
    assert "cannot write" in done.stderr
    assert not list((felloe.folder / "out").iterdir())


def start_long_repair(felloe, demo):
    """Returns once the progress bar shows that it is writing."""
    os.truncate(demo.outer, 1 << 28)
    screen, terminal = pty.openpty()
    command = [BINARY, "wheel", "repair", "-j1", "-z9", demo.wheel, "-w", "out"]
    env = felloe.env | {"TERM": "xterm"}
    process = subprocess.Popen(command, cwd=felloe.folder, env=env, stderr=terminal)
    felloe.background.append(process)
    os.close(terminal)
    shown = b""
    while b"writing [" not in shown:
        shown += os.read(screen, 4096)
    assert b"% " in shown
    return process, os.fdopen(screen)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_long_work_shows_a_bar_and_a_signal_leaves_nothing(felloe, demo, number, status):
    process, screen = start_long_repair(felloe, demo)
    with screen:
        process.send_signal(number)
        assert process.wait(60) == status
    assert not list((felloe.folder / "out").glob("*.whl"))


def test_a_library_that_changes_during_the_repair_is_an_error(felloe, demo):
    process, screen = start_long_repair(felloe, demo)
    with screen:
        os.utime(demo.outer, (time.time() + 9, time.time() + 9))
        assert process.wait(60) == 1
    assert not list((felloe.folder / "out").iterdir())
