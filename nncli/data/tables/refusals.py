"""The errors for cells that cannot be read, or can be read in two ways."""

from __future__ import annotations

from collections.abc import Sequence

from nncli.base.text import quoted
from nncli.data.encoding.schema import ANY_CURRENCY, Column
from nncli.data.tables.guess import Guesser, read
from nncli.data.tables.scan import Scan
from nncli.errors import DataError


def refuse_misfits(scan: Scan, training: bool) -> None:
    if not (refused := scan.refused()):
        return
    name = min(refused, key=lambda name: scan.misfits[name].lines[0])
    column, (cells, lines) = scan.plan.readings[name][0], scan.misfits[name]
    fault = f"is not a {'time of day' if column.is_clock else column.type} like the others"
    cure = "list it under data.missing, or give the column another type under data.types"
    if column.currency and read(column.replace(currency=ANY_CURRENCY), cells[:1], ())[0].count():
        fault = f"is not in the column's currency, {column.currency}"
        cure = "or make the column a number under data.types to drop the signs"
    count, total = scan.unread[name], sum(scan.unread[name] for name in refused)
    counts = (
        f" The column has {count:,} such cells" if count > 1 else " It is the column's only one"
    )
    counts += f", and the table {total:,}." if total > count else "."
    way_out = f" To read such cells as missing, {'set' if training else 'train with'} "
    raise DataError(
        f"{scan.table.place(lines[0])}: {quoted(str(cells[0]))} in column {quoted(name)} {fault}."
        f"{counts * (total > 1)} Correct it, {cure if training else 'or leave the cell empty'}."
        + f"{way_out}data.unreadable: missing."
        * (name != scan.plan.weight)
    )


def doubt(guesser: Guesser, readings: Sequence[Column], training: bool) -> DataError:
    """For a column whose two readings both fit."""
    name, (cells, lines) = readings[0].name, guesser.evidence[readings[0].name]
    first, second = (guesser.sample(column, training).values for column in readings)
    at = int((first != second).arg_max() or 0)
    what, cure = "a decimal or a thousands mark", "data.decimal: point or comma"
    if readings[0].type == "date":
        what, cure = "the day or the month first", "data.date_order: day_first or month_first"
    return DataError(
        f"{guesser.table.place(lines[at])}: {quoted(cells[at])} in column {quoted(name)} could "
        f"have {what}. Set {cure}{'' if training else ' when training, or write it unambiguously'}."
    )
