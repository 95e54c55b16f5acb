"""What a network sees of any data set: blocks of encoded rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple, Protocol

import numpy as np

from nncli.base.arrays import Array

Task = Literal["classification", "regression", "multilabel", "reconstruction"]
SLICE_OUTPUTS = 131_072
PARTS = ("train", "validation", "test")
TargetScaling = Literal["standard", "size", "mean", "none", "auto"]
"""For a regression. `size` and `mean` divide without centring, so that signs stay. `auto` is `mean`
where no target is negative and each has a standard deviation above its mean, else `standard`."""


class Block(NamedTuple):
    x: Array
    """(rows, layout.columns)"""
    y: Array
    """(rows,) class indices for classification; else (rows, targets), scaled for training."""
    weight: Array | None = None
    """(rows,), with a mean of 1 over the training rows."""


class Rows(Protocol):
    """One part of a data set, in memory or on disk. It can be pickled, to go to a worker."""

    def __len__(self) -> int: ...

    def blocks(self, multiple: int = 1, rng: np.random.Generator | None = None) -> Iterator[Block]:
        """Every row once: in file order, or shuffled by `rng` alone.

        Blocks are a few megabytes, and all but the last hold a multiple of `multiple` rows.
        """

    def sample(self, count: int, rng: np.random.Generator) -> Block:
        """At most `count` different rows, drawn at random."""


def in_slices(blocks: Iterable[Block], units: int, multiple: int, skip: int = 0) -> Iterator[Block]:
    """The rows after the first `skip`, in slices whose outputs stay small however many units."""
    size = multiple * max(1, SLICE_OUTPUTS // (units * multiple))
    for x, y, weight in blocks:
        for start in range(skip, len(x), size):
            rows = slice(start, start + size)
            yield Block(x[rows], y[rows], None if weight is None else weight[rows])
        skip = max(0, skip - len(x))
