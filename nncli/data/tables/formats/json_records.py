"""JSON: one record per line, or a document that lists records or columns."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from nncli.data.spelling import match_name
from nncli.data.tables.formats.header import ExpectedColumns
from nncli.data.tables.formats.table import MOST_COLUMNS, Frames, ReadHints, Table, text_frames
from nncli.data.tables.formats.text import TextFile
from nncli.errors import DataError

_START = re.compile(rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:')
_LARGEST_DOCUMENT = 1 << 28
# Numbers stay as they are spelled, to be read like those of any other text.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)


def is_json(text: TextFile) -> bool:
    is_named = text.path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    return is_named or _START.match(text.start) is not None


class JsonRecords(Table):
    separator = ","  # so that 1.234 has a decimal point

    def __init__(self, text: TextFile, expected: ExpectedColumns) -> None:
        self.origin, self._text = str(text.path), text
        self._listed: list[Any] | None = None
        if self._has_a_record_per_line():
            self.line_word = "line"
        else:
            self.line_word, self._listed = "record", _records_in(self._document(), expected)
        keys: dict[str, Any] = {}
        count = 0
        for _, record in self._records():  # all of them, since a key may first appear late
            keys |= record
            count += 1
            if len(keys) > MOST_COLUMNS:
                break
        if not keys:
            raise DataError(f"{self.origin} is empty. It needs a record for each row.")
        self._keys = list(keys)
        super().__init__(self.origin, [_whole(key) for key in keys], count)

    def frames(self, hints: ReadHints) -> Frames:
        rows = ((at, list(map(record.get, self._keys))) for at, record in self._records())
        return text_frames(rows, len(self._keys))

    def _has_a_record_per_line(self) -> bool:
        if not self._text.start.lstrip().startswith(b"{"):
            return False
        with suppress(DataError):  # the first line of a document is cut short, or very long
            lines = list(islice(self._text.lines(), 2))
            return len(lines) == 2 and self._parsed(lines[0][1], 1) is not None
        return False

    def _document(self) -> Any:
        content = bytearray()
        for chunk in self._text.chunks(longest=_LARGEST_DOCUMENT):
            content += chunk
            if len(content) > _LARGEST_DOCUMENT:
                raise DataError(
                    f"{self.origin} is a JSON document of over {_LARGEST_DOCUMENT >> 20} MB, the "
                    "limit. Save it with one record per line, or as CSV."
                )
        return self._parsed(content.decode().rstrip() or "[]", 1)

    def _parsed(self, text: str, line: int) -> Any:
        try:
            return _DECODER.decode(text)
        except json.JSONDecodeError as error:
            line, cause = line + error.lineno - 1, f"{error.msg}, column {error.colno}"
        except RecursionError:
            cause = "it is nested too deeply"
        raise DataError(f"{self.origin}, line {line} is not valid JSON: {cause}. Mend it.")

    def _records(self) -> Iterator[tuple[int, dict[str, str | None]]]:
        lines = ((at, self._parsed(line, at)) for at, line in self._text.lines())
        for at, record in lines if self._listed is None else enumerate(self._listed, 1):
            if not isinstance(record, dict):
                raise DataError(
                    f"{self.place(at)} is not an object of names and values. Save the table as "
                    'JSON records, [{"age": 31, "city": "Rome"}, …], or as CSV.'
                )
            yield at, _cells(record)


def _records_in(document: Any, expected: ExpectedColumns) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    if any(match_name(name, list(document)) for name in expected.names[:20]):
        if all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
            return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
        if all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values):
            return [{name: document[name][row] for name in document} for row in values[0]]
        return [document]
    lists = [value for value in values if value and isinstance(value, list)]
    lists = [value for value in lists if isinstance(value[0], dict)]
    if len(lists) == 1:  # as in {"count": 2, "results": […]}
        return lists[0]
    return [values] if any(isinstance(value, list | dict) for value in values) else [document]


def _cells(record: dict[str, Any], prefix: str = "") -> dict[str, str | None]:
    """The values as text. Those of an inner object are named like `address.city`."""
    cells: dict[str, str | None] = {}
    for key, value in record.items():
        if isinstance(value, str):
            cells[prefix + key] = value if value.isascii() else _whole(value)
        elif isinstance(value, dict) and prefix.count(".") < 20:
            cells |= _cells(value, f"{prefix}{key}.")
        else:
            cells[prefix + key] = None if value is None else json.dumps(value)
    return cells


def _whole(text: str) -> str:
    """JSON can spell half of a character, as in a post that was cut within an emoji."""
    return text.encode(errors="replace").decode()
