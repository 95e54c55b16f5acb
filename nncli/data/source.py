"""Data that is read and typed, but not yet split or fitted."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nncli.base.arrays import Array
from nncli.data.config import DataConfig, Dialect
from nncli.data.encoding.schema import Column
from nncli.data.matrix import Matrix
from nncli.data.rows import Task
from nncli.errors import DataError

MOST_WHOLE_NUMBER_CLASSES = 20
MOST_CLASSES = 10_000


class ColumnError(DataError):
    """A name that is no column of the table."""


class Records(NamedTuple):
    """The raw rows of one file."""

    numbers: Matrix
    """(rows, numbers and dates), NaN where missing."""
    codes: Matrix | None = None
    """(rows, categories): positions in `Source.values`, or -1."""
    y: Matrix | None = None
    """(rows,) positions in `Source.labels`, or (rows, targets); None for reconstruction."""
    weight: Matrix | None = None
    keys: Matrix | None = None
    """(rows, `Source.keys`): what the split goes by, NaN where missing."""

    @property
    def rows(self) -> int:
        return self.numbers.shape[0]

    @property
    def width(self) -> int:
        return self.numbers.shape[1] + (0 if self.codes is None else self.codes.shape[1])

    def features(self, rows: slice | Array) -> Array:
        """The numbers, then the codes."""
        numbers = self.numbers[rows]
        return numbers if self.codes is None else np.hstack([numbers, self.codes[rows]])


class Finding(NamedTuple):
    """What a column of a table turned out to be."""

    name: str
    type: str
    role: str
    """`feature`, `target`, `weight`, `group` or `left out`."""
    missing: int
    detail: str


@dataclass
class Source:
    config: DataConfig
    task: Task
    main: Records
    targets: tuple[str, ...]
    held_out: dict[str, Records] = field(default_factory=dict)
    """The `validation` and `test` rows that came as files."""
    labels: list[str] = field(default_factory=list)
    """The classes, in the order that `Records.y` counts them."""
    shape: tuple[int, ...] = ()
    """The shape of one row of an array; empty for a table."""
    is_image: bool = False
    on_disk: bool = False
    columns: tuple[Column, ...] = ()
    target_columns: tuple[Column, ...] = ()
    values: list[list[str]] = field(default_factory=list)
    """Each category's values, in the order that `Records.codes` counts them."""
    keys: tuple[str, ...] = ()
    """The time column, or else the group column and the ids that repeat."""
    ids: tuple[str, ...] = ()
    dialect: Dialect | None = None
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    fingerprint: dict[str, str] = field(default_factory=dict)


def distinct(values: Array) -> Array:
    """`np.unique`, which without an option would spend 20 ms importing `numpy.ma`."""
    return np.unique(values, return_counts=True)[0]


def are_classes(values: Array, rows: int) -> bool:
    """Whether a numeric target with these distinct values names classes, not amounts."""
    few = len(values) <= max(2, min(MOST_WHOLE_NUMBER_CLASSES, rows // 3))
    return few and bool(np.all(values == np.round(values)))


def spelled(value: object) -> str:
    """An array's value as a label."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
