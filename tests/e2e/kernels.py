"""Real device code, compiled by nvcc and clang."""

import os
import shutil
import subprocess
import sysconfig
from collections import Counter

# The machine's own, else the one that `make test` has installed from PyPI.
NVCC = shutil.which("nvcc") or f"{sysconfig.get_path('purelib')}/nvidia/cu13/bin/nvcc"

CUDA = "__global__ void NAME(int* p) { *p = 1; }"
HIP = """
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long,
                               struct ihipStream_t*);
__attribute__((global)) void NAME(int* p) { *p = 1; }
"""


def run(*command, **options):
    return subprocess.run(
        list(map(str, command)), check=True, capture_output=True, text=True, **options
    ).stdout


def cuda(path, *codes, flags=("-c",)):
    """`codes` read sm_90a, compute_80 or lto_80."""
    source = path.with_suffix(".cu")
    source.write_text(CUDA.replace("NAME", path.stem))
    targets = [f"-gencode=arch=compute_{code.split('_')[1]},code={code}" for code in codes]
    run(NVCC, "-Xcompiler=-fPIC", *flags, *targets, source, "-o", path)
    return path


def hip(path, *archs, flags=("-c",), env=None):
    source = path.with_suffix(".hip")
    source.write_text(HIP.replace("NAME", path.stem))
    options = [
        "-x",
        "hip",
        "-O2",
        "-fPIC",
        "-nogpuinc",
        "-nogpulib",
        "-fhip-new-launch-api",
        *flags,
    ]
    targets = [f"--offload-arch={arch}" for arch in archs]
    run("clang++-22", *options, *targets, source, "-o", path, env=os.environ | (env or {}))
    return path


def link(path, *objects):
    run("c++", "-shared", *objects, "-o", path)
    return path


def counts(felloe, path):
    (file,) = felloe.json("inspect", path)["files"]
    return Counter(
        {f"{code['arch']} {code['kind']}": code["count"] for code in file["device_code"]}
    )
