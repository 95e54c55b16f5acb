"""Data that is read and typed, but not yet split or fitted."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from nncli.base.arrays import Array
from nncli.data.config import DataConfig, Dialect
from nncli.data.encoding.schema import Column
from nncli.data.grid import Grid
from nncli.data.matrix import Matrix
from nncli.data.rows import Task
from nncli.errors import DataError


class ColumnError(DataError):
    """A name that is no column of the table."""


class Records(NamedTuple):
    """The raw rows of one file."""

    numbers: Matrix
    """(rows, numbers and dates), NaN where missing."""
    codes: Matrix | None = None
    """(rows, categories): positions in `FeatureSchema.values`, or -1."""
    y: Matrix | None = None
    """(rows,) positions in `TargetSchema.labels`, or (rows, targets). None to reconstruct."""
    weight: Matrix | None = None
    keys: Matrix | None = None
    """(rows, `Source.keys`): what the split goes by, NaN where missing."""
    texts: Matrix | None = None
    """(rows, columns with a `text`): their cells, as strings."""
    digests: Matrix | None = None
    """(rows,): a hash of the free text, which tells rows apart where their codes cannot."""
    text_groups: Matrix | None = None
    """(rows,): the group that gives a training row's free text its fold. -1 for other rows."""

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

    def recoded(self, rows: slice | Array, tables: Sequence[Array]) -> Array | None:
        """The codes, each looked up in its column's table."""
        if self.codes is None:
            return None
        columns = zip(tables, self.codes[rows].T, strict=True)
        return np.array([table.take(column) for table, column in columns]).T


FileContent = tuple[Records, Sequence[str], Sequence[str]]
"""A file's rows, the class labels known after reading it, and notes."""


Cells = Callable[[Sequence[str], Sequence[str]], Iterable[dict[str, Any]]]
"""From the names of ids and of further columns to their cells in each row, as polars series."""


class ColumnProfile(NamedTuple):
    """What a column of a table turned out to be."""

    name: str
    type: str
    role: str
    """`feature`, `target`, `weight`, `group` or `left out`."""
    missing: int
    detail: str


class FeatureSchema(NamedTuple):
    """An array's features have a shape, and a table's have columns."""

    shape: tuple[int, ...] = ()
    is_image: bool = False
    columns: tuple[Column, ...] = ()
    values: Sequence[list[str]] = ()
    """Each category's values, in the order that `Records.codes` counts them."""
    ids: tuple[str, ...] = ()
    dialect: Dialect | None = None
    grid: Grid | None = None


class TargetSchema(NamedTuple):
    task: Task
    names: tuple[str, ...]
    labels: Sequence[str] = ()
    """The classes, in the order that `Records.y` counts them."""
    columns: tuple[Column, ...] = ()


@dataclass(frozen=True)
class Source:
    config: DataConfig
    features: FeatureSchema
    target: TargetSchema
    main: Records
    held_out: Mapping[str, Records] = field(default_factory=dict)
    """The `validation` and `test` rows that came as files."""
    keys: tuple[str, ...] = ()
    """The time column, or else the group column and the ids that repeat."""
    on_disk: bool = False
    profiles: Sequence[ColumnProfile] = ()
    notes: Sequence[str] = ()
    fingerprint: dict[str, str] = field(default_factory=dict)
    cells: Mapping[str, Cells] = field(default_factory=dict)
    """By the key that names a file, a way to read what identifies its rows. Arrays have none."""

    def with_held_out(
        self, role: str, records: Records, labels: Sequence[str], notes: Sequence[str]
    ) -> Source:
        """With a further file's rows. Its `labels` are ours, and then any new ones."""
        return replace(
            self,
            target=self.target._replace(labels=labels),
            held_out={**self.held_out, role: records},
            notes=[*self.notes, *notes],
        )
