"""A miniature JAX under podman. bazel is a stand-in, and so are the GPUs: they are declared, and a
script before podman drops their device nodes."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from miniature import PACKER, compile_c, head, member, recipe, script, states

from engines import Contained, make_rootfs
from harness import log

BASE = "localhost/python:latest"
BUILDER = "jax-build-manylinux_2_28_x86_64_rocm641"
FLAGS = ["--rocm-version", "6.4.1", "--python-versions", "3.11,3.12"]

BUILD_WHEELS = """
    import argparse, os, pathlib, sys
    from packer import pack

    parser = argparse.ArgumentParser()
    for flag in "--rocm-version", "--python-versions", "--compiler", "--xla-path", "jax":
        parser.add_argument(flag)
    args = parser.parse_args()
    pathlib.Path("/opt/rocm/target.lst").write_text("needs root")
    assert os.listdir(args.jax + "/wheelhouse") == []
    facts = {"jaxlib/args": " ".join(sys.argv), "jaxlib/rocm": open("/opt/rocm/version").read()}
    facts["jaxlib/xla"] = open(args.xla_path + "/file").read() if args.xla_path else "pinned"
    facts["jaxlib/core.so"] = open(args.jax + "/core.so", "rb").read()
    for python in args.python_versions.replace(".", "").split(","):
        tag = f"cp{python}-cp{python}-manylinux_2_28_{os.uname().machine}"
        pack("wheelhouse", "jaxlib", "0.5.0", tag, facts)
    pack("/wheelhouse", "jax", "0.5.0", "py3-none-any", {"jax/__init__.py": "ORIGIN = 'wheel'"})
"""

BUILDER_FILE = f"""
    FROM {BASE}
    ARG ROCM_VERSION ROCM_BUILD_JOB ROCM_BUILD_NUM
    RUN mkdir -p /opt/rocm && \\
        echo "$ROCM_VERSION/$ROCM_BUILD_JOB/$ROCM_BUILD_NUM" > /opt/rocm/version
    COPY build/rocm/bazel /bin/bazel
"""

RUNTIME_FILE = f"""
    ARG BASE_DOCKER={BASE}
    FROM $BASE_DOCKER AS rt_build
    ARG BASE_DOCKER ROCM_VERSION PYTHON_VERSION JAX_VERSION JAX_COMMIT XLA_COMMIT
    LABEL facts="$BASE_DOCKER $ROCM_VERSION $PYTHON_VERSION $JAX_VERSION $JAX_COMMIT $XLA_COMMIT"
    COPY wheelhouse /wheels
    RUN python3 -m zipfile -e /wheels/jax-*.whl /site
    FROM rt_build AS other
    RUN exit 1
"""

MODULE = """
    import os, pathlib, jax

    def test_it():
        print(jax.ORIGIN, os.environ["ROCR_VISIBLE_DEVICES"], file=open(__file__ + ".seen", "a"))
        assert not pathlib.Path(__file__ + ".fails").exists()
