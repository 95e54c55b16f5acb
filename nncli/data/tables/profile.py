"""Judging the columns once all their cells are read: which are features, and what to report."""

import numpy as np

from nncli.base.text import counted, listed, quoted
from nncli.data.encoding.scalers import Ranges
from nncli.data.encoding.schema import Column
from nncli.data.matrix import Matrix, spans
from nncli.data.source import ColumnProfile, Records
from nncli.data.spelling import TRUTH
from nncli.data.tables.cells.ids import counts_rows, kind_of_values
from nncli.data.tables.cells.labels import BLANK, LearningCoder
from nncli.data.tables.cells.texts import BlankCoder
from nncli.data.tables.columns.roles import Roles
from nncli.data.tables.reader import RecordReader
from nncli.errors import DataError

_YEAR_SECONDS = 365.2425 * 86_400
_REASONS = {"id": "an id", "text": "free text", "empty": "empty"}


class TableProfile:
    def __init__(
        self, reader: RecordReader, records: Records, roles: Roles, keeps_constants: bool
    ) -> None:
        self._reader, self._roles, self._rows = reader, roles, records.rows
        self._keeps_constants = keeps_constants
        self.notes: list[str] = []
        self.profiles: dict[str, ColumnProfile] = {}
        self.columns: dict[str, Column] = {}
        self.values: dict[str, list[str]] = {}
        self._numbers(reader.numbers, records.numbers, "feature")
        if reader.schema.task != "classification" and records.y is not None:
            self._numbers(reader.schema.targets, records.y, "target")
        for name, coder in reader.coders.items():
            if isinstance(coder, BlankCoder):
                self._text(name, coder.blanks, records)
            elif isinstance(coder, LearningCoder):
                self._category(name, coder)
        self._judge_first_column(records)
        self._list_the_rest()

    def kept_among(self, names: list[str]) -> list[int]:
        return [at for at, name in enumerate(names) if self.profiles[name].role != "left out"]

    def features(self) -> list[str]:
        """The features that are left, of which there must be one."""
        names = self._reader.schema.features
        if kept := self.kept_among(names):
            return [names[at] for at in kept]
        cure = "To keep a column, make it a number, a category or text under data.types."
        if self._roles.task != "reconstruction" and not self._roles.reads_text:
            cure += " For text, remove `text: false` too."
        fault = f"{self._reader.table.origin} has no column left to learn from."
        raise DataError(" ".join([fault, *self.notes, cure]))

    def _numbers(self, names: list[str], matrix: Matrix, role: str) -> None:
        ranges = Ranges((matrix[span] for span in spans(self._rows, len(names))), len(names))
        head = matrix[: min(self._rows, 1 + 10**6 // max(1, len(names)))]
        low, high, is_constant = ranges.low, ranges.high, ranges.are_constant(matrix.dtype, head)
        for at, name in enumerate(names):
            column, missing = self._reader.schema.readings[name][0], int(ranges.missing[at])
            detail = f"{shown_value(low[at], column)} to {shown_value(high[at], column)}"
            is_share = column.type == "number" and -1 <= low[at] <= high[at] <= 1
            self.columns[name] = column.replace(is_share=True) if is_share else column
            if column.is_clock is False and not column.first_year and missing < self._rows:
                middle = 1970 + round((low[at] + high[at]) / 2 / _YEAR_SECONDS)
                self.columns[name] = column.replace(first_year=min(max(1, middle - 50), 9900))
            self.profiles[name] = ColumnProfile(name, column.type, role, missing, detail)
            if infinite := int(ranges.infinite[at]):
                count = counted(infinite, "infinite value")
                self.notes.append(f"{quoted(name)}: read {count} as missing.")
            if missing == self._rows:
                self._leave_out(name, "empty")
            elif is_constant[at] and not missing and not self._keeps_constants:
                self._leave_out(name, "constant")
            elif column.type == "date" and self._reader.schema.task == "reconstruction":
                self._leave_out(name, "not a number")

    def _category(self, name: str, coder: LearningCoder) -> None:
        self.values[name] = values = coder.values()
        counts, is_target = coder.counts(), name in self._roles.targets
        missing = 0 if is_target else int(counts[BLANK])
        column = self._reader.schema.readings[name][0]
        truths = [TRUTH.get(value.lower()) for value in values[1:4]]
        if truths in ([0, 1], [1, 0]) and name not in self._roles.types:
            column = column.replace(type="boolean")
        self.columns[name] = column
        commonest = [values[at] for at in np.argsort(-counts[1:], kind="stable")[:3] + 1]
        more = ", …" if len(values) > 4 else ""
        detail = f"{counted(len(values) - 1, 'value')}: {listed(commonest)}{more}"
        role = "target" if is_target else "feature"
        self.profiles[name] = ColumnProfile(name, column.type, role, missing, detail)
        if len(values) == 1:
            self._leave_out(name, "empty")
        elif len(values) == 2 and not missing:
            self._leave_out(name, "constant")
        elif (kind := kind_of_values(name, values[1:], counts[1:], self._rows - missing)) and not (
            kind == "text" and column.text
        ):
            self._leave_out(name, _REASONS[kind], kind * (kind != "empty"))
        if self._reader.schema.task == "reconstruction":
            self._leave_out(name, "not a number", forced=True)
        if self.profiles[name].role != "left out" and (merged := coder.merged()):
            more = f", and likewise for {counted(len(merged) - 1, 'other')}" * (len(merged) > 1)
            self.notes.append(f"{quoted(name)}: read {listed(merged[0])} as one value{more}.")

    def _text(self, name: str, missing: int, records: Records) -> None:
        assert records.texts is not None
        self.columns[name], self.values[name] = self._reader.schema.readings[name][0], [""]
        cells = filter(None, records.texts[:1000][:, self._reader.texts.index(name)])
        detail = f"such as {quoted(next(cells, ''))}"
        self.profiles[name] = ColumnProfile(name, "text", "feature", missing, detail)

    def _judge_first_column(self, records: Records) -> None:
        reader, first = self._reader, self._reader.table.names[0]
        has_others = len(self.kept_among(reader.schema.features)) > 1
        if reader.numbers[:1] == [first] and has_others and first != reader.schema.time:
            values = records.numbers[: min(self._rows, 1 + 10**6 // len(reader.numbers))][:, 0]
            if counts_rows(values):
                self._leave_out(first, "a row number", "id")

    def _list_the_rest(self) -> None:
        roles, schema = self._roles, self._reader.schema
        for name in self._reader.table.names:
            kind = "id" if name in schema.ids else roles.types.get(name, "")
            if name in (roles.weight, roles.group):
                role = "weight" if name == roles.weight else "group"
                self.profiles[name] = ColumnProfile(name, kind or "number", role, 0, "")
            elif name not in self.profiles:
                reason = "ignored" if name in roles.ignored else _REASONS.get(kind, "ignored")
                self.profiles[name] = ColumnProfile(name, kind, "left out", 0, reason)
        self.profiles = {name: self.profiles[name] for name in self._reader.table.names}
        dropped: dict[str, list[str]] = {}
        for name, profile in self.profiles.items():
            is_padding = profile.detail == "empty" and name.startswith("Unnamed: ")
            if profile.role == "left out" and profile.detail != "ignored" and not is_padding:
                dropped.setdefault(profile.detail, []).append(name)
        self.notes[:0] = [
            f"Left out as {why}: {listed(names, 10)}." for why, names in dropped.items()
        ]

    def _leave_out(self, name: str, reason: str, kind: str = "", forced: bool = False) -> None:
        profile = self.profiles[name]
        if profile.role == "feature" and (forced or name not in self._roles.types):
            self.profiles[name] = profile._replace(
                type=kind or profile.type, role="left out", detail=reason
            )


def shown_value(value: float, column: Column) -> str:
    if column.is_clock and np.isfinite(value):
        minutes, seconds = divmod(int(abs(value)), 60)
        return f"{'-' * int(value < 0)}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    if column.type == "date" and np.isfinite(value):
        return str(np.datetime64(int(value), "s")).partition("T")[0]
    unit = column.unit or ""
    return f"{value:.7g}{' ' * unit[:1].isalpha()}{unit}"
