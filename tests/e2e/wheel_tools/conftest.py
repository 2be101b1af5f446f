"""Inputs that many of the wheel tools' tests share."""

from types import SimpleNamespace

import pytest
from wheelkit import EXTENSION, extension, library, make_wheel, run, versioned_library

from kernels import cuda, hip, link


@pytest.fixture
def demo(tmp_path):
    """A wheel whose extension needs libouter, which needs a versioned symbol of libinner."""
    libs = tmp_path / "host libs"
    inner = versioned_library(libs / "libinner.so.2", "INNER_2", "int inner(void) { return 41; }")
    source = "int inner(void); int answer(void) { return inner() + 1; }"
    outer = library(libs / "libouter.so.1", source, inner, f"-Wl,-rpath,{libs}")
    outer.rename(libs / "libouter.so.1.2.3")
    outer.symlink_to("libouter.so.1.2.3")
    files = {"demo/__init__.py": "", EXTENSION: extension(tmp_path, outer, f"-Wl,-rpath,{libs}")}
    return SimpleNamespace(libs=libs, outer=outer, files=files, wheel=make_wheel(tmp_path, files))


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """Real device code, as the bytes of each file by its name."""
    folder = tmp_path_factory.mktemp("built")
    wide = cuda(folder / "wide.o", "sm_80", "sm_90", "sm_90a", "compute_90", "sm_120")
    narrow = cuda(folder / "narrow.o", "sm_80")
    amd = hip(folder / "amd.o", "gfx90a:xnack+", "gfx90a:xnack-", "gfx942", "gfx1100")
    link(folder / "wide.so", wide)
    link(folder / "narrow.so", narrow)
    link(folder / "mixed.so", wide, narrow)
    link(folder / "amd.so", amd, hip(folder / "again.o", "gfx90a", "gfx942", "gfx1100"))
    run("ar", "rcs", folder / "both.a", wide, amd)
    for arch in ("sm_80", "sm_90"):
        cuda(folder / f"{arch}.cubin", arch, flags=["-cubin"])
    return {path.name: path.read_bytes() for path in folder.iterdir()}
