"""The `Rows` of a data set: encoded once where they fit in memory, else block by block."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from nncli.base.arrays import Array, stream
from nncli.base.text import listed
from nncli.data.concurrency import in_parallel
from nncli.data.encoding.encoder import Encoder
from nncli.data.encoding.schema import Encoding
from nncli.data.matrix import CACHE_CELLS, spans, stacked
from nncli.data.rows import Block
from nncli.data.source import Records, Source
from nncli.data.spelling import Lookup
from nncli.data.split.selection import Selection
from nncli.data.split.trained_rows import Generation, Hasher, RawRows, target_key
from nncli.errors import DataError

_BLOCK_CELLS = 1 << 19
_DISK_BLOCK_CELLS = 1 << 20
_TEXT_CELLS = 1 << 13
_LARGEST_EXPANDED_BYTES = 1 << 22
"""More bytes than this stay bytes, at a quarter of the memory, and are scaled per block."""


class EncodedStore:
    """Rows as the network takes them."""

    def __init__(self, whole: Block) -> None:
        self._whole = whole
        self.block_rows = max(1, _BLOCK_CELLS // whole.x.shape[1])

    def take(self, index: Array) -> Block:
        x, y, weight = self._whole
        return Block(x.take(index, 0), y.take(index, 0), None if weight is None else weight[index])


class RawStore:
    """Raw rows, encoded as they are taken."""

    def __init__(
        self, records: Records, source: Source, encoding: Encoding, dtype: str, mean_weight: float
    ) -> None:
        self._records, self._mean_weight, self._on_disk = records, mean_weight, source.on_disk
        self._encoding, self._encoder = encoding, Encoder(encoding, dtype)
        coded = [column for column in encoding.columns if column.is_coded]
        pairs = zip(source.features.values, coded, strict=True)
        self._levels = [_positions(values, column.levels) for values, column in pairs]
        self._classes = class_indices(source.target.labels, encoding)
        cells = _DISK_BLOCK_CELLS if source.on_disk else _BLOCK_CELLS
        self.block_rows = max(1, cells // max(records.width, 8))
        self._measures = None
        if (texts := records.texts) is not None:  # once, rather than in every epoch
            self.block_rows = max(1, cells // max(encoding.layout.columns, 8))
            groups = records.text_groups
            measures = (
                self._encoder.measures(texts[span], None if groups is None else groups[span])
                for span in spans(records.rows, texts.shape[1], _TEXT_CELLS)
            )
            self._measures = stacked(measures, source.on_disk, records.rows)
            self._records = records._replace(texts=None)

    def take(self, index: Array | slice) -> Block:
        return self._encode(self._raw(index), index)

    def prepared(self, as_bytes: bool, in_place: bool) -> tuple[Store, Generation]:
        """The store to train from and its rows' hashes, from one pass over the rows.

        `in_place` lets the raw numbers be overwritten, which can halve the memory.
        """
        rows, width = self._records.rows, self._records.width
        hasher = Hasher(self._encoding, as_bytes)
        count = min(rows, max(100, min(5000, 4 * CACHE_CELLS // width)))
        sample = np.sort(stream(0, "collisions").choice(rows, count, replace=False))
        collisions = hasher.collisions(self._raw(sample))
        is_bytes = self._records.numbers.dtype.itemsize == 1
        stays_raw = self._on_disk or (is_bytes and rows * width > _LARGEST_EXPANDED_BYTES)
        whole = [] if stays_raw else self._room(in_place)

        def prepare(span: slice) -> Array:
            hashes = hasher(raw := self._raw(span))
            for array, part in zip(whole, self._encode(raw, span) if whole else (), strict=False):
                array[span] = part
            return hashes

        hashes = in_parallel(prepare, spans(rows, width, 4 * CACHE_CELLS))
        hashed = Generation(
            stacked(hashes, self._on_disk, rows), target_key(self._encoding), collisions
        )
        return self if stays_raw else EncodedStore(Block(*whole)), hashed

    def _raw(self, index: Array | slice) -> RawRows:
        records = self._records
        numbers = records.numbers[index]
        y = numbers if records.y is None else records.y[index]
        y = self._classes[y] if len(self._classes) else y
        digests = None if records.digests is None else records.digests[index]
        return RawRows(numbers, records.recoded(index, self._levels), y, digests)

    def _encode(self, raw: RawRows, index: Array | slice) -> Block:
        encoder, weight = self._encoder, None
        if self._records.weight is not None:
            weight = (self._records.weight[index] / self._mean_weight).astype(encoder.dtype)
        measures = None if self._measures is None else self._measures[index]
        return Block(encoder.x(raw.numbers, raw.codes, measures), encoder.y(raw.y), weight)

    def _room(self, in_place: bool) -> list[Array]:
        """Unfilled arrays for the parts of one `Block` of all rows."""
        rows, numbers = self._records.rows, self._records.numbers
        shapes = (part for part in self.take(slice(0, 1)) if part is not None)
        whole = [np.empty((rows, *part.shape[1:]), part.dtype) for part in shapes]
        if in_place and isinstance(numbers, np.ndarray) and numbers.flags.carray:
            fits = (numbers.shape, numbers.dtype) == (whole[0].shape, whole[0].dtype)
            whole[0] = numbers if fits else whole[0]
        return whole


Store = EncodedStore | RawStore


def _positions(values: Sequence[str], levels: tuple[str, ...]) -> Array:
    """Each value's position among a model's levels, and last that of an unlisted value."""
    return np.array([*map(Lookup(levels), values), len(levels)], np.int32)


def class_indices(labels: Sequence[str], encoding: Encoding) -> Array:
    indices = _positions(labels, encoding.classes)[:-1]
    if new := np.flatnonzero(indices == len(encoding.classes)).tolist():
        raise DataError(
            f"The data has the class {listed(labels[at] for at in new)}, and the model only "
            f"{listed(encoding.classes)}. Remove those rows, or train a new model."
        )
    return indices


class Part:
    """Some rows of a store. This is the one implementation of `Rows`."""

    def __init__(self, store: Store, selection: Selection) -> None:
        self._store, self._selection = store, selection

    def __len__(self) -> int:
        return len(self._selection)

    def blocks(self, multiple: int = 1, rng: np.random.Generator | None = None) -> Iterator[Block]:
        size = max(1, self._store.block_rows // multiple) * multiple
        return map(self._store.take, self._selection.pieces(size, rng))

    def sample(self, count: int, rng: np.random.Generator) -> Block:
        return self._store.take(self._selection.sample(count, rng))

    def marks(self) -> Array:
        """Whether each row of the store, up to the last of these, is one of them."""
        pieces = partial(self._selection.pieces, 1 << 16)
        marks = np.zeros(1 + max(piece.max() for piece in pieces()), bool)
        for piece in pieces():
            marks[piece] = True
        return marks
