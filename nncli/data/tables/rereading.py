"""Reading another file with the columns that training found."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from nncli.data.config import Dialect
from nncli.data.encoding import Column
from nncli.data.rows import Task
from nncli.data.spelling import listed, match_name, name_key, quoted
from nncli.data.tables.evidence import Evidence, sample_of
from nncli.data.tables.formats import open_table
from nncli.data.tables.guess import Guesser, misfit_error, read
from nncli.data.tables.header import Expected
from nncli.data.tables.plan import Plan, plain_columns
from nncli.data.tables.scan import Scan
from nncli.data.tables.table import Table
from nncli.errors import DataError, suggestion


def open_like(
    path: Path, dialect: Dialect, features: Sequence[str], targets: Sequence[str]
) -> Table:
    """Open a file that may be saved another way than the training file was."""
    untargeted = [name for name in dialect.columns if name not in targets]
    headless = [dialect.columns, untargeted, features] if dialect.columns else []
    expected = Expected([*features, *targets], headless)
    # The training file's separator and sheet are only a second thought.
    loose = Dialect(encoding=dialect.encoding)
    try:
        table = open_table(path, loose, expected)
        if match_name(features[0], table.names) or not dialect.separator:
            return table
    except DataError:
        if not (dialect.sheet or dialect.separator):
            raise
    return open_table(
        path, loose.replace(separator=dialect.separator, sheet=dialect.sheet), expected
    )


def plan_like(
    table: Table,
    dialect: Dialect,
    task: Task,
    features: Sequence[Column],
    targets: Sequence[Column],
) -> Plan:
    """A plan for these columns. The file's own marks count first, then those of training."""
    names = _located(table, [*features, *targets])
    plan = Plan(
        task, [names[each.name] for each in features], [names[each.name] for each in targets]
    )
    columns = {names[column.name]: column for column in (*features, *targets)}
    plan.readings = {name: [column] for name, column in columns.items()}
    if table.first is None:
        return plan
    sample = sample_of(table.first)
    evidence = {name: sample[name] for name, column in columns.items() if not column.is_coded}
    guesser = Guesser(table, Dialect(missing=dialect.missing), evidence)
    for name in evidence:
        column = columns[name]
        if column.type == "date":
            found = guesser.dates(name, column.date_order) or [column]
        else:
            found = guesser.numbers(name, column.decimal)
            if column.unit == "%" and not column.is_share and found and not found[0].unit:
                _refuse_shares(table, found[0], evidence[name], dialect)
            found = [_in_unit_of(column, each) for each in found]
        plan.readings[name] = found or [column.replace(decimal=guesser.decimal or column.decimal)]
        if len(found) > 1:
            plan.readings[name] = _settled(table, found, dialect, guesser)
    plan.plain = plain_columns(plan, guesser)
    return plan


def refuse_misfits(scan: Scan) -> None:
    if scan.misfits:
        name, (cells, lines) = min(scan.misfits.items(), key=lambda item: item[1].lines[0])
        kind = scan.plan.readings[name][0].type
        raise misfit_error(scan.table, name, kind, cells[0], lines[0], training=False)


def _located(table: Table, columns: Sequence[Column]) -> dict[str, str]:
    """Each column's name in this table. No column of the table serves twice."""
    wanted = [column.name for column in columns]
    found = {name: name for name in set(wanted) & set(table.names)}
    spare: dict[str, list[str]] = {}
    for name in table.names:
        if name not in found:
            spare.setdefault(name_key(name), []).append(name)
    for name in wanted:
        if name not in found and len(spare.get(name_key(name), ())) == 1:
            found[name] = spare.pop(name_key(name))[0]
    if absent := [name for name in wanted if name not in found]:
        hint = suggestion(absent[0], [quoted(names[0])[1:-1] for names in spare.values()][:2000])
        raise DataError(
            f"{table.origin} has no column {listed(absent, 10)}, which the model was trained with. "
            + (hint if hint.startswith("Did") else f"It has {listed(table.names, 10)}.")
        )
    return found


def _in_unit_of(trained: Column, found: Column) -> Column:
    """12% may stand for 12, unless training's numbers were shares. Other units must be the same."""
    is_percent = found.unit == "%" and trained.unit is None and not trained.is_share
    return found if is_percent or found.unit == trained.unit else found.replace(unit=trained.unit)


def _refuse_shares(table: Table, found: Column, evidence: Evidence, dialect: Dialect) -> None:
    """Training had 12%, which a workbook stores as 0.12, and a person may type as 12."""
    sizes = read(found, evidence.cells, dialect.missing).values.abs()
    is_share = (sizes > 0) & (sizes < 1)
    if is_share.sum() > (sizes.fill_nan(0) > 1).sum():
        at = int(is_share.arg_true()[0])
        raise DataError(
            f"{table.place(evidence.lines[at])}: column {quoted(found.name)} had percent signs in "
            f"training, so {sizes[at]:g} could be {sizes[at]:g}% or {100 * sizes[at]:g}%. "
            "Write the % sign, as a workbook saved as CSV does."
        )


def _settled(
    table: Table, readings: list[Column], dialect: Dialect, guesser: Guesser
) -> list[Column]:
    """The reading that is left when later rows rule out the other."""
    for batch in table.batches():
        cells = batch.cells[readings[0].name]
        fitting = [each for each in readings if read(each, cells, dialect.missing).misfits is None]
        if len(fitting) < len(readings):
            return fitting or readings[:1]
    raise guesser.doubt(readings, training=False)
