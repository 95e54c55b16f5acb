"""Judging the columns once all their cells are read: which are features, and what to report."""

from __future__ import annotations

import numpy as np

from nncli.base.text import counted, listed, quoted
from nncli.data.encoding.encoder import LARGEST_NUMBER
from nncli.data.encoding.scalers import differ_by_rounding
from nncli.data.encoding.schema import Column
from nncli.data.matrix import Matrix, spans
from nncli.data.source import Finding, Records
from nncli.data.spelling import TRUTH
from nncli.data.tables.cells.labels import BLANK, Dictionary
from nncli.data.tables.ids import counts_rows, unlearnable
from nncli.data.tables.roles import Roles
from nncli.data.tables.scan import Scan

_YEAR_SECONDS = 365.2425 * 86_400
_REASONS = {"id": "an id", "text": "free text", "empty": "empty"}


class Survey:
    def __init__(self, scan: Scan, records: Records, roles: Roles, keeps_constants: bool) -> None:
        self._scan, self._roles, self._rows = scan, roles, records.rows
        self._keeps_constants = keeps_constants
        self.notes: list[str] = []
        self.findings: dict[str, Finding] = {}
        self.columns: dict[str, Column] = {}
        self.values: dict[str, list[str]] = {}
        self._numbers(scan.numbers, records.numbers, "feature")
        if scan.plan.task != "classification" and records.y is not None:
            self._numbers(scan.plan.targets, records.y, "target")
        for name, coder in scan.coders.items():
            assert isinstance(coder, Dictionary)
            self._category(name, coder)
        self._judge_first_column(records)
        self._list_the_rest()

    def kept(self, names: list[str]) -> list[str]:
        return [name for name in names if self.findings[name].role != "left out"]

    def _numbers(self, names: list[str], matrix: Matrix, role: str) -> None:
        low, high = np.full(len(names), np.nan), np.full(len(names), np.nan)
        gaps, infinite = np.zeros(len(names), np.int64), np.zeros(len(names), np.int64)
        for span in spans(self._rows, len(names)):
            block = matrix[span]
            ends = np.array([block.min(axis=0), block.max(axis=0)])
            if not np.all(np.abs(ends) < LARGEST_NUMBER):
                is_infinite = np.abs(block) >= LARGEST_NUMBER
                infinite += is_infinite.sum(axis=0)
                block = np.where(is_infinite, np.nan, block)
                gaps += np.isnan(block).sum(axis=0)
                ends = np.array([np.fmin.reduce(block), np.fmax.reduce(block)])
            low, high = np.fmin(low, ends[0]), np.fmax(high, ends[1])
        is_constant = differ_by_rounding(low, high, matrix.dtype)
        for at, column in enumerate(self._scan.plan.columns(names)):
            name, missing = column.name, int(gaps[at])
            detail = f"{_shown(low[at], column)} to {_shown(high[at], column)}"
            is_share = column.type == "number" and -1 <= low[at] <= high[at] <= 1
            self.columns[name] = column.replace(is_share=True) if is_share else column
            if column.is_clock is False and not column.first_year and missing < self._rows:
                middle = 1970 + round((low[at] + high[at]) / 2 / _YEAR_SECONDS)
                self.columns[name] = column.replace(first_year=min(max(1, middle - 50), 9900))
            self.findings[name] = Finding(name, column.type, role, missing, detail)
            if infinite[at]:
                count = counted(int(infinite[at]), "infinite value")
                self.notes.append(f"{quoted(name)}: read {count} as missing.")
            if missing == self._rows:
                self._leave_out(name, "empty")
            elif is_constant[at] and not missing and not self._keeps_constants:
                self._leave_out(name, "constant")
            elif column.type == "date" and self._scan.plan.task == "reconstruction":
                self._leave_out(name, "not a number")

    def _category(self, name: str, dictionary: Dictionary) -> None:
        self.values[name] = values = dictionary.values()
        counts, is_target = dictionary.counts(), name in self._roles.targets
        missing = 0 if is_target else int(counts[BLANK])
        column = self._scan.plan.readings[name][0]
        truths = [TRUTH.get(value.lower()) for value in values[1:4]]
        if truths in ([0, 1], [1, 0]) and name not in self._roles.types:
            column = column.replace(type="boolean")
        self.columns[name] = column
        commonest = [values[at] for at in np.argsort(-counts[1:], kind="stable")[:3] + 1]
        detail = f"{counted(len(values) - 1, 'value')}: {listed(commonest)}" + ", …" * (
            len(values) > 4
        )
        role = "target" if is_target else "feature"
        self.findings[name] = Finding(name, column.type, role, missing, detail)
        if len(values) == 1:
            self._leave_out(name, "empty")
        elif len(values) == 2 and not missing:
            self._leave_out(name, "constant")
        elif kind := unlearnable(name, values[1:], counts[1:], self._rows - missing):
            self._leave_out(name, _REASONS[kind], kind * (kind != "empty"))
        if self._scan.plan.task == "reconstruction":
            self._leave_out(name, "not a number", forced=True)
        if self.findings[name].role != "left out" and (merged := dictionary.merged()):
            more = f", and likewise for {counted(len(merged) - 1, 'other')}" * (len(merged) > 1)
            self.notes.append(f"{quoted(name)}: read {listed(merged[0])} as one value{more}.")

    def _judge_first_column(self, records: Records) -> None:
        scan, first = self._scan, self._scan.table.names[0]
        is_among_others = scan.numbers[:1] == [first] and len(self.kept(scan.plan.features)) > 1
        if is_among_others and first != scan.plan.time:
            values = records.numbers[: min(self._rows, 1 + 10**6 // len(scan.numbers))][:, 0]
            if counts_rows(values):
                self._leave_out(first, "a row number", "id")

    def _list_the_rest(self) -> None:
        roles, plan = self._roles, self._scan.plan
        for name in self._scan.table.names:
            kind = "id" if name in plan.ids else roles.types.get(name, "")
            if name in (roles.weight, roles.group):
                role = "weight" if name == roles.weight else "group"
                self.findings[name] = Finding(name, kind or "number", role, 0, "")
            elif name not in self.findings:
                reason = "ignored" if name in roles.ignored else _REASONS.get(kind, "ignored")
                self.findings[name] = Finding(name, kind, "left out", 0, reason)
        self.findings = {name: self.findings[name] for name in self._scan.table.names}
        dropped: dict[str, list[str]] = {}
        for name, finding in self.findings.items():
            is_padding = finding.detail == "empty" and name.startswith("Unnamed: ")
            if finding.role == "left out" and finding.detail != "ignored" and not is_padding:
                dropped.setdefault(finding.detail, []).append(name)
        self.notes[:0] = [
            f"Left out as {why}: {listed(names, 10)}." for why, names in dropped.items()
        ]

    def _leave_out(self, name: str, reason: str, kind: str = "", forced: bool = False) -> None:
        finding = self.findings[name]
        if finding.role == "feature" and (forced or name not in self._roles.types):
            self.findings[name] = finding._replace(
                type=kind or finding.type, role="left out", detail=reason
            )


def _shown(value: float, column: Column) -> str:
    if column.type == "date" and np.isfinite(value):
        day, _, clock = str(np.datetime64(int(value), "s")).partition("T")
        return clock if 0 <= value < 86_400 else day
    unit = column.unit or ""
    return f"{value:.7g}{' ' * unit[:1].isalpha()}{unit}"
