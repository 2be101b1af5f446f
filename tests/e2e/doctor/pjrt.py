"""PJRT plugins of our own, and Python environments to put them in."""

import sys
import sysconfig
import venv
from pathlib import Path

from machines import ENVIRONMENT, HERE, put
from wheelkit import library, run, wheel_files

# This keeps JAX from asking a cloud's metadata server about TPUs.
JAX_ENVIRONMENT = ENVIRONMENT | {"TPU_SKIP_MDS_QUERY": "1"}


def plugin(path, *flags, **macros):
    defines = [f"-D{name}={value}" for name, value in macros.items()]
    return library(path, (HERE / "plugin.c").read_text(), *defines, *flags)


class Environment:
    """A virtual environment with nothing in it."""

    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.python = folder / "bin" / "python"
        self.site = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))

    def add(self, name, files, **options):
        put(self.site, wheel_files(files, name=name, **options))

    def install(self, *wheels):
        options = ["--no-cache", "--no-index", "--no-deps", "--python", self.python]
        run(sys.executable, "-m", "uv", "pip", "install", *options, *wheels)


def package(felloe, keys, **options):
    """Runs a `wheel` step with these keys, and returns the wheel."""
    felloe.pipeline(f"[steps.wheel.wheel]\n{keys}")
    (wheel,) = Path(felloe.run(**options)["wheel"]["out"]).glob("*.whl")
    return wheel
