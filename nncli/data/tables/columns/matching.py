"""Matching another file's columns to those that training found."""

from collections.abc import Iterator, Sequence

from nncli.base.text import listed, quoted
from nncli.data.config import Dialect
from nncli.data.encoding.schema import Column
from nncli.data.rows import Task
from nncli.data.spelling import name_key
from nncli.data.tables.body import Body
from nncli.data.tables.columns.guess import TypeGuesser, read
from nncli.data.tables.columns.inference import TableSchema
from nncli.data.tables.columns.sample import sample_of
from nncli.data.tables.formats.table import Table
from nncli.errors import DataError, suggestion


def match_schema(
    body: Body,
    dialect: Dialect,
    task: Task,
    features: Sequence[Column],
    targets: Sequence[Column],
    optional: Sequence[str] = (),
) -> tuple[TableSchema, list[str]]:
    """A schema for these columns, and notes. The file's own marks count before training's."""
    table, notes = body.table, list[str]()
    names = _located(table, [*features, *targets], optional)
    columns = {names[column.name]: column for column in (*features, *targets)}
    readings, plain = {name: [column] for name, column in columns.items()}, set()
    if (first := body.first()) is not None:
        every = sample_of(first)
        samples = {name: every[name] for name in columns if not columns[name].is_coded}
        guesser = TypeGuesser(table, Dialect(missing=dialect.missing), samples)
        for name in samples:
            trained = columns[name].replace(name=name)
            found = guesser.like(name, trained)
            if trained.unit == "%" and not trained.is_share:
                _refuse_shares(guesser, found[0])
            readings[name] = found = _settled(body, found, guesser) if len(found) > 1 else found
            if (found[0].decimal, found[0].date_order) != (trained.decimal, trained.date_order):
                notes += _other_reading(guesser, found[0], trained)
        plain = guesser.plain_among(readings)
    inputs, outputs = ([names[each.name] for each in part] for part in (features, targets))
    return TableSchema(task, inputs, outputs, readings, plain), notes


def _located(table: Table, columns: Sequence[Column], optional: Sequence[str]) -> dict[str, str]:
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
    found = {name: name for name in optional} | found
    if absent := [name for name in wanted if name not in found]:
        hint = suggestion(absent[0], [quoted(names[0])[1:-1] for names in spare.values()][:2000])
        raise DataError(
            f"{table.origin} has no column {listed(absent, 10)}, which the model was trained with. "
            + (hint if hint.startswith("Did") else f"It has {listed(table.names, 10)}.")
        )
    return found


def _other_reading(guesser: TypeGuesser, found: Column, trained: Column) -> Iterator[str]:
    """A note, where a cell means something else because of the cells around it."""
    ours, theirs = (guesser.parse(column, strict=False).values for column in (found, trained))
    differs = ours.fill_nan(None) != theirs
    if differs.any() and (trained.decimal or trained.date_order):
        cells, lines = guesser.samples[found.name]
        at, order = int(differs.arg_true()[0]), found.date_order
        way = f"the {order.replace('_', ' ')}" if order else f"a decimal {found.decimal}"
        yield (
            f"Read {quoted(found.name)} with {way}, unlike in training, as other cells of the file "
            f"require. That changes {quoted(cells[at])} in {guesser.table.line_word} {lines[at]}."
        )


def _refuse_shares(guesser: TypeGuesser, found: Column) -> None:
    """Training had 12%, which a workbook stores as 0.12, and a person may type as 12."""
    sizes = guesser.parse(found.replace(unit=None, is_share=True), strict=False).values.abs()
    is_share = (sizes > 0) & (sizes < 1)
    if is_share.sum() > (sizes.fill_nan(0) > 1).sum():
        at = int(is_share.arg_true()[0])
        raise DataError(
            f"{guesser.table.place(guesser.samples[found.name].lines[at])}: column "
            f"{quoted(found.name)} had percent signs in training, so {sizes[at]:g} could be "
            f"{sizes[at]:g}% or {100 * sizes[at]:g}%. Write the % sign, as a workbook saved as "
            "CSV does."
        )


def _settled(body: Body, readings: list[Column], guesser: TypeGuesser) -> list[Column]:
    """The reading that is left when later rows rule out the other."""
    for batch in body.batches():
        cells = batch.cells[readings[0].name]
        unread = [
            read(each, cells, guesser.missing, False).values.null_count() for each in readings
        ]
        if unread[0] != unread[1]:
            return [readings[unread.index(min(unread))]]
    raise guesser.ambiguity(readings, training=False)
