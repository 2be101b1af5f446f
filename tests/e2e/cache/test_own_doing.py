"""What a job does to itself, and what is left of it when its felloe is killed."""

import subprocess
import sys
import zipfile

import pytest

from harness import Felloe, is_alive, log, wait_for

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 9\n"


def script(felloe, text, inputs="[]"):
    felloe.pipeline(f"steps.a = {{ inputs = {inputs}, run = '''{text}''' }}")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("link", "first", "second"),
    [
        ("sys/a-long-way/v.h", "../../1/v.h", "../../2/v.h"),
        ("sys/a-long-way", "../1", "../2"),
        ("sys/a-long-way", "./" * 600 + "../1", "./" * 300 + "../2"),
    ],
    ids=["file", "folder", "long"],
)
def test_a_symlink_that_only_a_compilers_realpath_meets_counts(felloe, link, first, second):
    for name in "12":
        felloe.write(f"{name}/v.h", name)
    path = felloe.folder / link
    path.parent.mkdir(parents=True)
    script(felloe, "echo '#include <a-long-way/v.h>' | gcc -E -P -isystem $PWD/sys -")
    for target, value in ((first, "1"), (second, "2")):
        path.unlink(missing_ok=True)
        path.symlink_to(target)
        assert log(felloe.run()["a"]).split() == [value]
        assert felloe.state() == "cached"


@pytest.mark.slow
def test_a_folder_that_a_compilers_realpath_leaves_again_counts(felloe):
    felloe.write("sys/v.h", "1")
    felloe.write("other/v.h", "2")
    for name in ("sys/in", "other/in"):
        (felloe.folder / name).mkdir()
    script(felloe, "echo '#include <in/../v.h>' | gcc -E -P -isystem $PWD/sys -")
    assert log(felloe.run()["a"]).split() == ["1"]
    (felloe.folder / "sys/in").rmdir()
    (felloe.folder / "sys/in").symlink_to("../other/in")
    assert log(felloe.run()["a"]).split() == ["2"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "way",
    ["/proc/$$/cwd", "/proc/thread-self//cwd", "/proc/self/root$PWD", "/proc/$$/fd/7", "/dev/fd/7"],
)
def test_a_file_that_is_read_through_proc_counts(felloe, way):
    script(felloe, f"exec 7< .; cat {way}/value")
    for value in "12":
        felloe.write("value", value)
        assert log(felloe.run()["a"]) == value
        assert felloe.state() == "cached"


@pytest.mark.slow
def test_a_single_alarm_does_not_fail_calls(felloe):
    felloe.write(
        "alarms.py",
        """
        import os, signal
        signal.signal(signal.SIGALRM, lambda *_: None)
        for _ in range(3000):
            signal.setitimer(signal.ITIMER_REAL, 5e-5)
            for _ in range(5): os.stat("/bin/sh")
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        """,
    )
    script(felloe, f"{sys.executable} alarms.py")
    assert felloe.state() == "succeeded"


@pytest.mark.slow
def test_sccaches_signal_to_itself_leaves_a_build_watched(felloe):
    felloe.write("a.c", "int main(void) { return 0; }")
    felloe.write(
        "busy.sh",
        "for i in $(seq 200); do true & for j in 1 2 3 4 5 6; do test -e /; done; done; wait",
    )
    felloe.write(
        "CMakeLists.txt",
        """
        cmake_minimum_required(VERSION 3.20)
        project(a C)
        add_executable(a a.c)
        add_custom_command(TARGET a POST_BUILD COMMAND sh ${CMAKE_SOURCE_DIR}/busy.sh)
        install(TARGETS a)
        """,
    )
    felloe.pipeline("steps.a.cmake = {}")
    assert [felloe.state(), felloe.state()] == ["succeeded", "cached"]


def test_a_file_that_a_job_reads_and_rewrites_makes_it_run_again_without_a_warning(felloe):
    script(felloe, "n=$(cat count); [ $n = 2 ] || echo $((n + 1)) > count; echo $n")
    felloe.write("count", "1")
    assert "warning" not in felloe("run").stderr
    assert "its last run read count, and then changed it" in felloe("run").stderr
    job = felloe.run()["a"]
    assert (job["state"], log(job)) == ("cached", "2\n")


