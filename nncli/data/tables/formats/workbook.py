"""A sheet of an Excel or OpenDocument workbook."""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError

import numpy as np
import polars as pl

from nncli.base.text import counted, listed, quoted
from nncli.data.config import DataConfig, Dialect
from nncli.data.failures import reading
from nncli.data.matrix import spans
from nncli.data.spelling import match_name
from nncli.data.tables.formats.header import HEAD_ROWS, ExpectedColumns, find_header
from nncli.data.tables.formats.sheet_cells import Grid, column_text, fill_merged
from nncli.data.tables.formats.sheet_xml import Place, SheetOutline, column_letters, outlines
from nncli.data.tables.formats.table import BATCH_CELLS, Frames, ReadHints, Table, without_empty_end
from nncli.errors import DataError, import_extra, suggestion

_LARGEST_WORKBOOK = 1 << 31
_RECALCULATE = "Open the workbook in a spreadsheet program, recalculate it and save it"


class _Cells(NamedTuple):
    grid: Grid
    first_column: int
    uncomputed: list[Place]


class Sheet(Table):
    def __init__(self, path: Path, dialect: Dialect, expected: ExpectedColumns) -> None:
        first_name, sheets = _sheets(path, dialect.sheet)
        above = dialect.skip_rows or 0
        name = _chosen(sheets, expected, above, path)
        grid, is_ods = sheets[name].grid, path.suffix.lower() == ".ods"
        text = pl.DataFrame(
            pl.Series(str(at), column_text(cells, is_ods), pl.String)
            for at, cells in enumerate(zip(*grid, strict=True))
        )
        head = text[above : above + HEAD_ROWS].fill_null("").rows()
        header = find_header(head, expected, dialect, str(path))
        self._skipped = above + header.start
        self._text = text[self._skipped :]
        super().__init__(str(path), header.names, self._text.height)
        self.has_header = header.is_written
        self.notes += header.notes(self.line_word)
        if dialect.sheet is None and name != first_name:
            self.notes.append(f"Read the sheet {quoted(name)}.")
        self._check_formulas(sheets[name], dialect, expected)

    def frames(self, hints: ReadHints) -> Frames:
        return without_empty_end(
            (self._text[span], np.arange(span.start, span.stop) + self._skipped + 1)
            for span in spans(self._text.height, len(self.names), BATCH_CELLS)
        )

    def _check_formulas(self, cells: _Cells, dialect: Dialect, expected: ExpectedColumns) -> None:
        """Refuses formulas without a value in a column that is used. A last row may be totals."""
        if not cells.uncomputed:
            return
        used = set(filter(None, (match_name(name, self.names) for name in expected.names)))
        if isinstance(dialect, DataConfig):
            ignored = {match_name(name, self.names) for name in dialect.ignore}
            used = {name for name in self.names if not name.startswith("Unnamed: ")} - ignored
        names = dict(enumerate(self.names, cells.first_column))
        for row, column in cells.uncomputed:
            if self._skipped <= row < len(cells.grid) - 1 and names.get(column, "") in used:
                raise DataError(
                    f"{self.place(row + 1)}: column {quoted(names[column])} has a formula with no "
                    f"stored value. {_RECALCULATE}, or put the column under data.ignore."
                )
        count = counted(len(cells.uncomputed), "formula")
        self.notes.append(f"Read {count} with no stored value as missing. {_RECALCULATE}.")


def _sheets(path: Path, wanted: str | None) -> tuple[str, dict[str, _Cells]]:
    """The name of the first sheet, and the cells of the wanted one or else of all."""
    calamine = import_extra("python_calamine", "xlsx")
    is_ods = path.suffix.lower() == ".ods"
    with reading(path, calamine.CalamineError, ValueError, ParseError):
        known = _outlines(path, None) if is_ods else {}  # its sheets are all laid out on opening
        with calamine.load_workbook(path) as book:
            worksheet = calamine.SheetTypeEnum.WorkSheet
            names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == worksheet]
            if wanted is not None:
                if (found := match_name(wanted, names)) is None:
                    hint = suggestion(wanted, names)
                    raise DataError(f"{path} has no sheet {quoted(wanted)}. {hint}")
                wanted, names = found, [found]
            known = known or _outlines(path, wanted)
            sheets = {
                name: _cells(book, name, known.get(name, SheetOutline()), is_ods) for name in names
            }
            return next(iter(names), ""), sheets


def _outlines(path: Path, wanted: str | None) -> dict[str, SheetOutline]:
    if not zipfile.is_zipfile(path):
        return {}
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _LARGEST_WORKBOOK:
            raise DataError(f"{path} unpacks to over 2 GB, the limit. Save it as CSV.")
        found = outlines(archive, wanted)
    for name, outline in found.items():
        _refuse_stray_cell(path, name, sorted(outline.rows), sorted(outline.columns))
    return found


def _refuse_stray_cell(path: Path, name: str, rows: Sequence[int], columns: Sequence[int]) -> None:
    height, width = (rows[-1] + 1, columns[-1] - columns[0] + 1) if rows else (0, 0)
    if height * width > max(100_000, 20 * len(rows) * len(columns)):
        is_low = height / len(rows) > width / len(columns)
        place = f"row {height}" if is_low else f"column {column_letters(columns[-1])}"
        raise DataError(
            f"{path}: the sheet {quoted(name)} has a stray cell in {place}, far from the others. "
            "Delete it."
        )


def _cells(book: Any, name: str, outline: SheetOutline, is_ods: bool) -> _Cells:
    sheet = book.get_sheet_by_name(name, load_merged_cells=not is_ods)
    grid: Grid = sheet.to_python(preserve_errors=True, empty_as_none=True)
    if not grid:
        return _Cells([], 0, outline.uncomputed)
    (top, left), width = sheet.start, len(grid[0])
    grid[:0] = [[None] * width for _ in range(top)]
    for row, column in outline.uncomputed:
        if row < len(grid) and 0 <= column - left < width:
            grid[row][column - left] = None
    fill_merged(grid, outline.merged if is_ods else sheet.merged_cell_ranges, left)
    return _Cells(grid, left, outline.uncomputed)


def _chosen(sheets: dict[str, _Cells], expected: ExpectedColumns, above: int, path: Path) -> str:
    """The only sheet with cells, else the only one with the columns."""
    scores = {}
    for name, (grid, _, _) in sheets.items():
        if any(cell is not None and str(cell).strip() for row in grid for cell in row):
            top = [cell for row in grid[: above + 20] for cell in column_text(row, False) if cell]
            top = list(set(map(str.strip, top)))
            scores[name] = sum(match_name(each, top) is not None for each in expected.names[:20])
    if not scores and any(cells.uncomputed for cells in sheets.values()):
        raise DataError(f"{path} has only formulas with no stored value. {_RECALCULATE}.")
    if not scores:
        raise DataError(f"{path} is empty. It needs a header and rows.")
    best = [name for name, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        raise DataError(
            f"{path} has data on the sheets {listed(best)}. Choose one with data.sheet, "
            "or save it by itself."
        )
    return best[0]
