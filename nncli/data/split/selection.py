"""Which rows of a file make up one part, and the order to visit them in."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nncli.base.arrays import Array

_RUNS_PER_BLOCK = 256


class MemorySelection:
    """Rows in memory, which can be visited in any order."""

    def __init__(self, index: Array) -> None:
        self._index = index

    def __len__(self) -> int:
        return len(self._index)

    def pieces(self, size: int, rng: np.random.Generator | None = None) -> Iterator[Array]:
        """Every row's index once, `size` at a time."""
        index = self._index if rng is None else rng.permutation(self._index)
        return (index[start : start + size] for start in range(0, len(index), size))

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        return rng.choice(self._index, min(count, len(self)), replace=False)

    def between(self, start: int, stop: int) -> Array:
        return self._index[slice(*self._index.searchsorted([start, stop]))]


class DiskSelection:
    """Rows on disk: all `rows`, or those whose slot is `chosen`.

    They are shuffled by mixing short runs from all over the file, so that a file sorted by class
    still gives mixed batches, and no index of all rows is ever held.
    """

    def __init__(
        self, rows: int, count: int, slots: Array | None = None, chosen: Array | None = None
    ) -> None:
        self._rows, self._count, self._slots, self._chosen = rows, count, slots, chosen

    def __len__(self) -> int:
        return self._count

    def pieces(self, size: int, rng: np.random.Generator | None = None) -> Iterator[Array]:
        run = max(1, size // _RUNS_PER_BLOCK)
        runs = np.arange(-(-self._rows // run), dtype=np.uint32)
        if rng is not None:
            rng.shuffle(runs)
        waiting = np.empty(0, np.int64)
        for start in range(0, len(runs), _RUNS_PER_BLOCK):
            firsts = runs[start : start + _RUNS_PER_BLOCK].astype(np.int64) * run
            index = (firsts[:, None] + np.arange(run)).ravel()
            waiting = np.concatenate([waiting, self._members(index[index < self._rows])])
            while len(waiting) >= size:
                piece, waiting = waiting[:size], waiting[size:]
                yield piece if rng is None else rng.permutation(piece)
        if len(waiting):
            yield waiting if rng is None else rng.permutation(waiting)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        draws = int(1.2 * (count + 100) * self._rows / max(1, self._count))
        return self._members(rng.choice(self._rows, min(draws, self._rows), replace=False))[:count]

    def between(self, start: int, stop: int) -> Array:
        return self._members(np.arange(start, stop))

    def _members(self, index: Array) -> Array:
        if self._slots is None or self._chosen is None:
            return index
        members: Array = index[self._chosen[self._slots[index]]]
        return members


Selection = MemorySelection | DiskSelection


class HeldOutRows(NamedTuple):
    """The last part of a data set: the test rows, else the validation rows, else `train`."""

    part: str
    marks: Array
    """Whether each row of the part's file is in it. The rows past the end are not."""
    is_shared: bool
    """Whether the later members of an ensemble train on them."""


def marked(is_chosen: Array, on_disk: bool) -> Selection:
    if not on_disk:
        return MemorySelection(np.flatnonzero(is_chosen))
    count = int(np.count_nonzero(is_chosen))
    return DiskSelection(len(is_chosen), count, is_chosen.view(np.uint8), np.array([False, True]))


def everything(rows: int, on_disk: bool, but: Array | None = None) -> Selection:
    if but is not None:
        is_chosen = np.ones(rows, bool)
        is_chosen[but] = False
        return marked(is_chosen, on_disk)
    return DiskSelection(rows, rows) if on_disk else MemorySelection(np.arange(rows))
