"""`felloe inspect` beside cuobjdump, on the CUDA toolkit's cublasLt."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

REPO = Path(__file__).resolve().parents[1]
FELLOE = Path(os.environ.get("FELLOE", REPO / "build" / "felloe"))
LIBRARY = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "lib64" / "libcublasLt.so"


def measure(*command: str | Path) -> tuple[float, float]:
    """The median seconds of five runs, and their peak memory in MiB."""
    samples = []
    for _ in range(5):
        start = time.perf_counter()
        done = subprocess.run(["time", "--format=%M", *command], check=True, capture_output=True)
        samples.append((time.perf_counter() - start, int(done.stderr.split()[-1]) / 1024))
    return statistics.median(seconds for seconds, _ in samples), max(mib for _, mib in samples)


def main() -> int:
    cuobjdump = subprocess.check_output([REPO / "scripts" / "cuobjdump.sh"], text=True).strip()
    peer_seconds, peer_mib = measure(cuobjdump, "-lelf", "-lptx", LIBRARY)
    seconds, mib = measure(FELLOE, "inspect", LIBRARY)
    print(f"cuobjdump: {peer_seconds:.2f} s, {peer_mib:.0f} MiB")
    print(f"felloe: {seconds:.2f} s, {mib:.0f} MiB (under 128 is the target)")
    print(f"ratio: {peer_seconds / seconds:.1f} (at least 5 is the target)")
    return 0 if peer_seconds >= 5 * seconds and mib < 128 else 1


if __name__ == "__main__":
    sys.exit(main())
