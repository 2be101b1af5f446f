"""What works in a shell works in a job."""

import os
from pathlib import Path

import pytest

from harness import is_alive, log, output, wait_for


def test_writing_to_dev_stderr_erases_nothing(felloe):
    felloe.pipeline('steps.a.run = "echo one; echo two > /dev/stderr; echo three > /dev/stdout"')
    assert log(felloe.run()["a"]) == "one\ntwo\nthree\n"


def test_a_daemon_can_go_on_writing(felloe):
    daemon = "setsid sh -c 'touch up; until [ -e go ]; do sleep 0.05; done; echo late' &"
    felloe.pipeline(f'steps.a.run = "{daemon} until [ -e up ]; do sleep 0.05; done"')
    job = felloe.run()["a"]
    felloe.write("go", "")
    wait_for(lambda: "late" in log(job))


@pytest.mark.parametrize(
    "script",
    [
        "seq 3 | tee >(sleep 0.3; cat > {{ out }}/file) > /dev/null",
        "(exec > {{ out }}/file; touch open; sleep 0.3; seq 3) & until [ -e open ]; do :; done",
    ],
)
def test_what_still_writes_an_output_is_waited_for(felloe, script):
    felloe.pipeline(f'steps.a.run = "{script}"')
    assert output(felloe.run()["a"], "file") == "1\n2\n3\n"


def test_a_writer_that_does_not_end_fails_the_job(felloe):
    felloe.pipeline('steps.a = { timeout = "1s", run = "sleep 60 > {{ out }}/file & sleep 0.2" }')
    assert "did not finish writing" in felloe("run", status=1).stderr


@pytest.mark.parametrize("status", [0, 1])
def test_a_process_in_a_group_of_its_own_ends_with_its_job(felloe, status):
    felloe.pipeline(
        f'steps.a.run = "timeout 600 sleep 600 & echo $! > pid; sleep 0.2; exit {status}"'
    )
    felloe("run", status=status)
    wait_for(lambda: not is_alive(int((felloe.folder / "pid").read_text())))


def cmake_project(felloe, rules, keys=""):
    felloe.write("CMakeLists.txt", f"cmake_minimum_required(VERSION 3.20)\n{rules}")
    felloe.pipeline(f'[steps.a]\ncmake.source = "."\n{keys}')


def test_an_old_product_is_old_in_the_copy_too(felloe):
    felloe.write("source", "fresh")
    os.utime(felloe.write("product", "stale"), (1e9, 1e9))
    felloe.write("Makefile", "product: source\n\tcp source product\n")
    make = "execute_process(COMMAND make WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})"
    cmake_project(felloe, f"project(a NONE)\n{make}\ninstall(FILES product DESTINATION .)")
    assert output(felloe.run()["a"], "product") == "fresh"


@pytest.mark.parametrize("checked_out", [True, False])
def test_a_build_may_update_its_submodules(felloe, checked_out):
    felloe.commit(cwd=felloe.write("../headers/tile.h", "tile").parent)
    update = "git -c protocol.file.allow=always submodule update --init"
    cmake_project(
        felloe,
        f"project(a NONE)\nexecute_process(COMMAND {update} COMMAND_ERROR_IS_FATAL ANY\n"
        "WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})\ninstall(FILES third/tile.h DESTINATION .)",
    )
    felloe.commit()
    felloe.git("submodule", "add", felloe.folder.parent / "headers", "third")
    felloe.commit()
    if not checked_out:
        felloe.git("submodule", "deinit", "third")
    assert ("not checked out: third" in felloe("run").stderr) != checked_out
    assert output(felloe.run()["a"], "tile.h") == "tile"


def test_a_compiler_that_cannot_map_prefixes(felloe):
    old = felloe.write(
        "gcc-7", '#!/bin/sh\ncase "$*" in *prefix-map*) exit 1;; esac\nexec cc "$@"\n'
    )
    old.chmod(0o755)
    felloe.write("a.c", "int main(void) {}")
    rules = "project(a C)\nadd_executable(a a.c)\ninstall(TARGETS a)"
    cmake_project(felloe, rules, 'cmake.cc = "./gcc-7"')
    assert (Path(felloe.run()["a"]["out"]) / "bin/a").exists()


def test_a_generator_for_several_configurations_builds_the_one_asked_for(felloe):
    rules = "add_custom_target(a ALL COMMAND echo $<CONFIG> > built)\n"
    rules += "install(FILES ${CMAKE_BINARY_DIR}/built DESTINATION . CONFIGURATIONS RelWithDebInfo)"
    cmake_project(felloe, f"project(a NONE)\n{rules}", 'cmake.type = "RelWithDebInfo"')
    job = felloe.run(env={"CMAKE_GENERATOR": "Ninja Multi-Config"})["a"]
    assert output(job, "built") == "RelWithDebInfo\n"
