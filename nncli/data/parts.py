"""The `Rows` of a data set: encoded once where they fit in memory, else block by block."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

import numpy as np

from nncli.base.arrays import Array, stream
from nncli.base.text import listed
from nncli.data.concurrency import in_parallel
from nncli.data.encoding.encoder import Encoder
from nncli.data.encoding.schema import Encoding
from nncli.data.matrix import CACHE_CELLS, Spool, spans
from nncli.data.rows import Block
from nncli.data.source import Records, Source
from nncli.data.spelling import Lookup
from nncli.data.split.selection import Selection
from nncli.data.split.trained_rows import Generation, Hasher, RawRows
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
        self._records, self._mean_weight, self._on_disk = records, mean_weight, source.on_disk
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

    def raw(self, index: Array | slice) -> RawRows:
        records = self._records
        numbers, codes = records.numbers[index], None
        if records.codes is not None:
            columns = zip(self._levels, records.codes[index].T, strict=True)
            codes = np.array([levels.take(column) for levels, column in columns]).T
        y = numbers if records.y is None else records.y[index]
        return RawRows(numbers, codes, self._classes[y] if len(self._classes) else y)

    def take(self, index: Array | slice) -> Block:
        (numbers, codes, y), encoder, weight = self.raw(index), self._encoder, None
        if self._records.weight is not None:
            weight = (self._records.weight[index] / self._mean_weight).astype(encoder.dtype)
        return Block(encoder.x(numbers, codes), encoder.y(y), weight)

    def generation(self, hasher: Hasher, target: str) -> Generation:
        """All these rows, as if a model had trained on them."""
        rows, width = self._records.rows, self._records.width
        spool, pieces = Spool(self._on_disk, rows), spans(rows, width, 4 * CACHE_CELLS)
        while some := list(islice(pieces, 64)):
            for hashes in in_parallel(lambda span: hasher(self.raw(span)), some):
                spool.add(hashes)
        count = min(rows, max(100, min(5000, 4 * CACHE_CELLS // width)))
        sample = self.raw(np.sort(stream(0, "collisions").choice(rows, count, replace=False)))
        matrix = spool.matrix()
        assert matrix is not None
        return Generation(matrix, target, hasher.collisions(sample))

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
