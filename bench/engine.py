"""felloe's engine beside ninja, on jobs that do next to nothing."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FELLOE = Path(os.environ.get("FELLOE", Path(__file__).resolve().parents[1] / "build" / "felloe"))

PIPELINE = """\
format = 1
[axes]
n = {{ from = 1, to = {jobs} }}
[steps.job]
each = ["n"]
inputs = []
run = "echo {{{{ n }}}} > {{{{ out }}}}/n.txt"
"""


def timed(command: list[str], folder: Path) -> float:
    # What earlier rounds wrote must not be flushed on this one's time.
    os.sync()
    env = {**os.environ, "FELLOE_CACHE_DIR": str(folder / "cache")}
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True)
    return time.perf_counter() - start


def time_ninja(folder: Path, jobs: int) -> float:
    folder.mkdir()
    rule = "rule job\n  command = bash --norc -euo pipefail -c 'echo $n > $out'\n"
    edges = "".join(f"build out/{n}.txt: job\n  n = {n}\n" for n in range(1, jobs + 1))
    (folder / "build.ninja").write_text(rule + edges)
    return timed(["ninja", "-j2"], folder)


def time_felloe(folder: Path, jobs: int) -> tuple[float, float]:
    """Seconds with an empty cache, and with nothing to do."""
    folder.mkdir()
    (folder / "felloe.toml").write_text(PIPELINE.format(jobs=jobs))
    command = [str(FELLOE), "run", "-j2"]
    cold = timed(command, folder)
    idle = timed(command, folder)
    logs = len(list(folder.glob(".felloe/runs/*/*.log")))
    if logs != jobs:
        sys.exit(f"{logs} jobs ran, not {jobs}")
    return cold, idle


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds

    samples = []
    root = Path(tempfile.mkdtemp(prefix="felloe-bench-"))
    try:
        for index in range(rounds):
            ninja = time_ninja(root / f"ninja-{index}", 1000)
            small = time_felloe(root / f"small-{index}", 1000)
            large = time_felloe(root / f"large-{index}", 10_000)
            samples.append((ninja, *small, *large))
    finally:
        shutil.rmtree(root)
    ninja, cold, idle, large_cold, large_idle = map(statistics.median, zip(*samples, strict=True))

    rows = [
        ("1,000 jobs, cold", cold, "ninja, cold", ninja, 2.0),
        ("1,000 jobs, nothing to do", idle, "ninja, cold", ninja, 0.1),
        ("10,000 jobs, cold", large_cold, "1,000 jobs", cold, 12.0),
        ("10,000 jobs, nothing to do", large_idle, "1,000 jobs", idle, 12.0),
    ]
    print("| Job | felloe | Against | Ratio | At most | |\n|---|---|---|---|---|---|")
    for name, own, peer_name, peer, limit in rows:
        verdict = "ok" if own / peer <= limit else "MISSED"
        against = f"{peer_name}: {peer:.3f} s"
        print(f"| {name} | {own:.3f} s | {against} | {own / peer:.3f} | {limit:g} | {verdict} |")
    return 0 if all(own / peer <= limit for _, own, _, peer, limit in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
