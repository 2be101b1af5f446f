"""Runs the felloe under test: $FELLOE, or the one in build/."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import textwrap
import time
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("FELLOE", REPO / "build" / "felloe"))


class Felloe:
    def __init__(self, folder, cache):
        self.folder = folder
        self.cache = cache
        self.env = {
            **os.environ,
            "FELLOE_CACHE_DIR": str(cache),
            "UV_CACHE_DIR": str(REPO / "build" / "uv-cache"),
            # No test reaches conda-forge or PyTorch's index unless it says so.
            "MAMBA_CHANNEL_ALIAS": "file:///nonexistent",
            "FELLOE_TORCH_INDEX": "file:///nonexistent",
            "XDG_CONFIG_HOME": str(cache.parent / "config"),
        }
        self.program = [BINARY]
        self.background = []

    def __call__(self, *args, status=0, env=None, **options):
        """Runs a command to its end and checks its exit status, unless that is None."""
        done = subprocess.run(
            [*self.program, *map(str, args)],
            env=self.env | (env or {}),
            capture_output=True,
            text=True,
            errors="replace",
            **{"cwd": self.folder, "timeout": 600, **options},
        )
        assert status in (None, done.returncode), f"{done.returncode}\n{done.stdout}{done.stderr}"
        return done

    def json(self, *args, **options):
        return json.loads(self(*args, "--json", **options).stdout)

    def start(self, *args):
        process = subprocess.Popen(
            [*self.program, *map(str, args)],
            cwd=self.folder,
            env=self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.background.append(process)
        return process

    def end_background(self):
        for process in self.background:
            if process.poll() is None:
                process.terminate()
                process.communicate()

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def pipeline(self, text):
        return self.write("felloe.toml", "format = 1\n" + textwrap.dedent(text).lstrip("\n"))

    def run(self, *args, **options):
        """`felloe run`, as its jobs by id."""
        return {job["id"]: job for job in self.json("run", *args, **options)["jobs"]}

    def states(self, *args, **options):
        return {name: job["state"] for name, job in self.run(*args, **options).items()}

    def state(self, *args, **options):
        """The state of the last job."""
        return list(self.states(*args, **options).values())[-1]

    def clone(self, name):
        """The same project, less its state, at another path and with the same cache."""
        folder = self.folder.parent / name
        shutil.copytree(
            self.folder, folder, symlinks=True, ignore=shutil.ignore_patterns(".felloe")
        )
        return Felloe(folder, self.cache)

    def forget(self):
        """Leaves only the cache to remember earlier runs."""
        shutil.rmtree(self.folder / ".felloe")

    def git(self, *args, cwd=None):
        settings = [
            "user.name=test",
            "user.email=test@example.invalid",
            "protocol.file.allow=always",
        ]
        options = [word for setting in settings for word in ("-c", setting)]
        subprocess.run(
            ["git", *options, *args], cwd=cwd or self.folder, check=True, capture_output=True
        )

    def commit(self, cwd=None):
        self.git("init", cwd=cwd)
        self.git("add", "-A", cwd=cwd)
        self.git("commit", "--allow-empty", "-m", "change", cwd=cwd)


def output(job, name):
    return (Path(job["out"]) / name).read_text()


def log(job):
    return Path(job["log"]).read_text(errors="replace")


def wait_for(condition):
    began = time.monotonic()
    while not condition():
        assert time.monotonic() < began + 120, "waited in vain"
        time.sleep(min(0.2, 0.01 + (time.monotonic() - began) / 10))


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def free_ports(count):
    with contextlib.ExitStack() as held:
        probes = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
