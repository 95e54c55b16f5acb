"""Headers of several rows: telling their lower rows from data, and naming their columns."""

from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

from nncli.base.text import listed
from nncli.data.spelling import MISSING_NUMBER, NUMERAL, name_key
from nncli.errors import DataError

_SURVEY_WORDS = {"Response", "Open-Ended Response"}
"""What survey exports put under a question that has one answer."""
_MOST_ROWS = 4

HeadRows = Sequence[Sequence[str]]
"""A header row, and the rows below it."""


def header_height(rows: HeadRows, missing: Sequence[str], place: str) -> int:
    """The number of header rows. A row that only looks like one is never dropped on a guess.

    `place` is that of the second row.
    """
    if is_survey_row(rows):
        return 2
    for height in range(_MOST_ROWS, 1, -1):
        below = rows[height:]
        if below and all(
            is_subheader([rows[0], rows[at], *below], missing) for at in range(1, height)
        ):
            break
    else:
        return 1
    if any(name and name == cell for name, cell in zip(*rows[:2], strict=True)):
        return height  # a name that is merged downwards, or said again
    raise DataError(
        f"{place}, with {listed(filter(None, rows[1]), 3)}, looks like more of the header. "
        f"If so, set data.header_rows: {height}. If it is data, correct it "
        "or set data.header_rows: 1."
    )


def is_survey_row(rows: HeadRows) -> bool:
    """Whether the second row has only `Response`, or the choices of a question that spans them."""
    if len(rows) < 2 or len(rows[0]) != len(rows[1]):
        return False
    names, row, *below = rows
    alone = [cell for at, cell in enumerate(row) if cell and all(names[at : at + 2])]
    words = [at for at, cell in enumerate(row) if cell in _SURVEY_WORDS]
    return (
        bool(words)
        and set(alone) <= _SURVEY_WORDS
        and len(row) > 1
        and not any(other[at : at + 1] == row[at : at + 1] for other in below for at in words)
    )


def is_subheader(rows: HeadRows, missing: Sequence[str]) -> bool:
    """Whether the second row has words where the columns hold numbers, or other words."""
    names, row = rows[:2]
    below = [other for other in rows[2:] if len(other) == len(row) and any(other)]
    gaps = MISSING_NUMBER | {marker.lower() for marker in missing}
    filled = [at for at, cell in enumerate(row) if cell.lower() not in gaps]
    if not below or len(names) != len(row) or names == row or len(row) < 2:
        return False
    over_numbers = over_categories = over_unnamed = 0
    for at in filled:
        cell, column = row[at], [other[at] for other in below if other[at].lower() not in gaps]
        has_digit = any(map(str.isdigit, cell))
        if 2 * sum(NUMERAL.fullmatch(other) is not None for other in column) > len(column):
            if NUMERAL.fullmatch(cell) or cell in column:
                return False
            over_numbers += not has_digit or cell[0].isalpha()
        elif not all(names[at : at + 2]) and set(column) == {cell}:  # a box that may be ticked
            over_unnamed += 1
        elif cell in column or (has_digit and not any(map(str.isalpha, cell))):
            return False
        else:
            over_categories += len(column) >= max(20, 5 * len(set(column)))
    # Among a few rows, one odd cell beside other text is more likely a slip.
    is_telling = len(filled) == 1 or len(below) >= 5 or any(names[at] == row[at] for at in filled)
    return over_numbers * (1 + is_telling) + over_categories + over_unnamed >= 2


def joined_names(rows: HeadRows, expected: Sequence[str]) -> list[str]:
    """Each column's top cell, with as many of those below as tell it from the other columns.

    A column that is expected by a lower cell, or by all its cells, has that name.
    """
    paths: list[list[str]] = []
    for column in zip_longest(*rows, fillvalue=""):
        first = next((at for at, cell in enumerate(column) if cell), 0)
        # Blank cells above a filled one continue the group on their left.
        paths.append([*(paths[-1] if paths else column)[:first], *column[first:]])
    choices = [
        [" ".join(dict.fromkeys(filter(None, path[: end + 1]))) for end in range(len(path))]
        for path in paths
    ]
    counts = Counter(name for names in choices for name in set(names))
    usual = [next((n for n in names if n and counts[n] == 1), names[-1]) for names in choices]
    absent = set(map(name_key, expected)) - set(map(name_key, usual))
    return [
        next((other for other in (*names[::-1], *path[1:]) if name_key(other) in absent), name)
        for name, names, path in zip(usual, choices, paths, strict=True)
    ]
