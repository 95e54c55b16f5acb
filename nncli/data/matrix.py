"""Rows that are fetched by index, from memory or from disk."""

import io
import math
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from nncli.base import machine
from nncli.base.arrays import Array
from nncli.errors import DataError

CACHE_CELLS = 1 << 16
"""Work on this many cells at a time stays in the processor's cache."""
_PAGE = 4096
_LONGEST_READ = 1 << 22


class Matrix(Protocol):
    """The little that is asked of an array, so that a file can stand in for one."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __getitem__(self, rows: Any, /) -> Array:
        """The rows at a slice, or at an array of indices."""


def spans(rows: int, width: int, cells: int = CACHE_CELLS) -> Iterator[slice]:
    """Consecutive slices of `rows` rows, with about `cells` cells in each."""
    step = max(1, cells // max(1, width))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def distinct(values: Array) -> Array:
    """`np.unique`, which without an option would spend 20 ms importing `numpy.ma`."""
    return np.unique(values, return_counts=True)[0]


class DiskMatrix:
    """Rows in a file. They are read, not mapped, since mapped pages stay in a process's memory."""

    def __init__(self, path: Path, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any]):
        self.path, self.offset, self.shape, self.dtype = path, offset, shape, dtype
        self._row_bytes = math.prod(shape[1:]) * dtype.itemsize

    def __getitem__(self, rows: slice | Array) -> Array:
        with self.path.open("rb", buffering=0) as file:
            if isinstance(rows, slice):
                return self._read(file, *rows.indices(self.shape[0])[:2])
            out = np.empty((len(rows), *self.shape[1:]), self.dtype)
            if not out.size:
                return out
            order = np.argsort(rows)
            ascending = rows[order]
            offsets = ascending.astype(np.int64) * self._row_bytes
            is_far = np.diff(offsets) > self._row_bytes + 4 * _PAGE
            breaks = np.flatnonzero(is_far | (np.diff(offsets // _LONGEST_READ) > 0)) + 1
            for start, stop in pairwise([0, *breaks.tolist(), len(rows)]):
                first, last = int(ascending[start]), int(ascending[stop - 1])
                run = self._read(file, first, last + 1)
                out[order[start:stop]] = run[ascending[start:stop] - first]
            return out

    def _read(self, file: io.FileIO, start: int, stop: int) -> Array:
        out = np.empty((stop - start, *self.shape[1:]), self.dtype)
        file.seek(self.offset + start * self._row_bytes)
        if out.size and file.readinto(out.data) != out.nbytes:
            raise DataError(f"{self.path} is cut short, or changed while it was in use.")
        return out


class Picked:
    """Some columns of a matrix, without a copy of it."""

    def __init__(self, matrix: Matrix, columns: Sequence[int]) -> None:
        self.matrix, self.columns = matrix, np.array(columns, np.intp)
        self.shape, self.dtype = (matrix.shape[0], len(columns)), matrix.dtype

    def __getitem__(self, rows: slice | Array) -> Array:
        return self.matrix[rows].take(self.columns, axis=1)


def picked(matrix: Matrix, columns: Sequence[int]) -> Matrix:
    return matrix if list(columns) == list(range(matrix.shape[1])) else Picked(matrix, columns)


class Spool:
    """Collects blocks of rows, in memory or in a temporary file that lasts as long as they do."""

    def __init__(self, on_disk: bool, expected_rows: float) -> None:
        self._rows, self._room = 0, 0 if on_disk else int(expected_rows * 1.1)
        self._array: Array | None = None
        self._path: Path | None = None
        if on_disk:
            descriptor, name = tempfile.mkstemp(prefix="nncli-", suffix=".rows")
            os.close(descriptor)
            self._path = Path(name)
            self._remove = weakref.finalize(self, self._path.unlink, missing_ok=True)

    def add(self, block: Array) -> None:
        if self._array is None:  # room that is never written to costs no memory
            self._array = np.empty((self._room, *block.shape[1:]), block.dtype)
        start, self._rows = self._rows, self._rows + len(block)
        if self._path:
            with self._path.open("ab") as file:
                file.write(np.ascontiguousarray(block).ravel().data)
            return
        if self._rows > len(self._array):
            self._array.resize((self._rows * 5 // 4, *block.shape[1:]), refcheck=False)
        self._array[start : self._rows] = block

    def matrix(self) -> Matrix | None:
        """All that was added, or None if nothing was."""
        if self._array is None or self._path is None:
            return None if self._array is None else self._array[: self._rows]
        matrix = DiskMatrix(self._path, 0, (self._rows, *self._array.shape[1:]), self._array.dtype)
        self._remove.detach()
        weakref.finalize(matrix, self._path.unlink, missing_ok=True)
        return matrix


def stacked(blocks: Iterable[Array], on_disk: bool, expected_rows: int) -> Matrix:
    """One or more blocks of rows as one matrix."""
    spool = Spool(on_disk, expected_rows)
    for block in blocks:
        spool.add(block)
    matrix = spool.matrix()
    assert matrix is not None
    return matrix


def exceeds_memory(size: float) -> bool:
    """Whether `size` bytes of raw rows, with the copies made of them, are too many to hold."""
    return size > 1 << 25 and size > machine.memory() / 4
