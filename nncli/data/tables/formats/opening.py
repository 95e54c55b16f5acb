"""Opening a table, whatever its format."""

from __future__ import annotations

from pathlib import Path

from nncli.data.config import Dialect
from nncli.data.tables.formats.arff import Arff, is_arff
from nncli.data.tables.formats.delimited import Delimited
from nncli.data.tables.formats.header import Expected
from nncli.data.tables.formats.json_records import JsonRecords, is_json
from nncli.data.tables.formats.text import TextFile
from nncli.data.tables.formats.typed_frames import Parquet, frame_table
from nncli.data.tables.table import Table
from nncli.errors import DataError

__all__ = ["frame_table", "open_table"]

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_ZIP, _OLD_OFFICE = b"PK\3\4", b"\xd0\xcf\x11\xe0"


def open_table(path: Path, dialect: Dialect, expected: Expected) -> Table:
    if path.is_file():
        with path.open("rb") as file:
            magic = file.read(4)
        if magic == b"PAR1" or path.suffix.lower() == ".parquet":
            return Parquet(path, expected)
        if magic in (_ZIP, _OLD_OFFICE) and path.suffix.lower() in _WORKBOOKS:
            from nncli.data.tables.formats.workbook import Sheet

            return Sheet(path, dialect, expected)
        if magic == _OLD_OFFICE:
            raise DataError(f"{path} is an office document. Name a workbook .xls.")
    text = TextFile(path, dialect.encoding)
    if is_json(text):
        return JsonRecords(text, expected)
    return Arff(text) if is_arff(text) else Delimited(text, dialect, expected)
