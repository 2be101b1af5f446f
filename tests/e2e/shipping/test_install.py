"""The three ways to install felloe. Those that compile it are proofs."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import manylinux
from harness import BINARY, REPO, Felloe, log, output
from web import Server, make_certificate

pytestmark = pytest.mark.slow

PRINTED = {
    "bash-completion/completions/felloe": "completion bash",
    "zsh/site-functions/_felloe": "completion zsh",
    "fish/vendor_completions.d/felloe.fish": "completion fish",
    "felloe/felloe.schema.json": "schema",
    "man/man1/felloe.1": "manual",
    "man/man5/felloe.toml.5": "manual felloe.toml",
}
proof = pytest.mark.proof


def call(*words, **options):
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def checkout(folder):
    """A repository with the working tree's files."""
    for name in call("git", "ls-files", "-coz", "--exclude-standard", cwd=REPO).split("\0"):
        if (REPO / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPO / name, folder / name)
    felloe = Felloe(folder, folder.parent / "cache")
    felloe.commit()
    return felloe


def through_ccache(base):
    """So that a later run compiles only what has changed, wherever under `base` it builds."""
    return {
        "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
        "CCACHE_BASEDIR": str(base),
        "CCACHE_NOHASHDIR": "1",
        "CCACHE_SLOPPINESS": "pch_defines,time_macros",
        "SKBUILD_BUILD_DIR": "build",
    }


def pip_install(prefix, requirement, env=None):
    call(sys.executable, "-m", "venv", prefix)
    call(prefix / "bin/pip", "install", requirement, env=os.environ | (env or {}))
    return prefix


@pytest.fixture(scope="module")
def own_wheel(tmp_path_factory):
    project = checkout(tmp_path_factory.mktemp("own") / "felloe")
    env = through_ccache(project.folder) | {"CCACHE_COMPILERCHECK": "content"}
    project("run", env=env, timeout=None)
    (wheel,) = project.folder.glob("wheelhouse/*.whl")
    kept = shutil.move(wheel, tmp_path_factory.mktemp("wheel"))
    # Nothing that it was built with is left to lean on.
    shutil.rmtree(project.folder.parent)
    return Path(kept)


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory, own_wheel):
    return pip_install(tmp_path_factory.mktemp("from wheel"), own_wheel)


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    base = tmp_path_factory.mktemp("git")
    url = f"git+{checkout(base / 'felloe').folder.as_uri()}"
    env = through_ccache(base) | {"TMPDIR": str(base)}
    prefix = pip_install(tmp_path_factory.mktemp("from git"), url, env)
    shutil.rmtree(base)
    return prefix


