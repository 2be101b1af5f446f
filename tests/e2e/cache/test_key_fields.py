"""The fields of each action's cache key. Renaming or dropping one empties every cache, or worse."""

import hashlib
import json
from pathlib import Path

from projects import write_project

ALWAYS = {"fact:felloe's version", "fact:the action", "fact:the job"}
ON_A_MACHINE = ALWAYS | {"fact:the platform"}
WATCHED = ON_A_MACHINE | {"fact:whether it is watched"}


def fields(felloe, *arguments):
    """Without the tools and variables, which differ from machine to machine."""
    job = felloe.run(*arguments)["a"]
    key = json.loads((Path(job["out"]).parent / "job.json").read_text())["key"]
    return {name for name in key if not name.startswith(("tool:", "variable:"))}


def test_run(felloe):
    felloe.write("in.txt", "")
    felloe.pipeline("""
        steps.first.run = "true"
        steps.a = { needs = "first", inputs = "in.txt", env.A = "1", cwd = ".", run = "true" }
    """)
    own = {"setting:run", "setting:env.A", "setting:cwd", "input:in.txt", "upstream:first"}
    assert fields(felloe) == WATCHED | own


def test_test(felloe):
    felloe.pipeline(
        """steps.a = { inputs = [], test = { cases = "x", command = "true", gpus = 1 } }"""
    )
    own = {"setting:test.cases", "setting:test.command", "setting:test.gpus", "fact:its GPUs"}
    own.add("fact:the number of its GPUs")
    assert fields(felloe, "--gpus=cuda:1") == WATCHED | own


def test_cmake(felloe):
    felloe.write("s/CMakeLists.txt", "project(a NONE)\ninstall(FILES CMakeLists.txt TYPE DATA)")
    felloe.pipeline("""steps.a.cmake.source = "s" """)
    assert fields(felloe) == WATCHED | {"setting:cmake.source", "source:CMakeLists.txt"}


def test_wheel(felloe):
    write_project(felloe)
    felloe.pipeline("""steps.a.wheel.plat = "auto" """)
    own = {"setting:wheel.plat", "fact:python", "fact:where packages come from"}
    files = ["backend.py", "demo/__init__.py", "felloe.toml", "pyproject.toml"]
    assert fields(felloe) == WATCHED | own | {f"source:{name}" for name in files}


def test_fetch(felloe):
    felloe.write("file", "")
    felloe.pipeline(
        f"steps.a.fetch = {{ url = 'file', sha256 = '{hashlib.sha256().hexdigest()}' }}"
    )
    keys = ["name", "sha256", "strip", "unpack", "url"]
    assert fields(felloe) == ALWAYS | {f"fact:fetch.{key}" for key in keys}


def test_git(felloe):
    felloe.pipeline("""steps.a.git.url = "." """)
    felloe.commit()
    keys = {f"fact:git.{key}" for key in ["full-history", "lfs", "rev", "submodules", "url"]}
    found = {"fact:the commit"}
    assert fields(felloe) == ALWAYS | keys | found


def test_image(contained):
    contained.write("c/Dockerfile", f"FROM {contained.image}")
    contained.pipeline("""steps.a.image = { context = "c", network = "none" }""")
    own = {"setting:image.context", "setting:image.network", "source:Dockerfile"}
    facts = ["the Dockerfile", f"the image {contained.image}", "the label felloe.version"]
    assert fields(contained) == ON_A_MACHINE | own | {f"fact:{fact}" for fact in facts}


def test_a_job_on_slurm(felloe, slurm):
    felloe.pipeline("""steps.a = { inputs = [], gpus.min = 0, run = "true" }""")
    assert fields(felloe) == WATCHED | {
        "setting:run",
        "fact:its GPUs",
        "fact:the number of its GPUs",
    }


def test_the_nodes_and_the_cluster_are_keyed(felloe, slurm):
    pipeline = 'steps.a = { inputs = [], gpus.min = 0, nodes = @, run = "true" }'
    felloe.pipeline(pipeline.replace("@", "2"))
    assert "fact:its nodes" in fields(felloe)
    assert felloe.state("--dry-run") == "cached"
    assert felloe.state("--dry-run", env={"SLURM_CLUSTER_NAME": "another"}) == "pending"
    felloe.pipeline(pipeline.replace("@", "3"))
    assert felloe.state("--dry-run") == "pending"
