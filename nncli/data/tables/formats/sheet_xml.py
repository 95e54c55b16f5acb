"""What the workbook library does not tell of a sheet, taken from its XML.

The library lays a sheet out in full, so a far cell must be found before it is called.
"""

import re
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from xml.etree import ElementTree

Place = tuple[int, int]
"""A row and a column, from 0."""
Range = tuple[Place, Place]

_FILLED = re.compile(rb'<(?:\w+:)?c\b[^>]*? r="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</)')
_FORMULA = re.compile(
    rb"<(?:\w+:)?c ([^>]*)(?<!/)>\s*<(?:\w+:)?f\b[^>]*(?:/>|(?<!/)>[^<]*<[^>]*>)"
    rb"\s*(?:<(?:\w+:)?v\b[^>]*>([^<]*))?"
)
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"


@dataclass
class SheetOutline:
    rows: set[int] = field(default_factory=set)
    columns: set[int] = field(default_factory=set)
    """These two are the filled ones, or empty if the sheet is known to be compact."""
    merged: list[Range] = field(default_factory=list)
    uncomputed: list[Place] = field(default_factory=list)
    """The formulas that have no stored value."""


def column_letters(column: int) -> str:
    return (column_letters(column // 26 - 1) if column >= 26 else "") + chr(65 + column % 26)


def outlines(archive: zipfile.ZipFile, wanted: str | None) -> dict[str, SheetOutline]:
    """By sheet name. Of an .xlsx workbook, only that of the `wanted` sheet if there is one."""
    members = set(archive.namelist())
    if "content.xml" in members:
        return _ods_outlines(archive)
    if not {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= members:
        return {}
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    book, found = ElementTree.fromstring(archive.read("xl/workbook.xml")), {}
    is_stale = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
    for sheet in book.iterfind("{*}sheets/{*}sheet"):
        link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        member = "xl/" + targets.get(link, "").removeprefix("/").removeprefix("xl/")
        if member in members and wanted in (None, sheet.get("name")):
            found[sheet.get("name", "")] = _xlsx_outline(archive.read(member), is_stale)
    return found


def _xlsx_outline(xml: bytes, is_stale: bool) -> SheetOutline:
    outline = SheetOutline()
    # The declared extent may count cells that are only formatted, so it can only acquit.
    extent = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', xml[:4096])
    if not extent or _number(extent[1]) * int(extent[2]) > len(xml) // 8:
        for cell in _FILLED.finditer(xml):
            row, column = _place(cell)
            outline.rows.add(row)
            outline.columns.add(column)
    formulas = _FORMULA.findall(xml) if re.search(rb"[<:]f[ >]", xml) else []
    # XlsxWriter, and so pandas, stores 0 for every formula and asks for a recalculation.
    are_stubs = is_stale and all(value in (b"", b"0") for _, value in formulas)
    for attributes, value in formulas:
        is_uncomputed = are_stubs if value else b't="str"' not in attributes
        if is_uncomputed and (name := re.search(rb'\br="([A-Z]+)(\d+)"', attributes)):
            outline.uncomputed.append(_place(name))
    return outline


def _number(letters: bytes) -> int:
    return 26 * _number(letters[:-1]) + letters[-1] - 64 if letters else 0


def _place(name: re.Match[bytes]) -> Place:
    return int(name[2]) - 1, _number(name[1]) - 1


def _ods_outlines(archive: zipfile.ZipFile) -> dict[str, SheetOutline]:
    found, outline, row = {}, SheetOutline(), 0
    with archive.open("content.xml") as file:
        for _, element in ElementTree.iterparse(file):
            if element.tag == f"{_TABLE}table-row":
                rows = range(row, row + _count(element, "rows-repeated"))
                _add_ods_cells(outline, rows, element)
                row = rows.stop
                element.clear()
            elif element.tag == f"{_TABLE}table":
                found[element.get(f"{_TABLE}name", "")], outline, row = outline, SheetOutline(), 0
    return found


def _add_ods_cells(
    outline: SheetOutline, rows: range, cells: Iterable[ElementTree.Element]
) -> None:
    column = 0
    for cell in cells:
        repeats = _count(cell, "columns-repeated")
        if cell.get(_VALUE_TYPE) or len(cell):
            outline.rows.update(rows)
            outline.columns.update(range(column, column + repeats))
            height, width = _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
            if height * width > 1:
                outline.merged += [
                    ((at, column), (at + height - 1, column + width - 1)) for at in rows
                ]
        elif cell.get(f"{_TABLE}formula"):
            outline.uncomputed.append((rows.start, column))
        column += repeats


def _count(element: ElementTree.Element, what: str) -> int:
    return min(1 << 20, int(element.get(f"{_TABLE}number-{what}", 1)) or 1)  # pandas writes 0