@pytest.fixture(scope="module")
def from_cmake(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("from cmake")
    call("cmake", "--install", BINARY.parent, "--prefix", prefix)
    return prefix


@pytest.fixture(
    params=["cmake", pytest.param("wheel", marks=proof), pytest.param("git", marks=proof)]
)
def prefix(request, felloe):
    """Where `felloe` now comes from."""
    prefix = request.getfixturevalue(f"from_{request.param}")
    felloe.program = [prefix / "bin/felloe"]
    return prefix


def test_the_program_comes_with_its_completions_pages_and_schema(felloe, prefix):
    for name, command in PRINTED.items():
        assert (prefix / "share" / name).read_text() == felloe(*command.split()).stdout
    found = call("man", "-w", "felloe", "felloe.toml", env={"PATH": f"{prefix}/bin:/usr/bin"})
    assert [Path(line).name for line in found.splitlines()] == ["felloe.1", "felloe.toml.5"]


@proof
def test_it_runs_the_example(felloe, prefix):
    local = shutil.ignore_patterns(".felloe", "found", "wheelhouse")
    shutil.copytree(REPO / "examples", felloe.folder, ignore=local, dirs_exist_ok=True)
    jobs = felloe.run("--set=gpus=cuda", "--set=pythons=3", timeout=1800).values()
    assert {job["step"]: job["state"] for job in jobs} == dict.fromkeys(
        ["kernels", "wheel", "tests", "publish", "install"], "succeeded"
    )
    assert len(list(felloe.folder.glob("wheelhouse/*manylinux*.whl"))) == 1


@proof
def test_the_wheel_is_for_glibc_2_28_and_any_python(felloe, own_wheel):
    version = felloe("--version").stdout.split()[1]
    assert own_wheel.name.startswith(f"felloe-{version}-py3-none-")
    assert "manylinux_2_28_x86_64" in own_wheel.name
    assert felloe.json("wheel", "check", own_wheel)["findings"] == []
    assert '"manylinux_2_2' in call(sys.executable, "-m", "auditwheel", "show", own_wheel)
    call(sys.executable, "-m", "twine", "check", "--strict", own_wheel)
    with zipfile.ZipFile(own_wheel) as wheel:
        assert "felloe/licenses/openssl/LICENSE.txt" in wheel.namelist()
        # The end of the checkout's absolute path. Assertions name headers as ./.felloe/jobs/….
        toolchain = b"/felloe/.felloe/jobs/tool"
        assert [name for name in wheel.namelist() if toolchain in wheel.read(name)] == []


@proof
def test_the_wheel_works_in_the_users_own_folder(own_wheel, tmp_path):
    python = Path(sys.base_prefix) / "bin/python3"
    env = os.environ | {"PYTHONUSERBASE": str(tmp_path), "PIP_BREAK_SYSTEM_PACKAGES": "1"}
    call(sys.executable, "-m", "pip", f"--python={python}", "install", "--user", own_wheel, env=env)
    for program in ([tmp_path / "bin/felloe"], [python, "-m", "felloe"]):
        assert call(*program, "--version", env=env).startswith("felloe ")


@proof
def test_from_the_wheel_it_starts_itself_on_a_slurm_node(felloe, slurm, from_wheel):
    felloe.program = [from_wheel / "bin/felloe"]
    felloe.pipeline("steps.a.run = 'echo $SLURM_JOB_ID > {{ out }}/id'")
    job = felloe.run()["a"]
    assert output(job, "id").strip() == job["slurm_id"]


@proof
def test_from_the_wheel_it_starts_itself_in_a_container(contained, from_wheel):
    contained.program = [from_wheel / "bin/felloe"]
    contained.pipeline("steps.a.run = 'cat /etc/flavour'")
    assert log(contained.run()["a"]).endswith("with podman\nbase\n")


def on_glibc_2_28(engines, wheel, felloe, script, network="none"):
    """Runs a script in the project's folder, with nothing of this machine but the wheel."""
    podman = engines.get("podman")
    shutil.copy(wheel, felloe.folder)
    # The policy promises a system zlib, which this stand-in has only among its tools.
    set_up = "ln -sf /opt/tools/lib/libz.so.1 /usr/lib64; "
    set_up += "/opt/python/cp313-cp313/bin/python -m venv /env; . /env/bin/activate"
    script = f"{set_up}; pip install --quiet --no-index --no-deps {wheel.name}; {script}"
    options = [f"--network={network}", f"--volume={felloe.folder}:/project", "--workdir=/project"]
    options += ["--rm", "--http-proxy=false", "--entrypoint=bash"]
    return podman("run", *options, manylinux.image(podman), "-ec", script)


@proof
def test_on_glibc_2_28_it_builds_repairs_and_tests_a_wheel(engines, own_wheel, felloe):
    felloe.write("native/answer.c", "int answer(void) { return 42; }")
    felloe.write("native/main.c", "int answer(void);\nint ask(void) { return answer(); }")
    felloe.write(
        "CMakeLists.txt",
        """
        cmake_minimum_required(VERSION 3.25)
        project(answer C)
        add_library(answer SHARED native/answer.c)
        install(TARGETS answer)
        """,
    )
    felloe.write(
        "setup.py",
        """
        import os
        from setuptools import Extension, setup
        folders = [os.environ["ANSWER"] + name for name in ("/lib", "/lib64")]
        ask = Extension("ask", ["native/main.c"], libraries=["answer"], library_dirs=folders)
        setup(name="ask", version="1", packages=[], ext_modules=[ask])
        """,
    )
    felloe.write(
        "check.py",
        """
        import ctypes, importlib.util
        assert ctypes.CDLL(importlib.util.find_spec("ask").origin).ask() == 42
        """,
    )
    felloe.pipeline("""
        defaults.env = { PIP_NO_INDEX = "1", PIP_FIND_LINKS = "/project/index" }
        steps.library.cmake = {}
        steps.wheel = { env.ANSWER = "{{ steps.library.out }}", wheel.python = "3.12" }
        [steps.tests.test]
        python = "3.12"
        install = ["{{ steps.wheel.out }}"]
        files = "check.py"
        command = "python {{ case }}"
    """)
    index = felloe.folder / "index"
    call(sys.executable, "-m", "pip", "download", f"--dest={index}", "setuptools", "wheel")
    said = on_glibc_2_28(engines, own_wheel, felloe, "/lib64/libc.so.6; felloe run")
    assert "version 2.28" in said
    (wheel,) = felloe.folder.glob("wheelhouse/ask-1-cp312-*manylinux*.whl")
    assert any("libanswer" in name for name in zipfile.ZipFile(wheel).namelist())


@proof
@pytest.mark.parametrize(
    "bundle", ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"]
)
def test_https_trusts_the_certificates_of_the_system(engines, own_wheel, felloe, bundle):
    with Server(make_certificate(felloe.folder)) as server:
        server.files["/data"] = b"over HTTPS"
        felloe.pipeline(f"steps.a = {{ fetch.url = '{server.url}/data', export = 'got' }}")
        script = f"""
            if felloe run 2> refusal; then exit 1; fi
            install -D certificate.pem {bundle}
            felloe run
        """
        on_glibc_2_28(engines, own_wheel, felloe, script, network="host")
    assert "SSL_CERT_FILE" in (felloe.folder / "refusal").read_text()
    assert (felloe.folder / "got/data").read_bytes() == b"over HTTPS"
