"""The ELF rewriter on binaries that nobody here made. Whatever loaded before must load after."""

import os
import shutil
from pathlib import Path

import pytest
from rewritten import LINKERS, assert_forms_run, build_forms
from wheelkit import HOST, compile_c, kept_folder, library, make_wheel, repair, run, unpack

SYSTEM = Path(f"/usr/lib/{HOST}-linux-gnu")
GLIBC = ("libc.", "libm.", "libdl.", "libpthread.", "librt.", "libresolv.", "libutil.", "ld-linux")
OPENER = """
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>
int main(int count, char **words) { _exit(dlopen(words[1], RTLD_NOW) ? 0 : (puts(dlerror()), 1)); }
"""
PROGRAMS = "as bash cp find git grep ld.bfd ld.gold ls objdump perl readelf sed tar xz"
CONDA_PACKAGES = ["sysroot_linux-64=2.28", "libabseil", "libboost", "curl", "sqlite", "libxml2"]
CONDA_PROGRAMS = ["curl", "sqlite3", "xmllint", "zstd"]


def is_elf(path):
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def opens(opener, path, **options):
    return run(*opener, path, status=None, timeout=60, **options).returncode == 0


def graftable(felloe, folder, opener, limit, env):
    """Libraries that load by themselves, and that need nothing private of glibc's."""
    paths = sorted(path for path in folder.glob("lib*.so*") if not path.is_symlink())
    private = {}
    for path in paths:
        if limit == 0 or path.stat().st_size > 30 << 20 or not is_elf(path):
            continue
        tree = felloe.json("wheel", "lddtree", path, env=env)["libraries"]
        below = [one["realpath"] for name, one in tree.items() if not name.startswith(GLIBC)]
        for one in filter(None, [path, *below]):
            if one not in private:
                versions = run("readelf", "--version-info", one).stdout
                private[one] = "GLIBC_PRIVATE" in versions or "GLIBC_ABI_" in versions
        if all(one and not private[one] for one in [path, *below]) and opens(opener, path, env=env):
            limit -= 1
            yield path


def assert_all_load(felloe, tmp_path, libraries, programs, loader=(), flags=(), env=None):
    """Each library is grafted through a small one that needs it; programs go in as they are."""
    opener = [*loader, compile_c(tmp_path / "opener", OPENER, *flags, "-ldl")]
    libraries = list(libraries(opener))
    files = {f"demo/{path.name}": path.read_bytes() for path in programs}
    for number, path in enumerate(libraries):
        files[f"demo/{number}.so"] = library(tmp_path / "user.so", "", path, *flags).read_bytes()
    wheel = repair(felloe, make_wheel(tmp_path, files), "--fast", "--no-cache", env=env)
    tree = unpack(wheel)
    assert all(
        (tree / name).read_bytes() != data for name, data in files.items() if name[-3:] != ".so"
    )
    rewritten = [*tree.glob("demo/*"), *tree.glob("demo.libs/*")]
    for strip in [None, "strip", "llvm-strip-22"]:
        if strip:
            assert run(strip, *rewritten).stderr == ""
        failed = [
            path.name
            for number, path in enumerate(libraries)
            if not opens(opener, tree / f"demo/{number}.so", env={})
        ]
        assert failed == [], strip
        for path in programs:
            run(*loader, tree / "demo" / path.name, "--version", env={})
    count = len(list(tree.glob("demo.libs/*")))
    print(f"{count} libraries and {len(programs)} programs")
    shutil.rmtree(tree)
    return count


@pytest.mark.parametrize("limit", [8, pytest.param(1000, marks=pytest.mark.proof)])
def test_the_systems_libraries_and_programs(felloe, tmp_path, limit):
    names = PROGRAMS.split() if limit > 8 else ["ls", "sed"]
    found = (shutil.which(name, path=os.defpath) for name in names)
    programs = [Path(path) for path in found if path]
    count = assert_all_load(
        felloe, tmp_path, lambda opener: graftable(felloe, SYSTEM, opener, limit, {}), programs
    )
    assert count >= min(limit, 200)


@pytest.fixture(scope="module")
def old_glibc():
    """conda-forge's glibc 2.28, and libraries that run on it. conda has patched them all."""
    prefix = kept_folder("conda") / "glibc-2.28"
    if not prefix.exists():
        create = ["micromamba", "create", "--yes", "-c", "conda-forge", "--prefix", prefix]
        run(*create, *CONDA_PACKAGES, env=os.environ | {"CONDA_OVERRIDE_GLIBC": "2.28"})
    sysroot = prefix / "x86_64-conda-linux-gnu/sysroot"
    # The policy leaves these to the system, and this system's are too new for that glibc.
    system = kept_folder("conda/system")
    for name in ["libstdc++.so.6", "libgcc_s.so.1", "libz.so.1", "libatomic.so.1"]:
        shutil.copy(prefix / "lib" / name, system)
    lib = sysroot / "lib64"
    loader = [lib / "ld-linux-x86-64.so.2", "--inhibit-cache", "--library-path", f"{lib}:{system}"]
    version = run(*loader, lib / "libc.so.6").stdout
    assert "version 2.28" in version
    return (
        prefix,
        loader,
        [
            "-static-libgcc",
            f"--sysroot={sysroot}",
            f"-B{sysroot}/usr/lib64",
            f"-L{sysroot}/usr/lib64",
        ],
    )


@pytest.mark.proof
def test_condas_libraries_and_programs_on_glibc_2_28(felloe, tmp_path, old_glibc):
    prefix, loader, flags = old_glibc
    env = {"LD_LIBRARY_PATH": str(prefix / "lib")}
    programs = [prefix / "bin" / name for name in CONDA_PROGRAMS]

    def libraries(opener):
        return graftable(felloe, prefix / "lib", opener, 1000, env)

    assert assert_all_load(felloe, tmp_path, libraries, programs, loader, flags, env) >= 150


@pytest.mark.proof
@pytest.mark.parametrize("linker", LINKERS)
@pytest.mark.parametrize("page", ["0x1000", "0x200000"])
def test_every_form_on_glibc_2_28(felloe, tmp_path, old_glibc, linker, page):
    _, loader, flags = old_glibc
    files = build_forms(tmp_path / "build", linker, flags=[*flags, f"-Wl,-z,max-page-size={page}"])
    tree = unpack(repair(felloe, make_wheel(tmp_path, files)))
    shutil.rmtree(tmp_path / "build")
    assert_forms_run(tree, loader)
