"""The demo, as `make demo` runs it."""

import shutil
import subprocess

import pytest

from harness import REPO

pytestmark = pytest.mark.download


@pytest.fixture
def example(felloe):
    local = shutil.ignore_patterns(".felloe", "found", "wheelhouse")
    shutil.copytree(REPO / "examples", felloe.folder, ignore=local, dirs_exist_ok=True)
    subprocess.run([REPO / "scripts/find-toolkits.sh", felloe.folder / "found"], check=True)
    return felloe


def found(example, name):
    return (example.folder / "found" / name).read_text().split()


def test_it_builds_repairs_and_tests_and_then_builds_nothing(example):
    jobs = example.run().values()
    wheels = list((example.folder / "wheelhouse").glob("*.whl"))
    assert len(wheels) == len(found(example, "gpus")) * len(found(example, "pythons")) > 0
    assert all("manylinux" in wheel.name for wheel in wheels)
    for note in (job["note"] for job in jobs if job["step"] == "tests"):
        assert note == "4 passed" or "the kernel was not run" in note
    installs = [job for job in jobs if job["step"] == "install"]
    assert [job["note"] for job in installs] == ["1 passed"] * len(wheels)
    assert len(example.json("index", "list", "wheelhouse/index")["wheels"]) == len(wheels)
    assert set(example.states("wheel").values()) == {"cached"}
    assert set(example.clone("elsewhere").states("wheel").values()) == {"cached"}


@pytest.mark.gpu
def test_the_kernel_runs_from_the_repaired_wheel(example):
    jobs = example.run().values()
    assert "4 passed" in [job["note"] for job in jobs if job["step"] == "tests"]
