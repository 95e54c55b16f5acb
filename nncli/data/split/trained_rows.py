"""Recognising the rows that a model trained on, wherever they turn up again.

A row is known by a hash of its raw features and its target. Numbers are hashed as float32, so that
neither the file's format nor its last digits matter. A coarser hash finds a row that was rounded.
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nncli.base.arrays import Array
from nncli.data.encoding.schema import Encoding
from nncli.data.matrix import DiskMatrix, Matrix, distinct, stacked
from nncli.data.spelling import identity
from nncli.data.split.groups import mixed, row_hashes
from nncli.data.split.selection import Selection

UNKNOWN = (
    "These scores may count rows that the model trained on, which only a run's folder from this "
    "version on can recognise. Make sure that the rows are new to it, or train again."
)
_NEGLIGIBLE = 1e-4
_DEPENDENCE = 10
"""How many times likelier equal rows may be than if the columns were independent."""
_GRID_COLUMNS = 6


class RawRows(NamedTuple):
    """Rows as read, before any scaling."""

    numbers: Array
    codes: Array | None
    """Each category's position among the model's levels."""
    y: Array
    """Class indices or raw targets; for a reconstruction, `numbers` again."""
    digests: Array | None = None
    """As `Records.digests`."""


class Generation(NamedTuple):
    """The rows of one training."""

    hashes: Matrix
    """Per row: of the features, of those with the target, and of its place in a grid if any."""
    target: str
    """What it predicted, as `target_key` gives it."""
    collisions: tuple[float, float]
    """For each kind of hash, about the chance that two unrelated rows share one."""

    def subset(self, *parts: Selection) -> Generation:
        blocks = (self.hashes[piece] for part in parts for piece in part.pieces(1 << 16))
        on_disk = isinstance(self.hashes, DiskMatrix)
        return self._replace(hashes=stacked(blocks, on_disk, sum(map(len, parts))))


class TrainedRows(NamedTuple):
    """The rows of a model's own training, after those of the models it was fine-tuned from."""

    generations: tuple[Generation, ...] = ()
    as_bytes: bool = False
    """Whether numbers are hashed as bytes, which is quicker for images."""
    is_complete: bool = True
    """False if some training's rows are not known."""

    def plus(self, generation: Generation) -> TrainedRows:
        return self._replace(generations=(*self.generations, generation))

    def without_repeats(self) -> TrainedRows:
        """Training on the same rows again adds nothing to remember."""
        *earlier, last = self.generations
        is_repeat = earlier and np.array_equal(earlier[-1].hashes[:], last.hashes[:])
        return self._replace(generations=tuple(earlier)) if is_repeat else self


def target_key(encoding: Encoding) -> str:
    names = (encoding.targets, sorted(map(identity, encoding.classes)))
    return f"{encoding.task} {zlib.crc32(repr(names).encode())}"


