"""The doctor, and a machine for it to look at."""

import pytest
from machines import VARIABLES, Report, put


@pytest.fixture
def root(tmp_path):
    """A machine with nothing in it."""
    return put(tmp_path / "root", {"dev/null": ""})


@pytest.fixture
def doctor(felloe, root):
    """`felloe doctor` on that machine, unless another `sysroot` is given."""
    for name in VARIABLES:
        felloe.env.pop(name, None)

    def examine(*arguments, sysroot=root, **options):
        arguments = ["doctor", "--json", "--sysroot", sysroot, *arguments]
        return Report(felloe(*arguments, status=None, **options))

    return examine
