"""How long `felloe doctor` takes without plugins."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

REPO = Path(__file__).resolve().parents[1]
FELLOE = Path(os.environ.get("FELLOE", REPO / "build" / "felloe"))
TARGET_MS = 100


def milliseconds(*command: str | Path) -> float:
    """The median of 21 runs. A finding is an answer too, so exit status 1 will do."""
    samples = []
    for _ in range(21):
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True)
        samples.append((time.perf_counter() - start) * 1000)
        if done.returncode not in (0, 1) or not done.stdout:
            sys.exit(done.stderr)
    return statistics.median(samples)


def write_partitioned_machine(root: Path) -> None:
    """Eight cards in eight partitions each, the most that AMD puts into one machine."""
    (root / "dev/dri").mkdir(parents=True)
    (root / "dev/kfd").touch()
    for index in range(64):
        node = root / f"sys/class/kfd/kfd/topology/nodes/{index}"
        node.mkdir(parents=True)
        fields = f"simd_count 152\ngfx_target_version 90402\ndrm_render_minor {128 + index}\n"
        (node / "properties").write_text(fields + "other 0\n" * 35)
        (root / f"dev/dri/renderD{128 + index}").touch()


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        root, env = Path(name, "root"), Path(name, "env")
        write_partitioned_machine(root)
        venv.create(env, symlinks=True, with_pip=True)
        download = ["--quiet", "--no-deps", "--dest", name, "pillow"]
        subprocess.run([sys.executable, "-m", "pip", "download", *download], check=True)
        (wheel,) = Path(name).glob("*.whl")
        subprocess.run([env / "bin/pip", "install", "--quiet", wheel], check=True)
        cases: dict[str, list[str | Path]] = {
            "this machine": [],
            "a machine with 64 GPUs": ["--sysroot", root],
            "that, and pillow's wheel": ["--sysroot", root, wheel],
            "that, and an environment with pillow": ["--sysroot", root, "--python", env],
        }
        times = {case: milliseconds(FELLOE, "doctor", *words) for case, words in cases.items()}
    for case, taken in times.items():
        print(f"{case}: {taken:.0f} ms (under {TARGET_MS} is the target)")

    # No target here: every binary is searched for device code, so the time follows their size.
    size = sum(path.stat().st_size for path in Path(sys.prefix).rglob("*.so*"))
    taken = milliseconds(FELLOE, "doctor", "--python", sys.executable)
    print(f"this environment, with {size >> 20} MiB of libraries: {taken:.0f} ms")
    print(f"felloe --version: {milliseconds(FELLOE, '--version'):.0f} ms")
    print(f"python -c 'print()': {milliseconds(sys.executable, '-c', 'print()'):.0f} ms")
    return 0 if max(times.values()) < TARGET_MS else 1


if __name__ == "__main__":
    sys.exit(main())
