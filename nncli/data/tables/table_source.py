"""A source from a table.

Types are guessed from a sample and then held against every cell. Cells that do not fit join the
sample and the table is read again, so that each column is typed as a whole at flat memory.
"""

from __future__ import annotations

from pathlib import Path

import numpy as np
import polars as pl

from nncli.base.text import listed, quoted
from nncli.data.arrays.files import holds_arrays
from nncli.data.config import DataConfig, Dialect
from nncli.data.encoding.schema import Encoding
from nncli.data.matrix import Matrix, exceeds_memory, picked
from nncli.data.source import MOST_WHOLE_NUMBER_CLASSES, Records, Source, distinct
from nncli.data.spelling import numeric
from nncli.data.tables.body import Body
from nncli.data.tables.cells.labels import Dictionary, Known
from nncli.data.tables.evidence import Evidence, sample_of
from nncli.data.tables.formats.header import Expected
from nncli.data.tables.formats.opening import open_table
from nncli.data.tables.ids import is_named_like_id
from nncli.data.tables.plan import Planner
from nncli.data.tables.refusals import doubt, refuse_misfits
from nncli.data.tables.rereading import open_like, plan_like
from nncli.data.tables.roles import Roles
from nncli.data.tables.scan import Scan
from nncli.data.tables.series import FEWEST_DATES, is_series
from nncli.data.tables.survey import Survey
from nncli.errors import DataError


def table_source(config: DataConfig, encoding: Encoding | None) -> Source:
    assert config.path is not None
    names = config.columns or (*config.target, *config.ignore, *config.types)
    table = open_table(
        config.path, config, Expected(names, [config.columns] * bool(config.columns))
    )
    roles = Roles(table, config, encoding)
    size = 8 * table.estimated_rows() * len(table.names)
    on_disk = exceeds_memory(size) if config.stream == "auto" else config.stream
    table.is_frugal = on_disk
    scan, records = _typed(Body(table), config, roles, on_disk)
    plan = scan.plan
    if not records.rows:
        raise DataError(f"No row of {table.origin} has {' and '.join(+scan.left_out)}.")
    survey = Survey(scan, records, roles, keeps_constants=config.preprocess == "none")
    features, numbers, coded = map(survey.kept, (plan.features, scan.numbers, scan.coded))
    if not features:
        cure = "To keep a column, make it a number or a category under data.types."
        if any(found.type == "text" for found in survey.findings.values()):
            cure = (
                "The type `text` leaves a column out, since nncli does not learn from free text. "
                "Add columns of numbers or categories."
            )
        raise DataError(
            " ".join([f"{table.origin} has no column left to learn from.", *survey.notes, cure])
        )
    keys = _repeating_keys(scan, records, roles, on_disk)
    kept = Records(
        picked(records.numbers, _positions(numbers, scan.numbers)),
        _picked(records.codes, _positions(coded, scan.coded)),
        records.y,
        records.weight,
        _picked(records.keys, list(keys.values())),
    )
    source = Source(
        config=config.replace(target=plan.targets),
        task=plan.task,
        main=kept,
        targets=tuple(plan.targets or features),
        labels=survey.values[plan.targets[0]][1:] if plan.task == "classification" else [],
        on_disk=on_disk,
        columns=tuple(survey.columns[name] for name in features),
        target_columns=tuple(survey.columns[name] for name in plan.targets),
        values=[survey.values[name] for name in coded],
        keys=tuple(keys),
        ids=tuple(name for name, found in survey.findings.items() if found.type == "id"),
        dialect=config.dialect.replace(columns=() if table.has_header else table.names),
        findings=list(survey.findings.values()),
        notes=[*table.notes, *scan.notes(), *survey.notes],
    )
    if roles.group:
        source.config = source.config.replace(group=roles.group)
    if plan.time and not roles.time:
        source.config = source.config.replace(time=plan.time)
        source.notes.append(
            f"The rows are in order of {quoted(plan.time)}, one per date, so the split is by time "
            "and holds out the latest. For a random split, set data.time: false."
        )
    if roles.task == "auto":
        _check_found_task(source)
    for role, path in config.paths().items():
        if role != "path":
            source.held_out[role] = _held_out(path, source)
    return source


