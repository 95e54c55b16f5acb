"""CSV and its kin.

polars splits regular text quickly, but pads short rows in silence and has no line numbers. So each
chunk is checked, and one that is not regular goes through the `csv` module, which judges it.
"""

from __future__ import annotations

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np
import polars as pl

from nncli.arrays import Array
from nncli.data.config import Dialect
from nncli.data.spelling import counted
from nncli.data.tables.header import HEAD_ROWS, Expected, check_given, find_header
from nncli.data.tables.separators import Row, csv_rows, first_rows, found_separator, is_one_column
from nncli.data.tables.table import BATCH_CELLS, Table
from nncli.data.tables.text import LONGEST_ROW, TextFile
from nncli.errors import DataError

_QUOTE, _LINE_FEED = b'"\n'


class Delimited(Table):
    line_word = "line"
    separator: str

    def __init__(self, path: Path, dialect: Dialect, expected: Expected) -> None:
        self.origin, self._text = str(path), TextFile(path, dialect.encoding)
        chunk = next(self._text.chunks(), b"")
        if chunk[:4096].count(0) > 8:
            raise DataError(
                f"{path} is not a text table. Save it as CSV, Parquet or xlsx; "
                "for UTF-16 without a byte-order mark, set data.encoding."
            )
        head = [line.decode() + "\n" for line in chunk.split(b"\n", HEAD_ROWS)[:HEAD_ROWS]]
        if is_one_column(head, expected):
            self.separator = "\x1f"  # in no text, so that spaces and commas stay in the cells
        else:
            self.separator = dialect.separator or found_separator(head, len(dialect.columns))
        rows = first_rows(head, self.separator)
        if not rows:
            list(self._rows(head, 1))  # raises, if a quote is to blame
            raise DataError(f"{path} is empty. It needs a header and rows.")
        header = find_header([cells for _, _, cells in rows], expected)
        check_given(dialect.columns, header, self.origin)
        super().__init__(self.origin, header.names)
        self.has_header = header.is_written
        self.note_title(header.title_rows)
        self._skipped = rows[header.start - 1][1] if header.start else 0
        self._estimate = chunk.count(b"\n") / self._text.share_in_first_chunk

    def estimated_rows(self) -> float:
        return self._estimate

    def frames(self, plain: Collection[str]) -> Iterator[tuple[pl.DataFrame, Array]]:
        numeric = {index for index, name in enumerate(self.names) if name in plain}
        chunks, line, rest = self._text.chunks(), self._skipped + 1, b""
        first = next(chunks).split(b"\n", self._skipped)[-1]
        for piece in chain([first], chunks):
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
            blank = chunk.startswith(b"\n") + len(re.findall(b"\n(?=\n)", chunk))
            if marks != (rows - blank) * (width - 1) or (blank and _QUOTE in chunk):
                return None
        return frame

    def _judged(self, chunks: Iterable[bytes], line: int) -> Iterator[tuple[pl.DataFrame, Array]]:
        text = (part.decode() + "\n" for chunk in chunks for part in chunk.split(b"\n")[:-1])
        rows, width = self._rows(text, line), len(self.names)
        empty = [None] * width
        while some := list(islice(rows, max(1, BATCH_CELLS // 4 // width))):
            for start, _, cells in some:
                if len(cells) not in (0, width):
                    raise DataError(
                        f"{self.place(start)} has {counted(len(cells), 'cell')}, but the table has "
                        f"{counted(width, 'column')}. Mend or remove that line; a value with the "
                        "separator in it needs quotes."
                    )
            columns = zip(*(cells or empty for _, _, cells in some), strict=True)
            frame = pl.DataFrame([pl.Series(str(at), c, pl.String) for at, c in enumerate(columns)])
            yield frame, np.array([start for start, _, _ in some])

    def _rows(self, lines: Iterable[str], line: int) -> Iterator[Row]:
        try:
            yield from csv_rows(lines, self.separator, line)
        except csv.Error as error:
            raise DataError(
                f"{self.place(error.args[0])} has a quote that is not closed properly. "
                'Close it; inside quotes, write a quote as "".'
            ) from None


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
