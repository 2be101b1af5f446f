"""Restoring 1 GiB from a shared cache, beside downloading it with curl and then hashing it."""

import argparse
import contextlib
import functools
import http.server
import importlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

REPO = Path(__file__).resolve().parents[1]
FELLOE = Path(os.environ.get("FELLOE", REPO / "build" / "felloe"))
MOST_RATIO = 1.5
MOST_MIB = 128

PIPELINE = """\
format = 1
[steps.big]
inputs = []
run = "head -c 1G /dev/urandom > {{ out }}/data"
"""


@dataclass
class Server:
    name: str
    env: dict[str, str]
    curl: list[str]


@dataclass
class Cost:
    seconds: float
    mib: float


def measure(command: list[str], folder: Path, env: dict[str, str]) -> tuple[Cost, str]:
    # What earlier rounds wrote must not be flushed on this one's time.
    os.sync()
    start = time.perf_counter()
    done = subprocess.run(
        ["/usr/bin/time", "--format=%M", *command],
        cwd=folder,
        env=os.environ | env,
        check=True,
        capture_output=True,
        text=True,
    )
    return Cost(time.perf_counter() - start, int(done.stderr.split()[-1]) / 1024), done.stderr


def run_felloe(project: Path, env: dict[str, str], state: str) -> Cost:
    project.mkdir(exist_ok=True)
    (project / "felloe.toml").write_text(PIPELINE)
    cost, said = measure([str(FELLOE), "run"], project, env | {"FELLOE_CACHE_DIR": "cache"})
    if f"1 {state}" not in said or "warning" in said:
        sys.exit(f"the job should have been {state}:\n{said}")
    return cost


class PlainHandler(http.server.SimpleHTTPRequestHandler):
    """Knows no ranges, and sends as fast as the kernel can."""

    def copyfile(self, source: Any, outputfile: Any) -> None:
        self.connection.sendfile(source)

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextlib.contextmanager
def servers(root: Path) -> Iterator[list[Server]]:
    """Each holds the same job."""
    sys.path.insert(0, str(REPO / "tests" / "e2e"))
    s3 = importlib.import_module("s3")
    handler = functools.partial(PlainHandler, directory=str(root / "shared"))
    with (
        s3.running_minio(root) as minio,
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as plain,
    ):
        threading.Thread(target=plain.serve_forever, daemon=True).start()
        bucket = minio.make_bucket()
        in_s3 = bucket.env | {"FELLOE_REMOTE_CACHE": bucket.url}
        run_felloe(root / "first", {"FELLOE_REMOTE_CACHE": str(root / "shared")}, "succeeded")
        upload = run_felloe(root / "first", in_s3, "cached")
        print(f"The upload to MinIO took {upload.seconds:.1f} s and {upload.mib:.0f} MiB.\n")
        shutil.rmtree(root / "first")

        blobs = (root / "shared").glob("v1/blobs/*/*")
        blob = max(blobs, key=lambda path: path.stat().st_size).relative_to(root / "shared")
        url = f"http://127.0.0.1:{plain.server_port}"
        yield [
            Server("MinIO", in_s3, minio.curl_command(f"{bucket.name}/cache/{blob}")),
            Server(
                "HTTP without ranges",
                bucket.anonymous_env | {"FELLOE_REMOTE_CACHE": url},
                ["curl", "--silent", "--fail", f"{url}/{blob}"],
            ),
        ]
        plain.shutdown()


def one_round(server: Server, folder: Path) -> tuple[float, float, float, float]:
    folder.mkdir()
    download, _ = measure([*server.curl, "--output", "data"], folder, server.env)
    hashing, _ = measure(["openssl", "dgst", "-sha256", "data"], folder, {})
    (folder / "data").unlink()
    restore = run_felloe(folder, server.env, "cached")
    shutil.rmtree(folder)
    return download.seconds, hashing.seconds, restore.seconds, restore.mib


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds

    holds = True
    with tempfile.TemporaryDirectory(prefix="felloe-bench-") as root, servers(Path(root)) as both:
        print("| Server | curl + hash | felloe | Ratio (at most) | Memory (at most) | Holds |")
        print("|---|---|---|---|---|---|")
        for server in both:
            samples = [one_round(server, Path(root, "round")) for _ in range(rounds)]
            download, hashing, restore, _ = map(statistics.median, zip(*samples, strict=True))
            ratio, mib = restore / (download + hashing), max(sample[3] for sample in samples)
            within = ratio <= MOST_RATIO and mib <= MOST_MIB
            holds &= within
            print(
                f"| {server.name} | {download:.2f} s + {hashing:.2f} s | {restore:.2f} s"
                f" | {ratio:.2f} ({MOST_RATIO}) | {mib:.0f} MiB ({MOST_MIB})"
                f" | {'yes' if within else 'NO'} |"
            )
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
