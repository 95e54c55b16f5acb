"""Cells of text that are fetched by index, from memory or from disk."""

import numpy as np

from nncli.base.arrays import Array
from nncli.data.matrix import Matrix, Spool


class TextSpool(Spool):
    """For (rows, columns) blocks of strings without NUL, which parts them on disk."""

    def __init__(self, on_disk: bool, expected_rows: float) -> None:
        super().__init__(on_disk, 0)
        self._blocks: list[Array] = []
        self._ends, self._width = [(0, 0)], 0

    def add(self, block: Array) -> None:
        if not self._path:
            self._blocks.append(block)
        elif len(block):
            super().add(np.frombuffer("\0".join(block.ravel()).encode() + b"\0", np.uint8))
            self._ends.append((self._ends[-1][0] + len(block), self._rows))
            self._width = block.shape[1]

    def matrix(self) -> Matrix | None:
        if self._blocks:
            return np.concatenate(self._blocks)
        encoded = super().matrix()
        return None if encoded is None else _DiskTexts(encoded, np.array(self._ends), self._width)


class _DiskTexts:
    """It decodes whole blocks and keeps the last, so ask for many rows at once, or in order."""

    def __init__(self, encoded: Matrix, ends: Array, width: int) -> None:
        self._encoded, (self._rows, self._bytes) = encoded, ends.T
        self.shape, self.dtype = (int(self._rows[-1]), width), np.dtype(object)
        self._last: tuple[int, Array] = -1, np.empty(0, object)

    def __getitem__(self, rows: slice | Array) -> Array:
        index = np.arange(*rows.indices(self.shape[0])) if isinstance(rows, slice) else rows
        out = np.empty((len(index), self.shape[1]), object)
        blocks = self._rows.searchsorted(index, "right") - 1
        for block in set(blocks.tolist()):
            out[blocks == block] = self._cells(block)[index[blocks == block] - self._rows[block]]
        return out

    def _cells(self, block: int) -> Array:
        number, cells = self._last
        if number != block:
            text = self._encoded[slice(*self._bytes[block : block + 2])].tobytes().decode()
            cells = np.array(text.split("\0")[:-1], object).reshape(-1, self.shape[1])
            self._last = block, cells
        return cells
