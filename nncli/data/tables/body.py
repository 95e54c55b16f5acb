"""Which rows of a table count."""

from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from nncli.base.arrays import Array
from nncli.base.text import counted
from nncli.data.tables.formats.table import Batch, ReadHints, Table
from nncli.data.tables.totals import closing_lines, labelled, total_lines
from nncli.errors import DataError


class Body:
    """Every row, to predict. To train or score, all but empty rows, repeated headers and totals."""

    def __init__(self, table: Table, every_row: bool = False, is_in_memory: bool = False) -> None:
        self.table, self.every_row, self._is_in_memory = table, every_row, is_in_memory
        self.name = Path(table.origin).name.replace("The data frame", "the data frame")
        self._totals: list[int] | None = None
        self._found: dict[str, tuple[int, int]] = {}
        """By the kind of row, how many the last pass met, and the line of the first."""

    def batches(self, plain: Collection[str] = ()) -> Iterator[Batch]:
        self._found, hints = {}, ReadHints(plain, self._is_in_memory, self.every_row)
        for batch in self.table.batches(hints) if self.every_row else self._data(hints):
            if self.every_row and (is_header := _repeated_headers(batch)).any():
                self._count(batch, is_header, "repeated header")
                mask = pl.Series(is_header)
                yield batch._replace(cells={n: c.set(mask, None) for n, c in batch.cells.items()})
            elif len(batch.lines):
                yield batch

    def first(self) -> Batch | None:
        """The first batch. That of a long table needs no look at the next, for a closing total."""
        if not self.every_row and (batch := next(self._filled(ReadHints()), None)):
            is_early = 2 * len(batch.lines) < self.table.estimated_rows
            if is_early and not labelled(batch).any():
                return batch
        if (batch := next(self.batches(), None)) is None and not self.every_row:
            raise DataError(f"{self.table.origin} has a header but no rows.")
        return batch

    def notes(self) -> list[str]:
        name, word = self.name, self.table.line_word
        action = "Read as empty" if self.every_row else "Left out"
        return [
            f"{action} {counted(rows, kind)} of {name}, {'the first ' * (rows > 1)}in {word} {at}."
            for kind, (rows, at) in self._found.items()
        ]

    def _data(self, hints: ReadHints) -> Iterator[Batch]:
        recent: list[Batch] = []
        for batch in self._filled(hints, counts=True):
            if self._totals is None and labelled(batch).any():
                self._find_totals(hints)
            if recent:
                yield self._without_totals(recent[-1])
            recent = [*(held.tail(50) for held in recent[-1:]), batch]
        if recent:
            if self._totals is None:
                self._find_totals(hints, recent)
            yield self._without_totals(recent[-1])

    def _find_totals(self, hints: ReadHints, last: list[Batch] | None = None) -> None:
        """`last` are the final batches, of a table that turned out to have no labels."""
        has_labels, last = last is None, last or []
        for batch in self._filled(hints) if has_labels else ():
            last = [*last[-1:], batch]
        closing = closing_lines(last)
        self._totals = total_lines(self._filled(hints), closing) if has_labels or closing else []

    def _without_totals(self, batch: Batch) -> Batch:
        is_total = np.isin(batch.lines, self._totals or [])
        self._count(batch, is_total, "total or summary row")
        return batch.where(~is_total) if is_total.any() else batch

    def _filled(self, hints: ReadHints, counts: bool = False) -> Iterator[Batch]:
        for batch in self.table.batches(hints):
            is_header, is_empty = _repeated_headers(batch), _empty_rows(batch)
            if counts:
                self._count(batch, is_header, "repeated header")
                self._count(batch, is_empty, "empty row")
            if not (drops := is_header | is_empty).all():
                yield batch.where(~drops) if drops.any() else batch

    def _count(self, batch: Batch, rows: Array, kind: str) -> None:
        if rows.any():
            count, line = self._found.get(kind, (0, int(batch.lines[rows.argmax()])))
            self._found[kind] = (count + int(rows.sum()), line)


def _empty_rows(batch: Batch) -> Array:
    is_empty = np.ones(len(batch.lines), bool)
    if not all(cells.null_count() for cells in batch.cells.values()):
        return ~is_empty
    for cells in batch.cells.values():
        is_empty &= cells.is_null().to_numpy()
    return is_empty


def _repeated_headers(batch: Batch) -> Array:
    """The rows that spell the column names, as where files were joined."""
    is_header = np.ones(len(batch.lines), bool)
    for name, cells in batch.cells.items():
        if cells.dtype != pl.String or len(batch.cells) < 2 or not is_header.any():
            return np.zeros_like(is_header)
        is_header &= (cells == name).fill_null(False).to_numpy()
    return is_header
