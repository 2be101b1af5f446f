"""Puts felloe's launcher before the compilers that a Python build starts.

setuptools, torch and a project's own setup.py have no setting for one. CC cannot hold it, since
they hand that to nvcc as one word, and they find the toolkit from where `nvcc` is on PATH.
"""

import contextlib
import os
import re
import shlex
import shutil
import subprocess
from typing import Any

LAUNCHER = os.environ.get("FELLOE_LAUNCHER_SCRIPT", "")
COMPILER = re.compile(r"(.*-)?(g?cc|[cg]\+\+|(amd)?clang(\+\+)?|nvcc|hipcc)(-[\d.]+)?")
# Where torch's and Meson's ninja files name the compilers.
TORCH = rb"^(cxx|nvcc) = (?=[\s\S]*\$post_cflags)"
MESON = rb"^rule (c|cpp|cuda)_COMPILER\n command = "
start = subprocess.Popen.__init__


def amend_ninja_file(folder: str) -> None:
    with open(os.path.join(folder, "build.ninja"), "rb") as file:
        before = file.read()
    word = os.fsencode(shlex.quote(LAUNCHER).replace("$", "$$")) + b" "
    # Meson finds the launcher by itself for each compiler that no variable names.
    places = re.compile(b"(%b|%b)(?!%b)" % (TORCH, MESON, re.escape(word)), re.MULTILINE)
    after = places.sub(lambda found: found.group() + word, before)
    if after != before:
        with open(os.path.join(folder, "build.ninja"), "wb") as file:
            file.write(after)


def with_launcher(args: Any, folder: str) -> Any:
    if not isinstance(args, (list, tuple)) or not args:
        return args
    words = [os.fsdecode(word) for word in args]
    name = os.path.basename(words[0])
    if name in ("ninja", "ninja-build"):
        amend_ninja_file(
            os.path.join(folder, words[words.index("-C") + 1] if "-C" in words else "")
        )
    compiles = not {"-c", "-dc", "--compile", "--device-c"}.isdisjoint(words)
    if compiles and COMPILER.fullmatch(name) and shutil.which(words[0]):
        return [LAUNCHER, *words]
    return args


def start_with_launcher(self: Any, args: Any, *more: Any, **options: Any) -> None:
    if not more and not options.get("shell") and not options.get("executable"):
        with contextlib.suppress(OSError, TypeError, IndexError):
            args = with_launcher(args, os.fsdecode(options.get("cwd") or "."))
    start(self, args, *more, **options)


subprocess.Popen.__init__ = start_with_launcher  # type: ignore[method-assign]
