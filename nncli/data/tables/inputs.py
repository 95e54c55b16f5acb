"""A table's rows for a trained model."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nncli.base.arrays import Array
from nncli.base.text import counted, listed, quoted
from nncli.data.concurrency import one_ahead
from nncli.data.config import Dialect
from nncli.data.encoding.encoder import LARGEST_NUMBER
from nncli.data.encoding.schema import Encoding, array_columns
from nncli.data.spelling import match_name
from nncli.data.tables.body import Body
from nncli.data.tables.cells.parsed import as_text
from nncli.data.tables.columns.matching import match_schema
from nncli.data.tables.formats.opening import open_like
from nncli.data.tables.formats.table import Batch, Table
from nncli.data.tables.formats.typed_frames import frame_table
from nncli.data.tables.reader import RecordReader, by_column, known_reader
from nncli.errors import DataError


def table_chunks(
    encoding: Encoding,
    source: Any,
    labelled: bool,
    keep: Sequence[str],
    warn: Callable[[str], None],
    as_sample: bool,
) -> Iterator[tuple[Any, ...]]:
    """Raw numbers, positions among the levels, raw targets, carried columns, texts and digests."""
    dialect = encoding.dialect or Dialect()
    features, targets = encoding.columns, encoding.target_columns
    if not features:
        features, targets = array_columns(encoding.task, encoding.features, encoding.targets)
    table = _opened(source, encoding, [column.name for column in targets])
    # In a single column, an empty row is a missing value.
    body = Body(table, every_row=not (labelled or (as_sample and len(table.names) > 1)))
    targets, classes = (targets, encoding.classes) if labelled else ((), ())
    # Scoring knows the training rows by all their text.
    optional = [] if labelled else [c.name for c in features if c.is_unused]
    if as_sample:
        keep = [name for name in keep if name not in optional or match_name(name, table.names)]
    optional = [name for name in optional if name not in keep]
    schema, notes = match_schema(body, dialect, encoding.task, features, targets, optional)
    ids = filter(None, (match_name(name, table.names) for name in encoding.ids))
    carried = list(dict.fromkeys([*ids, *(table.column(name, "--keep") for name in keep)]))
    schema = replace(schema, plain=schema.plain - set(carried))
    levels = [column.levels for column in features if column.is_coded]
    values = [["", *filter(None, known)] for known in levels]
    positions = list(map(_positions, values, levels))
    reader = known_reader(body, schema, dialect, values, classes)
    unseen = _UnseenValues(encoding, reader)
    batches, numbers = one_ahead(b.with_blank(optional) for b in body.batches(schema.plain)), None
    for whole in batches:
        records, batch = reader.records(whole)
        if reader.refused():
            for later in batches:  # for the count
                reader.records(later)
            reader.refuse_misfits(training=False)
        numbers, codes, y = records.numbers[:], records.recoded(slice(None), positions), None
        if labelled:
            y = numbers if records.y is None else records.y[:]
            _refuse_new_classes(encoding, y, batch, reader)
        unseen.count(numbers, codes, batch)
        kept = {name: as_text(batch.cells[name]) for name in carried}
        yield numbers, codes, y, kept, records.texts, records.digests
    if numbers is None:
        nothing = {name: pl.Series(dtype=pl.String) for name in carried}
        yield np.empty((0, len(reader.numbers))), np.empty((0, len(levels))), None, nothing
    for warning in (*table.notes, *notes, *reader.notes(), *unseen.warnings()):
        warn(warning)


def _opened(source: Any, encoding: Encoding, targets: list[str]) -> Table:
    features, dialect = encoding.features, encoding.dialect or Dialect()
    if isinstance(source, Path):
        headless = dialect if encoding.columns else Dialect(columns=features)
        table = open_like(source, headless, features, targets)
    else:
        if not encoding.columns and hasattr(source, "reset_index"):  # it would shift the columns
            source = source.reset_index(drop=True)
        table = frame_table(_as_frame(source, features))
    is_unnamed = not encoding.columns and match_name(features[0], table.names) is None
    if is_unnamed and len(table.names) == len(features):  # arrays go by position
        return table.renamed(features)
    return table


def _as_frame(source: Any, features: Sequence[str]) -> Any:
    if hasattr(source, "columns"):
        return source
    if isinstance(source, Mapping):
        is_one_row = all(np.ndim(value) == 0 for value in source.values())
        named = {str(name): [value] if is_one_row else value for name, value in source.items()}
    elif isinstance(source, np.ndarray) and source.dtype.names:
        named = {name: source[name] for name in source.dtype.names}
    elif isinstance(source, list | tuple) and all(isinstance(row, Mapping) for row in source):
        names = dict.fromkeys(name for row in source for name in row)
        named = {str(name): [row.get(name) for row in source] for name in names}
    else:
        rows = np.atleast_2d(np.asarray(source, object))
        if rows.shape[1:] != (len(features),):
            raise DataError(
                f"Give a path, a data frame, or rows with the {len(features)} features "
                f"{listed(features, 10)}, in that order."
            )
        named = dict(zip(features, rows.T, strict=True))
    if len({len(cells) for cells in named.values()}) > 1:
        raise DataError("The columns differ in length. Give each a value for every row.")
    text = {name: [None if c is None else str(c) for c in cells] for name, cells in named.items()}
    return pl.DataFrame(text, schema=dict.fromkeys(text, pl.String))


def _positions(values: list[str], levels: Sequence[str]) -> Array:
    """For each code of a `KnownCoder`, and last for OTHER, the position among the levels."""
    position = {level: at for at, level in enumerate(levels)}
    return np.array([*(position.get(each, len(levels)) for each in values), len(levels)], np.int32)


def _refuse_new_classes(encoding: Encoding, y: Array, batch: Batch, reader: RecordReader) -> None:
    if encoding.classes and np.any(is_new := y >= len(encoding.classes)):
        name, at = reader.schema.targets[0], int(is_new.argmax())
        raise DataError(
            f"{reader.table.place(batch.lines[at])}: {quoted(str(batch.cells[name][at]))} in "
            f"column {quoted(name)} is not one of the model's classes, "
            f"{listed(encoding.classes, 10)}. Correct it, or remove the row."
        )


class _UnseenValues:
    """Counts the cells of a kind that the model did not meet in training."""

    def __init__(self, encoding: Encoding, reader: RecordReader) -> None:
        self._reader, self._sizes = reader, encoding.layout.levels
        self._never_missing = np.ones(len(reader.numbers), bool)
        self._never_missing[list(encoding.scaling.flagged)] = False
        self._unknown: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._gaps = np.zeros(len(reader.numbers), np.int64)

    def count(self, numbers: Array, codes: Array | None, batch: Batch) -> None:
        if numbers.size and not -LARGEST_NUMBER < numbers.min() <= numbers.max() < LARGEST_NUMBER:
            self._gaps += (~(np.abs(numbers) < LARGEST_NUMBER)).sum(axis=0) * self._never_missing
        columns = () if codes is None else codes.T
        for name, size, column in zip(self._reader.coded, self._sizes, columns, strict=True):
            if name not in self._reader.free_texts and len(rows := np.flatnonzero(column == size)):
                self._unknown[name] += len(rows)
                self._examples.setdefault(name, as_text(batch.cells[name])[int(rows[0])] or "")

    def warnings(self) -> Iterator[str]:
        texts = {name: self._reader.schema.readings[name][0].text for name in self._unknown}
        spelt = Counter({n: self._unknown[n] for n, text in texts.items() if text and text.width})
        ways = {"as an unknown category": self._unknown - spelt, "by spelling alone": spelt}
        for way, counts in ways.items():
            if counts:
                yield (
                    f"Read {counted(counts.total(), 'value')} {way}, being unseen or rare in "
                    f"training: {by_column(counts, self._examples)}."
                )
        if self._gaps.any():
            names = [self._reader.numbers[at] for at in np.flatnonzero(self._gaps)]
            yield (
                f"Filled in {counted(int(self._gaps.sum()), 'missing number')} with a typical "
                f"value in {listed(names)}, where training had none."
            )
