"""Opening a table, whatever its format."""

from collections import deque
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import polars as pl

from nncli.data.config import Dialect
from nncli.data.spelling import NUMERAL, match_name
from nncli.data.tables.cells.numbers import LOOKS_LIKE_NUMBER
from nncli.data.tables.cells.parsed import trimmed
from nncli.data.tables.formats.arff import Arff, is_arff
from nncli.data.tables.formats.delimited import Delimited
from nncli.data.tables.formats.header import ExpectedColumns
from nncli.data.tables.formats.json_records import JsonRecords, is_json
from nncli.data.tables.formats.table import ReadHints, Table
from nncli.data.tables.formats.text import TextFile
from nncli.data.tables.formats.typed_frames import Parquet
from nncli.errors import DataError

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_ZIP, _OLD_OFFICE = b"PK\3\4", b"\xd0\xcf\x11\xe0"


def open_table(path: Path, dialect: Dialect, expected: ExpectedColumns) -> Table:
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


def open_like(
    path: Path, dialect: Dialect, features: Sequence[str], targets: Sequence[str]
) -> Table:
    """Open a file that may be saved another way than the training file was."""
    untargeted = [name for name in dialect.columns if name not in targets]
    headless = [dialect.columns, untargeted, features] if dialect.columns else []
    expected = ExpectedColumns([*features, *targets], headless)
    # How the training file was laid out is only a second thought.
    saved = dialect.replace(columns=())
    layouts = [Dialect(missing=dialect.missing), saved]
    failures: list[Table | DataError] = []
    for encoding, layout in product(_encodings(path, dialect.encoding), layouts):
        try:
            table = open_table(path, layout.replace(encoding=encoding), expected)
        except DataError as error:
            failures.append(error)
            continue
        may_have_more = (saved.header_rows or 1) > (layout.header_rows or 1)
        has_more_header = may_have_more and _starts_with_words(table)
        if all(match_name(name, table.names) for name in features[:50]) and not has_more_header:
            return table
        failures.append(table)
    tables = [each for each in failures if isinstance(each, Table)]
    if not tables and isinstance(failures[0], DataError):
        raise failures[0]
    return max(tables, key=lambda table: len(set(table.names) & set(features)))


def _encodings(path: Path, named: str | None) -> list[str | None]:
    """Valid UTF-8 is UTF-8, whatever the training file was."""
    if not named or not path.is_file():
        return [named]
    try:
        deque(TextFile(path, "utf-8").chunks(), maxlen=0)
    except DataError:
        return [named, "utf-16"]
    return ["utf-8", named]


def _starts_with_words(table: Table) -> bool:
    """Whether the first row has only words over the next row's numbers, as units would."""
    batch = next(table.batches(ReadHints()), None)
    if batch is None or len(batch.lines) < 2:
        return False
    pairs = (trimmed(cells.head(2)).to_list() for cells in batch.cells.values())
    above = [first for first, second in pairs if first and NUMERAL.fullmatch(second or "")]
    return bool(above) and not pl.Series(above).str.contains(LOOKS_LIKE_NUMBER).any()
