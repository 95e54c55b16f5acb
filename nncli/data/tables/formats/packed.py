"""The bytes of a file that may be compressed, zipped or piped."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from nncli.base.text import listed
from nncli.data.failures import reading
from nncli.errors import DataError

_CLUTTER = re.compile(r"(^|/)(__MACOSX/|\._|\.DS_Store$|Thumbs\.db$|desktop\.ini$)|/$")
"""What an operating system adds to an archive, and folders."""
_TABLES = (".csv", ".tsv", ".txt", ".dat", ".data", ".arff", ".json", ".jsonl", ".ndjson")


@contextmanager
def unpacked(path: Path, raw: IO[bytes]) -> Iterator[IO[bytes] | io.BufferedIOBase]:
    """The content of `raw`, which is the open file at `path`."""
    with reading(path, lzma.LZMAError):
        magic = raw.read(10)
        raw.seek(0)
        if magic.startswith(b"\x1f\x8b"):
            yield gzip.GzipFile(fileobj=raw)
        elif magic.startswith(b"BZh") and magic.endswith(b"1AY&SY"):
            yield bz2.BZ2File(raw)
        elif magic.startswith(b"\xfd7zXZ"):
            with lzma.LZMAFile(raw) as file:
                yield file
        elif magic.startswith(b"PK\3\4"):
            with _only_table(path, raw) as member:
                yield member
        else:
            yield raw


def _only_table(path: Path, raw: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(raw)
    names = [name for name in archive.namelist() if not _CLUTTER.search(name)]
    if {"[Content_Types].xml", "content.xml"} & set(names):
        raise DataError(f"{path} is an office document. Name a workbook .xlsx or .ods.")
    tables = [name for name in names if name.lower().endswith(_TABLES)]
    tables = [name for name in tables if not re.search("(?i)readme|licen[cs]e", name)] or names
    if len(tables) != 1 or tables[0].lower().endswith((".xlsx", ".xls", ".ods", ".parquet")):
        raise DataError(
            f"{path} is an archive of {listed(names) or 'nothing'}, not of one text table. "
            "Unpack it, and name the file to read."
        )
    try:
        return archive.open(tables[0])
    except RuntimeError:
        raise DataError(
            f"{path} has a password or an unusual compression. Unpack it first."
        ) from None
