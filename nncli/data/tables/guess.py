"""Telling from a column's cells how it can be read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import polars as pl

from nncli.data.config import DateOrder, DecimalMark, Dialect
from nncli.data.encoding import Column
from nncli.data.spelling import listed, quoted
from nncli.data.tables.cells import Parsed, as_text, trimmed
from nncli.data.tables.dates import EITHER_ORDER, LOOKS_LIKE_DATE, read_dates
from nncli.data.tables.evidence import THOUSANDS, Evidence, number_traits
from nncli.data.tables.numbers import LOOKS_LIKE_NUMBER, read_numbers, rival_currencies, units_of
from nncli.data.tables.table import Table
from nncli.errors import DataError

_WITH_UNIT = r"^-?[0-9.,]+ ?[^0-9]*$"
_MARKS: tuple[DecimalMark, ...] = ("point", "comma")
_ORDERS: tuple[DateOrder, ...] = ("day_first", "month_first")


def read(column: Column, cells: pl.Series, missing: Sequence[str], strict: bool = True) -> Parsed:
    if column.type == "date":
        return read_dates(cells, column.date_order, missing)
    return read_numbers(cells, column.decimal, column.unit, missing, needs_unit=strict)


class Guesser:
    """Finds the readings of each column that fit all its evidence: none, one, or two in doubt."""

    def __init__(self, table: Table, dialect: Dialect, evidence: Mapping[str, Evidence]) -> None:
        self._table, self._dialect, self._evidence = table, dialect, evidence
        self.plain, self.padded, dotted, pointed = number_traits(evidence)
        self._texts: dict[str, pl.Series] = {}
        self._units: dict[str, str | None] = {}
        self._marks: dict[str, list[DecimalMark]] = {}
        """The decimal marks that fit each column of numbers in which the mark matters."""
        for name in evidence:
            if name not in self.plain:
                self._try_numbers(name)
            elif name in dotted:
                self._marks[name] = ["point"] if name in pointed else list(_MARKS)
        proven = {marks[0] for marks in self._marks.values() if len(marks) == 1}
        self.decimal = dialect.decimal or (proven.pop() if len(proven) == 1 else None)

    def numbers(self, name: str, usual: DecimalMark | None = None) -> list[Column]:
        if name not in self.plain and name not in self._units:
            return []
        marks, separator = self._marks.get(name), self._table.separator
        # A file that separates cells with commas has little use for them as decimal marks.
        mark = self.decimal or ("point" if separator == "," else usual)
        if marks is None or (len(marks) > 1 and mark):
            marks = [mark or "point"]
        elif len(marks) > 1 and name in self.plain and separator != ";":
            marks = ["point"]
        unit = self._units.get(name)
        return [Column(name=name, type="number", decimal=mark, unit=unit) for mark in marks]

    def dates(self, name: str, usual: DateOrder | None = None) -> list[Column]:
        cells, missing = self._evidence[name].cells, self._dialect.missing
        order = self._dialect.date_order or usual
        if cells.dtype != pl.String or not cells.str.contains(EITHER_ORDER).any():
            readings = [Column(name=name, type="date", date_order=order)]
        else:
            readings = [Column(name=name, type="date", date_order=each) for each in _ORDERS]
        fitting = [each for each in readings if read(each, cells, missing).misfits is None]
        return [each for each in fitting if each.date_order == order] or fitting

    def may_be_dates(self, name: str) -> bool:
        is_typed = self._evidence[name].cells.dtype in (pl.Date, pl.Datetime, pl.Time)
        return is_typed or self._share(name, LOOKS_LIKE_DATE) > 0.5

    def refuse_near_miss(self, name: str) -> None:
        """Numbers or dates with the odd word among them are a slip, and no category."""
        cells = self._evidence[name].cells
        kinds = {
            "number": self._share(name, LOOKS_LIKE_NUMBER) > 0.3,
            "date": self.may_be_dates(name),
        }
        for kind in filter(kinds.get, kinds):
            values, misfits = self._closest(name, kind)
            values, odd = (
                values.drop_nulls(),
                cells.filter(misfits) if misfits is not None else cells.clear(),
            )
            is_varied = (
                values.n_unique() > 10
                or (kind == "date" and len(values) > len(odd))
                or (values % 1 != 0).any()
            )
            are_few = len(odd) <= max(1, len(values) / 9) < len(values)
            are_markers = odd.n_unique() <= 3 and values.n_unique() > 20
            are_units = self._share(name, _WITH_UNIT) > 0.9 and units_of(cells).n_unique() <= 3
            if len(odd) and is_varied and (are_few or are_markers or are_units):
                raise self.misfit(name, kind)

    def refuse_currencies(self, name: str) -> None:
        if name in self._units and (rivals := rival_currencies(self._filled(name))):
            raise DataError(
                f"{self._table.origin}: column {quoted(name)} mixes the currencies "
                f"{listed(rivals)}. Convert them to one, or make it a number under data.types "
                "to drop the signs."
            )

    def misfit(self, name: str, kind: str) -> DataError:
        """The error for the first cell that keeps a column from being a `kind`."""
        cells, lines = self._evidence[name]
        values, misfits = self._closest(name, kind)
        at = 0 if misfits is None else int(misfits.arg_true()[0])
        if not values.count():
            return DataError(
                f"{self._table.place(lines[at])}: column {quoted(name)} holds no {kind}s, but the "
                f"likes of {quoted(str(cells[at]))}. Check the key that asks for {kind}s there: "
                f"{'data.time' if kind == 'date' else 'data.task, data.weight'} or data.types."
            )
        return misfit_error(self._table, name, kind, cells[at], lines[at], training=True)

    def doubt(self, readings: Sequence[Column], training: bool) -> DataError:
        """The error for a column whose two readings both fit."""
        name, (cells, lines) = readings[0].name, self._evidence[readings[0].name]
        first, second = (read(column, cells, self._dialect.missing).values for column in readings)
        at = int((first != second).arg_max() or 0)
        if readings[0].type == "date":
            doubt, cure = (
                "have the day or the month first",
                "data.date_order: day_first or month_first",
            )
        else:
            doubt, cure = "have a decimal or a thousands mark", "data.decimal: point or comma"
        return DataError(
            f"{self._table.place(lines[at])}: {quoted(cells[at])} in column {quoted(name)} could "
            f"{doubt}. Set {cure}{'' if training else ' when training, or write it unambiguously'}."
        )

    def _filled(self, name: str) -> pl.Series:
        if name not in self._texts:
            self._texts[name] = trimmed(
                self._evidence[name].cells, self._dialect.missing
            ).drop_nulls()
        return self._texts[name]

    def _share(self, name: str, pattern: str) -> float:
        """The share of a text column's filled cells that match."""
        if self._evidence[name].cells.dtype != pl.String:
            return 0.0
        text = self._filled(name).str.normalize("NFKC")
        return float(text.str.contains(pattern).sum()) / len(text) if len(text) else 1.0

    def _closest(self, name: str, kind: str) -> Parsed:
        cells, missing = self._evidence[name].cells, self._dialect.missing
        if kind == "date":
            tries = [
                read_dates(cells, "day_first", missing),
                read_dates(cells, "month_first", missing),
            ]
        else:
            unit = _usual_unit(cells)
            tries = [read_numbers(cells, mark, unit, missing, needs_unit=True) for mark in _MARKS]
        return min(tries, key=lambda parsed: parsed.values.null_count())

    def _try_numbers(self, name: str) -> None:
        cells, missing = self._evidence[name].cells, self._dialect.missing
        if self._share(name, LOOKS_LIKE_NUMBER) < 1:
            return
        is_plain = not self._filled(name).cast(pl.Float64, strict=False).null_count()
        if is_plain and (
            not self._share(name, THOUSANDS) or self._table.separator == ","
        ):  # plain numbers, but for their gaps
            self._units[name] = None
            self._marks |= {name: ["point"]} if self._share(name, r"\.") else {}
            return
        unit = _usual_unit(cells)
        parsed = {
            mark: read_numbers(cells, mark, unit, missing, needs_unit=True) for mark in _MARKS
        }
        if fitting := [mark for mark in _MARKS if parsed[mark].misfits is None]:
            self._units[name] = unit
            if len(fitting) == 1 or not parsed["point"].values.equals(parsed["comma"].values):
                self._marks[name] = fitting


def misfit_error(
    table: Table, name: str, kind: str, cell: object, line: int, training: bool
) -> DataError:
    cures = "list it under data.missing, or give the column another type under data.types"
    return DataError(
        f"{table.place(line)}: {quoted(str(cell))} in column {quoted(name)} is not a {kind} like "
        f"the others. Correct it, {cures if training else 'or leave the cell empty'}."
    )


def _usual_unit(cells: pl.Series) -> str | None:
    units = units_of(cells).drop_nulls()
    is_usual = 2 * len(units) > (~as_text(cells).str.contains(r"^[\s0.,]*$|^[^0-9]*$")).sum()
    return str(units.mode().sort()[0]) if is_usual else None
