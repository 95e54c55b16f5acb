"""Finding the header among the first rows of a file."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from nncli.base.text import counted
from nncli.data.config import Dialect
from nncli.data.encoding.schema import numbered
from nncli.data.spelling import MISSING, NUMERAL, name_key
from nncli.data.tables.formats.subheaders import (
    header_height,
    is_subheader,
    is_survey_row,
    joined_names,
)
from nncli.errors import DataError

HEAD_ROWS = 200
_TITLE_ROWS = 50


class ExpectedColumns(NamedTuple):
    """What is known of a table's columns before it is opened."""

    names: Sequence[str] = ()
    """Names that its header should hold."""
    headless: Sequence[Sequence[str]] = ()
    """The lists of columns it may have, if it has no header."""


class TableHeader(NamedTuple):
    names: Sequence[str]
    start: int
    """The index of the first row of data."""
    title_rows: int
    is_written: bool
    height: int = 1

    def notes(self, line_word: str) -> list[str]:
        title = f"Skipped {counted(self.title_rows, line_word)} above the table."
        height = f"Read a header of {self.height} rows."
        return [title] * bool(self.title_rows) + [height] * (self.height > 1)


def usual_width(rows: Sequence[Sequence[str]]) -> tuple[int, float]:
    """The commonest number of cells (of several, the latest), and the share of rows with it."""
    width, count = Counter(map(len, reversed(rows))).most_common(1)[0]
    return width, count / len(rows)


def find_header(
    rows: Sequence[Sequence[str]], expected: ExpectedColumns, dialect: Dialect, origin: str
) -> TableHeader:
    """`rows` are the first below those that the dialect skips, empty ones included."""
    rows = [[cell.strip() for cell in row] for row in rows]
    places = [at for at, row in enumerate(rows) if any(row)]
    if not places:
        below = " below data.skip_rows" * bool(dialect.skip_rows)
        raise DataError(f"{origin} is empty{below}. It needs a header and rows.")
    filled = [rows[at] for at in places]
    header = _first_row(filled, expected, is_on_top=dialect.skip_rows is not None)
    top = header.title_rows
    if not header.is_written and (expected.headless or not dialect.header_rows):
        _check_given(dialect.columns, header, origin)
        start = places[header.start - 1] + 1 if header.start else 0
        if dialect.header_rows:
            start = places[0] + dialect.header_rows
        return header._replace(start=min(start, len(rows)))
    # The names may have been found in a lower row of the header.
    if dialect.header_rows:
        while top and _may_be_above(filled, top, header.title_rows, dialect.header_rows):
            top -= 1
    elif top and not dialect.skip_rows and _is_sparse_header(filled, top - 1, expected):
        top -= 1
    first = places[top]
    place = f"{origin}, line {(dialect.skip_rows or 0) + first + 2}"
    height = dialect.header_rows or header_height(rows[first:], dialect.missing, place)
    names = header.names
    if height > 1 or top != header.title_rows or not header.is_written:
        names = joined_names(rows[first : first + height], expected.names)
    start = min(first + height, len(rows))
    return TableHeader(
        _padded(list(names), list(filter(any, rows[start:]))), start, top, True, height
    )


def _first_row(
    rows: Sequence[Sequence[str]], expected: ExpectedColumns, is_on_top: bool
) -> TableHeader:
    """The header as if it were one row. `rows` are not empty."""
    width = usual_width(rows)[0]
    wanted = set(map(name_key, expected.names))
    top = [list(row) for row in rows[:_TITLE_ROWS]]
    filled = [sum(map(bool, row)) for row in top]
    matches = [sum(name_key(cell) in wanted for cell in row) for row in top]
    by_width = {len(names): names for names in reversed(expected.headless)}
    # A header has the expected names and is a full row, unlike "Target: price" in a title.
    full = [0] if is_on_top else [at for at, count in enumerate(filled) if 2 * count >= max(filled)]
    named = [at for at in full if matches[at] and _is_header(top, at, wanted)]
    if named:
        most = max(matches[at] for at in named)
        named = [at for at in named if matches[at] == most]
        start = next((at for at in named[:2] if len(top[at]) == width), named[0])
        if not expected.headless or most >= min(2, width):
            return TableHeader(top[start], start + 1, start, True)
    start = next((at for at in full if len(top[at]) == width and filled[at] > 1), full[0])
    if width in by_width:
        cells = _over_numbers(top[start], top[start + 1 :])
        start += bool(cells) and not any(map(_is_numeral, cells))  # a header, under other names
        return TableHeader(by_width[width], start, start, False)
    if _is_data(top[start], top[start + 1 :]) or any(map(_is_generated, wanted)):
        names = numbered("column_", width)
        return TableHeader(names, start, start, False)
    return TableHeader(top[start], start + 1, start, True)


def _may_be_above(rows: Sequence[Sequence[str]], top: int, found: int, height: int) -> bool:
    """Whether a header of `height` rows that includes row `found` starts above row `top`."""
    if found - top + 1 >= height or len(rows[top - 1]) != len(rows[top]):
        return False
    last = top + height - 1
    is_title = sum(map(bool, rows[top - 1])) == 1 and bool(rows[top - 1][0])
    return not is_title or last >= len(rows) or not is_subheader(rows[last - 1 :], ())


def _is_sparse_header(rows: Sequence[Sequence[str]], at: int, expected: ExpectedColumns) -> bool:
    """Whether row `at`, too empty for a header by itself, is the top of one and no title."""
    row, below = rows[at], rows[at + 1]
    if len(row) != len(below) or sum(map(bool, row)) < 2:
        return False
    only_here = set(map(name_key, row)) - set(map(name_key, below))
    return is_survey_row(rows[at:]) or any(name_key(name) in only_here for name in expected.names)


def _check_given(columns: Sequence[str], header: TableHeader, origin: str) -> None:
    if columns and list(header.names) != list(columns):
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