"""

PODMAN = """
    echo "$*" >> {calls}
    kept=()
    while (($#)); do if [[ $1 == --device ]]; then shift; else kept+=("$1"); fi; shift; done
    exec {podman} "${{kept[@]}}"
"""


def add_python(root):
    """This machine's Python, with pytest in /site."""
    python, library = Path(sys._base_executable).resolve(), Path(sysconfig.get_path("stdlib"))
    unused = (
        "test",
        "idlelib",
        "site-packages",
        "config-*",
        "*.opt-?.pyc",
        "_test*",
        "_tk*",
        "*2to3",
    )
    shutil.copytree(library, f"{root}{library}", ignore=shutil.ignore_patterns(*unused))
    programs = [python, *root.rglob("lib-dynload/*.so"), shutil.which("ln")]
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    # Debian keeps the wheels of ensurepip apart.
    wheels = Path("/usr/share/python-wheels").glob("*")
    for path in {str(python), *map(str, wheels), *re.findall(r"(/\S+) \(0x", listing)}:
        Path(f"{root}{path}").parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, f"{root}{path}")
    shutil.copy(shutil.which("ln"), root / "bin")
    (root / "bin/python3").symlink_to(python)
    site = Path(sysconfig.get_path("purelib"))
    for name in "pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments":
        for folder in site / name, *site.glob(f"{name}-*.dist-info"):
            shutil.copytree(folder, root / "site" / folder.name)
    shutil.copy(site / "py.py", root / "site")
    Path(f"{root}{library}/sitecustomize.py").write_text("import sys; sys.path.append('/site')")


@pytest.fixture(scope="module")
def jax(engines, tmp_path_factory):
    """A checkout in which dist_docker has run."""
    jax = Contained(engines, "podman")
    root = tmp_path_factory.mktemp("rootfs")
    make_rootfs(root)
    add_python(root)
    jax.engine.load(root, BASE)
    shutil.rmtree(root)
    home = jax.folder.parent
    script(
        jax, home / "bin/podman", PODMAN.format(calls=home / "calls", podman=shutil.which("podman"))
    )
    jax.env["PATH"] = f"{home}/bin:{os.environ['PATH']}"
    jax.write(
        home / "config/felloe/config.toml",
        """
        options.profile = "offline"
        [profiles.offline]
        container = { engine = "podman", network = "none" }
        image.network = "none"
        """,
    )
    jax.write("build/rocm/tools/packer.py", PACKER)
    jax.write("build/rocm/tools/build_wheels.py", BUILD_WHEELS)
    jax.write("build/rocm/build_wheels/Dockerfile.manylinux_2_28_x86_64.rocm", BUILDER_FILE)
    jax.write("build/rocm/Dockerfile.ms", RUNTIME_FILE)
    script(jax, "build/rocm/bazel", 'echo "bazel in $PWD: $*"; [[ ! -e bazel.fails ]]')
    compile_c(jax.folder / "core.so", "int core(void) { return 1; }", "-shared")
    jax.write("setup.py", "import os; print('0.5.0' if os.getenv('JAX_RELEASE') else 'dev')")
    jax.write("jax/__init__.py", "ORIGIN = 'checkout'")
    jax.write("conftest.py", "")
    for name in "core", "pmap", "multi_device":
        jax.write(f"tests/{name}_test.py", MODULE)
    jax.write(".gitignore", "*.seen\n*.fails\n")
    jax.commit()
    jax.write("wheelhouse/jax-0.1.0-py3-none-any.whl", "old")
    recipe(jax, "jax-rocm", *FLAGS, "dist_docker", "--keep-image")
    return jax


def facts(jax, image):
    return jax.engine.image(image)["Labels"]["facts"].split()


def test_the_wheels_are_built_in_the_builder_and_the_checkout_stays_clean(jax):
    wheels = sorted(jax.folder.glob("wheelhouse/jaxlib-0.5.0-*.whl"))
    assert [wheel.name.split("-")[2] for wheel in wheels] == ["cp311", "cp312"]
    assert member(wheels[0], "jaxlib/args") == (
        f"/jax/build/rocm/tools/build_wheels.py {' '.join(FLAGS)} --compiler gcc /jax"
    )
    assert member(wheels[0], "jaxlib/rocm") == "6.4.1//\n"
    assert jax.engine.image(BUILDER)
    status = subprocess.check_output(["git", "status", "--porcelain"], cwd=jax.folder)
    assert status == b"?? wheelhouse/\n"


def test_the_image_has_its_own_base_and_only_the_new_wheels(jax):
    assert facts(jax, "rocm/jax-dev") == [BASE, "6.4.1", "3.11", "0.5.0", head(jax)]
    listed = jax.engine(
        "run", "--rm", "--network=none", "--entrypoint=ls", "rocm/jax-dev", "/wheels"
    )
    assert [name.split("-")[1] for name in listed.split()] == ["0.5.0"] * 3
    assert (jax.folder / "wheelhouse/jax-0.1.0-py3-none-any.whl").read_text() == "old"


def test_nothing_is_built_twice(jax):
    assert states(recipe(jax, "jax-rocm", *FLAGS, "dist_docker")) == {
        "builder": "cached",
        "dist_wheels": "cached",
        "version": "succeeded",
        "dist_docker": "cached",
    }


def test_a_development_build_with_a_local_xla_and_odd_names(jax):
    other = jax.clone("other")
    other.env = jax.env
    xla = jax.folder.parent / "my xla; $(false)"
    other.write(xla / "file", "committed")
    other.commit(cwd=xla)
    other.write(xla / "file", "edited")
    jax.engine("tag", BASE, "localhost/other-base")
    before = jax.engine.image(BUILDER)["Id"]
    words = [
        *FLAGS,
        "--rocm-build-job",
        "rel/next",
        "--rocm-build-num",
        "17",
        "--compiler",
        "clang",
    ]
    words += ["--xla-source-dir", xla, "--base-docker", "localhost/other-base", "dist_docker"]
    recipe(other, "jax-rocm", *words, "--image-tag", "localhost/mine:1")
    assert jax.engine.image(BUILDER)["Id"] == before
    assert jax.engine.image(f"{BUILDER}:dev-rel-next-17")["Id"] != before
    [wheel] = other.folder.glob("wheelhouse/jaxlib-*cp311*.whl")
    assert member(wheel, "jaxlib/args").endswith("--compiler clang --xla-path /xla /jax")
    assert member(wheel, "jaxlib/rocm") == "6.4.1/rel/next/17\n"
    assert member(wheel, "jaxlib/xla") == "edited"
    base, *_, xla_commit = facts(jax, "localhost/mine:1")
    assert base == "localhost/other-base"
    assert xla_commit == subprocess.getoutput(f"git -C '{xla}' rev-parse HEAD")


def test_arguments_reach_the_script_as_they_were_typed(jax):
    words = ["--rocm-version", "6.4.1", "--python-versions", "3.12; touch x", "-n", "dist_wheels"]
    commands = recipe(jax, "jax-rocm", *words)["dist_wheels"]["commands"]
    assert "--python-versions '3.12; touch x'" in commands[-1]


def test_the_installed_wheels_are_tested_and_a_failure_fails(jax):
    fails = jax.write("tests/core_test.py.fails", "")
    jobs = recipe(jax, "-j4", "--gpus=rocm:3", "jax-rocm", "test", "rocm/jax-dev", status=1)
    fails.unlink()
    assert states(jobs) == {
        "test[suite=single-gpu]": "failed",
        "test[suite=multi-gpu]": "succeeded",
    }
    seen = {path.name.split("_")[0]: path.read_text() for path in jax.folder.glob("tests/*.seen")}
    assert re.fullmatch(r"(wheel \d\n){4}", seen["core"])
    assert re.fullmatch(
        r"wheel \d\nwheel 0,1,2\n", "".join(sorted(seen["pmap"].splitlines(True), key=len))
    )
    report = json.loads(jax("report", "--json", status=1).stdout)
    assert (report["tests"]["passed"], report["tests"]["failed"]) == (4, 1)


def test_a_command_of_ones_own_runs_in_jax_with_the_devices(jax):
    words = ["test", "rocm/jax-dev", "--test-cmd", "echo \"in $PWD\" 'a  b' && exit 3"]
    [job] = recipe(jax, "--gpus", "rocm:1", "jax-rocm", *words, status=1).values()
    assert log(job).count("in /jax a  b\n") == 1
    calls = (jax.folder.parent / "calls").read_text().splitlines()
    call = next(call for call in reversed(calls) if call.startswith("run "))
    for flag in "/dev/kfd", "/dev/dri", "SYS_PTRACE", "seccomp=unconfined", f"shm-size={16 << 30}":
        assert flag in call


def test_an_empty_command_does_not_pass_for_the_tests(jax):
    jobs = recipe(jax, "-n", "jax-rocm", "test", "rocm/jax-dev", "--test-cmd", "")
    assert list(jobs) == ["test[suite=single-gpu]", "test[suite=multi-gpu]"]


def test_the_bazel_tests_run_for_the_gpus_that_are_there(jax):
    fails = jax.write("bazel.fails", "")
    words = [*FLAGS, "--amdgpu-targets", "gfx942,gfx950", "bazel_tests"]
    job = recipe(jax, "--gpus", "rocm:3", "jax-rocm", *words, status=1)["bazel_tests"]
    fails.unlink()
    [line] = re.findall("^bazel in /jax: test (.*) //tests:gpu_tests$", log(job), re.M)
    for part in "--config=rocm ", "JAX_ACCELERATOR_COUNT=3 ", "AMDGPU_TARGETS=gfx942,gfx950":
        assert part in line


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("", "felloe recipe jax-rocm --help"),
        ("test", "needs its argument 'image'"),
        ("--compiler icc dist_wheels", "use one of gcc, clang"),
        ("dist_wheel", "did you mean 'dist_wheels'"),
    ],
)
def test_bad_usage(felloe, words, expected):
    assert expected in felloe("recipe", "jax-rocm", *words.split(), status=2).stderr
