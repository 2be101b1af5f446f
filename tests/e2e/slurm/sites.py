"""What the Slurm tests share."""

import json
import os
import shutil

from harness import wait_for

# Goes on until the test lets it end.
WAITS = "touch started-$FELLOE_JOB; until [ -e go ]; do sleep 0.1; done"


def status(felloe):
    return {job["id"]: job for job in felloe.json("status", status=None)["jobs"]}


def await_start(felloe, *jobs):
    """Returns the first one's Slurm id."""
    for job in jobs:
        wait_for((felloe.folder / f"started-{job}").exists)
    wait_for(lambda: status(felloe)[jobs[0]].get("slurm_id"))
    return status(felloe)[jobs[0]]["slurm_id"]


def release(felloe):
    (felloe.folder / "go").touch()


def outcome(driver, exit_status):
    printed, said = driver.communicate(timeout=180)
    assert driver.returncode == exit_status, said
    return {job["id"]: job for job in json.loads(printed)["jobs"]}


def wrap(felloe, program, script):
    """Puts a script before one of Slurm's commands, which it has as $real."""
    folder = felloe.folder.parent / "bin"
    folder.mkdir(exist_ok=True)
    (folder / program).write_text(f"#!/bin/bash\nreal={shutil.which(program)}\n{script}\n")
    (folder / program).chmod(0o755)
    felloe.env["PATH"] = f"{folder}:{os.environ['PATH']}"
