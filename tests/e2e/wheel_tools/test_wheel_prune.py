import hashlib
import re
import struct
import zlib
from pathlib import Path

import pytest
from wheelkit import contents, findings, make_wheel, run, unpack, wheel_files, write_zip

from kernels import code_objects, counts, cubins, hip, link


@pytest.fixture
def prune(felloe, tmp_path):
    def prune(data, archs, name="k.so"):
        """The file, before and after."""
        wheel = make_wheel(tmp_path, {name: data})
        (report,) = felloe.json("wheel", "prune", wheel, "--archs", archs)["wheels"]
        (tmp_path / name).write_bytes(data)
        after = unpack(Path(report["path"])) / name
        assert after.stat().st_size == len(data)
        return tmp_path / name, after

    return prune


def test_a_small_saving_is_stated_once(felloe, built, tmp_path):
    wheel = make_wheel(tmp_path, {"k.so": built["narrow.so"], "rocblas/library/gfx908.dat": "x"})
    said = felloe("wheel", "prune", wheel, "--archs=sm_80").stdout
    assert re.search(r"saved \d+ B: from", said)


def only(found, *archs):
    return {arch: found[arch] for arch in archs}


@pytest.mark.download
def test_kept_cuda_code_is_byte_identical(felloe, built, prune, tmp_path):
    before, after = prune(built["wide.so"], "9.0")
    assert counts(felloe, after) == {"sm_90 sass": 1, "sm_90a sass": 1, "sm_90 ptx": 1}
    assert cubins(after, tmp_path / "x") == only(cubins(before, tmp_path / "x"), "sm_90", "sm_90a")


@pytest.mark.parametrize(
    ("name", "archs", "left"),
    [
        ("wide.so", "sm_86", {"sm_80 sass": 1}),
        ("wide.so", "sm_80,sm_121", {"sm_80 sass": 1, "sm_90 ptx": 1, "sm_120 sass": 1}),
        # A container never becomes empty.
        ("mixed.so", "sm_100", {"sm_80 sass": 1, "sm_90 ptx": 1}),
        ("both.a", "sm_80,gfx942", {"sm_80 sass": 1, "gfx942 hsaco": 1}),
        ("amd.so", "gfx11-generic", {"gfx1100 hsaco": 2}),
    ],
)
def test_all_that_the_gpus_can_use_stays(felloe, built, prune, name, archs, left):
    assert counts(felloe, prune(built[name], archs, name)[1]) == left


def test_kept_hip_code_is_byte_identical(built, prune, tmp_path):
    before, after = prune(built["amd.so"], "gfx90a:xnack-")
    expected = only(code_objects(before, tmp_path / "x"), "gfx90a", "gfx90a:xnack-")
    assert code_objects(after, tmp_path / "x") == expected
    assert run("llvm-readobj-22", "--offloading", after).stdout.count("amdhsa--gfx90a") == 2


@pytest.mark.parametrize("version", ["2", "3"])
def test_compressed_bundles(prune, tmp_path, version):
    options = {
        "flags": ["-c", "--offload-compress"],
        "env": {"COMPRESSED_BUNDLE_FORMAT_VERSION": version},
    }
    objects = [hip(tmp_path / name, "gfx942", "gfx1100", **options) for name in ("a.o", "b.o")]
    before, after = prune(link(tmp_path / "in.so", *objects).read_bytes(), "gfx1100")
    assert after.read_bytes().count(b"CCOB" + bytes([int(version)])) == 2
    expected = only(code_objects(before, tmp_path / "x"), "gfx1100")
    assert code_objects(after, tmp_path / "x") == expected


def bundle(entries):
    """Packed as tightly as the format allows."""
    ids = {f"hipv4-amdgcn-amd-amdhsa--{arch}".encode(): data for arch, data in entries.items()}
    table = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(ids))
    offset = len(table) + sum(24 + len(name) for name in ids)
    for name, data in ids.items():
        table += struct.pack("<QQQ", offset, len(data), len(name)) + name
        offset += len(data)
    return table + b"".join(ids.values())