def fit_grid(sample: Array, rows: int) -> tuple[tuple[int, float], ...]:
    """The most varied columns, with cells that a new row shares with none of `rows` by chance."""
    sample = sample[:: 1 + len(sample) // 256, :1000]
    if not (sample % 1 > 0).any():  # whole numbers survive any saving
        return ()
    # Rounded, to prefer the columns that rounding harms least.
    variety = (np.diff(np.sort(sample.round(2), axis=0), axis=0) > 0).sum(axis=0)
    best = np.argsort(-variety, kind="stable")[:_GRID_COLUMNS]
    best = best[variety[best] >= 10]
    grid, chance = [], 1.0
    for at in best.tolist():
        values = distinct(sample[~np.isnan(sample[:, at]), at])
        spread = values[3 * len(values) // 4] - values[len(values) // 4]
        # With π, no round number lies on the edge of a cell.
        width = float(spread / min(100, 2 ** (18 / len(best))) / np.pi)
        grid.append((at, width))
        chance *= _collision(np.trunc(sample[:, at] / width))
    return tuple(grid) if _DEPENDENCE * rows * chance < _NEGLIGIBLE else ()


class Hasher:
    def __init__(self, encoding: Encoding, as_bytes: bool) -> None:
        self._dtype = np.dtype(np.uint8 if as_bytes else np.float32)
        self._reconstructs = encoding.task == "reconstruction"
        # By name, since a fine-tuned model may number its classes differently.
        names = [zlib.crc32(identity(label).encode()) for label in encoding.classes]
        self._classes = np.array(names, np.uint64)
        self._varied = [index for index, _ in encoding.scaling.grid]
        self._per_cell = 1 / np.array([width for _, width in encoding.scaling.grid])
        self._per_target_cell = np.pi / np.array(encoding.target_scale[:1])

    def __call__(self, rows: RawRows) -> Array:
        """The rows' `Generation.hashes`."""
        features = row_hashes(_canonical(rows.numbers, self._dtype))
        codes = target = np.zeros(1, np.uint64)
        if rows.codes is not None:
            codes = row_hashes(rows.codes.astype(np.int32))
            codes ^= np.uint64(0) if rows.digests is None else rows.digests
            features = mixed(features) ^ codes
        hashes = [features, features]
        if not self._reconstructs:
            hashes[1] = mixed(features) ^ (target := self._targets(rows.y))
        if self._varied:
            if not (self._reconstructs or len(self._classes)):
                target = mixed(_cell_hashes(rows.y[:, :1], self._per_target_cell))
            cells = _cell_hashes(rows.numbers.take(self._varied, axis=1), self._per_cell)
            hashes.append((cells + codes) ^ target)
        return np.column_stack(hashes)

    def collisions(self, sample: RawRows) -> tuple[float, float]:
        """`Generation.collisions`, from how often each column repeats itself."""
        codes = () if sample.codes is None else sample.codes.T
        features = 1.0 if sample.digests is None else _collision(sample.digests)
        for column in (*sample.numbers.T[:1000], *codes):
            features *= _collision(column)
            if features < 1e-15:
                return 0.0, 0.0
        if self._reconstructs:
            return features, features
        return features, min(features, _collision(self._targets(sample.y)))

    def _targets(self, y: Array) -> Array:
        if len(self._classes):
            return mixed(self._classes[y])
        return row_hashes(_canonical(y, np.dtype(np.float32)))


def _cell_hashes(numbers: Array, per_cell: Array) -> Array:
    with np.errstate(over="ignore"):
        cells = numbers * per_cell
    return row_hashes(_canonical(np.trunc(cells, out=cells), np.dtype(np.float32)))


def _canonical(numbers: Array, dtype: np.dtype[np.generic]) -> Array:
    """Equal numbers with equal bits: one zero, and one kind of missing."""
    with np.errstate(all="ignore"):
        if dtype.kind != "f":
            return numbers.astype(dtype, copy=False)
        values: Array = np.add(numbers, 0, dtype=dtype)
        if not np.isfinite(values.sum()):
            values[~np.isfinite(values)] = np.nan
    return values


def _collision(values: Array) -> float:
    counts = np.unique(values, return_counts=True)[1]
    return float(counts @ (counts - 1)) / max(1, len(values) * (len(values) - 1))


class Recogniser:
    """Finds trained rows by their hashes, and knows how many would match by chance."""

    def __init__(self, generations: Sequence[Generation], encoding: Encoding) -> None:
        self._known: list[tuple[int, Array]] = []
        self._rows, chance = 0, 0.0
        for hashes, target, collisions in generations:
            kind = int(target == target_key(encoding))  # under another target, features suffice
            known = np.sort(hashes[:][:, kind])
            self._known.append((kind, known))
            self._rows += len(known)
            # A new row meets a twin about as often as a training row does, unless the twins are
            # far more than the columns' values explain, and so are copies.
            is_repeat = np.diff(known) == 0
            twins = np.count_nonzero(np.append(is_repeat, False) | np.append(False, is_repeat))
            explained = _DEPENDENCE * len(known) * collisions[kind]
            chance += min((twins + 2) / (len(known) + 2), explained)
            if kind and hashes.shape[1] > 2:
                # The grid counts only if it tells the training rows apart as their numbers do.
                near = np.sort(hashes[:][:, 2])
                merged = np.count_nonzero(near[1:] == near[:-1]) - np.count_nonzero(is_repeat)
                self._known += [(2, near)] if merged <= _NEGLIGIBLE * len(near) else []
        self.chance = min(1.0, chance) if chance > _NEGLIGIBLE else 0.0
        """The share of new rows that equal a trained one."""

    def matches(self, hashes: Array) -> Array:
        found = np.zeros(len(hashes), bool)
        for kind, known in self._known:
            order = np.argsort(hashes[:, kind])  # a search in order stays in the cache
            sought = hashes[order, kind]
            found[order] |= known.take(known.searchsorted(sought), mode="clip") == sought
        return found

    def is_chance(self, matches: int, rows: int) -> bool:
        """Whether so many matches are within three standard deviations of what new rows give."""
        variance = rows * self.chance * (1 - self.chance) * (1 + 2 * rows / max(1, self._rows))
        return matches <= rows * self.chance + 3 * math.sqrt(variance)
