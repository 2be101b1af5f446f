"""The night of docs/how-to/nightly.md prints what the page shows."""

import shutil

import test_tutorial
from mpi import ENVIRONMENT

MASKS = {
    r"time \S+ s": "time VALUE",
    r"\d+ on n\d(, n\d)*": "JOB on NODES",
    r"\d{4}-\d\d-\d\d \d\d:\d\d": "DATE",
    r"(?m)^on .*(?=, partition)": "on PROCESSOR",
}


def test_nightly(felloe, slurm, tmp_path, monkeypatch):
    monkeypatch.setattr(test_tutorial, "MASKS", MASKS | test_tutorial.MASKS)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/clang++").symlink_to(shutil.which("clang++-22"))
    felloe.env["PATH"] = f"{tmp_path}/bin:{felloe.env['PATH']}"
    felloe.env |= ENVIRONMENT
    test_tutorial.follow(felloe, "how-to/nightly.md", until="\n## ")
