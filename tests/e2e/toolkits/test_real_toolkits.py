"""conda-forge's own compilers, CUDA and Python."""

import re
import shutil
import subprocess
import sys
import zipfile

import pytest
from projects import exported_wheels
from wheelkit import HOST, run

import manylinux
from harness import log, output

# Each line of main needs something that libstdc++ gained after GCC 8.
PROGRAM = r"""
#include <charconv>
#include <filesystem>
#include <iostream>
#include <regex>
#include <sstream>
#include <thread>
int main() {
  std::stringstream text;
  char digits[32] = {};
  std::to_chars(digits, digits + 31, 0.5);
  text << digits << ' ' << 1234 << ' ' << std::regex_match("ab", std::regex("[a-z]+"));
  std::exception_ptr caught;
  std::thread([&] {
    try {
      std::cout << std::filesystem::file_size("/nonexistent");
    } catch (...) {
      caught = std::current_exception();
    }
  }).join();
  try {
    std::rethrow_exception(caught);
  } catch (const std::system_error& error) {
    text << ' ' << (error.code() == std::errc::no_such_file_or_directory);
  }
  std::cout << text.str() << ' ' << std::uncaught_exceptions() << std::endl;
}
"""


@pytest.fixture
def online(felloe):
    felloe.env.pop("MAMBA_CHANNEL_ALIAS", None)
    yield felloe
    shutil.rmtree(felloe.cache, ignore_errors=True)


def newest(family, path):
    needed = re.findall(rf"Name: {family}_([\d.]+)", run("readelf", "-V", path).stdout)
    return max(tuple(map(int, version.split("."))) for version in needed)


@pytest.mark.download
@pytest.mark.parametrize(
    ("glibc", "glibcxx"), [("2.28", 24), pytest.param("2.17", 19, marks=pytest.mark.proof)]
)
def test_new_cxx_needs_only_what_the_policy_of_the_glibc_promises(online, glibc, glibcxx):
    online.write("main.cpp", PROGRAM)
    online.pipeline(f"""
        [steps.build]
        toolkit.glibc = "{glibc}"
        run = "c++ -std=c++20 main.cpp -L/usr/lib/{HOST}-linux-gnu -pthread -o {{{{ out }}}}/main"
    """)
    program = online.run()["build"]["out"] + "/main"
    assert newest("GLIBC", program) <= tuple(map(int, glibc.split(".")))
    assert newest("GLIBCXX", program) <= (3, 4, glibcxx)
    assert not re.search("RPATH|RUNPATH", run("readelf", "-d", program).stdout)
    # The streams are the system's.
    assert "_ZSt4cout@GLIBCXX_3.4" in run("readelf", "-W", "--dyn-syms", program).stdout
    assert run(program).stdout == "0.5 1234 1 1 0\n"


@pytest.mark.proof
@pytest.mark.parametrize("cuda", ["12.6", "13.2"])
def test_cuda_works_for_nvcc_and_cmake_and_the_repair_finds_its_libraries(online, cuda):
    online.write(
        "kernel.cu",
        """
        #include <cublas_v2.h>
        #include <curand_kernel.h>
        #include <cusolverDn.h>
        #include <cstdio>
        __global__ void kernel(float* x) { *x = 1; }
        int main() {
          int version = 0;
          cublasGetProperty(MAJOR_VERSION, &version);
          std::printf("%d.%d %d", __CUDACC_VER_MAJOR__, __CUDACC_VER_MINOR__, version);
        }
        """,
    )
    online.write(
        "CMakeLists.txt",
        """
        cmake_minimum_required(VERSION 3.24)
        project(kernel CXX CUDA)
        find_package(CUDAToolkit REQUIRED)
        add_executable(kernel kernel.cu)
        target_link_libraries(kernel CUDA::cublas)
        install(TARGETS kernel)
        """,
    )
    online.write("pkg/core.c", "#include <cuda_runtime.h>\nint f(void) { return cudaFree(0); }")
    online.write(
        "pkg/setup.py",
        """
        import os, setuptools
        home = os.environ["CUDA_HOME"]
        folders = {"include_dirs": [f"{home}/include"], "library_dirs": [f"{home}/lib64"]}
        core = setuptools.Extension("core", ["core.c"], libraries=["cudart"], **folders)
        setuptools.setup(name="pkg", version="1", ext_modules=[core])
        """,
    )
    online.pipeline(f"""
        defaults.toolkit = {{ cuda = "{cuda}", glibc = "2.28" }}
        steps.plain.run = "cd {{{{ out }}}}; nvcc $OLDPWD/kernel.cu -lcublas; ./a.out > said"
        steps.cmake.cmake.source = "."
        steps.use.run = "{{{{ steps.cmake.out }}}}/bin/kernel"
        steps.wheel.wheel.source = "pkg"
    """)
    jobs = online.run(timeout=1800)
    assert output(jobs["plain"], "said") == log(jobs["use"]) == f"{cuda} {cuda[:2]}"
    (wheel,) = exported_wheels(online)
    assert f"manylinux_2_28_{HOST}" in wheel.name
    assert any(f".so.{cuda}." in name for name in zipfile.ZipFile(wheel).namelist())


