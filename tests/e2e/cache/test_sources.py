"""What a source folder means, seen through a CMake project that installs its own private copy."""

from pathlib import Path

import pytest

from harness import output

SELF_INSTALLING = """
    cmake_minimum_required(VERSION 3.20)
    project(copy NONE)
    install(DIRECTORY ./ DESTINATION . USE_SOURCE_PERMISSIONS)
"""

DESCRIBING = """
    cmake_minimum_required(VERSION 3.20)
    project(version NONE)
    execute_process(COMMAND {program} describe --tags --dirty OUTPUT_FILE ${{CMAKE_BINARY_DIR}}/v
                    WORKING_DIRECTORY ${{CMAKE_SOURCE_DIR}})
    install(FILES ${{CMAKE_BINARY_DIR}}/v DESTINATION .)
"""


def copied(job):
    out = Path(job["out"])
    return sorted(str(path.relative_to(out)) for path in out.rglob("*") if not path.is_dir())


@pytest.fixture
def project(felloe):
    felloe.write("CMakeLists.txt", SELF_INSTALLING)
    felloe.pipeline('steps.a = { cmake.source = ".", export = "dist" }')
    return felloe


def test_under_git_it_is_tracked_and_unignored_files_with_submodules(project):
    library = project.write("../library/lib.c", "").parent
    project.commit(cwd=library)
    project.write(".gitignore", "*.o\n")
    project.write("deleted", "")
    project.commit()
    project.git("submodule", "add", library, "third")
    project.write("tracked.o", "")
    project.git("add", "-f", "tracked.o")
    (project.folder / "deleted").unlink()
    project.write("untracked", "")
    project.write("ignored.o", "")
    assert copied(project.run()["a"]) == [
        ".gitignore",
        ".gitmodules",
        "CMakeLists.txt",
        "felloe.toml",
        "third/lib.c",
        "tracked.o",
        "untracked",
    ]
    project.write("ignored.o", "changed")
    project.git("commit", "-am", "a commit changes no file")
    assert project.state() == "cached"
    project.write("third/lib.c", "changed")
    assert project.state() == "succeeded"


def test_outside_git_it_is_a_walk_less_state_cache_and_exports(project):
    env = {"FELLOE_CACHE_DIR": "cache"}
    assert copied(project.run(env=env)["a"]) == ["CMakeLists.txt", "felloe.toml"]
    assert project.state(env=env) == "cached"
    project.forget()
    assert project.state(env=env) == "cached"


def test_symlinks_stay_links_inside_and_become_files_when_they_lead_out(project):
    (project.folder / "inside").symlink_to("CMakeLists.txt")
    (project.folder / "loop").symlink_to(".")
    (project.folder / "outside").symlink_to(project.write("../elsewhere/file", "one").parent)
    out = Path(project.run()["a"]["out"])
    assert (out / "inside").is_symlink()
    assert not (out / "outside").is_symlink()
    project.write("../elsewhere/file", "two")
    assert output(project.run()["a"], "outside/file") == "two"


@pytest.mark.parametrize("source", [".", "sub"])
def test_a_version_can_be_read_from_git_and_enters_the_key(felloe, source):
    felloe.write(f"{source}/CMakeLists.txt", DESCRIBING.format(program="git"))
    felloe.write(f"{source}/file", "")
    (felloe.folder / source / "link").symlink_to(felloe.write("README", ""))
    felloe.pipeline(f'steps.a.cmake.source = "{source}"')
    felloe.commit()
    felloe.git("tag", "v1")
    felloe.git("config", "core.fileMode", "false")
    (felloe.folder / source / "file").chmod(0o755)
    assert output(felloe.run()["a"], "v") == "v1\n"
    assert felloe.clone("elsewhere").state() == "cached"
    felloe.git("tag", "-a", "v2", "-m", "two")
    assert output(felloe.run()["a"], "v") == "v2\n"
    felloe.write(f"{source}/file", "edited")
    assert output(felloe.run()["a"], "v") == "v2-dirty\n"


def test_a_build_that_is_not_keyed_on_git_cannot_see_it(felloe):
    felloe.write("CMakeLists.txt", DESCRIBING.format(program="$ENV{TOOL}"))
    felloe.pipeline("""
        params.keyed.optional = true
        steps.a = { cmake.git-version = "{{ params.keyed }}", env.TOOL = "git" }
    """)
    felloe.commit()
    felloe.git("tag", "v1")
    assert output(felloe.run()["a"], "v") == ""
    assert output(felloe.run("--set", "keyed=true")["a"], "v") == "v1\n"


def test_a_package_that_a_step_exports_into_keeps_its_own_files(felloe):
    felloe.write("CMakeLists.txt", SELF_INSTALLING)
    felloe.write("pkg/tracked", "")
    felloe.pipeline("""
        steps.stubs = { inputs = [], run = "touch {{ out }}/stub", export = "pkg" }
        steps.a = { needs = ["stubs"], cmake.source = "." }
    """)
    felloe.commit()
    felloe.write("pkg/new", "")
    assert [name for name in copied(felloe.run()["a"]) if "pkg" in name] == [
        "pkg/new",
        "pkg/tracked",
    ]
    assert felloe.state() == "cached"


def test_a_repository_that_git_cannot_read_is_not_walked_instead(project):
    project.commit()
    project.write(".git/config", "[broken")
    assert "git cannot read the repository" in project("run", status=1).stderr
