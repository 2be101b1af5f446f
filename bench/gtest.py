"""How much longer ten thousand tiny GoogleTest tests take as cases than in the program alone."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FELLOE = Path(os.environ.get("FELLOE", Path(__file__).resolve().parents[1] / "build" / "felloe"))
LIMIT = 2

SOURCE = """\
#include <gtest/gtest.h>
struct Tiny : testing::TestWithParam<int> {};
TEST_P(Tiny, IsNatural) { EXPECT_GE(GetParam(), 0); }
INSTANTIATE_TEST_SUITE_P(All, Tiny, testing::Range(0, TESTS));
"""


def timed(command: list[str | Path], folder: Path, expected: str) -> float:
    """Both write to a pipe, as they would on CI."""
    env = {**os.environ, "FELLOE_CACHE_DIR": str(folder / "cache")}
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode != 0 or expected not in done.stdout + done.stderr:
        sys.exit(done.stderr)
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="felloe-bench-") as name:
        folder = Path(name)
        (folder / "tiny.cpp").write_text(SOURCE)
        (folder / "felloe.toml").write_text('format = 1\nsteps.tests.test.gtest = "./tiny"\n')
        flags = [f"-DTESTS={options.tests}", "-O2", "-lgtest_main", "-lgtest", "-pthread"]
        subprocess.run(["c++", "tiny.cpp", "-o", "tiny", *flags], cwd=folder, check=True)
        rounds = [
            (
                timed(["./tiny"], folder, f"[  PASSED  ] {options.tests} tests"),
                timed([FELLOE, "run"], folder, f"{options.tests} passed"),
            )
            for _ in range(options.rounds)
        ]
    alone, ours = map(statistics.median, zip(*rounds, strict=True))
    verdict = "ok" if ours <= LIMIT * alone else "MISSED"
    print("| Tests | The program alone | felloe run | Ratio | At most | |")
    print("|---|---|---|---|---|---|")
    figures = f"{alone:.3f} s | {ours:.3f} s | {ours / alone:.2f}"
    print(f"| {options.tests} | {figures} | {LIMIT} | {verdict} |")
    return 0 if verdict == "ok" else 1


if __name__ == "__main__":
    sys.exit(main())
