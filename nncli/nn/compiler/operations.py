"""What a recording consists of, and what it is compiled to."""

from typing import Any, NamedTuple

import numpy as np

from nncli.base.arrays import Array
from nncli.base.threads import Call


class View:
    """Where an array lies in memory. Reading that from the array is slow, so it is done once."""

    def __init__(self, array: Array, shape: tuple[int, ...]) -> None:
        """With the strides that repeat it over `shape`."""
        self.array, self.start = array, address(array)
        own = [0 if n == 1 else step for n, step in zip(array.shape, array.strides, strict=True)]
        self.strides = (0,) * (len(shape) - array.ndim) + tuple(own)
        reaches = [(n - 1) * step for n, step in zip(array.shape, own, strict=True)]
        self.low = self.start + sum(reach for reach in reaches if reach < 0)
        self.high = self.start + sum(reach for reach in reaches if reach > 0) + array.itemsize
        self.key = self.start, self.strides, array.dtype.char

    def overlaps(self, other: "View") -> bool:
        return self.low < other.high and other.low < self.high


class Elementwise(NamedTuple):
    """out = function(*inputs) at each position of `shape`, computed in `dtype`."""

    function: str
    inputs: list[View]
    out: View
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    reduction: str | None = None
    """The function that takes each result into `out`, which many positions then share."""


class Product(NamedTuple):
    """out = left·right, for stacks of equally many matrices."""

    left: Array
    right: Array
    out: Array


Operation = Elementwise | Product | Call
Task = list[int]
"""A kernel's address, and its arguments."""
Stage = list[Task]
"""Tasks that may run in any order, or at once."""


def address(array: Array) -> int:
    return int(array.ctypes.data)
