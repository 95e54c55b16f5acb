"""What every table format offers: named columns, read in batches."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import polars as pl

from nncli.base.arrays import Array
from nncli.base.text import listed, quoted
from nncli.data.source import ColumnError
from nncli.data.spelling import match_name, tidy
from nncli.errors import DataError, suggestion

MOST_COLUMNS = 20_000
BATCH_CELLS = 1 << 20


class Batch(NamedTuple):
    cells: dict[str, pl.Series]
    """By column name. The series are unnamed, since polars reads some names as patterns."""
    lines: Array
    """Each row's line or row number in its file."""

    def where(self, keep: Array) -> Batch:
        mask = pl.Series(keep)
        return Batch({name: c.filter(mask) for name, c in self.cells.items()}, self.lines[keep])

    def tail(self, rows: int) -> Batch:
        return Batch({name: c.tail(rows) for name, c in self.cells.items()}, self.lines[-rows:])


class Table(ABC):
    line_word = "row"
    separator: str | None = None
    has_header = True
    is_frugal = True
    """Whether to spend time to save memory."""

    def __init__(self, origin: str, names: Sequence[str]) -> None:
        if len(names) > MOST_COLUMNS:
            raise DataError(
                f"{origin} has {len(names):,} columns, and the limit is {MOST_COLUMNS:,}. "
                "Save data this wide as an .npz file."
            )
        self.origin = origin
        self.notes: list[str] = []
        self.names = self._distinct(names)

    @abstractmethod
    def frames(self, plain: Collection[str]) -> Iterator[tuple[pl.DataFrame, Array]]:
        """Rows with their line numbers. Columns in `plain` may arrive as numbers, to save time."""

    @abstractmethod
    def estimated_rows(self) -> float: ...

    def batches(self, plain: Collection[str] = ()) -> Iterator[Batch]:
        return (self._batch(frame, lines) for frame, lines in self.frames(plain))

    def _batch(self, frame: pl.DataFrame, lines: Array) -> Batch:
        cells = zip(self.names, frame.iter_columns(), strict=True)
        return Batch({name: column.alias("") for name, column in cells}, lines)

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
