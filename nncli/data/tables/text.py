"""A text file of any size, encoding and line ends, as pieces of UTF-8."""

from __future__ import annotations

import codecs
import gzip
import zlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from nncli.errors import DataError
from nncli.files import decode

CHUNK_BYTES = 1 << 22
_FIRST_CHUNK_BYTES = 1 << 20
"""Small, since the first rows are read twice: to guess their types, and to use them."""
LONGEST_ROW = 1 << 25


class TextFile:
    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path, self._encoding = path, encoding
        # A pipe can be read only once.
        self._piped = None if path.is_file() else path.read_bytes()
        self.share_in_first_chunk = 1.0

    def chunks(self) -> Iterator[bytes]:
        """Whole lines, each ending in a line feed."""
        rest = b""
        try:
            for block in self._narrow_blocks():
                # A final CR may be half of a CRLF, so it waits for the next block.
                end = max(block.rfind(b"\n"), block.rfind(b"\r", 0, -1)) + 1
                if end:
                    yield self._as_utf8(b"".join([rest, memoryview(block)[:end]]))
                rest = block[end:] if end else rest + block
                if len(rest) > LONGEST_ROW:
                    raise DataError(
                        f"{self.path} has a line of over {LONGEST_ROW >> 20} MB. Is it a table?"
                    )
        except (OSError, EOFError, zlib.error, UnicodeError) as error:
            raise DataError(f"Cannot read {self.path}: {error}. Save or fetch it again.") from None
        if rest:
            yield self._as_utf8(rest + b"\n")

    def _blocks(self) -> Iterator[bytes]:
        if self._piped is not None:
            starts = range(0, len(self._piped), CHUNK_BYTES)
            yield from (self._piped[start : start + CHUNK_BYTES] for start in starts)
            return
        with self.path.open("rb") as raw:
            file = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
            block = file.read(size := min(CHUNK_BYTES, _FIRST_CHUNK_BYTES))
            self.share_in_first_chunk = raw.tell() / max(1, self.path.stat().st_size)
            while block:
                yield block
                block, size = file.read(size), min(CHUNK_BYTES, 2 * size)

    def _narrow_blocks(self) -> Iterator[bytes]:
        """Blocks in which a line feed is one byte, as it is not in UTF-16."""
        blocks = self._blocks()
        first = next(blocks, b"")
        codec = "utf-16" if first[:2] in (codecs.BOM_LE, codecs.BOM_BE) else self._encoding
        if codec and codec.startswith(("utf-16", "utf-32")) and b"\0" in first:
            return map(str.encode, codecs.iterdecode(chain([first], blocks), codec))
        return chain([first.removeprefix(codecs.BOM_UTF8)], blocks)

    def _as_utf8(self, chunk: bytes) -> bytes:
        if not chunk.isascii():
            chunk = decode(chunk, self._encoding or "windows-1252").encode(errors="replace")
        return chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in chunk else chunk
