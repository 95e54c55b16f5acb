"""A table's cells as its format hands them over."""

from nncli.data.config import Dialect
from nncli.data.tables.formats.header import ExpectedColumns
from nncli.data.tables.formats.opening import open_table
from nncli.data.tables.formats.table import ReadHints


def opened(path, *expected, **dialect):
    return open_table(path, Dialect(**dialect), ExpectedColumns(expected))


def columns_of(table):
    """The cells as text by column name, with None for an empty one."""
    rows = [row for frame, _ in table.frames(ReadHints()) for row in frame.rows()]
    return {
        name: [None if row[at] in (None, "") else str(row[at]) for row in rows]
        for at, name in enumerate(table.names)
    }


def cells_of(path, *expected, **dialect):
    return columns_of(opened(path, *expected, **dialect))


def lines_of(table):
    return [int(line) for _, lines in table.frames(ReadHints()) for line in lines]
