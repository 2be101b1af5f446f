import os
from pathlib import Path

import pytest
import saxpy

RUNTIME = {"cuda": "libcudart", "rocm": "libamdhip64"}[saxpy.vendor()]
WITHOUT_A_GPU = {"cudaErrorInsufficientDriver", "cudaErrorNoDevice", "cudaErrorStubLibrary"}
WITHOUT_A_GPU |= {"hipErrorNoDevice"}


def why_no_gpu():
    """The runtime's own word for it; None if there is a GPU."""
    try:
        return None if saxpy.device_count() > 0 else "no device"
    except RuntimeError as error:
        return str(error)


def test_it_was_built_for_this_jobs_toolkit():
    assert saxpy.vendor() == os.environ["EXPECTED_VENDOR"]


def test_the_runtime_that_is_loaded_is_the_bundled_one():
    maps = Path("/proc/self/maps").read_text().splitlines()
    loaded = {Path(line[line.index("/") :]) for line in maps if f"/{RUNTIME}" in line}
    assert [path.parent.name for path in loaded] == ["saxpy.libs"]


def test_the_runtime_answers():
    assert why_no_gpu() in {None, *WITHOUT_A_GPU}


def test_the_kernel_computes():
    if reason := why_no_gpu():
        pytest.skip(f"no GPU, so the kernel was not run: {reason}")
    x = list(range(1000))
    assert saxpy.saxpy(2, x, [1] * 1000) == [2 * item + 1 for item in x]
