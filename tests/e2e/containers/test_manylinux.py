"""The example in an image whose glibc is older than the one that felloe was built for."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import manylinux
from harness import REPO, log

pytestmark = pytest.mark.proof


def test_the_example_gives_wheels_for_glibc_2_28_that_import_there(contained):
    local = shutil.ignore_patterns(".felloe", "found", "wheelhouse")
    shutil.copytree(REPO / "examples", contained.folder, ignore=local, dirs_exist_ok=True)
    index = contained.folder.parent / "index"
    download = [sys.executable, "-m", "pip", "download", "--quiet", f"--dest={index}"]
    subprocess.run([*download, "setuptools", "pytest"], check=True)
    toolkit = Path(shutil.which("nvcc")).resolve().parents[1]
    with (contained.folder / "felloe.toml").open("a") as file:
        file.write(f"""
            [profiles.manylinux]
            container.image = "{manylinux.image(contained.engine)}"
            container.network = "none"
            container.mounts = ["{toolkit}:/cuda:ro", "{index}:/index:ro"]
            env = {{ PATH.prepend = "/cuda/bin", PIP_NO_INDEX = "1", PIP_FIND_LINKS = "/index" }}
            wheel.plat = "manylinux_2_28_x86_64"
            [steps.glibc]
            run = "/lib64/libc.so.6"
        """)
    options = [
        "--profile=manylinux",
        "--set=gpus=cuda",
        "--set=pythons=" + ",".join(manylinux.PYTHONS),
    ]
    jobs = contained.run("tests", "glibc", *options, timeout=1800)
    assert "version 2.28" in log(jobs["glibc"])
    wheels = [path.name for path in (contained.folder / "wheelhouse").glob("*.whl")]
    assert sorted(name.split("-")[2] for name in wheels) == ["cp311", "cp312", "cp313"]
    assert all("manylinux_2_28_x86_64" in name for name in wheels)
    assert [job["state"] for job in jobs.values() if job["step"] == "tests"] == ["succeeded"] * 3
    assert set(contained.states("wheel", *options).values()) == {"cached"}
