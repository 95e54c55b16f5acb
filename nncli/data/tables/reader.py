"""One pass over a table, which turns its cells into numbers and codes."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from nncli.base.arrays import Array
from nncli.base.text import counted, quoted
from nncli.data.concurrency import one_ahead
from nncli.data.config import Dialect
from nncli.data.encoding.encoder import LARGEST_NUMBER
from nncli.data.encoding.schema import ANY_CURRENCY
from nncli.data.matrix import Spool
from nncli.data.source import Records
from nncli.data.spelling import match_name
from nncli.data.split.groups import row_hashes
from nncli.data.tables.body import Body
from nncli.data.tables.cells.dates import years_of
from nncli.data.tables.cells.labels import BLANK, OTHER, Coder, KnownCoder, key_numbers
from nncli.data.tables.cells.parsed import as_text
from nncli.data.tables.cells.texts import BlankCoder, read_text
from nncli.data.tables.columns.guess import read
from nncli.data.tables.columns.inference import TableSchema
from nncli.data.tables.columns.sample import ColumnSample
from nncli.data.tables.formats.table import Batch
from nncli.data.tables.totals import SUMMARY_LABEL, TOTAL_LABEL
from nncli.data.tasks import MOST_CLASSES
from nncli.data.text.spool import TextSpool
from nncli.errors import DataError

_MISFITS_KEPT = 50


class RecordReader:
    """Reads batches by a schema. Cells that do not fit it are missing, and kept in `misfits`."""

    def __init__(
        self,
        body: Body,
        schema: TableSchema,
        coders: Mapping[str, Coder],
        dialect: Dialect,
        on_disk: bool,
        strict: bool,
    ) -> None:
        self.body, self.table, self.schema, self.coders = body, body.table, schema, coders
        self._missing, self._on_disk, self._strict = dialect.missing, on_disk, strict
        self._forgives = dialect.unreadable == "missing"
        self.numbers = [name for name in schema.features if name not in coders]
        self.coded = [name for name in schema.features if name in coders]
        self.texts = [name for name in self.coded if schema.readings[name][0].text]
        self.free_texts = [name for name in self.texts if schema.readings[name][0].type == "text"]
        self.misfits: dict[str, ColumnSample] = {}
        self.unread: Counter[str] = Counter()
        """The number of misfits, by column."""
        self.years: dict[str, ColumnSample] = {}
        """A cell of each year, by date column, since two-digit years go by their whole span."""
        self.left_out: Counter[str] = Counter()
        """The number of rows, by what they lack."""

    def whole(self) -> Records:
        kinds = (TextSpool if field == "texts" else Spool for field in Records._fields)
        spools = [kind(self._on_disk, self.table.estimated_rows) for kind in kinds]
        for batch in one_ahead(self.body.batches(self.schema.plain)):
            records, _ = self.records(batch)
            for spool, block in zip(spools, records, strict=True):
                if isinstance(block, np.ndarray):
                    spool.add(block)
        return Records._make(spool.matrix() for spool in spools)

    def cells(self, ids: Sequence[str], keep: Sequence[str]) -> Iterator[dict[str, pl.Series]]:
        """These columns of the rows of `whole`, as spelled. Without ids, each row's line too."""
        found = [*filter(None, (match_name(name, self.table.names) for name in ids))]
        names = [*found, *(self.table.column(name, "--keep") for name in keep)]
        for whole in self.body.batches(self.schema.plain - set(names)):
            batch = self.records(whole)[1]
            lines = {} if found else {self.table.line_word: pl.Series(batch.lines)}
            yield lines | {name: as_text(batch.cells[name]) for name in names}

    def refused(self) -> list[str]:
        """The columns whose misfits are errors."""
        return [name for name in +self.unread if name == self.schema.weight or not self._forgives]

    def refuse_misfits(self, training: bool) -> None:
        if not (refused := self.refused()):
            return
        name = min(refused, key=lambda name: self.misfits[name].lines[0])
        column, (cells, lines) = self.schema.readings[name][0], self.misfits[name]
        fault = f"is not a {'time of day' if column.is_clock else column.type} like the others"
        cure = "list it under data.missing, or give the column another type under data.types"
        any_currency = column.replace(currency=ANY_CURRENCY)
        if column.currency and read(any_currency, cells[:1], ()).values.count():
            fault = f"is not in the column's currency, {column.currency}"
            cure = "or make the column a number under data.types to drop the signs"
        cure, verb = (cure, "set") if training else ("or leave the cell empty", "train with")
        count, total = self.unread[name], sum(self.unread[name] for name in refused)
        counts = (
            f" The column has {count:,} such cells" if count > 1 else " It is the column's only one"
        )
        counts += f", and the table {total:,}." if total > count else "."
        way_out = f" To read such cells as missing, {verb} data.unreadable: missing."
        raise DataError(
            f"{self.table.place(lines[0])}: {quoted(str(cells[0]))} in column {quoted(name)} "
            f"{fault}.{counts * (total > 1)} Correct it, {cure}."
            + way_out
            * (name != self.schema.weight)
        )

    def notes(self) -> list[str]:
        """What was left out or left unread."""
        file, notes = self.body.name, self.body.notes()
        for lack, count in (+self.left_out).items():
            notes.append(f"Left out {counted(count, 'row')} of {file} without {lack}.")
        if unread := +self.unread:
            cells = counted(unread.total(), "unreadable cell")
            first = {name: self.misfits[name].cells[0] for name in unread}
            notes.append(f"Read {cells} of {file} as missing: {by_column(unread, first)}.")
        return notes

    def records(self, batch: Batch) -> tuple[Records, Batch]:
        """The batch's usable rows, read and as they were."""
        schema, y, keys = self.schema, None, None
        usable = np.ones(len(batch.lines), bool)
        if schema.targets:
            y = self._targets(batch)
            usable &= y >= 0 if y.ndim == 1 else (np.abs(y) < LARGEST_NUMBER).all(axis=1)
            self.left_out["a target"] += int((~usable).sum())
        if schema.time:
            keys = self._numbers(batch, [schema.time])
            self.left_out[f"a {quoted(schema.time)}"] += int((usable & np.isnan(keys[:, 0])).sum())
            usable &= ~np.isnan(keys[:, 0])
        if not usable.all():
            batch = batch.where(usable)
            y, keys = (None if part is None else part[usable] for part in (y, keys))
        if schema.keys:
            ids = (
                key_numbers(batch.cells[name], self._missing, self._on_disk) for name in schema.keys
            )
            keys = np.column_stack(list(ids))
        codes = [self.coders[name].codes(batch.cells[name]) for name in self.coded]
        numbers = self._numbers(batch, self.numbers)
        weight = self._weights(batch, schema.weight) if schema.weight else None
        records = Records(numbers, np.array(codes).T if codes else None, y, weight, keys)
        return self._with_texts(records, batch, codes) if self.texts else records, batch

    def _with_texts(self, records: Records, batch: Batch, codes: list[Array]) -> Records:
        texts = {n: read_text(batch.cells[n], codes[self.coded.index(n)]) for n in self.texts}
        free = [key_numbers(batch.cells[name], self._missing, True) for name in self.free_texts]
        digests = row_hashes(np.nan_to_num(np.column_stack(free))) if free else None
        return records._replace(texts=np.column_stack(list(texts.values())), digests=digests)

    def _numbers(self, batch: Batch, names: list[str]) -> Array:
        if not names or not len(batch.lines):
            return np.empty((len(batch.lines), len(names)))
        columns = {str(at): self._values(batch, name) for at, name in enumerate(names)}
        return pl.DataFrame(columns).to_numpy(order="c")

    def _values(self, batch: Batch, name: str) -> pl.Series:
        cells, readings = batch.cells[name], self.schema.readings[name]
        if name in self.schema.plain and not self._missing and isinstance(cells.dtype, pl.Float64):
            return cells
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
            if len(self.misfits.get(name, ColumnSample(text, [])).lines) < _MISFITS_KEPT:
                _keep(self.misfits, name, batch, rows.gather(text.arg_unique().head(_MISFITS_KEPT)))
        if self._strict and readings[0].type == "date" and cells.dtype == pl.String:
            years = years_of(tries[0].values)
            firsts = years.arg_unique()
            _keep(self.years, name, batch, firsts.filter(years.gather(firsts).is_not_null()))
        return tries[0].values

    def _targets(self, batch: Batch) -> Array:
        if self.schema.task != "classification":
            return self._numbers(batch, self.schema.targets)
        (name,) = self.schema.targets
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


