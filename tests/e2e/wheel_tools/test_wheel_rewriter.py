"""The ELF rewriter, on what each linker and patcher makes. The loader is the judge."""

import shutil
import struct

import pytest
from rewritten import LINKERS, assert_forms_run, build_forms, strip_all
from wheelkit import EXTENSION, compile_c, dynamic, make_wheel, repair, run, unpack


@pytest.mark.parametrize("linker", LINKERS)
def test_every_form_runs_after_a_rewrite_and_after_strip(felloe, tmp_path, linker):
    tree = unpack(repair(felloe, make_wheel(tmp_path, build_forms(tmp_path / "build", linker))))
    shutil.rmtree(tmp_path / "build")
    assert_forms_run(tree)


@pytest.mark.parametrize("linker", LINKERS)
@pytest.mark.parametrize("between", ["nothing", "strip", "patchelf"])
def test_its_own_output_can_be_rewritten_again(felloe, tmp_path, linker, between):
    files = build_forms(tmp_path / "build", linker, ["pie", "fixed"])
    for round in range(3):
        tree = unpack(repair(felloe, make_wheel(tmp_path, files), out=f"out{round}"))
        if between == "strip":
            strip_all(tree)
        for path in [*tree.glob("demo/*"), *tree.glob("demo.libs/*")] * (between == "patchelf"):
            run("patchelf", "--add-needed", "libm.so.6", path)
        for name in files:
            run(tree / name, status=42)
        # The grafts are now outside the wheel, and are grafted under yet another name.
        files = {name: (tree / name).read_bytes() for name in files}
        felloe.env["LD_LIBRARY_PATH"] = str(tree / "demo.libs")
    assert [name.count("-") for name in dynamic(tree / "demo/pie")["NEEDED"] if "pie" in name] == [
        3
    ]


def test_offsets_and_addresses_agree_modulo_the_alignment(felloe, demo, tmp_path):
    flags = ["-Wl,-z,max-page-size=0x200000", demo.outer, f"-Wl,-rpath,{demo.libs}"]
    program = compile_c(tmp_path / "program", "int main() { return answer(); }", *flags)
    tree = unpack(repair(felloe, make_wheel(tmp_path, {"demo/program": program.read_bytes()})))
    headers = run("readelf", "--wide", "--segments", tree / "demo/program").stdout
    for row in (line.split() for line in headers.splitlines() if " LOAD " in line):
        assert int(row[-1], 16) == 0x200000
        assert (int(row[1], 16) - int(row[2], 16)) % 0x200000 == 0
    assert (tree / "demo/program").stat().st_size < program.stat().st_size + 4096


def test_headers_that_disagree_are_refused(felloe, demo, tmp_path):
    """Here .dynstr claims the table behind it too, which a move would leave pointing at zeros."""
    core = bytearray(demo.files[EXTENSION])
    (headers,) = struct.unpack_from("<Q", core, 40)
    header = next(at for at in range(headers, len(core), 64) if core[at + 4] == 3)
    struct.pack_into("<Q", core, header + 32, struct.unpack_from("<Q", core, header + 32)[0] + 8)
    errors = felloe(
        "wheel", "repair", make_wheel(tmp_path, {EXTENSION: bytes(core)}), status=1
    ).stderr
    assert f"cannot rewrite {EXTENSION} safely" in errors
    assert not list(felloe.folder.rglob("*.whl"))
