"""A stand-in for a manylinux_2_28 image, since no registry can be assumed.

It is made of conda-forge's packages. Its glibc is a real 2.28, but its libstdc++ is GCC 9's where
a real image has GCC 8's, and it has no dnf.
"""

import os
import shutil
import subprocess
from pathlib import Path

from harness import REPO

IMAGE = "localhost/manylinux:2.28"
PYTHONS = ["3.11", "3.12", "3.13"]
TOOLS = "sysroot_linux-64=2.28 gcc=13 gxx=13 binutils cmake ninja make bash coreutils grep sed git"


def install(root, prefix, packages):
    places = [f"--prefix={root}{prefix}", f"--relocate-prefix={prefix}"]
    options = ["--quiet", "--yes", "--always-copy", "--no-pyc", "--channel=conda-forge", *places]
    env = os.environ | {"CONDA_OVERRIDE_GLIBC": "2.28"}
    subprocess.run(["micromamba", "create", *options, *packages.split()], env=env, check=True)


def rootfs():
    """Made once, and kept with the other large inputs."""
    root = Path(os.environ.get("FELLOE_TEST_INPUTS", REPO / "build/test-inputs")) / "manylinux"
    if (root / "etc/passwd").exists():
        return root
    shutil.rmtree(root, ignore_errors=True)
    install(root, "/opt/tools", TOOLS)
    install(root, "/opt/system", "libstdcxx-ng=9.5")
    for version in PYTHONS:
        tag = "cp" + version.replace(".", "")
        install(root, f"/opt/python/{tag}-{tag}", f"python={version} pip")
    for name in ("usr/bin", "usr/lib64", "etc", "root", "tmp"):
        (root / name).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    (sysroot,) = root.glob("opt/tools/*-conda-linux-gnu/sysroot")
    for library in sysroot.glob("lib64/*.so*"):
        shutil.copy(library, root / "usr/lib64", follow_symlinks=False)
    links = {"bin": "usr/bin", "lib64": "usr/lib64", "usr/bin/sh": "bash"}
    links |= {f"usr/bin/{name}": f"/opt/tools/bin/{name}" for name in ("bash", "env")}
    links["usr/lib64/libgcc_s.so.1"] = "/opt/tools/lib/libgcc_s.so.1"
    links["usr/lib64/libstdc++.so.6"] = "/opt/system/lib/libstdc++.so.6"
    for link, target in links.items():
        (root / link).symlink_to(target)
    (root / "etc/group").write_text("root:x:0:\n")
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/bash\n")
    return root


def image(engine):
    """Its name in this engine, which gets it on the first call."""
    if not engine("images", "--quiet", IMAGE):
        engine.load(rootfs(), IMAGE, env=["PATH=/opt/tools/bin:/usr/bin"])
    return IMAGE
