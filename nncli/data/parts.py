"""The `Rows` of a data set: encoded once where they fit in memory, else block by block."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from nncli.arrays import Array
from nncli.data.concurrency import in_parallel
from nncli.data.encoder import Encoder
from nncli.data.encoding import Encoding
from nncli.data.matrix import CACHE_CELLS, spans
from nncli.data.rows import Block
from nncli.data.selection import Selection
from nncli.data.source import Records, Source
from nncli.data.spelling import Lookup, listed
from nncli.errors import DataError

_BLOCK_CELLS = 1 << 19
_DISK_BLOCK_CELLS = 1 << 20


class Encoded:
    """Rows as the network takes them."""

    def __init__(self, whole: Block) -> None:
        self._whole = whole
        self.block_rows = max(1, _BLOCK_CELLS // whole.x.shape[1])

    def take(self, index: Array) -> Block:
        x, y, weight = self._whole
        return Block(x.take(index, 0), y.take(index, 0), None if weight is None else weight[index])


class Raw:
    """Raw rows, encoded as they are taken."""

    def __init__(
        self, records: Records, source: Source, encoding: Encoding, dtype: str, mean_weight: float
    ) -> None:
        self._records, self._mean_weight = records, mean_weight
        self._encoder = Encoder(encoding, dtype)
        self._levels = [
            _positions(values, column.levels)
            for values, column in zip(
                source.values, (c for c in encoding.columns if c.is_coded), strict=True
            )
        ]
        self._classes = class_indices(source.labels, encoding)
        cells = _DISK_BLOCK_CELLS if source.on_disk else _BLOCK_CELLS
        self.block_rows = max(1, cells // max(records.width, 8))

    def take(self, index: Array | slice) -> Block:
        records, encoder = self._records, self._encoder
        numbers, codes, weight = records.numbers[index], None, None
        if records.codes is not None:
            columns = zip(self._levels, records.codes[index].T, strict=True)
            codes = np.array([levels.take(column) for levels, column in columns]).T
        y = numbers if records.y is None else records.y[index]
        if records.weight is not None:
            weight = (records.weight[index] / self._mean_weight).astype(encoder.dtype)
        y = encoder.y(self._classes[y] if len(self._classes) else y)
        return Block(encoder.x(numbers, codes), y, weight)

    def encoded(self, in_place: bool) -> Encoded:
        """`in_place` lets the raw numbers be overwritten, which can halve the memory."""
        rows, numbers = self._records.rows, self._records.numbers
        shapes = (part for part in self.take(slice(0, 1)) if part is not None)
        whole = [np.empty((rows, *part.shape[1:]), part.dtype) for part in shapes]
        if in_place and isinstance(numbers, np.ndarray) and numbers.flags.carray:
            fits = (numbers.shape, numbers.dtype) == (whole[0].shape, whole[0].dtype)
            whole[0] = numbers if fits else whole[0]

        def encode(span: slice) -> None:
            for array, part in zip(whole, self.take(span), strict=False):
                array[span] = part

        in_parallel(encode, spans(rows, self._records.width, cells=4 * CACHE_CELLS))
        return Encoded(Block(*whole))


def _positions(values: list[str], levels: tuple[str, ...]) -> Array:
    """Each value's position among a model's levels, and last that of an unlisted value."""
    return np.array([*map(Lookup(levels), values), len(levels)], np.int32)


def class_indices(labels: list[str], encoding: Encoding) -> Array:
    indices = _positions(labels, encoding.classes)[:-1]
    if len(new := np.flatnonzero(indices == len(encoding.classes))):
        raise DataError(
            f"The data has the class {listed(labels[at] for at in new)}, and the model only "
            f"{listed(encoding.classes)}. Remove those rows, or train a new model."
        )
    return indices


class Part:
    """Some rows of a store. This is the one implementation of `Rows`."""

    def __init__(self, store: Encoded | Raw, selection: Selection) -> None:
        self._store, self._selection = store, selection

    def __len__(self) -> int:
        return len(self._selection)

    def blocks(self, multiple: int = 1, rng: np.random.Generator | None = None) -> Iterator[Block]:
        size = max(1, self._store.block_rows // multiple) * multiple
        return map(self._store.take, self._selection.pieces(size, rng))

    def sample(self, count: int, rng: np.random.Generator) -> Block:
        return self._store.take(self._selection.sample(count, rng))
