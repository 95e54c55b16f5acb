"""Rows that are fetched by index, from memory or from disk."""

from __future__ import annotations

import io
import math
import os
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import numpy as np

from nncli import machine
from nncli.arrays import Array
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

    def __init__(self, on_disk: bool) -> None:
        self._rows = 0
        self._file: BinaryIO = io.BytesIO()
        if on_disk:
            descriptor, name = tempfile.mkstemp(prefix="nncli-", suffix=".rows")
            self._file, self._path = os.fdopen(descriptor, "wb"), Path(name)
            self._remove = weakref.finalize(self, self._path.unlink, missing_ok=True)

    def add(self, block: Array) -> None:
        if block.size:
            self._file.write(np.ascontiguousarray(block).data)
        self._rows += len(block)
        self._row_shape, self._dtype = block.shape[1:], block.dtype

    def matrix(self) -> Matrix:
        shape = (self._rows, *self._row_shape)
        if isinstance(self._file, io.BytesIO):
            return np.frombuffer(self._file.getvalue(), self._dtype).reshape(shape)
        self._file.close()
        matrix = DiskMatrix(self._path, 0, shape, self._dtype)
        self._remove.detach()
        weakref.finalize(matrix, self._path.unlink, missing_ok=True)
        return matrix


def exceeds_memory(size: float) -> bool:
    """Whether `size` bytes of raw rows, with the copies made of them, are too many to hold."""
    return size > 1 << 25 and size > machine.memory() / 4
