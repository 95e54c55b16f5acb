"""CSV and its kin.

polars splits regular text quickly, but pads short rows in silence and has no line numbers. So each
chunk is checked, and one that is not regular goes through the `csv` module, which judges it.
"""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain

import numpy as np
import polars as pl

from nncli.base.arrays import Array
from nncli.base.text import counted
from nncli.data.config import Dialect
from nncli.data.tables.formats.header import HEAD_ROWS, ExpectedColumns, find_header
from nncli.data.tables.formats.separators import (
    CsvRow,
    csv_rows,
    first_rows,
    found_separator,
    is_one_column,
)
from nncli.data.tables.formats.table import (
    Frames,
    ReadHints,
    Table,
    TextRow,
    text_frames,
    without_empty_end,
)
from nncli.data.tables.formats.text import LONGEST_ROW, TextFile
from nncli.errors import DataError

_QUOTE, _LINE_FEED = b'"\n'
_LIBSVM_LABEL = re.compile(r"[-+.,\deE]+")
_LIBSVM_PAIR = re.compile(r"(\d+|qid):[-+.\deE]+")
_CLOCK = re.compile(r"\d+:[0-5]\d")


class Delimited(Table):
    line_word = "line"
    separator: str

    def __init__(self, text: TextFile, dialect: Dialect, expected: ExpectedColumns) -> None:
        self.origin, self._text = str(text.path), text
        above = dialect.skip_rows or 0
        chunk = next(text.chunks(above), b"")
        if chunk[:4096].count(0) > 8:
            raise DataError(
                f"{self.origin} is not a text table. Save it as CSV, Parquet or xlsx; "
                "for UTF-16 without a byte-order mark, set data.encoding."
            )
        head = [line.decode() + "\n" for line in chunk.split(b"\n", HEAD_ROWS)[:HEAD_ROWS]]
        if _is_libsvm(head):
            raise DataError(
                f"{self.origin} is in the libsvm (svmlight) format, which nncli does not read. "
                "Load it with sklearn.datasets.load_svmlight_file, and save it as .npz or CSV."
            )
        if is_one_column(head, expected):
            self.separator = "\x1f"  # in no text, so that spaces and commas stay in the cells
        else:
            self.separator = dialect.separator or found_separator(head, len(dialect.columns))
        rows = first_rows(head, self.separator)
        if not any(any(cells) for _, _, cells in rows):
            list(self._rows(head, above + 1))  # raises, if a quote is to blame
        header = find_header([cells for _, _, cells in rows], expected, dialect, self.origin)
        super().__init__(self.origin, header.names, text.estimated_lines)
        self.has_header = header.is_written
        self.notes += header.notes(self.line_word)
        self._skipped = above + (rows[header.start - 1][1] if header.start else 0)

    def frames(self, hints: ReadHints) -> Frames:
        """A blank line is no row, unless the table has one column."""
        return self._frames(hints) if hints.every_row else without_empty_end(self._frames(hints))

    def _frames(self, hints: ReadHints) -> Frames:
        numeric = {index for index, name in enumerate(self.names) if name in hints.plain}
        chunks, line, rest = self._text.chunks(self._skipped), self._skipped + 1, b""
        chunks = _without_blank_end(chunks) if len(self.names) == 1 else chunks
        for piece in chunks:
            chunk = rest + (_single_spaced(piece) if self.separator == " " else piece)
            ends = _row_ends(chunk, self.separator)
            if ends is None or len(rest) > LONGEST_ROW:
                yield from self._judged(chain([chunk], chunks), line)
                return
            lines, length = ends
            chunk, rest = chunk[:length], chunk[length:]
            if len(lines) == 1:
                continue
            frame = self._split(chunk, len(lines) - 1, numeric)
            if frame is None:
                yield from self._judged([chunk], line)
            elif len(self.names) > 1 and frame.to_series(-1).null_count() and _QUOTE not in chunk:
                is_row = ~_blank_lines(chunk)
                yield frame if is_row.all() else frame.filter(is_row), line + lines[:-1][is_row]
            else:
                yield frame, line + lines[:-1]
            line += int(lines[-1])
        yield from self._judged([rest], line)

    def _split(self, chunk: bytes, rows: int, numeric: set[int]) -> pl.DataFrame | None:
        """The rows as polars splits them, if they all have the right number of cells."""
        width, mark = len(self.names), self.separator
        frame = _read(chunk, mark, width, numeric)
        if frame is None and numeric and (frame := _read(chunk, mark, width, ())) is not None:
            for index in list(numeric):
                cells = frame.to_series(index)
                if cells.cast(pl.Float64, strict=False).null_count() > cells.null_count():
                    numeric.remove(index)
        if frame is None or frame.height != rows:
            return None
        if frame.to_series(-1).null_count():  # the only trace of a short row
            marks = np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord(mark))
            if _QUOTE in chunk:
                inside = frame.select(pl.col(pl.String).str.count_matches(mark, literal=True).sum())
                marks -= sum(inside.row(0)) if inside.width else 0
            blank = np.count_nonzero(_blank_lines(chunk))
            if marks != (rows - blank) * (width - 1) or (blank and _QUOTE in chunk):
                return None
        return frame

    def _judged(self, chunks: Iterable[bytes], line: int) -> Frames:
        text = (part.decode() + "\n" for chunk in chunks for part in chunk.split(b"\n")[:-1])
        return text_frames(self._whole(self._rows(text, line)), len(self.names))

    def _whole(self, rows: Iterable[CsvRow]) -> Iterator[TextRow]:
        width = len(self.names)
        for line, _, cells in rows:
            if not any(cells):
                if cells or width == 1:
                    yield line, [None] * width
            elif len(cells) == width:
                yield line, cells
            else:
                raise DataError(
                    f"{self.place(line)} has {counted(len(cells), 'cell')}, but the table has "
                    f"{counted(width, 'column')}. Mend or remove that line; a value with the "
                    "separator in it needs quotes."
                )

    def _rows(self, lines: Iterable[str], line: int) -> Iterator[CsvRow]:
        try:
            yield from csv_rows(lines, self.separator, line)
        except csv.Error as error:
            raise DataError(
                f"{self.place(error.args[0])} has a quote that is not closed properly. "
                'Close it; inside quotes, write a quote as "".'
            ) from None