def test_products_among_its_inputs_are_no_change_from_outside(felloe):
    script(felloe, "cp source product; cp product {{ out }}", inputs='["."]')
    felloe.write("source", "1")
    assert "warning" not in felloe("run").stderr
    (felloe.folder / "product").unlink()
    assert felloe.state() == "cached"


def test_lfs_pointers_in_a_source_folder_are_refused(felloe):
    felloe.write(".gitattributes", "*.bin filter=lfs -text\n")
    felloe.write("s/data/table.bin", POINTER)
    felloe.write("s/example.txt", POINTER)
    felloe.pipeline('steps.a.wheel = { source = "s", command = "exit 7" }')
    assert felloe.run(status=1)["a"]["reason"].endswith("Git LFS pointers of data/table.bin")
    felloe.pipeline(
        'steps.a = { inputs = ["!**/*.bin"], wheel = { source = "s", command = "exit 7" } }'
    )
    assert "LFS" not in felloe.run(status=1)["a"]["reason"]


def test_a_secret_in_a_files_name_is_not_exported(felloe):
    felloe.pipeline(
        'steps.a = { secrets = ["KEY"], export = "dist", run = "touch {{ out }}/$KEY" }'
    )
    done = felloe("run", env={"KEY": "correct-horse"}, status=1)
    assert "the name of its output *** holds a secret, from KEY" in done.stderr
    assert not (felloe.folder / "dist").exists()
    assert subprocess.run(["grep", "-rq", "horse", felloe.folder]).returncode == 1


@pytest.mark.slow
def test_uv_keeps_no_wheel_that_holds_a_secret(felloe):
    with zipfile.ZipFile(felloe.folder / "made", "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.writestr("demo.py", "KEY = 'correct-horse'")
        wheel.writestr("demo-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: demo\nVersion: 1")
        wheel.writestr("demo-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("demo-1.dist-info/RECORD", "")
    felloe.pipeline("""
        steps.a = { secrets = ["KEY"], run = "cp made {{ out }}/demo-1-py3-none-any.whl" }
        [steps.b]
        test.install = ["{{ steps.a.out }}"]
        test.cases = ["x"]
        test.command = "python -c 'import demo'"
    """)
    del felloe.env["UV_CACHE_DIR"]
    assert "uv pip install" in log(felloe.run(env={"KEY": "correct-horse"})["b"])
    assert subprocess.run(["grep", "-rq", "horse", felloe.cache]).returncode != 0


def kill_during(felloe, *arguments):
    """Returns the pid of the job, which lives on."""
    driver = felloe.start("run", *arguments)
    pid = felloe.folder / "pid"
    wait_for(lambda: pid.exists() and pid.read_text())
    driver.kill()
    driver.wait()
    return int(pid.read_text())


def test_a_killed_runs_job_has_ended_before_another_gets_its_gpu(felloe):
    felloe.pipeline('steps.a = { gpus = 1, run = "echo $$ > pid; sleep 100" }')
    old = kill_during(felloe, "--gpus=cuda:1")
    assert is_alive(old)
    other = Felloe(felloe.folder.parent / "other", felloe.cache)
    other.pipeline(f'steps.a = {{ gpus = 1, run = "! grep -s State:.S /proc/{old}/status" }}')
    assert other.state("--gpus=cuda:1") == "succeeded"


@pytest.mark.parametrize("command", [["cancel"], ["run", "other"]])
def test_the_old_export_of_a_job_whose_felloe_was_killed_is_set_aside(felloe, command):
    felloe.pipeline("""
        steps.other.run = "true"
        [steps.a]
        export = "dist"
        run = "touch {{ out }}/made; if [ -e dist/made ]; then echo $$ > pid; sleep 100; fi"
    """)
    felloe.run()
    kill_during(felloe)
    assert "set aside dist/made" in felloe(*command).stderr
    assert not (felloe.folder / "dist/made").exists()
