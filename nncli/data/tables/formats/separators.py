"""Splitting lines into cells with the `csv` module, and finding the mark to split them at."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from nncli.data.spelling import name_key
from nncli.data.tables.formats.header import ExpectedColumns, usual_width
from nncli.data.tables.formats.text import LONGEST_ROW

csv.field_size_limit(max(LONGEST_ROW, csv.field_size_limit()))

CsvRow = tuple[int, int, list[str]]
"""A row's first line, its last line, and its cells."""


def csv_rows(lines: Iterable[str], separator: str, line: int) -> Iterator[CsvRow]:
    """The rows; a blank line has no cells. A `csv.Error` holds the line that its row starts on."""
    if separator == " ":
        lines = (text.replace("\t", " ").strip(" \n") + "\n" for text in lines)
    else:
        padding = re.compile(f'" +(?=[{re.escape(separator)}\n])')
        lines = (padding.sub('"', text) if '" ' in text else text for text in lines)
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), line
    try:
        for cells in reader:
            if not any(cell.strip(" \t\x1a") for cell in cells):
                cells = [""] * len(cells) if len(cells) > 1 else []
            yield start, line + reader.line_num - 1, cells
            start = line + reader.line_num
    except csv.Error:
        raise csv.Error(start) from None


def first_rows(head: list[str], separator: str) -> list[CsvRow]:
    rows: list[CsvRow] = []
    with suppress(csv.Error):
        rows.extend(csv_rows(head, separator, 1))
    return rows


def found_separator(head: list[str], width: int) -> str:
    """The mark that gives the most rows one number of cells: `width`, if any does."""
    marks = [mark for mark in "\t;|," if any(mark in line for line in head)]
    filled = sum(bool(line.strip(" \t;|,\n")) for line in head)

    def regularity(mark: str) -> float:
        rows = [cells for _, _, cells in first_rows(head, mark) if len(cells) > 1 and any(cells)]
        usual, share = usual_width(rows) if rows else (0, 0)
        return share * len(rows) / max(1, filled) if width in (0, usual) else 0

    scores = {mark: regularity(mark) for mark in marks}
    best = max(scores, key=scores.__getitem__, default=",")
    # Columns lined up with spaces may have the odd tab between them too.
    is_aligned = best == "\t" and all(re.search(r"\S  +\S", line) for line in head if line.strip())
    score = scores.get(best, 0)
    if (score < 0.5 or is_aligned) and regularity(" ") >= max(0.9 if score else 0.6, score):
        return " "
    return found_separator(head, 0) if width > 1 and not score else best


def is_one_column(head: list[str], expected: ExpectedColumns) -> bool:
    """Whether the first line is just a column's name, and no title above a header that has it."""
    first, *others = map(name_key, head)
    return first in map(name_key, expected.names) and not any(
        first in map(str.strip, re.split(r'[\t;|,"]', line)) for line in others[:9]
    )
