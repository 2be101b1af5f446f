"""Runs the felloe under test: $FELLOE, or the one in build/."""

import json
import os
import subprocess
import textwrap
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
            "XDG_CONFIG_HOME": str(cache.parent / "config"),
        }
        self.background = []

    def __call__(self, *args, status=0, env=None, **options):
        """Runs a command to its end and checks its exit status, unless that is None."""
        done = subprocess.run(
            [BINARY, *map(str, args)],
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
            [BINARY, *map(str, args)],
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
