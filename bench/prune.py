"""How far `felloe wheel prune` shrinks wheels of real libraries, and in how much memory."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

REPO = Path(__file__).resolve().parents[1]
FELLOE = Path(os.environ.get("FELLOE", REPO / "build" / "felloe"))
CUDA = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "lib64"
MAX_MIB = 256


def make_wheel(library: Path, folder: Path) -> Path:
    """Packed by `wheel`, with zlib, as a project's own would be."""
    info = folder / "tree" / "demo-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n")
    (info / "WHEEL").write_text("Wheel-Version: 1.0\nTag: py3-none-linux_x86_64\n")
    (info.parent / library.name).symlink_to(library)
    pack: list[str | Path] = [sys.executable, "-m", "wheel", "pack", info.parent, "-d", folder]
    subprocess.run(pack, check=True, capture_output=True)
    return next(folder.glob("*.whl"))


def meets(library: Path, archs: str, target: int) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        wheel = make_wheel(library, Path(folder))
        prune: list[str | Path] = [FELLOE, "wheel", "prune", wheel, "--archs", archs, "--json"]
        done = subprocess.run(
            ["time", "--format=%e %M", *prune], cwd=folder, check=True, capture_output=True
        )
    (report,) = json.loads(done.stdout)["wheels"]
    before, after = report["bytes_before"] / 1e6, report["bytes"] / 1e6
    seconds, kib = map(float, done.stderr.split()[-2:])
    print(
        f"{library.name} for {archs}: {before:.1f} MB to {after:.1f} MB, "
        f"{before / after:.1f} times (at least {target} is the target), "
        f"{seconds:.1f} s, {kib / 1024:.0f} MiB (under {MAX_MIB})"
    )
    return bool(before >= target * after and kib < MAX_MIB * 1024)


def main() -> int:
    (rocsparse,) = Path("/usr/lib").glob("*/librocsparse.so.0")
    results = [meets(CUDA / "libcublas.so", "sm_90", 5), meets(rocsparse, "gfx90a:xnack-", 6)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