def _typed(body: Body, config: DataConfig, roles: Roles, on_disk: bool) -> tuple[Scan, Records]:
    table, first = body.table, body.first()
    if first is None:
        raise DataError(f"{table.origin} has a header but no rows.")
    evidence = sample_of(first)
    del first
    planner = Planner(table, config, roles, evidence)
    plan = planner.plan()
    while True:
        coders = {
            name: Dictionary(evidence[name].cells, config.missing)
            for name in (*plan.features, *plan.targets)
            if plan.readings[name][0].is_coded
            and (name in plan.features or plan.task == "classification")
        }
        scan = Scan(body, plan, coders, config, on_disk=on_disk, strict=not roles.encoding)
        records = scan.whole()
        texts = {name: each for name, each in coders.items() if not _is_declared(evidence[name])}
        news = [*_late_values(texts, roles).items(), *scan.misfits.items(), *scan.years.items()]
        for name, new in news:
            evidence[name] = evidence[name].plus(*new)
        is_off = plan.time and not roles.time and not _bears_out_series(scan, records)
        roles.finds_time &= not is_off
        if news or is_off:
            planner = Planner(table, config, roles, evidence)
            if (plan := planner.plan()) != scan.plan:
                del records
                continue
        refuse_misfits(scan, training=True)
        for readings in plan.readings.values():
            if len(readings) > 1:
                raise doubt(planner.guesser, readings, training=True)
        return scan, records


def _bears_out_series(scan: Scan, records: Records) -> bool:
    rows = records.rows + scan.left_out[f"a {quoted(scan.plan.time or '')}"]
    is_read = rows >= FEWEST_DATES and scan.plan.time not in scan.refused()
    return is_read and records.keys is not None and is_series(records.keys, rows)


def _is_declared(sample: Evidence) -> bool:
    """Whether the file itself calls the column a category."""
    return isinstance(sample.cells.dtype, pl.Categorical | pl.Enum)


def _late_values(coders: dict[str, Dictionary], roles: Roles) -> dict[str, Evidence]:
    """The values of columns that count as categories only while they have few of them."""
    late = {}
    for name, coder in coders.items():
        if is_named_like_id(name) or (name in roles.targets and roles.task == "auto"):
            values = coder.values()[1:1000]
            is_whole = all((numeric(value) or 0.0).is_integer() for value in values)
            if len(values) >= MOST_WHOLE_NUMBER_CLASSES or not is_whole:
                late[name] = Evidence(pl.Series(values, dtype=pl.String), [0] * len(values))
    return late


def _picked(matrix: Matrix | None, columns: list[int]) -> Matrix | None:
    return picked(matrix, columns) if matrix is not None and columns else None


def _positions(names: list[str], among: list[str]) -> list[int]:
    position = {name: at for at, name in enumerate(among)}
    return [position[name] for name in names]


def _repeating_keys(scan: Scan, records: Records, roles: Roles, on_disk: bool) -> dict[str, int]:
    """The keys that the split goes by, with their positions: the group, then the finest id."""
    if scan.plan.time or records.keys is None:
        return {scan.plan.time: 0} if scan.plan.time else {}
    counts = {}
    for name, key in zip(scan.plan.keys, records.keys[: 10**6 if on_disk else None].T, strict=True):
        key = key[~np.isnan(key)]
        count = len(distinct(key))
        if name == roles.group or count < len(key):
            counts[name] = np.inf if name == roles.group else count
    return {name: scan.plan.keys.index(name) for name in sorted(counts, key=lambda n: -counts[n])}


def _check_found_task(source: Source) -> None:
    name, classes = quoted(source.targets[0]), len(source.labels)
    if classes > max(20, source.main.rows / 2):
        raise DataError(
            f"The target {name} has {classes:,} different values in {source.main.rows:,} "
            f"rows, such as {listed(source.labels[:3])}. Check data.target, or set data.task."
        )
    if classes > 2 and all(numeric(label) is not None for label in source.labels):
        source.notes.append(
            f"Read the {classes} numbers in {name} as classes. "
            "For amounts, set data.task: regression."
        )


def _held_out(path: Path, source: Source) -> Records:
    if holds_arrays(path):
        raise DataError(f"{path} is not a table, as the training data is. Save both alike.")
    dialect = source.dialect or Dialect()
    features = [column.name for column in source.columns]
    table = open_like(path, dialect, features, [column.name for column in source.target_columns])
    body = Body(table)
    plan = plan_like(body, dialect, source.task, source.columns, source.target_columns)
    coded = [name for name in plan.features if plan.readings[name][0].is_coded]
    coders = {
        name: Known(values, dialect.missing)
        for name, values in zip(coded, source.values, strict=True)
    }
    if source.labels:
        coders[plan.targets[0]] = Known(["", *source.labels], dialect.missing, grows=True)
    scan = Scan(body, plan, coders, dialect, on_disk=source.on_disk, strict=False)
    records = scan.whole()
    refuse_misfits(scan, training=False)
    if source.labels:
        source.labels = coders[plan.targets[0]].values[1:]
    source.notes += [*(f"{path.name}: {note}" for note in table.notes), *scan.notes()]
    return records
