"""What felloe adds to the build of a torch extension, and what a further job's torch costs.

The extension is as small as one with a kernel can be, which is the worst case for the ratio.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPO = Path(__file__).resolve().parents[1]
FELLOE = Path(os.environ.get("FELLOE", REPO / "build" / "felloe"))
TORCH = "2.16"
ROUNDS = 3
ENV = os.environ | {
    "UV_CACHE_DIR": str(REPO / "build" / "uv-cache"),
    "UV_SYSTEM_CERTS": "1",
    "TORCH_CUDA_ARCH_LIST": "8.0;9.0",
}

FILES = {
    "setup.py": """
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension
setup(name="twice", version="1.0", cmdclass={"build_ext": BuildExtension},
      ext_modules=[CUDAExtension("twice", ["module.cpp", "kernel.cu"])])
""",
    "module.cpp": """
#include <torch/extension.h>
void launch(float* data, int count);
void twice(at::Tensor x) { launch(x.data_ptr<float>(), x.numel()); }
PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("twice", twice); }
""",
    "kernel.cu": """
__global__ void kernel(float* data) { data[blockIdx.x] *= 2; }
void launch(float* data, int count) { kernel<<<count, 1>>>(data); }
""",
    "felloe.toml": f"""
format = 1
[steps.wheel]
wheel = {{ python = "{sys.executable}", torch = "{TORCH}", archs = ["sm_80", "sm_90"] }}
[steps.environment]
test.python = "{sys.executable}"
test.install = ["torch=={TORCH}.*"]
test.cases = ["size"]
test.command = "sync && stat --file-system --format='%f %S' . > free"
""",
}


def timed(*command: str | Path, cwd: Path) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, cwd=cwd, env=ENV, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}")
    return time.perf_counter() - start


def fresh_project(top: Path) -> Path:
    project = Path(tempfile.mkdtemp(dir=top))
    for name, text in FILES.items():
        (project / name).write_text(text)
    ENV["FELLOE_CACHE_DIR"] = tempfile.mkdtemp(dir=top)
    return project


def by_hand(top: Path, python: Path) -> float:
    project = fresh_project(top)
    pip = (python, "-m", "pip", "wheel", "--no-build-isolation", "--no-deps", "-w", "dist", ".")
    seconds = timed(*pip, cwd=project)
    excluded = [f"--exclude={name}*" for name in ("libc10", "libtorch", "libcudart")]
    (wheel,) = (project / "dist").iterdir()
    return seconds + timed("auditwheel", "repair", *excluded, wheel, cwd=project)


def further_environment(top: Path) -> tuple[float, float]:
    """The seconds of a whole run, and the megabytes that it had taken when its case ran."""
    project = fresh_project(top)
    os.sync()
    before = os.statvfs(project)
    seconds = timed(FELLOE, "run", "environment", cwd=project)
    blocks, size = map(int, (project / "free").read_text().split())
    return seconds, (before.f_bfree - blocks) * size / 1e6


def main() -> int:
    top = Path(tempfile.mkdtemp(dir=REPO / "build"))
    try:
        python = top / "ready/bin/python"
        timed(sys.executable, "-m", "venv", top / "ready", cwd=top)
        wanted = (f"torch=={TORCH}.*", "ninja", "--compile-bytecode")
        timed("uv", "pip", "install", "--python", python, *wanted, cwd=top)
        further_environment(top)
        samples = [further_environment(top) for _ in range(5)]
        pairs = [
            (by_hand(top, python), timed(FELLOE, "run", "wheel", cwd=fresh_project(top)))
            for _ in range(ROUNDS)
        ]
    finally:
        shutil.rmtree(top)
    seconds, megabytes = map(statistics.median, zip(*samples, strict=True))
    peer, own = map(statistics.median, zip(*pairs, strict=True))
    print(f"a further torch environment: {seconds:.1f} s, {megabytes:.0f} MB (under 5 and 100)")
    print(f"pip wheel and auditwheel: {peer:.1f} s; felloe run: {own:.1f} s")
    print(f"ratio: {own / peer:.2f} (at most 1.1 is the target)")
    return 0 if seconds < 5 and megabytes < 100 and own <= 1.1 * peer else 1


if __name__ == "__main__":
    sys.exit(main())
