"""Installed by felloe, so that tests import the wheel and never the source tree beside it."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder

SITE = os.path.dirname(__file__)


def folder_of(spec: ModuleSpec) -> str:
    """The entry of sys.path in which a top-level module was found."""
    place = next(iter(spec.submodule_search_locations or [spec.origin or ""]))
    return os.path.dirname(os.path.realpath(place))


class Guard:
    def __init__(self, roots: list[str], tests: list[str], flat: bool) -> None:
        self.roots = [os.path.realpath(root) for root in roots]
        self.tests = tests
        self.flat = flat  # The tests lie in a root, so its plain modules may be their helpers.

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if path is None else None
        if spec is None or folder_of(spec) not in self.roots:
            return None
        others = [entry for entry in sys.path if os.path.realpath(entry) not in self.roots]
        installed = PathFinder.find_spec(name, others)
        if installed is not None and installed.origin is None:
            # A namespace package works its folders out anew whenever sys.path changes.
            installed.submodule_search_locations = list(installed.submodule_search_locations or [])
        if installed is not None and name not in ("conftest", "test", "tests"):
            return installed
        if name in self.tests or (self.flat and spec.submodule_search_locations is None):
            return None
        message = f"No module named {name!r} is installed; felloe hides the one in the source tree"
        raise ModuleNotFoundError(message, name=name)


with open(os.path.join(SITE, "felloe_import_guard.json"), encoding="utf-8") as settings:
    sys.meta_path.insert(sys.meta_path.index(PathFinder), Guard(**json.load(settings)))
