"""Sdists from PyPI, unchanged, through `felloe init && felloe run`, with the real torch."""

import html
import re
import shutil
import sys
import tarfile
import urllib.parse
import urllib.request

import pytest
from projects import exported_wheels
from wheelkit import contents, kept_folder, run

pytestmark = pytest.mark.proof

# Each release, the module to import, and whether it has kernels.
PROJECTS = {
    "torch-linear-assignment==0.0.6": ("torch_linear_assignment._backend", True),
    "torch-memory-saver==0.0.10": ("torch_memory_saver", False),
    "spatial-correlation-sampler==0.5.0": ("spatial_correlation_sampler", True),
    "chamferdist==1.0.3": ("chamferdist._C", True),
    "custc==0.1.0": ("custc._core", True),
    "pycudwt==1.0.2": ("pycudwt", True),
}


def sdist(requirement):
    """Straight from the index, since `pip download` would run its setup.py."""
    name, version = requirement.split("==")
    path = kept_folder("sdists") / f"{name}-{version}.tar.gz"
    if not path.exists():
        settings = run(sys.executable, "-m", "pip", "config", "list").stdout
        usual = run(sys.executable, "-m", "pip", "download", "--help").stdout
        found = re.findall(r"index-url='(.*)'", settings) or re.findall(r"(https:\S+simple)", usual)
        page = f"{found[-1].rstrip('/')}/{name}/"
        links = re.findall(r'href="([^"#]+)', urllib.request.urlopen(page).read().decode())
        link = next(link for link in links if link.endswith(f"-{version}.tar.gz"))
        download, _ = urllib.request.urlretrieve(urllib.parse.urljoin(page, html.unescape(link)))
        shutil.move(download, path)
    return path


@pytest.mark.parametrize("requirement", PROJECTS)
def test_init_and_run_give_a_wheel_that_installs_and_imports(felloe, tmp_path, requirement):
    module, has_kernels = PROJECTS[requirement]
    with tarfile.open(sdist(requirement)) as archive:
        archive.extractall(felloe.folder, filter="data")
    (felloe.folder,) = felloe.folder.iterdir()
    felloe("init")
    felloe.run(timeout=3600)
    (wheel,) = exported_wheels(felloe)
    own = [one for one in felloe.json("inspect", wheel)["files"] if ".libs/" not in one["path"]]
    archs = {code["arch"] for one in own for code in one["device_code"] if code["kind"] == "sass"}
    assert ({"sm_80", "sm_90"} <= archs) == has_kernels

    uses_torch = "wheel.torch" in (felloe.folder / "felloe.toml").read_text()
    assert not uses_torch or not any(".libs/" in name for name in contents(wheel))
    env = tmp_path / "env"
    try:
        run(sys.executable, "-m", "venv", env)
        # Some of these import numpy without requiring it.
        run(env / "bin/pip", "install", "--no-compile", wheel, "numpy")
        run(env / "bin/python", "-c", f"import {'torch, ' * uses_torch}{module}", cwd=tmp_path)
        assert felloe.json("wheel", "check", wheel, "--against", env)["ok"]
    finally:
        shutil.rmtree(env)
