"""Opening a table: delimited text, Parquet, a workbook or a data frame."""

from __future__ import annotations

import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import starmap
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nncli.arrays import Array
from nncli.data.config import Dialect
from nncli.data.matrix import spans
from nncli.data.spelling import listed, match_name, quoted
from nncli.data.tables.delimited import Delimited
from nncli.data.tables.header import HEAD_ROWS, Expected, check_given, find_header
from nncli.data.tables.table import BATCH_CELLS, Batch, Table
from nncli.errors import DataError, import_extra, suggestion

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_DAY_OF_CLOCKS = "1899-12-31 "
"""A workbook stores a bare time of day as a time on this date."""
_LARGEST_WORKBOOK = 1 << 31


def open_table(path: Path, dialect: Dialect, expected: Expected) -> Table:
    if path.is_file():
        with path.open("rb") as file:
            magic = file.read(4)
        if magic == b"PAR1" or path.suffix.lower() == ".parquet":
            with _reading(str(path), pl.exceptions.PolarsError):
                return Frame(str(path), pl.scan_parquet(path, glob=False, hive_partitioning=False))
        if magic in (b"PK\3\4", b"\xd0\xcf\x11\xe0"):
            if path.suffix.lower() not in _WORKBOOKS:
                raise DataError(f"{path} is an archive. Unpack it, or name a workbook .xlsx.")
            return Sheet(path, dialect, expected)
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        raise DataError(f"{path} is JSON, which nncli does not read. Save it as CSV or Parquet.")
    return Delimited(path, dialect, expected)


def frame_table(frame: Any) -> Table:
    """A polars or pandas data frame."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return Frame("The data frame", frame.lazy())
    columns = [_from_pandas(column).alias(str(at)) for at, (_, column) in enumerate(frame.items())]
    return Frame("The data frame", pl.LazyFrame(columns), [str(name) for name in frame.columns])


def _from_pandas(column: Any) -> pl.Series:
    """polars' own conversion needs pyarrow."""
    if column.dtype.kind == "M":
        column = column.dt.tz_convert(None) if column.dt.tz else column
        return pl.Series(column.to_numpy("datetime64[us]"))
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(column.to_numpy())
    cells = column.to_numpy(object, na_value=None)
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


@contextmanager
def _reading(origin: str, failure: type[BaseException]) -> Iterator[None]:
    try:
        yield
    except (failure, OSError, pl.exceptions.PanicException) as error:
        cause = str(error).strip().partition("\n")[0]
        raise DataError(f"Cannot read {origin}: {cause}. Save or fetch it again.") from None


class Frame(Table):
    """Columns that come typed."""

    def __init__(self, origin: str, frame: pl.LazyFrame, names: list[str] | None = None) -> None:
        super().__init__(origin, names or frame.collect_schema().names())
        self._frame, self._rows = frame, int(frame.select(pl.len()).collect().item())

    def estimated_rows(self) -> float:
        return self._rows

    def frames(self, plain: Collection[str]) -> Iterator[tuple[pl.DataFrame, Array]]:
        # polars' own batches read far ahead. A slice does not, but decodes some rows in vain.
        width = max(8, len(self.names))
        start, cells = 0, BATCH_CELLS // 8
        while start < self._rows:
            with _reading(self.origin, pl.exceptions.PolarsError):
                frame = self._frame.slice(start, max(1, cells // width)).collect()
            for span in spans(frame.height, width, 2 * BATCH_CELLS):
                yield frame[span], np.arange(span.start, span.stop) + start + 1
            start, cells = (
                start + max(1, cells // width),
                BATCH_CELLS * (3 if self.is_frugal else 12),
            )

    def batches(self, plain: Collection[str] = ()) -> Iterator[Batch]:
        """Every row: no person has added totals or spacing here."""
        return starmap(self._batch, self.frames(plain))


class Sheet(Table):
    def __init__(self, path: Path, dialect: Dialect, expected: Expected) -> None:
        fastexcel = import_extra("fastexcel", "xlsx")
        _check_size(path)
        with _reading(str(path), fastexcel.FastExcelError):
            book = fastexcel.read_excel(path)
            name, text = _chosen_sheet(book, dialect.sheet, expected, path)
            text = _in_full_precision(text, _cells(book, name, "float"))
        text = text.select(pl.all().str.strip_prefix(_DAY_OF_CLOCKS))
        text = text.select(pl.when(pl.all().str.strip_chars() != "").then(pl.all()).name.keep())
        filled = np.flatnonzero(text.select(pl.any_horizontal(pl.all().is_not_null())).to_series())
        rows = [[cell or "" for cell in row] for row in text[filled[:HEAD_ROWS]].rows()]
        header = find_header(rows, expected)
        check_given(dialect.columns, header, str(path))
        super().__init__(str(path), header.names)
        self.has_header = header.is_written
        self.note_title(header.title_rows)
        if dialect.sheet is None and name != book.sheet_names[0]:
            self.notes.append(f"Read the sheet {quoted(name)}.")
        self._skipped = int(filled[header.start - 1]) + 1 if header.start else 0
        self._text = text[self._skipped :]

    def estimated_rows(self) -> float:
        return self._text.height

    def frames(self, plain: Collection[str]) -> Iterator[tuple[pl.DataFrame, Array]]:
        for span in spans(self._text.height, len(self.names), BATCH_CELLS):
            yield self._text[span], np.arange(span.start, span.stop) + self._skipped + 1


def _check_size(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with _reading(str(path), zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _LARGEST_WORKBOOK:
                raise DataError(f"{path} unpacks to over 2 GB, the limit. Save it as CSV.")


def _cells(book: Any, name: str, dtype: str) -> pl.DataFrame:
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
    cells: pl.DataFrame = sheet.to_polars()
    return cells


def _chosen_sheet(
    book: Any, wanted: str | None, expected: Expected, path: Path
) -> tuple[str, pl.DataFrame]:
    """The sheet asked for, else the only one with cells, else the only one with the columns."""
    names = book.sheet_names
    if wanted is not None:
        if (found := match_name(wanted, names)) is None:
            raise DataError(f"{path} has no sheet {quoted(wanted)}. {suggestion(wanted, names)}")
        names = [found]
    sheets = {name: _cells(book, name, "string") for name in names}
    sheets = {
        name: cells
        for name, cells in sheets.items()
        if any((column.str.strip_chars() != "").any() for column in cells)
    }
    if not sheets:
        raise DataError(f"{path} is empty. It needs a header and rows.")

    def matches(cells: pl.DataFrame) -> int:
        top = list({cell.strip() for row in cells.head(20).rows() for cell in row if cell})
        return sum(match_name(name, top) is not None for name in expected.names[:20])

    scores = {name: matches(cells) for name, cells in sheets.items()}
    best = [name for name, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        raise DataError(
            f"{path} has data on the sheets {listed(best)}. Choose one with data.sheet, "
            "or save it by itself."
        )
    return best[0], sheets[best[0]]


def _in_full_precision(text: pl.DataFrame, numbers: pl.DataFrame) -> pl.DataFrame:
    """A number read as text is cut to nine decimals, so put back those that had more."""
    columns = []
    for cells, values in zip(text, numbers, strict=True):
        is_cut = (cells.cast(pl.Float64, strict=False) != values).fill_null(False)
        columns.append(values.cast(pl.String).zip_with(is_cut, cells))
    return pl.DataFrame(columns)
