"""Finding the rows that must stay on one side of a split."""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from nncli.base.arrays import Array
from nncli.base.text import counted, quoted
from nncli.data.concurrency import in_parallel
from nncli.data.matrix import distinct, spans
from nncli.data.source import Records, Source

_LARGEST_GROUP = 0.2
"""Ids that chain more than this share of the rows together do not mark out individuals."""
_FEW_VALUES = 32


def mixed(words: Array) -> Array:
    """SplitMix64's finaliser: every bit of the result depends on every bit of the word."""
    words = (words ^ words >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ words >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(words ^ words >> np.uint64(31))


def row_hashes(block: Array) -> Array:
    """64 bits per row, equal for equal rows."""
    raw = np.ascontiguousarray(block).view(np.uint8)
    if padding := -raw.shape[1] % 8:
        raw = np.pad(raw, ((0, 0), (0, padding)))
    words = raw.view(np.uint64)
    factors = mixed(np.arange(1, words.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
    # A product only carries upwards, and round floats have all their bits at the top.
    folded = words >> np.uint64(32)
    folded ^= words
    return mixed(np.einsum("ij,j->i", folded, factors))


def feature_hashes(records: Records, rows: slice) -> Array:
    hashes = row_hashes(records.numbers[rows])
    if records.digests is not None:
        hashes ^= records.digests[rows]
    return hashes if records.codes is None else mixed(hashes) ^ row_hashes(records.codes[rows])


def repeats_by_chance(records: Records) -> bool:
    """Whether the features allow so few different rows that repeats are no copies."""
    if records.digests is not None or records.width > math.log2(records.rows + 1) + 8:
        return False
    features = records.features(np.arange(0, records.rows, 1 + records.rows // 5000))
    counts = [len(distinct(column)) for column in features.T]
    amounts = counts[: records.numbers.shape[1]]
    return max(amounts, default=0) <= _FEW_VALUES and math.prod(counts) <= records.rows


class Groups(NamedTuple):
    first: Array
    """For each row, the first row of its group."""
    keys: list[int]
    """The positions of the keys that the groups respect."""
    parts_copies: bool
    """Whether copies of one row may be in different groups."""
    notes: list[str]


def group_rows(source: Source) -> Groups:
    """Join the rows of one group, of one id, with the same text, or with the same features."""
    records, kept, notes = source.main, [], []
    group, largest = np.arange(records.rows), max(10, _LARGEST_GROUP * records.rows)
    keys = np.empty((records.rows, 0)) if records.keys is None else records.keys[:]
    for at, (name, key) in enumerate(zip(source.keys, keys.T, strict=True)):
        joined = _joined(group, _first_alike(key))
        if name == source.config.group or np.bincount(joined).max() <= largest:
            group = joined
            kept.append(at)
            notes.append(f"Rows with the same {quoted(name)} stay on one side of the split.")
        elif not source.config.group:
            notes.append(
                f"{quoted(name)} links too many rows to keep them together. "
                "To split by it all the same, set data.group."
            )
    if records.digests is not None:
        joined = _joined(group, _first_with_text(records.digests[:]))
        if np.any(joined != group) and np.bincount(joined).max() <= largest:
            group = joined
            notes.append("Rows with the same text stay on one side of the split.")
    if repeats_by_chance(records):
        return Groups(group, kept, False, notes)
    # Repeats may link one id to the next until nothing is left to hold out.
    largest = max(largest, np.bincount(group).max()) if kept else records.rows
    for hashes in _loose_then_strict(records):
        first = _first_alike(hashes)
        if not (repeats := np.count_nonzero(first != np.arange(records.rows))):
            return Groups(group, kept, False, notes)
        if np.bincount(joined := _joined(group, first)).max() <= largest:
            notes.append(
                f"Kept {counted(int(repeats), 'repeated row')} on the same side of the split as "
                "the first copy."
            )
            return Groups(joined, kept, False, notes)
    return Groups(group, kept, True, notes)


def _loose_then_strict(records: Records) -> Iterator[Array]:
    """Hashes of the features, and then of the features with the target."""
    words = -(-records.width * records.numbers.dtype.itemsize // 8)
    blocks = in_parallel(partial(feature_hashes, records), spans(records.rows, words, 1 << 17))
    yield (hashes := np.concatenate(list(blocks)))
    if records.y is not None:
        yield mixed(hashes) ^ row_hashes(records.y[:].reshape(records.rows, -1))


def _first_alike(key: Array) -> Array:
    """For each row, the first row with its key. A missing key is like no other."""
    ordered = np.sort(key)
    if not np.any(ordered[1:] == ordered[:-1]):
        return np.arange(len(key))
    order = np.argsort(key)
    is_new = np.concatenate([[True], ordered[1:] != ordered[:-1]])
    first = np.empty(len(key), np.intp)
    first[order] = np.minimum.reduceat(order, np.flatnonzero(is_new))[np.cumsum(is_new) - 1]
    return first


def _first_with_text(digests: Array) -> Array:
    """As `_first_alike`, but for blanks and phrases so common that new rows will have them too."""
    first = _first_alike(digests)
    is_common = np.bincount(first)[first] > max(10, len(first) // 100)
    return np.where(is_common, np.arange(len(first)), first)


def _joined(group: Array, other: Array) -> Array:
    """The connected components of two groupings, each given as every row's first row."""
    root = group.copy()
    while np.any(apart := root != root[other]):
        ours, theirs = root[apart], root[other[apart]]
        np.minimum.at(root, np.maximum(ours, theirs), np.minimum(ours, theirs))
        while not np.array_equal(above := root[root], root):
            root = above
    return root
