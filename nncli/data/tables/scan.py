"""One pass over a table, which turns its cells into numbers and codes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from nncli.base.arrays import Array
from nncli.base.text import counted, quoted
from nncli.data.concurrency import one_ahead
from nncli.data.config import Dialect
from nncli.data.encoding.encoder import LARGEST_NUMBER
from nncli.data.matrix import Spool
from nncli.data.source import MOST_CLASSES, Records
from nncli.data.spelling import identity
from nncli.data.tables.body import Body
from nncli.data.tables.cells.dates import years_of
from nncli.data.tables.cells.labels import BLANK, OTHER, Coder, key_numbers
from nncli.data.tables.cells.parsed import Parsed, as_text, trimmed
from nncli.data.tables.evidence import Evidence
from nncli.data.tables.guess import read
from nncli.data.tables.plan import TRUTH_VALUES, Plan
from nncli.data.tables.table import Batch
from nncli.data.tables.totals import SUMMARY_LABEL, TOTAL_LABEL
from nncli.errors import DataError

_MISFITS_KEPT = 50


class Scan:
    """Reads batches by a plan. Cells that do not fit it are missing, and kept in `misfits`."""

    def __init__(
        self,
        body: Body,
        plan: Plan,
        coders: Mapping[str, Coder],
        dialect: Dialect,
        *,
        on_disk: bool = False,
        strict: bool = True,
    ) -> None:
        self.body, self.table, self.plan, self.coders = body, body.table, plan, coders
        self._missing, self._on_disk, self._strict = dialect.missing, on_disk, strict
        self._forgives = dialect.unreadable == "missing"
        self.numbers = [name for name in plan.features if name not in coders]
        self.coded = [name for name in plan.features if name in coders]
        self.misfits: dict[str, Evidence] = {}
        self.unread: Counter[str] = Counter()
        """The number of misfits, by column."""
        self.years: dict[str, Evidence] = {}
        """A cell of each year, by date column, since two-digit years go by their whole span."""
        self.left_out: Counter[str] = Counter()
        """The number of rows, by what they lack."""

    def whole(self) -> Records:
        spools = [Spool(self._on_disk, self.table.estimated_rows()) for _ in Records._fields]
        for batch in one_ahead(self.body.batches(self.plan.plain)):
            records, _ = self.records(batch)
            for spool, block in zip(spools, records, strict=True):
                if isinstance(block, np.ndarray):
                    spool.add(block)
        return Records._make(spool.matrix() for spool in spools)

    def refused(self) -> list[str]:
        """The columns whose misfits are errors."""
        return [name for name in +self.unread if name == self.plan.weight or not self._forgives]

    def notes(self) -> list[str]:
        """What was left out or left unread."""
        file, notes = self.body.name, self.body.notes()
        for lack, count in (+self.left_out).items():
            notes.append(f"Left out {counted(count, 'row')} of {file} without {lack}.")
        columns = [
            f"{count:,} in {quoted(name)}, such as {quoted(self.misfits[name].cells[0])}"
            for name, count in (+self.unread).most_common(5)
        ]
        cells = counted(self.unread.total(), "unreadable cell")
        return notes + [f"Read {cells} of {file} as missing: {'; '.join(columns)}."] * bool(columns)

    def records(self, batch: Batch) -> tuple[Records, Batch]:
        """The batch's usable rows, read and as they were."""
        plan, y, keys = self.plan, None, None
        usable = np.ones(len(batch.lines), bool)
        if plan.targets:
            y = self._targets(batch)
            usable &= y >= 0 if y.ndim == 1 else (np.abs(y) < LARGEST_NUMBER).all(axis=1)
            self.left_out["a target"] += int((~usable).sum())
        if plan.time:
            keys = self._numbers(batch, [plan.time])
            self.left_out[f"a {quoted(plan.time)}"] += int((usable & np.isnan(keys[:, 0])).sum())
            usable &= ~np.isnan(keys[:, 0])
        if not usable.all():
            batch = batch.where(usable)
            y, keys = (None if part is None else part[usable] for part in (y, keys))
        if plan.keys:
            ids = (
                key_numbers(batch.cells[name], self._missing, self._on_disk) for name in plan.keys
            )
            keys = np.column_stack(list(ids))
        codes = [self.coders[name].codes(batch.cells[name]) for name in self.coded]
        numbers = self._numbers(batch, self.numbers)
        weight = self._weights(batch, plan.weight) if plan.weight else None
        return Records(numbers, np.array(codes).T if codes else None, y, weight, keys), batch

    def _numbers(self, batch: Batch, names: list[str]) -> Array:
        if not names or not len(batch.lines):
            return np.empty((len(batch.lines), len(names)))
        columns = {str(at): self._values(batch, name) for at, name in enumerate(names)}
        return pl.DataFrame(columns).to_numpy(order="c")

    def _values(self, batch: Batch, name: str) -> pl.Series:
        cells, readings = batch.cells[name], self.plan.readings[name]
        if name in self.plan.plain and not self._missing and isinstance(cells.dtype, pl.Float64):
            return cells
        if readings[0].type == "boolean":
            tries = [_truths(cells, self._missing)]
        else:
            tries = [read(column, cells, self._missing, self._strict) for column in readings]
        for index, (_, unread) in enumerate(tries):
            if unread is None:
                continue
            rows = unread.arg_true()
            text = as_text(cells).gather(rows)
            if self.body.every_row:  # a total gets its row too, even if labelled among the dates
                is_odd = ~(text.str.contains(TOTAL_LABEL) | text.str.contains(SUMMARY_LABEL))
                rows, text = rows.filter(is_odd), text.filter(is_odd)
            self.unread[name] += 0 if index else len(rows)
            if len(self.misfits.get(name, Evidence(text, [])).lines) < _MISFITS_KEPT:
                _keep(self.misfits, name, batch, rows.gather(text.arg_unique().head(_MISFITS_KEPT)))
        if self._strict and readings[0].type == "date" and cells.dtype == pl.String:
            years = years_of(tries[0].values)
            firsts = years.arg_unique()
            _keep(self.years, name, batch, firsts.filter(years.gather(firsts).is_not_null()))
        return tries[0].values

    def _targets(self, batch: Batch) -> Array:
        if self.plan.task != "classification":
            return self._numbers(batch, self.plan.targets)
        (name,) = self.plan.targets
        codes = self.coders[name].codes(batch.cells[name])
        if codes.max() > MOST_CLASSES or codes.min() == OTHER:
            raise DataError(
                f"The target {quoted(name)} has over {MOST_CLASSES:,} classes, the limit. "
                "Check data.target; for amounts, set data.task: regression."
            )
        return codes - (BLANK + 1)

    def _weights(self, batch: Batch, name: str) -> Array:
        weight = self._numbers(batch, [name])[:, 0]
        is_bad = ~((weight >= 0) & (weight < LARGEST_NUMBER))
        if is_bad.any() and name not in self.misfits:
            raise DataError(
                f"{self.table.place(batch.lines[is_bad.argmax()])}: the weight in {quoted(name)} "
                "is missing, infinite or negative. Give every row a weight of 0 or more."
            )
        return weight


def _keep(kept: dict[str, Evidence], name: str, batch: Batch, rows: pl.Series) -> None:
    cells, lines = batch.cells[name].gather(rows), batch.lines[rows.to_numpy()].tolist()
    kept[name] = kept.get(name, Evidence(cells.clear(), [])).plus(cells, lines)


def _truths(cells: pl.Series, missing: Sequence[str]) -> Parsed:
    """Yes and no, true and false, or 1 and 0."""
    text = trimmed(cells, missing)
    distinct = text.drop_nulls().unique().to_list()
    truths = [TRUTH_VALUES.get(identity(word).lower()) for word in distinct]
    return Parsed.of(text.replace_strict(distinct, truths, return_dtype=pl.Float64), text)
