"""Published GPU wheels get no error, unless another tool shows that it is real."""

import re
import shutil
import sys
import zipfile

import pytest
from wheelkit import download, findings, run

from harness import REPO

pytestmark = pytest.mark.proof

PLATFORM = "manylinux_2_28_x86_64"
SOUND = """
    bitsandbytes==0.51.0 ctranslate2==4.9.5 cuda-bindings==13.5.1 cupy-cuda12x==14.3.0
    faiss-gpu-cu12==1.14.1.post1 fbgemm-gpu==1.9.0 intel-sycl-rt==2026.2.1 jax-cuda13-pjrt==0.12.1
    jax-cuda13-plugin==0.10.2 jax-rocm7-pjrt==0.12.0 jax-rocm7-plugin==0.10.2 librmm-cu13==26.10.0
    numba-cuda==0.30.4 nvidia-cublas==13.11.0.59 nvidia-cuda-cupti==13.5.76
    nvidia-cuda-nvcc==13.5.37 nvidia-cuda-nvrtc==13.5.79 nvidia-cuda-runtime==13.5.76
    nvidia-cudnn-cu13==9.29.0.40 nvidia-cufft==12.5.0.65 nvidia-cufile==1.20.1.14
    nvidia-cusolver==12.4.2.4 nvidia-cusparse==12.9.8.2 nvidia-nccl-cu13==2.32.7
    nvidia-nvshmem-cu13==3.9.1 onnxruntime-gpu==1.32.0 rmm-cu13==26.10.0 tilelang==0.1.16
    torch==2.16.0 torchao==0.18.0 torchaudio==2.11.1 torchcodec==1.0.0 torchvision==0.29.2
    triton==3.9.0 vllm==0.36.0 warp-lang==1.20.1 xgboost==3.2.0
"""

# All are tagged manylinux2014, which promises GLIBC_2.17 and GLIBCXX_3.4.19.
MISTAGGED = {
    "cupy-cuda13x==14.2.0": "GLIBCXX_3.4.21",
    "cutensor-cu13==2.9.0": "GLIBC_2.27",
    "nvidia-cusparselt-cu13==0.10.0": "GLIBC_2.27",
}


def bytes_read():
    with open("/proc/self/io") as counts:
        return int(counts.read().split()[1])


@pytest.mark.parametrize("requirement", SOUND.split())
def test_a_wheel_that_works_has_no_error_and_is_read_about_once(felloe, requirement):
    wheel = download(PLATFORM, requirement)
    before = bytes_read()
    assert "error" not in findings(felloe, wheel).values()
    assert bytes_read() - before < 1.5 * wheel.stat().st_size + 1e6


@pytest.mark.parametrize("requirement", MISTAGGED)
def test_readelf_confirms_the_errors_of_the_others(felloe, tmp_path, requirement):
    wheel = download(PLATFORM, requirement)
    report = felloe.json("wheel", "check", wheel, status=1)
    errors = [one for one in report["findings"] if one["severity"] == "error"]
    assert "manylinux2014" in wheel.name
    assert {one["rule"] for one in errors} == {"tag-policy"}
    for error in errors:
        member = zipfile.ZipFile(wheel).extract(error["path"], tmp_path / "members")
        assert MISTAGGED[requirement] in run("readelf", "--version-info", member).stdout
    shutil.rmtree(tmp_path / "members")


LOAD = "import ctypes, sys, torch; ctypes.CDLL(sys.argv[1])"
EXTENSIONS = [
    "torchvision==0.29.2",
    "torchvision==0.26.0",
    "torchaudio==2.11.1",
    "torchao==0.18.0",
    "vllm==0.36.0",
]


@pytest.fixture(scope="module", params=["2.11.0", "2.16.0"])
def torch(request, tmp_path_factory):
    """An environment, and a folder with the driver's stub, which some of the modules need."""
    env = tmp_path_factory.mktemp("torch")
    run(sys.executable, "-m", "venv", "--without-pip", env)
    cache = ["--system-certs", "--cache-dir", REPO / "build" / "uv-cache"]
    run("uv", "pip", "install", *cache, "-p", env, f"torch=={request.param}")
    stubs = run("nvcc", "--dryrun", "x.o", cwd=env).stderr
    stub = re.search(r'-L([^"]*/stubs)', stubs)[1] + "/libcuda.so"
    (env / "libcuda.so.1").symlink_to(stub)
    yield env
    shutil.rmtree(env)


@pytest.mark.parametrize("requirement", EXTENSIONS)
def test_against_agrees_with_the_loader(felloe, tmp_path, torch, requirement):
    wheel = download(PLATFORM, requirement)
    report = felloe.json("wheel", "check", wheel, "--against", torch, status=None)
    condemned = {one["path"] for one in report["findings"] if one["severity"] == "error"}
    with zipfile.ZipFile(wheel) as archive:
        libraries = [name for name in archive.namelist() if ".so" in name]
        archive.extractall(tmp_path / "site", libraries)
    refused = set()
    for name in (name for name in libraries if name.endswith(".so")):
        command = [torch / "bin/python", "-c", LOAD, tmp_path / "site" / name]
        done = run(*command, status=None, env={"LD_LIBRARY_PATH": str(torch)})
        if "OSError" in done.stderr:
            refused.add(name)
    shutil.rmtree(tmp_path / "site")
    assert condemned == refused
