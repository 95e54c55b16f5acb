"""Finding the header among the first rows of a file."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from nncli.data.encoding import numbered
from nncli.data.spelling import MISSING, NUMERAL, counted, name_key
from nncli.errors import DataError

HEAD_ROWS = 200
_TITLE_ROWS = 50


class Expected(NamedTuple):
    """What is known of a table's columns before it is opened."""

    names: Sequence[str] = ()
    """Names that its header should hold."""
    headless: Sequence[Sequence[str]] = ()
    """The lists of columns it may have, if it has no header."""


class Header(NamedTuple):
    names: Sequence[str]
    start: int
    """The index of the first row of data."""
    title_rows: int
    is_written: bool


def usual_width(rows: Sequence[Sequence[str]]) -> tuple[int, float]:
    """The commonest number of cells (of several, the latest), and the share of rows with it."""
    width, count = Counter(map(len, reversed(rows))).most_common(1)[0]
    return width, count / len(rows)


def find_header(rows: Sequence[Sequence[str]], expected: Expected) -> Header:
    """`rows` are the first that are not empty."""
    width = usual_width(rows)[0]
    wanted = set(map(name_key, expected.names))
    top = [[cell.strip() for cell in row] for row in rows[:_TITLE_ROWS]]
    filled = [sum(map(bool, row)) for row in top]
    matches = [sum(name_key(cell) in wanted for cell in row) for row in top]
    by_width = {len(names): names for names in reversed(expected.headless)}
    # A header has the expected names and is a full row, unlike "Target: price" in a title.
    full = [at for at, count in enumerate(filled) if 2 * count >= max(filled)]
    named = [at for at in full if matches[at] and _is_header(top, at, wanted)]
    if named:
        most = max(matches[at] for at in named)
        named = [at for at in named if matches[at] == most]
        start = next((at for at in named[:2] if len(top[at]) == width), named[0])
        if not expected.headless or most >= min(2, width):
            return Header(_padded(top[start], rows[start + 1 :]), start + 1, start, True)
    start = next((at for at in full if len(top[at]) == width and filled[at] > 1), full[0])
    if width in by_width:
        cells = _over_numbers(top[start], top[start + 1 :])
        start += bool(cells) and not any(map(_is_numeral, cells))  # a header, under other names
        return Header(by_width[width], start, start, False)
    if _is_data(top[start], top[start + 1 :]) or any(map(_is_generated, wanted)):
        names = numbered("column_", width)
        return Header(names, start, start, False)
    return Header(top[start], start + 1, start, True)


def check_given(columns: Sequence[str], header: Header, origin: str) -> None:
    if columns and not header.is_written and list(header.names) != list(columns):
        raise DataError(
            f"data.columns has {counted(len(columns), 'name')}, but the rows of {origin} have "
            f"{counted(len(header.names), 'cell')}. Give one name for each."
        )


def _is_generated(name: str) -> bool:
    return re.fullmatch(r"column \d+", name) is not None


def _over_numbers(row: Sequence[str], below: Sequence[Sequence[str]]) -> list[str]:
    """The cells of `row` in the columns where the rows below mostly hold numbers."""
    below = [other for other in below[:10] if len(other) == len(row)] or [row]
    return [
        cell
        for cell, column in zip(row, zip(*below, strict=True), strict=True)
        if cell.lower() not in MISSING and 2 * sum(map(_is_numeral, column)) > len(below)
    ]


def _is_numeral(cell: str) -> bool:
    return NUMERAL.fullmatch(cell) is not None


def _is_data(row: Sequence[str], below: Sequence[Sequence[str]], may_count: bool = False) -> bool:
    """Whether `row` has numbers where the rows below do. With `may_count`, 0, 1, 2 are names."""
    cells = _over_numbers(row, below)
    if may_count and all(map(str.isdigit, cells)) and len(set(row)) == len(row):
        return False
    return bool(cells) and all(map(_is_numeral, cells))


def _is_header(rows: list[list[str]], at: int, wanted: set[str]) -> bool:
    """Whether the wanted names in row `at` are names there, and not values that happen to match."""
    row, below = rows[at], rows[at + 1 :]
    elsewhere = {cell for other in rows[:at] + below if len(other) == len(row) for cell in other}
    words = (cell for cell in row if name_key(cell) in wanted and not _is_numeral(cell))
    return any(word not in elsewhere for word in words) or not _is_data(row, below, may_count=True)


def _padded(names: list[str], below: Sequence[Sequence[str]]) -> list[str]:
    """The header, fitted to rows that all end in a separator or all start with a row name."""
    widths = {len(row) for row in below}
    if widths == {len(names) + 1}:
        if not any(row[-1].strip() for row in below):
            return [*names, ""]
        if len({row[0] for row in below}) == len(below) > 2 and below[0][0] in ("0", "1"):
            return ["", *names]
    return names[:-1] if widths == {len(names) - 1} and not names[-1] else names
