"""What every table format offers: named columns, read in batches."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from nncli.base.arrays import Array
from nncli.base.text import listed, quoted
from nncli.data.source import ColumnError
from nncli.data.spelling import match_name, tidy
from nncli.errors import DataError, suggestion

MOST_COLUMNS = 20_000
BATCH_CELLS = 1 << 20

Frames = Iterator[tuple[pl.DataFrame, Array]]
"""Blocks of rows, each with their line numbers."""
TextRow = tuple[int, Sequence[str | None]]
"""A row's line number and its cells."""


class ReadHints(NamedTuple):
    """What the rows are read for."""

    plain: Collection[str] = ()
    """The columns that may arrive as numbers."""
    is_in_memory: bool = False
    """Whether all rows will be held anyway, so that large batches cost little."""
    every_row: bool = False
    """Whether rows of bare separators count even at the end, where they mostly are padding."""


class Batch(NamedTuple):
    cells: dict[str, pl.Series]
    """By column name. The series are unnamed, since polars reads some names as patterns."""
    lines: Array
    """Each row's line or row number in its file."""

    def where(self, keep: Array) -> Batch:
        mask = pl.Series(keep)
        return Batch({name: c.filter(mask) for name, c in self.cells.items()}, self.lines[keep])

    def with_blank(self, names: Iterable[str]) -> Batch:
        """With a blank column for each of these that it lacks."""
        blank = pl.Series(dtype=pl.String).clear(len(self.lines))
        return Batch(dict.fromkeys(names, blank) | self.cells, self.lines)

    def tail(self, rows: int) -> Batch:
        return Batch({name: c.tail(rows) for name, c in self.cells.items()}, self.lines[-rows:])


class Table(ABC):
    line_word = "row"
    separator: str | None = None
    has_header = True

    def __init__(self, origin: str, names: Sequence[str], estimated_rows: float) -> None:
        if len(names) > MOST_COLUMNS:
            raise DataError(
                f"{origin} has {len(names):,} columns, and the limit is {MOST_COLUMNS:,}. "
                "Save data this wide as an .npz file."
            )
        self.origin, self.estimated_rows = origin, estimated_rows
        self.notes: list[str] = []
        self.names = self._distinct(names)

    @abstractmethod
    def frames(self, hints: ReadHints) -> Frames: ...

    def batches(self, hints: ReadHints) -> Iterator[Batch]:
        for frame, lines in self.frames(hints):
            cells = zip(self.names, frame.iter_columns(), strict=True)
            yield Batch({name: column.alias("") for name, column in cells}, lines)

    def renamed(self, names: Sequence[str]) -> Self:
        table = copy.copy(self)
        table.names = list(names)
        return table

    def place(self, line: int) -> str:
        return f"{self.origin}, {self.line_word} {line}"

    def column(self, name: str, key: str) -> str:
        """The column that a config key names."""
        if found := match_name(name, self.names):
            return found
        hint = suggestion(name, (repr(other)[1:-1][:60] for other in self.names[:2000]))
        if not self.has_header:
            hint = (
                f"It has no header, so its columns are called {listed(self.names, 3)}. "
                "Use such a name, or name them all with data.columns."
            )
        raise ColumnError(f"{key}: {self.origin} has no column {quoted(name)}. {hint}")

    def _distinct(self, names: Sequence[str]) -> list[str]:
        """Tidy names, with blank and repeated ones named as pandas names them."""
        taken: dict[str, int] = {}
        for index, written in enumerate(names):
            name = stem = tidy(written) or f"Unnamed: {index}"
            while name in taken:
                taken[stem] += 1
                name = f"{stem}.{taken[stem]}"
            if name != stem:
                self.notes.append(
                    f"A further column named {quoted(stem)} is read as {quoted(name)}."
                )
            taken[name] = 0
        return list(taken)


def text_frames(rows: Iterable[TextRow], width: int) -> Frames:
    rows = iter(rows)
    while some := list(islice(rows, max(1, BATCH_CELLS // 4 // width))):
        columns = zip(*(cells for _, cells in some), strict=True)
        frame = pl.DataFrame([pl.Series(str(at), c, pl.String) for at, c in enumerate(columns)])
        yield frame, np.array([line for line, _ in some])


def without_empty_end(frames: Frames) -> Frames:
    """Leaves out the empty rows after the last filled one, which spreadsheets pad files with."""
    held: list[tuple[pl.DataFrame, Array]] = []
    for frame, lines in frames:
        end = frame.height
        if end and all(cell is None or not str(cell).strip() for cell in frame.row(-1)):
            is_filled = pl.any_horizontal(pl.all().cast(pl.String).str.strip_chars() != "")
            filled = frame.select(is_filled.arg_true()).to_series()
            end = filled[-1] + 1 if len(filled) else 0
        if end:
            yield from held
            held.clear()
            yield frame[:end], lines[:end]
        if end < frame.height:
            held.append((frame[end:], lines[end:]))
