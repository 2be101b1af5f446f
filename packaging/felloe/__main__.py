"""Becomes the native program, which lies beside this file wherever pip has put it."""

import importlib
import os
import sys
from contextlib import suppress


def main() -> None:
    # The uv that was installed with felloe need not be on PATH.
    with suppress(ImportError, FileNotFoundError):
        os.environ.setdefault("FELLOE_UV", importlib.import_module("uv").find_uv_bin())
    program = os.path.join(os.path.dirname(__file__), "bin", "felloe")
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
