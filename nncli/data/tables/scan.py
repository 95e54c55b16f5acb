"""One pass over a table, which turns its cells into numbers and codes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from nncli.arrays import Array
from nncli.data.concurrency import one_ahead
from nncli.data.encoder import LARGEST_NUMBER
from nncli.data.matrix import Spool
from nncli.data.source import MOST_CLASSES, Records
from nncli.data.spelling import identity, quoted
from nncli.data.tables.cells import Parsed, trimmed
from nncli.data.tables.evidence import Evidence
from nncli.data.tables.guess import read
from nncli.data.tables.labels import BLANK, OTHER, Coder, key_numbers
from nncli.data.tables.plan import TRUTH_VALUES, Plan
from nncli.data.tables.table import Batch, Table
from nncli.errors import DataError

_MISFITS_KEPT = 50


class Scan:
    """Reads batches by a plan. Cells that do not fit it are missing, and kept in `misfits`."""

    def __init__(
        self,
        table: Table,
        plan: Plan,
        coders: Mapping[str, Coder],
        missing: Sequence[str],
        *,
        on_disk: bool = False,
        strict: bool = True,
    ) -> None:
        self.table, self.plan, self.coders = table, plan, coders
        self._missing, self._on_disk, self._strict = missing, on_disk, strict
        self.numbers = [name for name in plan.features if name not in coders]
        self.coded = [name for name in plan.features if name in coders]
        self.misfits: dict[str, Evidence] = {}
        self.left_out: Counter[str] = Counter()
        """The number of rows, by what they lack."""
        self.last_line = 0
        """That of the last usable row."""

    def whole(self) -> Records:
        spools = [Spool(self._on_disk, self.table.estimated_rows()) for _ in Records._fields]
        for batch in one_ahead(self.table.batches(self.plan.plain)):
            records, usable = self.records(batch)
            self.last_line = int(usable.lines.max(initial=self.last_line))
            for spool, block in zip(spools, records, strict=True):
                if isinstance(block, np.ndarray):
                    spool.add(block)
        return Records._make(spool.matrix() for spool in spools)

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
        for _, misfits in tries:
            if misfits is None:
                continue
            kept = self.misfits.get(name, Evidence(cells.clear(), []))
            if len(kept.lines) < _MISFITS_KEPT:
                at = misfits.arg_true().head(_MISFITS_KEPT).to_numpy()
                self.misfits[name] = kept.plus(cells.gather(at), batch.lines[at].tolist())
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


def _truths(cells: pl.Series, missing: Sequence[str]) -> Parsed:
    """Yes and no, true and false, or 1 and 0."""
    text = trimmed(cells, missing)
    distinct = text.drop_nulls().unique().to_list()
    truths = [TRUTH_VALUES.get(identity(word).lower()) for word in distinct]
    return Parsed.of(text.replace_strict(distinct, truths, return_dtype=pl.Float64), text)
