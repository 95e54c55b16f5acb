"""Telling from a column's cells how it can be read."""

from collections.abc import Mapping, Sequence

import polars as pl

from nncli.base.text import quoted
from nncli.data.config import DateOrder, DecimalMark, Dialect
from nncli.data.encoding.schema import ANY_CURRENCY, Column
from nncli.data.tables.cells.dates import (
    CLOCK,
    EITHER_ORDER,
    LOOKS_LIKE_DATE,
    first_year,
    lacks_years,
    read_dates,
)
from nncli.data.tables.cells.numbers import LOOKS_LIKE_NUMBER, currencies_of, read_numbers, units_of
from nncli.data.tables.cells.parsed import Parsed, read_truths, trimmed
from nncli.data.tables.columns.sample import THOUSANDS, ColumnSample, number_traits
from nncli.data.tables.formats.table import Table
from nncli.errors import DataError

_WITH_UNIT = r"^-?[0-9.,]+ ?[^0-9]*$"
_QUALIFIED = r"^[<>~≤≥]?=? ?-?[0-9.,]+( ?([-–]|to) ?[0-9.,]+| [^0-9]{1,4}|[*+])?$"
"""A range, a bound, or a number with a flag."""
_CODE = r"^[0-9]+[A-Za-z]+[0-9]?$"
_MEASURE = (
    r"(?i)^[0-9]+([kmb]|bn|[kmc]?[gmls]|lbs?|oz|mi|ft|in|[kmgt]i?b|[kmg]?(hz|wh?)|min|hr?s?|cc)$"
)
_MARKS: tuple[DecimalMark, ...] = ("point", "comma")
_ORDERS: tuple[DateOrder, ...] = ("day_first", "month_first")


def read(column: Column, cells: pl.Series, missing: Sequence[str], strict: bool = True) -> Parsed:
    if column.type == "date":
        return read_dates(cells, column, missing)
    if column.type == "boolean":
        return read_truths(cells, missing)
    return read_numbers(cells, column, missing, strict)