def known_reader(
    body: Body,
    schema: TableSchema,
    dialect: Dialect,
    values: Sequence[Sequence[str]],
    classes: Sequence[str],
    on_disk: bool = False,
) -> RecordReader:
    """A reader for a later file. It codes by each category's `values`, and adds to the classes."""
    coded = [name for name in schema.features if schema.readings[name][0].is_coded]
    coders = {
        name: BlankCoder(dialect.missing)
        if schema.readings[name][0].type == "text"
        else KnownCoder(known, dialect.missing)
        for name, known in zip(coded, values, strict=True)
    }
    if classes:
        coders[schema.targets[0]] = KnownCoder(["", *classes], dialect.missing, grows=True)
    return RecordReader(body, schema, coders, dialect, on_disk, strict=False)


def by_column(counts: Counter[str], examples: Mapping[str, str]) -> str:
    return "; ".join(
        f"{count:,} in {quoted(name)}, such as {quoted(examples[name])}"
        for name, count in counts.most_common(5)
    )


def _keep(kept: dict[str, ColumnSample], name: str, batch: Batch, rows: pl.Series) -> None:
    cells, lines = batch.cells[name].gather(rows), batch.lines[rows.to_numpy()].tolist()
    kept[name] = kept.get(name, ColumnSample(cells.clear(), [])).plus(cells, lines)
