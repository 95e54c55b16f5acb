"""The little sparse algebra that text needs, so that SciPy is no dependency."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nncli.base.arrays import Array

_CHUNK_CELLS = 1 << 17


class Bags(NamedTuple):
    """A matrix of zeros and ones. Row i has its ones in `columns[starts[i] : starts[i + 1]]`."""

    starts: Array
    columns: Array

    @classmethod
    def of(cls, chunks: Iterable[tuple[int, Array, Array]]) -> Bags:
        """From a `Tokenizer`'s chunks."""
        sizes, columns = [np.zeros(1, np.int64)], [np.zeros(0, np.int32)]
        for count, rows, buckets in chunks:
            sizes.append(np.bincount(rows, minlength=count))
            columns.append(buckets.astype(np.int32))
        return cls(np.cumsum(np.concatenate(sizes)), np.concatenate(columns))

    @property
    def sizes(self) -> Array:
        return np.diff(self.starts)

    def head(self, rows: int) -> Bags:
        starts = self.starts[: rows + 1]
        return Bags(starts, self.columns[: starts[-1]])

    def take(self, rows: Array) -> Bags:
        sizes = self.sizes[rows]
        starts = np.concatenate([[0], np.cumsum(sizes)])
        shifts = np.repeat(self.starts[rows] - starts[:-1], sizes)
        return Bags(starts, self.columns[shifts + np.arange(starts[-1])])

    def renumbered(self, numbers: Array) -> Bags:
        """With column j as `numbers[j]`, or dropped if that is negative."""
        columns = numbers[self.columns]
        is_kept = columns >= 0
        kept_before = np.zeros(len(columns) + 1, np.int32)
        np.cumsum(is_kept, out=kept_before[1:])
        return Bags(kept_before[self.starts], columns[is_kept])

    def transposed(self, width: int) -> Bags:
        keys = self.columns.astype(np.int64)
        keys <<= 32
        keys |= np.repeat(np.arange(len(self.starts) - 1, dtype=np.int32), self.sizes)
        keys.sort()
        return Bags(keys.searchsorted(np.arange(width + 1) << 32), keys.astype(np.int32))

    def times(self, dense: Array) -> Array:
        """The matrix product. A row's result does not depend on the other rows."""
        out = np.zeros((len(self.starts) - 1, dense.shape[1]), dense.dtype)
        filled = np.flatnonzero(self.sizes)
        chunks = self.starts[filled] * dense.shape[1] // _CHUNK_CELLS
        for first, last in pairwise(np.flatnonzero(np.diff(chunks, prepend=-1, append=-1))):
            starts = self.starts[rows := filled[first:last]]
            terms = dense.take(self.columns[starts[0] : self.starts[rows[-1] + 1]], axis=0)
            out[rows] = np.add.reduceat(terms, starts - starts[0])
        return out


class TfIdf:
    """Bags with each column weighted by its `idf`, and then each row scaled to length 1."""

    def __init__(self, bags: Bags, idf: Array) -> None:
        self.bags, self.idf, self.by_token = bags, idf[:, None], bags.transposed(len(idf))
        self.scale = row_scales(bags, idf)

    def times(self, dense: Array) -> Array:
        product: Array = self.bags.times(dense * self.idf) * self.scale
        return product

    def transposed_times(self, dense: Array) -> Array:
        product: Array = self.by_token.times(dense * self.scale) * self.idf
        return product


def row_scales(bags: Bags, idf: Array) -> Array:
    """(rows, 1). No idf is below 1, so the floor touches only a row without tokens."""
    scales: Array = 1 / np.sqrt(np.maximum(bags.times(np.square(idf)[:, None]), 1))
    return scales
