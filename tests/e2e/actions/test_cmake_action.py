import subprocess
from pathlib import Path

import pytest

from harness import Felloe, log


def write_project(felloe, prelude=""):
    felloe.write(
        "app/CMakeLists.txt",
        """
        cmake_minimum_required(VERSION 3.20)
        project(app C)
        add_executable(app app.c)
        target_compile_definitions(app PRIVATE "WORD=\\"${WORD}\\"")
        install(TARGETS app)
        """,
    )
    felloe.write(
        "app/app.c",
        f'{prelude}\n#include <stdio.h>\nint main(void) {{ puts(WORD " " __FILE__); }}\n',
    )


def printed(program):
    return subprocess.run([program], capture_output=True, text=True, check=True).stdout


def test_it_installs_into_out_and_leaves_the_checkouts_path_out(felloe):
    project = Felloe(felloe.folder / "my prøject's", felloe.cache)
    write_project(project)
    project.pipeline('steps.a.cmake = { source = "app", type = "Debug", defines.WORD = true }')
    job = project.run()["a"]
    assert printed(f"{job['out']}/bin/app") == "ON ./app.c\n"
    assert not (Path(job["out"]).parent / "build").exists()
    assert project.clone("elsewhere").state() == "cached"


def test_a_header_outside_the_source_is_rechecked_before_a_hit(felloe):
    header = felloe.write("../include/word.h", '#undef WORD\n#define WORD "one"\n')
    write_project(felloe, f'#include "{header}"')
    felloe.pipeline('steps.a.cmake.source = "app"')
    assert [felloe.state(), felloe.state()] == ["succeeded", "cached"]
    header.write_text('#undef WORD\n#define WORD "two"\n')
    assert printed(f"{felloe.run()['a']['out']}/bin/app").startswith("two")


def test_compiler_launcher_and_sanitizers_reach_the_compile(felloe):
    write_project(felloe)
    felloe.write("launch", '#!/bin/sh\necho "launched $*"\nexec "$@"\n').chmod(0o755)
    felloe.pipeline("""
        [steps.a.cmake]
        source = "app"
        cc = "gcc"
        launcher = "./launch"
        sanitizers = ["undefined"]
        defines.CMAKE_C_FLAGS = "-Wall"
    """)
    (line,) = [line for line in log(felloe.run()["a"]).splitlines() if line.startswith("launched")]
    assert "gcc" in line
    assert "-Wall -fsanitize=undefined" in line


def test_without_an_install_the_build_tree_is_the_output(felloe):
    write_project(felloe)
    felloe.pipeline('steps.a.cmake = { source = "app", install = false, targets = ["app"] }')
    felloe.run()
    felloe.forget()
    job = felloe.run()["a"]
    assert (job["state"], printed(f"{job['out']}/app")) == ("cached", " ./app.c\n")
    subprocess.run(["cmake", "--build", job["out"], "--clean-first"], check=True)


def test_with_a_build_dir_it_builds_in_place_and_forgets_dropped_defines(felloe):
    write_project(felloe)
    felloe.pipeline("""
        params.word.optional = true
        steps.a.cmake = { source = "app", build-dir = "b", defines.WORD = "{{ params.word }}" }
    """)
    felloe.run("--set", "word=one")
    again = felloe.run("--set", "word=one")["a"]
    assert again["state"] == "succeeded"
    assert "no work to do" in log(again)
    felloe.run()
    assert printed(felloe.folder / "b/app") == f" {felloe.folder}/app/app.c\n"


@pytest.mark.parametrize("args", [[], ["--set", "word=other"]])
def test_a_failed_build_keeps_its_tree_for_felloe_shell(felloe, args):
    write_project(felloe, "#error broken")
    felloe.pipeline("""
        params.word.default = "default"
        steps.a = { cmake.source = "app", env.WORD = "{{ params.word }}" }
    """)
    assert "#error broken" in felloe("run", *args, status=1).stderr
    done = felloe("shell", "a", input="echo $WORD; cmake --build .", status=1)
    assert done.stdout.startswith("other" if args else "default")
    assert "#error broken" in done.stdout


def test_a_library_from_a_package_is_rechecked_before_a_hit(felloe, tmp_path):
    def build_library(word):
        source = f'const char* word(void) {{ return "{word}"; }}'
        script = "cc -c -xc - -o word.o && ar rcs libword.a word.o"
        subprocess.run(script, shell=True, input=source, text=True, cwd=tmp_path, check=True)

    felloe.write("../WordConfig.cmake", "link_libraries(${CMAKE_CURRENT_LIST_DIR}/libword.a)")
    write_project(felloe)
    felloe.write("app/app.c", "#include <stdio.h>\nchar* word(void);\nint main() { puts(word()); }")
    rules = felloe.folder / "app/CMakeLists.txt"
    rules.write_text(rules.read_text().replace("add_exe", "find_package(Word REQUIRED)\nadd_exe"))
    felloe.pipeline(f'steps.a.cmake = {{ source = "app", defines.Word_DIR = "{tmp_path}" }}')
    for word in ("one", "two"):
        build_library(word)
        assert printed(f"{felloe.run()['a']['out']}/bin/app").startswith(word)