class TypeGuesser:
    """Finds the readings that fit a column's sample best: none, one, or two in doubt.

    A reading may leave slips unread, such as the odd word among numbers. With `insist`, it may
    leave any number of cells.
    """

    def __init__(self, table: Table, dialect: Dialect, samples: Mapping[str, ColumnSample]) -> None:
        self.table, self.samples, self.missing = table, samples, dialect.missing
        self._date_order = dialect.date_order
        self.plain, self.padded, dotted, pointed = number_traits(samples)
        self._texts: dict[str, pl.Series] = {}
        self._units: dict[str, str | None] = {}
        self._marks: dict[str, list[DecimalMark]] = {}
        """The decimal marks that fit each column of numbers in which the mark matters."""
        for name in samples:
            if name not in self.plain and self._share(name, LOOKS_LIKE_NUMBER) > 0.3:
                self._try_numbers(name)
            elif name in self.plain and name in dotted:
                self._marks[name] = ["point"] if name in pointed else list(_MARKS)
        proven = {marks[0] for marks in self._marks.values() if len(marks) == 1}
        self.decimal = dialect.decimal or (proven.pop() if len(proven) == 1 else None)

    def numbers(
        self, name: str, usual: DecimalMark | None = None, insist: bool = False, mixes: bool = False
    ) -> list[Column]:
        """With `mixes`, a column of several currencies is read without their signs."""
        if name not in self.plain and name not in self._units:
            if not insist:
                return []
            self._try_numbers(name, insist)
        marks, separator = self._marks.get(name), self.table.separator
        # A file that separates cells with commas has little use for them as decimal marks.
        mark = self.decimal or ("point" if separator == "," else usual)
        if marks is None or (len(marks) > 1 and mark):
            marks = [mark or "point"]
        elif len(marks) > 1 and name in self.plain and separator != ";":
            marks = ["point"]
        unit, currency = self._units.get(name), None
        if name not in self.plain and len(signs := currencies_of(self._filled(name)).drop_nulls()):
            commonest = signs.filter(signs.is_in(signs.mode().implode()))[0]
            currency = ANY_CURRENCY if mixes and signs.n_unique() > 1 else commonest
        return [
            Column(name=name, type="number", decimal=mark, unit=unit, currency=currency)
            for mark in marks
        ]

    def dates(
        self, name: str, usual: DateOrder | None = None, insist: bool = False
    ) -> list[Column]:
        cells, order = self.samples[name].cells, self._date_order or usual
        is_clock = cells.dtype in (pl.Time, pl.Duration) or (
            self._share(name, CLOCK) > 0.5 and len(self._filled(name)) > 0
        )
        is_open = cells.dtype == pl.String and cells.str.contains(EITHER_ORDER).any()
        column = Column(name=name, type="date", date_order=order, is_clock=is_clock)
        readings = [column.replace(date_order=each) for each in _ORDERS] if is_open else [column]
        best, parses = self._best(readings)
        if not (insist or self._has_only_slips(name, parses[0], is_date=True)):
            return []
        best = [each for each in best if each.date_order == order] or best
        return [each.replace(first_year=first_year(cells, each)) for each in best]

    def may_be_dates(self, name: str) -> bool:
        is_typed = self.samples[name].cells.dtype in (pl.Date, pl.Datetime, pl.Time)
        is_written = self._share(name, LOOKS_LIKE_DATE) > 0.5
        return is_typed or (is_written and not lacks_years(self._filled(name)))

    def like(self, name: str, trained: Column) -> list[Column]:
        """As a model reads the column, but for the marks and order that this file proves."""
        if trained.type == "date":
            found = self.dates(name, trained.date_order) or [trained]
            return [trained.replace(name=name, date_order=each.date_order) for each in found]
        marks = [each.decimal for each in self.numbers(name, trained.decimal)]
        marks = marks or [self.decimal or trained.decimal]
        return [trained.replace(name=name, decimal=mark) for mark in marks]

    def plain_among(self, readings: Mapping[str, list[Column]]) -> set[str]:
        """The columns whose one reading needs no cleaning."""
        sure = {name for name, found in readings.items() if len(found) == 1}
        return {name for name in sure & self.plain if readings[name][0].decimal == "point"}

    def parse(self, column: Column, strict: bool = True) -> Parsed:
        return read(column, self.samples[column.name].cells, self.missing, strict)

    def refuse_other_kind(self, column: Column) -> None:
        """For a column that a key asks numbers or dates of, and that has none."""
        (values, misfits), (cells, lines) = self.parse(column), self.samples[column.name]
        if misfits is not None and not values.count():
            at, kind = int(misfits.arg_true()[0]), column.type
            raise DataError(
                f"{self.table.place(lines[at])}: column {quoted(column.name)} holds no {kind}s, "
                f"but the likes of {quoted(str(cells[at]))}. Check the key that asks for them: "
                f"{'data.time' if kind == 'date' else 'data.task, data.weight'} or data.types."
            )

    def ambiguity(self, readings: Sequence[Column], training: bool) -> DataError:
        """For a column whose two readings both fit."""
        name, (cells, lines) = readings[0].name, self.samples[readings[0].name]
        first, second = (self.parse(column, training).values for column in readings)
        at = int((first != second).arg_max() or 0)
        what, cure = "a decimal or a thousands mark", "data.decimal: point or comma"
        if readings[0].type == "date":
            what, cure = "the day or the month first", "data.date_order: day_first or month_first"
        cure += "" if training else " when training, or write it unambiguously"
        return DataError(
            f"{self.table.place(lines[at])}: {quoted(cells[at])} in column {quoted(name)} could "
            f"have {what}. Set {cure}."
        )

    def _best(self, readings: list[Column]) -> tuple[list[Column], list[Parsed]]:
        parses = [self.parse(column) for column in readings]
        fewest = min(parsed.values.null_count() for parsed in parses)
        best = [at for at, parsed in enumerate(parses) if parsed.values.null_count() == fewest]
        return [readings[at] for at in best], [parses[at] for at in best]

    def _has_only_slips(self, name: str, parsed: Parsed, is_date: bool = False) -> bool:
        """Whether the cells left unread are mistakes, and no sign of a category."""
        if parsed.misfits is None:
            return True
        cells, values = self.samples[name].cells, parsed.values.drop_nulls()
        odd = trimmed(cells.filter(parsed.misfits))
        is_code = self._share(name, _CODE) > 0.9 and self._share(name, _MEASURE) < 0.8
        if is_code or cells.dtype != pl.String:
            return False
        is_varied = (
            values.n_unique() > 10
            or (is_date and len(values) > len(odd))
            or (values % 1 != 0).any()
        )
        are_few = len(odd) <= max(1, len(values) / 9) < len(values)
        words = odd.filter(~odd.str.contains(_QUALIFIED))
        are_markers = words.n_unique() <= 3 and values.n_unique() > 20
        are_units = self._share(name, _WITH_UNIT) > 0.9 and units_of(cells).n_unique() <= 3
        return is_varied and (are_few or are_markers or are_units)

    def _filled(self, name: str) -> pl.Series:
        if name not in self._texts:
            text = trimmed(self.samples[name].cells, self.missing).drop_nulls()
            self._texts[name] = text.str.normalize("NFKC")
        return self._texts[name]

    def _share(self, name: str, pattern: str) -> float:
        """The share of a text column's filled cells that match."""
        if self.samples[name].cells.dtype != pl.String:
            return 0.0
        text = self._filled(name)
        return float(text.str.contains(pattern).sum()) / len(text) if len(text) else 1.0

    def _try_numbers(self, name: str, insist: bool = False) -> None:
        text = self._filled(name)
        is_plain = not text.cast(pl.Float64, strict=False).null_count()
        if is_plain and (not self._share(name, THOUSANDS) or self.table.separator == ","):
            self._units[name] = None  # plain numbers, but for their gaps
            self._marks |= {name: ["point"]} if self._share(name, r"\.") else {}
            return
        # Where many numbers are bare, what follows the others is a flag, and they are the odd ones.
        units = units_of(text).drop_nulls()
        has_unit = len(units) > 0.8 * int(text.str.contains("[1-9]").sum())
        unit = str(units.mode().sort()[0]) if has_unit else None
        column = Column(name=name, type="number", unit=unit, currency=ANY_CURRENCY)
        best, parses = self._best([column.replace(decimal=mark) for mark in _MARKS])
        if insist or self._has_only_slips(name, parses[0]):
            self._units[name] = unit
            if len(best) == 1 or not parses[0].values.equals(parses[1].values):
                self._marks[name] = [each.decimal or "point" for each in best]
