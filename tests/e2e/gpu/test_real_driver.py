"""felloe's answers about GPU code, judged by an NVIDIA driver."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from wheelkit import make_wheel, unpack

from kernels import NVCC, counts, run

pytestmark = pytest.mark.gpu

LAUNCH = """
    __global__ void kernel(int* p) { *p = 42; }
    extern "C" int answer() {
      int *p, value = 0;
      if (cudaMalloc(&p, sizeof value)) return -1;
      kernel<<<1, 1>>>(p);
      if (cudaGetLastError()) return 0;
      return cudaMemcpy(&value, p, sizeof value, cudaMemcpyDeviceToHost) ? -1 : value;
    }"""
TARGETS = ["75", "80", "86", "89", "90", "90a", "100", "100a", "100f", "120"]


@pytest.fixture(scope="module")
def gpu():
    asked = run("nvidia-smi", "--id=0", "--query-gpu=compute_cap", "--format=csv,noheader")
    return "sm_" + asked.strip().replace(".", "")


@pytest.fixture
def build(felloe, tmp_path):
    def build(*flags):
        source, library = felloe.write("launch.cu", LAUNCH), tmp_path / "launch.so"
        run(NVCC, "-shared", "-Xcompiler=-fPIC", *flags, source, "-o", library)
        return library

    return build


def launches(library, **env):
    code = f"import ctypes; print(ctypes.CDLL('{library}').answer())"
    env = os.environ | {"CUDA_DEVICE_ORDER": "PCI_BUS_ID", "CUDA_CACHE_DISABLE": "1", **env}
    answer = int(subprocess.check_output([sys.executable, "-c", code], env=env))
    assert answer in (0, 42), "the GPU cannot be used"
    return answer == 42


def drivers_answer(library):
    if launches(library, CUDA_DISABLE_PTX_JIT="1"):
        return "yes"
    return "jit" if launches(library) else "no"


@pytest.mark.parametrize("kind", ["sm", "compute"])
@pytest.mark.parametrize("target", TARGETS)
def test_code_runs_where_inspect_says(felloe, build, gpu, target, kind):
    library = build(f"-gencode=arch=compute_{target},code={kind}_{target}")
    (file,) = felloe.json("inspect", library, "--runs-on", gpu, status=None)["files"]
    assert file["runs"] == drivers_answer(library)


@pytest.mark.parametrize(
    "flags",
    [
        "-arch=all-major",
        "-arch=all-major --compress-mode=none",
        "-arch=all-major --compress-mode=speed -Xfatbin=-compress-all",
        "-arch=all-major --compress-mode=size -Xfatbin=-compress-all",
        "-arch=all-major -rdc=true",
        "-gencode=arch=compute_75,code=compute_75 -gencode=arch=compute_121,code=sm_121a",
    ],
)
def test_a_kernel_runs_from_a_pruned_library(felloe, build, gpu, tmp_path, flags):
    whole = build(*flags.split())
    wheel = make_wheel(tmp_path, {"k.so": whole.read_bytes()})
    (report,) = felloe.json("wheel", "prune", wheel, "--archs", gpu)["wheels"]
    pruned = unpack(Path(report["path"])) / "k.so"
    assert counts(felloe, pruned).total() < counts(felloe, whole).total()
    assert drivers_answer(pruned) == drivers_answer(whole) != "no"
