"""Fixtures for tests that drive the real binary."""

import pytest

from harness import Felloe

pytest_plugins = ["cluster", "engines"]


@pytest.fixture
def felloe(tmp_path):
    """felloe in an empty project folder, with a cache and a configuration of its own."""
    folder = tmp_path / "project"
    folder.mkdir()
    runner = Felloe(folder, tmp_path / "cache")
    yield runner
    runner.end_background()
