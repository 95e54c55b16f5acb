"""Reading another file with the columns that training found."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import polars as pl

from nncli.base.text import listed, quoted
from nncli.data.config import Dialect
from nncli.data.encoding.schema import Column
from nncli.data.rows import Task
from nncli.data.spelling import NUMERAL, match_name, name_key
from nncli.data.tables.body import Body
from nncli.data.tables.cells.numbers import LOOKS_LIKE_NUMBER
from nncli.data.tables.cells.parsed import trimmed
from nncli.data.tables.evidence import sample_of
from nncli.data.tables.formats.header import Expected
from nncli.data.tables.formats.opening import open_table
from nncli.data.tables.formats.text import TextFile
from nncli.data.tables.guess import Guesser, read
from nncli.data.tables.plan import Plan, plain_columns
from nncli.data.tables.refusals import doubt
from nncli.data.tables.table import Table
from nncli.errors import DataError, suggestion


def open_like(
    path: Path, dialect: Dialect, features: Sequence[str], targets: Sequence[str]
) -> Table:
    """Open a file that may be saved another way than the training file was."""
    untargeted = [name for name in dialect.columns if name not in targets]
    headless = [dialect.columns, untargeted, features] if dialect.columns else []
    expected = Expected([*features, *targets], headless)
    # How the training file was laid out is only a second thought.
    saved = dialect.replace(columns=())
    layouts = [Dialect(missing=dialect.missing), saved]
    failures: list[Table | DataError] = []
    for encoding, layout in product(_encodings(path, dialect.encoding), layouts):
        try:
            table = open_table(path, layout.replace(encoding=encoding), expected)
        except DataError as error:
            failures.append(error)
            continue
        has_more_header = (saved.header_rows or 1) > (
            layout.header_rows or 1
        ) and _starts_with_words(table)
        if all(match_name(name, table.names) for name in features[:50]) and not has_more_header:
            return table
        failures.append(table)
    tables = [each for each in failures if isinstance(each, Table)]
    if not tables and isinstance(failures[0], DataError):
        raise failures[0]
    return max(tables, key=lambda table: len(set(table.names) & set(features)))


def _encodings(path: Path, named: str | None) -> list[str | None]:
    """Valid UTF-8 is UTF-8, whatever the training file was."""
    if not named or not path.is_file():
        return [named]
    try:
        deque(TextFile(path, "utf-8").chunks(), maxlen=0)
    except DataError:
        return [named, "utf-16"]
    return ["utf-8", named]


def _starts_with_words(table: Table) -> bool:
    """Whether the first row has only words over the next row's numbers, as units would."""
    batch = next(table.batches(), None)
    if batch is None or len(batch.lines) < 2:
        return False
    pairs = (trimmed(cells.head(2)).to_list() for cells in batch.cells.values())
    above = [first for first, second in pairs if first and NUMERAL.fullmatch(second or "")]
    return bool(above) and not pl.Series(above).str.contains(LOOKS_LIKE_NUMBER).any()


def plan_like(
    body: Body,
    dialect: Dialect,
    task: Task,
    features: Sequence[Column],
    targets: Sequence[Column],
) -> Plan:
    """A plan for these columns. The file's own marks count first, then those of training."""
    table = body.table
    names = _located(table, [*features, *targets])
    plan = Plan(
        task, [names[each.name] for each in features], [names[each.name] for each in targets]
    )
    columns = {names[column.name]: column for column in (*features, *targets)}
    plan.readings = {name: [column] for name, column in columns.items()}
    if (first := body.first()) is None:
        if not body.every_row:
            raise DataError(f"{table.origin} has a header but no rows.")
        return plan
    sample = sample_of(first)
    evidence = {name: sample[name] for name, column in columns.items() if not column.is_coded}
    guesser = Guesser(table, Dialect(missing=dialect.missing), evidence)
    for name in evidence:
        trained = columns[name].replace(name=name)
        found = guesser.like(name, trained)
        if trained.unit == "%" and not trained.is_share:
            _refuse_shares(guesser, found[0])
        plan.readings[name] = found = _settled(body, found, guesser) if len(found) > 1 else found
        if (found[0].decimal, found[0].date_order) != (trained.decimal, trained.date_order):
            _note_other_reading(guesser, found[0], trained)
    plan.plain = plain_columns(plan, guesser)
    return plan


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


def _note_other_reading(guesser: Guesser, found: Column, trained: Column) -> None:
    """Say so where a cell means something else because of the cells around it."""
    ours, theirs = (guesser.sample(column, strict=False).values for column in (found, trained))
    differs = ours.fill_nan(None) != theirs
    if differs.any() and (trained.decimal or trained.date_order):
        cells, lines = guesser.evidence[found.name]
        at, order = int(differs.arg_true()[0]), found.date_order
        way = f"the {order.replace('_', ' ')}" if order else f"a decimal {found.decimal}"
        guesser.table.notes.append(
            f"Read {quoted(found.name)} with {way}, unlike in training, as other cells of the file "
            f"require. That changes {quoted(cells[at])} in {guesser.table.line_word} {lines[at]}."
        )


def _refuse_shares(guesser: Guesser, found: Column) -> None:
    """Training had 12%, which a workbook stores as 0.12, and a person may type as 12."""
    sizes = guesser.sample(found.replace(unit=None, is_share=True), strict=False).values.abs()
    is_share = (sizes > 0) & (sizes < 1)
    if is_share.sum() > (sizes.fill_nan(0) > 1).sum():
        at = int(is_share.arg_true()[0])
        raise DataError(
            f"{guesser.table.place(guesser.evidence[found.name].lines[at])}: column "
            f"{quoted(found.name)} had percent signs in training, so {sizes[at]:g} could be "
            f"{sizes[at]:g}% or {100 * sizes[at]:g}%. Write the % sign, as a workbook saved as "
            "CSV does."
        )


def _settled(body: Body, readings: list[Column], guesser: Guesser) -> list[Column]:
    """The reading that is left when later rows rule out the other."""
    for batch in body.batches():
        cells = batch.cells[readings[0].name]
        unread = [
            read(each, cells, guesser.missing, False).values.null_count() for each in readings
        ]
        if unread[0] != unread[1]:
            return [readings[unread.index(min(unread))]]
    raise doubt(guesser, readings, training=False)