def _is_libsvm(head: list[str]) -> bool:
    """Whether each line is a label and index:value pairs, not all of which could be times."""
    lines = [cells for line in head if (cells := line.partition("#")[0].split())]
    if not all(_LIBSVM_LABEL.fullmatch(cells[0]) for cells in lines):
        return False
    pairs = [cell for cells in lines for cell in cells[1:50]]
    return all(map(_LIBSVM_PAIR.fullmatch, pairs)) and not all(map(_CLOCK.fullmatch, pairs))


def _without_blank_end(chunks: Iterable[bytes]) -> Iterator[bytes]:
    held = b""
    for chunk in chunks:
        if end := len(chunk.rstrip(b" \t\n\x1a")):
            end = chunk.index(b"\n", end) + 1
            yield held + chunk[:end]
            held = b""
        held += chunk[end:]


def _blank_lines(chunk: bytes) -> Array:
    feeds = np.flatnonzero(np.frombuffer(chunk, np.uint8) == _LINE_FEED)
    is_blank: Array = np.diff(feeds, prepend=-1) == 1
    return is_blank


def _single_spaced(chunk: bytes) -> bytes:
    """`chunk` with one space for each run of blanks, and none at either end of a line."""
    data = np.frombuffer(chunk.replace(b"\t", b" "), np.uint8)
    is_blank = data == ord(" ")
    is_spare = is_blank & np.roll(is_blank | (data == _LINE_FEED), 1)
    return bytes(data[~is_spare].data).replace(b" \n", b"\n")


def _row_ends(chunk: bytes, separator: str) -> tuple[Array, int] | None:
    """The line offset at which each whole row starts and the last ends, and their bytes.

    None if a quote stands anywhere but around a cell, so that quotes cannot simply be paired.
    """
    data = np.frombuffer(chunk, np.uint8)
    if _QUOTE not in chunk:
        return np.arange(np.count_nonzero(data == _LINE_FEED) + 1), len(chunk)
    quotes, feeds = np.flatnonzero(data == _QUOTE), np.flatnonzero(data == _LINE_FEED)
    beside = np.concatenate([data[quotes[0::2] - 1], data[quotes[1::2] + 1]])
    if not np.isin(beside, [_QUOTE, _LINE_FEED, ord(separator)]).all():
        return None
    ends = np.flatnonzero(np.searchsorted(quotes, feeds) % 2 == 0)
    return np.concatenate([[0], ends + 1]), int(feeds[ends[-1]]) + 1 if len(ends) else 0


def _read(
    chunk: bytes, separator: str, width: int, numeric: Collection[int]
) -> pl.DataFrame | None:
    schema = {str(at): pl.Float64 if at in numeric else pl.String for at in range(width)}
    try:
        return pl.read_csv(chunk, has_header=False, separator=separator, schema=schema)
    except (pl.exceptions.PolarsError, OSError):  # some first bytes pass for compression
        return None
