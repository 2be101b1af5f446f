"""a * x + y on a GPU. The runtime's errors are raised as RuntimeError, by their names."""

from array import array
from collections.abc import Sequence

from ._core import device_count, run, vendor

__all__ = ["device_count", "saxpy", "vendor"]


def saxpy(a: float, x: Sequence[float], y: Sequence[float]) -> list[float]:
    if len(x) != len(y):
        raise ValueError("x and y differ in length")
    result = array("f", y)
    run(a, array("f", x), result)
    return result.tolist()
