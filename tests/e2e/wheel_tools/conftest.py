"""Inputs that many of the wheel tools' tests share."""

from types import SimpleNamespace

import pytest
from wheelkit import EXTENSION, extension, library, make_wheel, versioned_library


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