def test_a_large_bundle_of_the_first_version_gets_a_true_hash(prune):
    kept, other = (hashlib.shake_128(seed).digest(700_000) for seed in (b"a", b"b"))
    plain = bundle({"gfx908": other, "gfx942": kept, "gfx1100": other})
    packed = b"CCOB" + struct.pack("<HHIQ", 1, 0, len(plain), 0) + zlib.compress(plain)
    result = prune(packed, "gfx942", "k.co")[1].read_bytes()
    unpacked = zlib.decompress(result[20:])
    assert result[:20] == packed[:12] + hashlib.md5(unpacked).digest()[:8]
    assert unpacked.endswith(bytes(len(other)) + kept + bytes(len(other)))


def test_an_empty_entry_is_no_code(felloe, prune):
    entries = {"gfx908": b"", "gfx90a": b"1234", "gfx942": b"5678"}
    before, after = prune(bundle(entries), "gfx942", "k.co")
    assert counts(felloe, before) == {"gfx90a hsaco": 1, "gfx942 hsaco": 1}
    assert counts(felloe, after) == {"gfx942 hsaco": 1}


def test_an_unknown_generic_target_of_the_gpus_generation_stays(felloe, prune):
    entries = dict.fromkeys(["gfx942", "gfx11-7-generic", "gfx13-generic", "gfx1170"], b"1234")
    after = prune(bundle(entries), "gfx1170", "k.co")[1]
    assert counts(felloe, after) == {"gfx11-7-generic hsaco": 1, "gfx1170 hsaco": 1}


def test_whole_files_go_and_the_savings_are_told(felloe, built, tmp_path):
    kept = {
        "demo/b.cubin": built["sm_90.cubin"],
        "demo/notes_gfx908.txt": b"not kernel data",
        "demo/rocblas/library/fallback.dat": b"shared",
        "demo/rocblas/library/lazy_gfx942.dat": b"wanted",
    }
    gone = {"demo/a.cubin": built["sm_80.cubin"], "demo/rocblas/library/lazy_gfx908.dat": b"x"}
    wheel = make_wheel(tmp_path, kept | gone | {"demo/k.so": built["amd.so"]})
    original = wheel.read_bytes()
    done = felloe("wheel", "prune", wheel, "--archs=sm_90,gfx942", "-w", "out")
    pruned = felloe.folder / "out" / wheel.name
    assert kept.items() <= contents(pruned).items()
    assert not gone.keys() & contents(pruned).keys()
    assert f"({len(original) - pruned.stat().st_size} bytes)" in done.stdout
    assert "unverified" in done.stderr
    assert "licences may forbid" in done.stderr
    assert findings(felloe, pruned, "--archs=sm_90,gfx942") == {"linux-tag": "warning"}
    assert wheel.read_bytes() == original
    (again,) = felloe.json("wheel", "prune", pruned, "--archs=sm_90,gfx942", "-j3")["wheels"]
    assert (again["members"], Path(again["path"]).read_bytes()) == ([], pruned.read_bytes())


def test_refusals_leave_nothing(felloe, built, tmp_path):
    def refusal(wheel, archs="sm_80", folder="out", status=1):
        return felloe("wheel", "prune", wheel, "--archs", archs, "-w", folder, status=status).stderr

    wheel = make_wheel(tmp_path, {"k.so": built["narrow.so"]})
    assert "has no code for gfx942, sm_90" in refusal(wheel, "gfx942,sm_90")
    assert "would replace" in refusal(wheel, folder=tmp_path, status=2)
    write_zip(wheel, wheel_files({"k.so": built["narrow.so"]}) | {"k.so": built["wide.so"]})
    assert "RECORD" in refusal(wheel)
    plain = bundle({"gfx908": b"1234", "gfx942": b"5678"})
    assert "runs past the end" in refusal(make_wheel(tmp_path, {"k.co": plain[:-1]}))
    lying = plain[:32] + bytes(8) + plain[40:]
    assert "overlaps the table" in refusal(make_wheel(tmp_path, {"k.co": lying}))
    assert not list(felloe.folder.glob("out/*"))
