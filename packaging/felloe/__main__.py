"""Becomes the native program, which lies beside this file wherever pip has put it."""

import os
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "bin", "felloe")
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
