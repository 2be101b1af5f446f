"""Repaired programs for other architectures run under qemu, and those for musl under its loader."""

import shutil
from pathlib import Path

import pytest
from wheelkit import HOST, compile_c, library, make_wheel, repair, run, unpack, versioned_library

pytestmark = pytest.mark.proof

# qemu's name, and the folder of Debian's cross C library. Debian has none for loongarch64, and
# its ppc64 one has an ABI that lld cannot link.
SYSTEMS = {
    "i686": ("i386", "i686-linux-gnu"),
    "aarch64": ("aarch64", "aarch64-linux-gnu"),
    "armv7l": ("arm", "arm-linux-gnueabihf"),
    "ppc64le": ("ppc64le", "powerpc64le-linux-gnu"),
    "s390x": ("s390x", "s390x-linux-gnu"),
    "riscv64": ("riscv64", "riscv64-linux-gnu"),
}
LIBRARY = "int zeros[9000]; int answer(void) { return 42 + zeros[8999]; }"
PROGRAM = "int answer(void); void _exit(int); void _start(void) { _exit(answer()); }"


def assert_runs(felloe, tmp_path, arch, libc, launcher, *flags):
    needed = versioned_library(tmp_path / "libs/libneeded.so.1", "V1", LIBRARY, arch=arch)
    program = compile_c(tmp_path / "program", PROGRAM, needed, libc, *flags, arch=arch)
    wheel = make_wheel(tmp_path, {"demo/program": program.read_bytes()}, f"linux_{arch}")
    repaired = repair(felloe, wheel, "--ldpaths", needed.parent)
    tree = unpack(repaired)
    shutil.rmtree(needed.parent)
    run(*launcher, tree / "demo/program", status=42)
    run("llvm-strip-22", tree / "demo/program", *tree.glob("demo.libs/*"))
    run(*launcher, tree / "demo/program", status=42)
    return repaired


@pytest.mark.parametrize("arch", SYSTEMS)
def test_glibc_on_another_architecture(felloe, tmp_path, arch):
    emulator, triple = SYSTEMS[arch]
    lib = Path("/usr", triple, "lib")
    loader = [f"qemu-{emulator}", next(lib.glob("ld*.so.*")), "--library-path", lib]
    assert "manylinux" in assert_runs(felloe, tmp_path, arch, lib / "libc.so.6", loader).name


def test_musl(felloe, tmp_path):
    libc = library(tmp_path / f"libc.musl-{HOST}.so.1", "void _exit(int code) {}", arch=HOST)
    loader = f"-Wl,--dynamic-linker=/lib/ld-musl-{HOST}.so.1"
    assert "musllinux_1_2" in assert_runs(felloe, tmp_path, HOST, libc, [], loader).name
