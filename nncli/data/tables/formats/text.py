"""A text file of any size, compression, encoding and line ends, as pieces of UTF-8."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np

from nncli.base.files import decode
from nncli.base.text import listed
from nncli.data.failures import reading
from nncli.errors import DataError

CHUNK_BYTES = 1 << 22
_FIRST_CHUNK_BYTES = 1 << 20
"""Small, since the first rows are read twice: to guess their types, and to use them."""
LONGEST_ROW = 1 << 25
_CLUTTER = re.compile(r"(^|/)(__MACOSX/|\._|\.DS_Store$|Thumbs\.db$|desktop\.ini$)|/$")
"""What an operating system adds to an archive, and folders."""
_TABLES = (".csv", ".tsv", ".txt", ".dat", ".data", ".arff", ".json", ".jsonl", ".ndjson")


class TextFile:
    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path, self._encoding = path, encoding
        # A pipe can be read only once.
        self._piped = None if path.is_file() else path.read_bytes()
        self._share_in_first_block = 1.0
        first = next(self._blocks(), b"")
        self.start = first[:4096].removeprefix(codecs.BOM_UTF8)
        """The first bytes, by which a format is known."""
        lines = first.count(b"\n") or first.count(b"\r")
        self.estimated_lines = lines / self._share_in_first_block

    def chunks(self, skipped_lines: int = 0, longest: int = LONGEST_ROW) -> Iterator[bytes]:
        """Whole lines, each ending in a line feed."""
        for chunk in self._whole_lines(longest):
            if not (self._encoding or chunk.isascii()):
                chunk = _as_utf8(chunk)
            if b"\r" in chunk:
                chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            *above, chunk = chunk.split(b"\n", skipped_lines)
            skipped_lines -= len(above)
            if chunk:
                yield chunk

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line that is not blank, with its number and without padding."""
        lines = (line for chunk in self.chunks() for line in chunk.decode().split("\n")[:-1])
        return ((at, line) for at, line in enumerate(map(str.strip, lines), 1) if line)

    def _whole_lines(self, longest: int) -> Iterator[bytes]:
        rest, blocks = bytearray(), self._blocks()
        for block in chain([next(blocks, b"").removeprefix(codecs.BOM_UTF8)], blocks):
            # A final CR may be half of a CRLF, so it waits for the next block.
            end = max(block.rfind(b"\n"), block.rfind(b"\r", 0, -1)) + 1
            if end:
                yield b"".join([rest, memoryview(block)[:end]])
                rest.clear()
            rest += block[end:]
            if len(rest) > longest:
                raise DataError(
                    f"{self.path} has a line of over {longest >> 20} MB. Is it a table?"
                )
        if rest:
            yield bytes(rest) + b"\n"

    def _blocks(self) -> Iterator[bytes]:
        """Blocks in which a line feed is one byte, as it is not in UTF-16."""
        blocks = self._raw_blocks()
        first = next(blocks, b"")
        if not (self._encoding or first[:4].isascii()) or first.startswith(b"\0"):
            from bs4.dammit import EncodingDetector

            self._encoding = self._encoding or EncodingDetector.strip_byte_order_mark(first)[1]
        blocks = chain([first], blocks)
        if self._encoding and not self._encoding.startswith("utf") and _is_utf8(first):
            # Most encodings would take any bytes, and garble these.
            raise DataError(f"{self.path} is UTF-8, not {self._encoding}. Remove data.encoding.")
        return self._transcoded(blocks, self._encoding) if self._encoding else blocks

    def _raw_blocks(self) -> Iterator[bytes]:
        with self.path.open("rb") if self._piped is None else io.BytesIO(self._piped) as raw:
            total = raw.seek(0, io.SEEK_END)
            raw.seek(0)
            with _unpacked(self.path, raw) as file:
                block = file.read(size := min(CHUNK_BYTES, _FIRST_CHUNK_BYTES))
                self._share_in_first_block = raw.tell() / total if len(block) == size else 1.0
                while block:
                    yield block
                    block, size = file.read(size), min(CHUNK_BYTES, 2 * size)

    def _transcoded(self, blocks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
        decoder, line = codecs.getincrementaldecoder(encoding)(), 1
        for block in chain(blocks, [b""]):
            state = decoder.getstate()
            try:
                text = decoder.decode(block, final=not block).encode()
            except UnicodeError as error:
                if isinstance(error, UnicodeDecodeError) and error.start:
                    decoder.setstate(state)
                    decoder.errors = "ignore"
                    before = decoder.decode(block[: error.start - len(error.object)])
                    line += before.count("\n") or before.count("\r")
                raise DataError(
                    f"{self.path}, line {line} is not {encoding} text. Mend that line, or name "
                    "the file's encoding with data.encoding."
                ) from None
            line += text.count(b"\n") or text.count(b"\r")
            yield text


def _is_utf8(block: bytes) -> bool:
    """Whether it is UTF-8, and more than ASCII."""
    try:
        return not codecs.getincrementaldecoder("utf-8")().decode(block).isascii()
    except UnicodeDecodeError:
        return False


def _as_utf8(chunk: bytes) -> bytes:
    data = np.frombuffer(chunk, np.uint8)
    # UTF-8 follows each lead byte with one of 10xxxxxx. This spares other text the slower checks.
    if np.any(data[np.flatnonzero(data[:-1] >= 0xC2) + 1] >> 6 == 0b10):
        if _is_utf8(chunk):
            return chunk
        if not chunk.decode(errors="ignore").isascii():
            # Line by line, so that a stray byte does not garble the UTF-8 around it.
            return "".join(map(decode, chunk.splitlines(keepends=True))).encode(errors="replace")
    return decode(chunk).encode(errors="replace")


@contextmanager
def _unpacked(path: Path, raw: IO[bytes]) -> Iterator[IO[bytes] | io.BufferedIOBase]:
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
