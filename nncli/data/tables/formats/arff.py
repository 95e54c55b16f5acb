"""ARFF, the format of Weka and OpenML."""

import re
from collections.abc import Iterator

import polars as pl

from nncli.base.text import counted
from nncli.data.tables.formats.table import Frames, ReadHints, Table, TextRow, text_frames
from nncli.data.tables.formats.text import TextFile
from nncli.errors import DataError

_START = re.compile(rb"(?:\s|%[^\r\n]*+)*+@(?:relation|attribute)\s", re.I)
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.I)
_CELL = re.compile(rf"(?:^|,)\s*((?:\d+\s+)?(?:{_QUOTED})|[^,]*)\s*(?=,|$)")
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|[^%]|(?<=[^\s])%)*+")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def is_arff(text: TextFile) -> bool:
    return ".arff" in map(str.lower, text.path.suffixes) or _START.match(text.start) is not None


class Arff(Table):
    line_word = "line"
    separator = ","

    def __init__(self, text: TextFile) -> None:
        self.origin, self._text = str(text.path), text
        names: list[str] = []
        self._first_labels: dict[int, str | None] = {}
        """By the position of each nominal attribute."""
        for at, line in self._lines():
            if line.lower().startswith("@data") and names:
                self._data_line = at
                super().__init__(self.origin, names, text.estimated_lines)
                return
            if line.lower().startswith("@relation"):
                continue
            match = _ATTRIBUTE.fullmatch(line)
            if match is None or match[2].lower() == "relational":
                raise DataError(
                    f"{self.place(at)} is not a plain ARFF attribute, such as "
                    "`@attribute age numeric`. Mend it, or save the table as CSV."
                )
            if match[2].startswith("{"):
                self._first_labels[len(names)] = _value(_split(match[2].strip("{}"))[0])
            names.append(_value(match[1]) or "")
        raise DataError(f"{self.origin} has no @data line, which ARFF needs above its rows.")

    def frames(self, hints: ReadHints) -> Frames:
        # A nominal attribute is a category, even if its labels are numbers.
        nominal = dict.fromkeys(map(str, self._first_labels), pl.Categorical())
        for frame, lines in text_frames(self._rows(), len(self.names)):
            yield frame.with_columns(frame[at].cast(kind) for at, kind in nominal.items()), lines

    def _lines(self) -> Iterator[tuple[int, str]]:
        for at, line in self._text.lines():
            if "%" in line and (match := _BEFORE_COMMENT.match(line)):
                line = match[0].rstrip()
            if line:
                yield at, line

    def _rows(self) -> Iterator[TextRow]:
        width = len(self.names)
        for at, line in self._lines():
            if at <= self._data_line:
                continue
            is_sparse = line.startswith("{")
            cells = self._sparse(at, line) if is_sparse else list(map(_value, _split(line)))
            if len(cells) != width:
                raise DataError(
                    f"{self.place(at)} has {counted(len(cells), 'cell')}, but the table has "
                    f"{counted(width, 'attribute')}. Mend or remove that line."
                )
            yield at, cells

    def _sparse(self, at: int, line: str) -> list[str | None]:
        """A row such as {0 1.5, 3 yes}. What it omits is 0, or an attribute's first label."""
        cells = [self._first_labels.get(index, "0") for index in range(len(self.names))]
        for pair in filter(str.strip, _split(line[1:].removesuffix("}"))):
            index, *value = pair.split(maxsplit=1)
            if not (value and index.isdecimal() and int(index) < len(cells) and line[-1] == "}"):
                raise DataError(
                    f"{self.place(at)} is not a sparse row such as {{0 1.5, 3 yes}}. "
                    "Mend or remove that line."
                )
            cells[int(index)] = _value(value[0])
        return cells


def _split(line: str) -> list[str]:
    if "'" in line or '"' in line:
        return _CELL.findall(line)
    return line.split("," if "," in line else "\t")


def _value(cell: str) -> str | None:
    cell = cell.strip()
    if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "'\"":
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), cell[1:-1])
    return None if cell == "?" else cell