EXTENSION = r"""
#include <torch/extension.h>
#include <ATen/cuda/CUDAContext.h>
#include <filesystem>
std::string multiply(const at::Tensor& a, const at::Tensor& b) {
  try {
    at::mm(a, b);
  } catch (const c10::Error& error) {
    return c10::str(error.what_without_backtrace(), " on ", a.device(), ", in flight: ",
                    std::uncaught_exceptions());
  }
  return "nothing was thrown";
}
PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
  module.def("multiply", multiply);
  module.def("size", [](std::string path) { return std::filesystem::file_size(path); });
}
"""

USE = """
import os, torch, catcher
print(os.confstr("CS_GNU_LIBC_VERSION"))
print(catcher.multiply(torch.ones(2, 3), torch.ones(2, 3)))
try:
    catcher.size("/nonexistent")
except RuntimeError as error:
    print(error)
"""


@pytest.mark.proof
def test_a_torch_extension_catches_torchs_exception_under_glibc_2_28(online, tmp_path):
    online.write("catcher.cpp", EXTENSION)
    online.write("kernel.cu", "__global__ void kernel(float* x) { *x = 1; }")
    online.write(
        "setup.py",
        """
        from setuptools import setup
        from torch.utils.cpp_extension import BuildExtension, CUDAExtension
        module = CUDAExtension("catcher", ["catcher.cpp", "kernel.cu"])
        commands = {"build_ext": BuildExtension}
        setup(name="catcher", version="1", ext_modules=[module], cmdclass=commands)
        """,
    )
    online.pipeline("""
        [steps.wheel]
        toolkit = { cuda = "13.2", glibc = "2.28" }
        wheel = { torch = "2.16", python = "3.11", archs = ["sm_80"] }
    """)
    online.run(timeout=3600)
    (wheel,) = exported_wheels(online)
    assert f"manylinux_2_28_{HOST}" in wheel.name

    site = tmp_path / "site"
    install = [sys.executable, "-m", "uv", "pip", "install", "--python-version=3.11"]
    subprocess.run([*install, f"--target={site}", wheel], env=online.env, check=True)
    enter = """
        root=$1; shift
        mount --bind "$0" "$root/tmp"; mkdir -p "$root/proc" "$root/dev"
        mount --rbind /proc "$root/proc"; mount --rbind /dev "$root/dev"
        exec chroot "$root" "$@"
    """
    python = ["/usr/bin/env", "PYTHONPATH=/tmp", "LD_PRELOAD=/usr/lib64/libstdc++.so.6"]
    python += ["/opt/python/cp311-cp311/bin/python", "-B", "-c", USE]
    said = run("unshare", "-m", "sh", "-ec", enter, site, manylinux.rootfs(), *python).stdout
    shutil.rmtree(site)
    glibc, caught, translated = said.splitlines()
    assert glibc == "glibc 2.28"
    assert caught.endswith("shapes cannot be multiplied (2x3 and 2x3) on cpu, in flight: 0")
    assert "No such file or directory" in translated


@pytest.mark.proof
@pytest.mark.parametrize("python", ["3.14", "3.14t", "/usr/bin/python3"])
def test_any_python_builds_for_glibc_2_28_with_no_rpath(online, python):
    headers = "#include <Python.h>\n#include <dlfcn.h>\n"
    online.write("core.c", headers + "void* PyInit_core(void) { return dlopen(0, 0); }")
    online.write(
        "setup.py",
        """
        from setuptools import Extension, setup
        core = Extension("core", ["core.c"], libraries=["dl"])
        setup(name="pkg", version="1", ext_modules=[core])
        """,
    )
    online.pipeline(f"""
        [steps.wheel]
        toolkit.glibc = "2.28"
        wheel = {{ python = "{python}", repair = false }}
    """)
    online.run()
    (wheel,) = exported_wheels(online)
    assert python.startswith("/") or f"-cp{python.replace('.', '')}-" in wheel.name
    zipfile.ZipFile(wheel).extractall(online.folder / "unpacked")
    (module,) = online.folder.glob("unpacked/*.so")
    assert newest("GLIBC", module) <= (2, 28)
    assert not re.search("RPATH|RUNPATH", run("readelf", "-d", module).stdout)
