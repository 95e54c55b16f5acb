"""A source from a table.

Types are guessed from a sample and then held against every cell. Cells that do not fit join the
sample and the table is read again, so that each column is typed as a whole at flat memory.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from nncli.base.text import listed, quoted
from nncli.data.arrays.files import holds_arrays
from nncli.data.config import DataConfig, Dialect
from nncli.data.encoding.schema import Column, Encoding
from nncli.data.matrix import Matrix, distinct, exceeds_memory, picked
from nncli.data.source import Cells, FeatureSchema, FileContent, Records, Source, TargetSchema
from nncli.data.spelling import numeric
from nncli.data.tables.body import Body
from nncli.data.tables.cells.ids import is_named_like_id, kind_of_values
from nncli.data.tables.cells.labels import BLANK, LearningCoder
from nncli.data.tables.cells.texts import BlankCoder, is_prose
from nncli.data.tables.columns.guess import TypeGuesser
from nncli.data.tables.columns.inference import (
    FEWEST_DATES,
    SchemaInference,
    TableSchema,
    is_series,
)
from nncli.data.tables.columns.matching import match_schema
from nncli.data.tables.columns.roles import Roles
from nncli.data.tables.columns.sample import ColumnSample, sample_of
from nncli.data.tables.formats.header import ExpectedColumns
from nncli.data.tables.formats.opening import open_like, open_table
from nncli.data.tables.profile import TableProfile
from nncli.data.tables.reader import RecordReader, known_reader
from nncli.data.tasks import MOST_WHOLE_NUMBER_CLASSES
from nncli.data.text.fitting import STOCK_ROWS
from nncli.errors import DataError


def table_source(config: DataConfig, encoding: Encoding | None) -> Source:
    names = config.columns or (*config.target, *config.ignore, *config.types)
    headless = [config.columns] if config.columns else []
    expected = ExpectedColumns(names, headless)
    table = open_table(config.path, config, expected) if config.path else config.frame.table
    roles = Roles(table, config, encoding)
    size = 8 * table.estimated_rows * len(table.names)
    on_disk = exceeds_memory(size) if config.stream == "auto" else config.stream
    reader, records = _read(Body(table, is_in_memory=not on_disk), config, roles, on_disk)
    if not records.rows:
        raise DataError(f"No row of {table.origin} has {' and '.join(+reader.left_out)}.")
    keeps_constants = config.preprocess == "none" or config.shape is not None
    profile = TableProfile(reader, records, roles, keeps_constants)
    schema, features = reader.schema, profile.features()
    keys = _repeating_keys(schema, records, roles, on_disk)
    kept = records._replace(
        numbers=picked(records.numbers, profile.kept_among(reader.numbers)),
        codes=_picked(records.codes, profile.kept_among(reader.coded)),
        texts=_picked(records.texts, profile.kept_among(reader.texts)),
        keys=_picked(records.keys, list(keys.values())),
    )
    feature_schema = FeatureSchema(
        columns=tuple(profile.columns[name] for name in features),
        values=[profile.values[name] for name in features if name in reader.coders],
        ids=tuple(name for name, found in profile.profiles.items() if found.type == "id"),
        dialect=config.dialect.replace(columns=() if table.has_header else table.names),
    )
    target = TargetSchema(
        schema.task,
        names=tuple(schema.targets or features),
        labels=profile.values[schema.targets[0]][1:] if schema.task == "classification" else [],
        columns=tuple(profile.columns[name] for name in schema.targets),
    )
    resolved = config.replace(target=schema.targets)
    notes = [*table.notes, *reader.notes(), *profile.notes]
    if roles.group:
        resolved = resolved.replace(group=roles.group)
    if schema.time and not roles.time:
        resolved = resolved.replace(time=schema.time)
        notes.append(
            f"The rows are in order of {quoted(schema.time)}, one per date, so the split is by "
            "time and holds out the latest. For a random split, set data.time: false."
        )
    if roles.task == "auto":
        notes += _check_found_task(target, records.rows)
    source = Source(
        resolved,
        feature_schema,
        target,
        kept,
        keys=tuple(keys),
        on_disk=on_disk,
        profiles=list(profile.profiles.values()),
        notes=notes,
        cells={"path": reader.cells} if encoding else {},  # the reader may hold a whole file
    )
    for role, path in config.paths().items():
        if role != "path":
            content, cells = _held_out(path, source)
            source = source.with_held_out(role, *content)
            source = replace(source, cells={**source.cells, role: cells}) if encoding else source
    return source


def _read(
    body: Body, config: DataConfig, roles: Roles, on_disk: bool
) -> tuple[RecordReader, Records]:
    """Read the table until its schema fits every cell."""
    first = body.first()
    assert first is not None
    samples = sample_of(first)
    del first
    finds_time = config.time == "auto" and not (config.group or config.folds)
    guesser = TypeGuesser(body.table, config, samples)
    schema, texts = SchemaInference(guesser, roles).schema(finds_time), set[str]()
    while True:
        coded = [name for name in schema.features if schema.readings[name][0].is_coded]
        blanks = {
            n: BlankCoder(config.missing) for n in coded if schema.readings[n][0].type == "text"
        }
        coded += schema.targets if schema.task == "classification" else ()
        coders = {
            name: LearningCoder(samples[name].cells, config.missing, name in roles.caseless)
            for name in coded
            if name not in blanks
        }
        reader = RecordReader(body, schema, coders | blanks, config, on_disk, not roles.encoding)
        records = reader.whole()
        untyped = set(reader.coded) - {*blanks, *roles.types} if roles.reads_text else ()
        found = {n for n in untyped if _is_text(schema.readings[n][0], coders[n], records.rows)}
        texts |= found
        news = [
            *_late_values(coders, samples, roles),
            *reader.misfits.items(),
            *reader.years.items(),
        ]
        for name, new in news:
            samples[name] = samples[name].plus(*new)
        is_off = schema.time and not roles.time and not _bears_out_series(reader, records)
        finds_time &= not is_off
        if news or is_off or found:
            guesser = TypeGuesser(body.table, config, samples)
            if (
                schema := SchemaInference(guesser, roles, texts).schema(finds_time)
            ) != reader.schema:
                del records
                continue
        reader.refuse_misfits(training=True)
        for readings in schema.readings.values():
            if len(readings) > 1:
                raise guesser.ambiguity(readings, training=True)
        return reader, records


def _is_text(column: Column, coder: LearningCoder, rows: int) -> bool:
    """Text with many stock phrases stays a category, which gives those a level each."""
    counts, filled = coder.counts()[1:], rows - coder.counts()[BLANK]
    # A level needs its rows among the training rows alone, which may be only half of these.
    if column.text and counts[counts >= 2 * STOCK_ROWS].sum() > filled / 20:
        return False
    values = coder.values()[1:]
    if column.text and is_prose(pl.Series(values[:1000])):  # as levels, they would be memorised
        return True
    return kind_of_values(column.name, values, counts, filled) == "text"


def _bears_out_series(reader: RecordReader, records: Records) -> bool:
    rows = records.rows + reader.left_out[f"a {quoted(reader.schema.time or '')}"]
    is_read = rows >= FEWEST_DATES and reader.schema.time not in reader.refused()
    return is_read and records.keys is not None and is_series(records.keys, rows)


def _late_values(
    coders: dict[str, LearningCoder], samples: dict[str, ColumnSample], roles: Roles
) -> Iterator[tuple[str, ColumnSample]]:
    """The values of columns that count as categories only while they have few of them."""
    for name, coder in coders.items():
        is_declared = isinstance(samples[name].cells.dtype, pl.Categorical | pl.Enum)
        is_open = is_named_like_id(name) or (name in roles.targets and roles.task == "auto")
        if is_open and not is_declared:
            values = coder.values()[1:1000]
            is_whole = all((numeric(value) or 0.0).is_integer() for value in values)
            if len(values) >= MOST_WHOLE_NUMBER_CLASSES or not is_whole:
                yield name, ColumnSample(pl.Series(values, dtype=pl.String), [0] * len(values))


def _picked(matrix: Matrix | None, columns: list[int]) -> Matrix | None:
    return picked(matrix, columns) if matrix is not None and columns else None


def _repeating_keys(
    schema: TableSchema, records: Records, roles: Roles, on_disk: bool
) -> dict[str, int]:
    """The keys that the split goes by, with their positions: the group, then the finest id."""
    if schema.time or records.keys is None:
        return {schema.time: 0} if schema.time else {}
    counts = {}
    for name, key in zip(schema.keys, records.keys[: 10**6 if on_disk else None].T, strict=True):
        key = key[~np.isnan(key)]
        count = len(distinct(key))
        if name == roles.group or count < len(key):
            counts[name] = np.inf if name == roles.group else count
    return {name: schema.keys.index(name) for name in sorted(counts, key=lambda n: -counts[n])}


def _check_found_task(target: TargetSchema, rows: int) -> Iterator[str]:
    """Refuses classes that are hardly any, and notes those that may be amounts."""
    name, classes = quoted(target.names[0]), len(target.labels)
    if classes > max(20, rows / 2):
        raise DataError(
            f"The target {name} has {classes:,} different values in {rows:,} "
            f"rows, such as {listed(target.labels[:3])}. Check data.target, or set data.task."
        )
    if classes > 2 and all(numeric(label) is not None for label in target.labels):
        cure = "For amounts, set data.task: regression."
        yield f"Read the {classes} numbers in {name} as classes. {cure}"


def _held_out(path: Path, source: Source) -> tuple[FileContent, Cells]:
    if holds_arrays(path):
        raise DataError(f"{path} is not a table, as the training data is. Save both alike.")
    features, target, dialect = source.features, source.target, source.features.dialect or Dialect()
    names = ([column.name for column in part.columns] for part in (features, target))
    body = Body(open_like(path, dialect, *names))
    schema, notes = match_schema(body, dialect, target.task, features.columns, target.columns)
    reader = known_reader(body, schema, dialect, features.values, target.labels, source.on_disk)
    records = reader.whole()
    reader.refuse_misfits(training=False)
    labels = reader.coders[schema.targets[0]].values()[1:] if target.labels else ()
    notes = [f"{path.name}: {note}" for note in (*body.table.notes, *notes)]
    return (records, labels, notes + reader.notes()), reader.cells
