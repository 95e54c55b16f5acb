"""The cells of a sheet as the text that a CSV saved from it would hold."""

import re
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta
from itertools import takewhile
from typing import Any

from nncli.data.tables.formats.sheet_xml import Range

Grid = list[list[Any]]
"""Rows from the sheet's first, with None for an empty cell."""

_ERROR = re.compile(r"#[A-Z][A-Z/0_]+[!?]|#GETTING_DATA|Err:\d{3}")
_ISO_DURATION = re.compile(r"(-?)P(?:(\d{1,6})D)?T(?:(\d{1,7})H)?(?:(\d{1,7})M)?(?:(\d+\.?\d*)S)?")


def fill_merged(grid: Grid, ranges: Iterable[Range], first_column: int) -> None:
    """Gives each cell of a merged range its value. A title across the columns stays one cell.

    A range ends at a cell with another value, since pandas overstates the spans in an .ods file.
    """
    for (top, left), (bottom, right) in sorted(ranges):
        left, right = left - first_column, right - first_column
        if top >= len(grid) or not 0 <= left < len(grid[top]):
            continue
        if right == left or grid[top].count(None) < len(grid[top]) - 1:
            value = grid[top][left]
            is_free = {None, "", value}.__contains__
            width = len(list(takewhile(is_free, grid[top][left : right + 1])))
            for row in grid[top : bottom + 1]:
                if not is_free(row[left]):
                    break
                row[left : left + width] = [value] * width


def column_text(cells: Sequence[Any], is_ods: bool) -> list[str | None]:
    if not {time, timedelta}.isdisjoint(map(type, cells)):
        cells = [_clock(cell) for cell in cells]
    if is_ods:
        cells = [_ods_duration(cell) if isinstance(cell, str) else cell for cell in cells]
    return [None if cell is None else _text(cell) for cell in cells]


def _text(cell: Any) -> str | None:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e21 else repr(cell)
    if isinstance(cell, str):
        return "#N/A" if _ERROR.fullmatch(cell) else cell if cell.strip() else None
    if isinstance(cell, int | datetime | time):
        return str(cell).lower()
    if isinstance(cell, date):
        return f"{cell} 00:00:00"
    if isinstance(cell, timedelta):
        if cell >= timedelta(hours=1000):  # 2020:01:15 would not be read as hours
            return str(cell)
        hours, rest = divmod(abs(cell), timedelta(hours=1))
        return f"{'-' * (cell.days < 0)}{hours:02}{str((datetime.min + rest).time())[2:]}"
    return "#N/A"  # an error cell


def _clock(cell: Any) -> Any:
    """A time of day past 24:00 shows as the clock does, but arrives as one of the first dates."""
    if isinstance(cell, date) and cell.year in (1900, 1904) and cell.month == 1:
        return cell.time() if isinstance(cell, datetime) else time()
    return cell


def _ods_duration(cell: str) -> str | timedelta:
    match = _ISO_DURATION.fullmatch(cell)
    if not match or not any(match.groups()[1:]):
        return cell
    days, hours, minutes, seconds = (float(part or 0) for part in match.groups()[1:])
    return timedelta(days, seconds, hours=hours, minutes=minutes) * (-1 if match[1] else 1)
