"""How close 200 uneven test cases on 8 declared GPUs come to the shortest possible time."""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FELLOE = Path(os.environ.get("FELLOE", Path(__file__).resolve().parents[1] / "build" / "felloe"))
CASES = 200
GPUS = 8
LIMIT = 1.05

PIPELINE = """\
format = 1
[steps.tests.test]
cases-from = "cat cases"
gpus = 1
command = "sleep {{ case }}"
"""


def case_lengths(seed: int, ideal: float) -> list[float]:
    """Many short and a few long, as in a real suite; they fill all GPUs for `ideal` seconds."""
    generator = random.Random(seed)
    weights = [min(generator.lognormvariate(0, 1.2), 25) for _ in range(CASES)]
    return [weight * ideal * GPUS / sum(weights) for weight in weights]


def two_runs(lengths: list[float]) -> list[float]:
    """The whole command's time over the ideal, without recorded times and with them."""
    ideal = max(sum(lengths) / GPUS, *lengths)
    ratios = []
    with tempfile.TemporaryDirectory(prefix="felloe-bench-") as name:
        folder = Path(name)
        (folder / "felloe.toml").write_text(PIPELINE)
        # The last digits keep cases of one length apart.
        (folder / "cases").write_text("".join(f"{s:.5f}{n:03}\n" for n, s in enumerate(lengths)))
        for _ in range(2):
            start = time.perf_counter()
            done = subprocess.run(
                [FELLOE, "run", "--gpus", f"rocm:{GPUS}"],
                cwd=folder,
                env={**os.environ, "FELLOE_CACHE_DIR": str(folder / "cache")},
                capture_output=True,
                text=True,
            )
            ratios.append((time.perf_counter() - start) / ideal)
            if done.returncode != 0 or f"{CASES} passed" not in done.stderr:
                sys.exit(done.stderr)
    return ratios


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="each with other lengths")
    parser.add_argument("--seconds", type=float, default=10, help="the ideal time")
    options = parser.parse_args()

    rounds = [two_runs(case_lengths(seed, options.seconds)) for seed in range(options.rounds)]
    first, second = zip(*rounds, strict=True)
    print("| Run | Over the ideal, median | Worst | At most | |\n|---|---|---|---|---|")
    print(f"| First, in the order given | {statistics.median(first):.3f} | {max(first):.3f} | | |")
    figures = f"{statistics.median(second):.3f} | {max(second):.3f} | {LIMIT}"
    print(f"| Second, longest first | {figures} | {'ok' if max(second) <= LIMIT else 'MISSED'} |")
    return 0 if max(second) <= LIMIT else 1


if __name__ == "__main__":
    sys.exit(main())
