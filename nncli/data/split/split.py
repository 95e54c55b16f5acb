"""Splitting rows into training, validation and test parts.

Every row gets a slot, shared by the rows that must stay together. The slots stand in an order in
which any stretch is a fair sample (or, by time, with the latest first), so every part, fold and
rotation is a stretch of slots.
"""

import numpy as np

from nncli.base.arrays import Array, stream
from nncli.data.matrix import spans
from nncli.data.source import Source
from nncli.data.split.groups import (
    Groups,
    feature_hashes,
    group_rows,
    mixed,
    repeats_by_chance,
    row_hashes,
)
from nncli.data.split.selection import DiskSelection, MemorySelection, Selection
from nncli.errors import DataError

_DISK_SLOTS = 2**16 - 1
_REGRESSION_STRATA = 10


class Split:
    def __init__(
        self, source: Source, seed: int, fold: int | None = None, unused: Array | None = None
    ) -> None:
        """The `unused` rows are in no part."""
        config, self._on_disk = source.config, source.on_disk
        test, validation = (
            share if isinstance(share, float) and role not in source.held_out else 0.0
            for role, share in (("test", config.test), ("validation", config.validation))
        )
        groups = None
        if not (test or validation or config.folds):
            self._slots = np.zeros(source.main.rows, np.uint8)
        elif config.time_column:
            self._slots = _slots_by_time(source)
        elif source.on_disk:
            has_groups = source.keys or source.main.digests is not None
            groups = group_rows(source) if has_groups else None
            self._slots = _slots_by_hash(source, seed, groups)
        else:
            groups = group_rows(source)
            self._slots = _stratified_slots(source, seed, groups.first)
        self.parts_copies = bool(groups and groups.parts_copies)
        self.notes = groups.notes if groups else []
        self._always_trains = int(self._slots.max()) + 1
        self._count()
        self._test, self._rest = self._cut(np.flatnonzero(self._sizes), test * source.main.rows)
        validation_rows = validation * source.main.rows
        if (config.folds or 0) > len(self._rest):
            raise DataError(
                f"{len(self._rest):,} separate rows or groups cannot give {config.folds} folds. "
                "Lower data.folds."
            )
        if fold is not None:
            self._test, self._rest = self._fold(fold, config.folds or 0)
            validation_rows = validation * self._sizes[self._rest].sum()
        self._validation, training = self._cut(self._rest, validation_rows)
        self._window = validation_rows
        if source.target.task == "classification" and not config.time_column:
            self._train_every_class(source, training)
        if unused is not None:
            self._slots = self._slots.astype(np.int32)
            self._slots[unused] = self._always_trains + 1
            self._count()
        self.test = self._selection(self._test)
        self.rotates = not config.time_column and self._sizes[self._validation].any()

    def parts(self, member: int = 0) -> tuple[Selection, Selection | None]:
        """The training and validation rows, with validation moved on by `member` windows."""
        validation = self._validation
        if member:
            ends = np.cumsum(self._sizes[self._rest])
            start, stop = (
                _nearest(ends, step * self._window % ends[-1]) for step in (member, member + 1)
            )
            length = np.clip((stop - start) % len(ends), 1, len(ends) - 1)
            validation = np.roll(self._rest, -start)[:length]
            if not self._sizes[validation].any():
                validation = self._validation
        others = np.zeros(len(self._sizes), bool)
        others[self._rest] = others[self._always_trains] = True
        others[validation] = False
        training = self._selection(np.flatnonzero(others))
        assert training is not None
        return training, self._selection(validation)

    def _count(self) -> None:
        self._sizes = np.zeros(self._always_trains + 2, np.int64)
        for span in spans(len(self._slots), 1, cells=1 << 20):
            self._sizes += np.bincount(self._slots[span], minlength=len(self._sizes))

    def _cut(self, slots: Array, rows: float) -> tuple[Array, Array]:
        """The first slots, with about `rows` rows but never none or all; and the others."""
        length = max(1, _nearest(np.cumsum(self._sizes[slots]), rows)) if rows else 0
        length = min(length, len(slots) - 1)
        return slots[:length], slots[length:]

    def _fold(self, fold: int, folds: int) -> tuple[Array, Array]:
        slots = self._rest
        ends, start, stop = np.cumsum(self._sizes[slots]), 0, 0
        for done in range(1, fold + 2):
            even = _nearest(ends, ends[-1] * done / folds)
            start, stop = stop, min(max(even, stop + 1), len(slots) - (folds - done))
        return slots[start:stop], np.concatenate([slots[stop:], slots[:start]])

    def _train_every_class(self, source: Source, training: Array) -> None:
        """Move a group of each class that has no training row, or no other group, to training."""
        y, classes = source.main.y, len(source.target.labels)
        assert y is not None
        trains = np.zeros(len(self._sizes), bool)
        trains[training] = True
        trained = np.zeros(classes, bool)
        first, last = np.full(classes, len(trains)), np.full(classes, -1)
        for span in spans(len(self._slots), 1):
            labels, slots = y[span], self._slots[span].astype(np.int64)
            trained[labels[trains[slots]]] = True
            np.minimum.at(first, labels, slots)
            np.maximum.at(last, labels, slots)
        if len(moved := last[(last >= 0) & (~trained | (first == last))]):
            is_moved = np.bincount(moved, minlength=len(trains)) > 0
            self._slots[is_moved[self._slots]] = self._always_trains
            self._count()

    def _selection(self, slots: Array) -> Selection | None:
        if not (count := int(self._sizes[slots].sum())):
            return None
        chosen = np.zeros(len(self._sizes), bool)
        chosen[slots] = True
        if self._on_disk:
            return DiskSelection(len(self._slots), count, self._slots, chosen)
        return MemorySelection(np.flatnonzero(chosen[self._slots]))


def validation_rows(source: Source, seed: int) -> Selection | None:
    """The rows of `source.main` that validate under this seed."""
    return Split(source, seed).parts()[1]


def _nearest(ends: Array, rows: float) -> int:
    """How many slots come closest to holding `rows` rows."""
    return int(np.argmin(np.abs(np.concatenate([[0], ends]) - rows)))


def _stratified_slots(source: Source, seed: int, group: Array) -> Array:
    """Shuffle each class's groups, and interleave the classes evenly."""
    sizes = np.bincount(group)
    firsts = stream(seed, "split").permutation(np.flatnonzero(sizes))
    strata = _strata(source)[firsts]
    firsts = firsts[np.argsort(strata, kind="stable")]
    places = []
    for members in np.split(sizes[firsts], np.cumsum(np.bincount(strata))[:-1]):
        places.append((np.cumsum(members) - members / 2) / max(1, members.sum()))
    slot = np.empty(len(sizes), np.int32)
    slot[firsts[np.argsort(np.concatenate(places), kind="stable")]] = np.arange(len(firsts))
    slots: Array = slot[group]
    return slots


def _strata(source: Source) -> Array:
    rows = source.main.rows
    if source.main.y is None:
        return np.zeros(rows, np.uint16)
    y = source.main.y[:]
    if source.target.task == "classification":
        return y.astype(np.uint16)
    if source.target.task == "multilabel":  # a row goes by its rarest label
        by_rarity = y[:, np.argsort(y.sum(axis=0), kind="stable")]
        rarest: Array = np.column_stack([by_rarity, np.ones(rows)]).argmax(axis=1)
        return rarest.astype(np.uint16)
    count = min(_REGRESSION_STRATA, 1 + rows // 50)
    edges = np.sort(y[:, 0])[np.arange(1, count) * rows // count]
    return np.searchsorted(edges, y[:, 0]).astype(np.uint16)


def _slots_by_time(source: Source) -> Array:
    keys, rows = source.main.keys, source.main.rows
    assert keys is not None
    times = np.unique(keys[np.arange(0, rows, 1 + rows // _DISK_SLOTS if source.on_disk else 1)])
    slots = np.empty(rows, np.uint16 if source.on_disk else np.int32)
    for span in spans(rows, 1):
        slots[span] = np.searchsorted(-times[:0:-1], -keys[span][:, 0])
    return slots


def _slots_by_hash(source: Source, seed: int, groups: Groups | None) -> Array:
    """On disk, a row's slot follows from its group or its features alone: 2 bytes per row."""
    records = source.main
    salt = stream(seed, "split").integers(2**63, dtype=np.uint64)
    by_position = repeats_by_chance(records)
    slots = np.empty(records.rows, np.uint16)
    for span in spans(records.rows, records.width, cells=1 << 18):
        position = np.arange(span.start, span.stop, dtype=np.uint64)
        hashes = position if by_position else feature_hashes(records, span)
        if records.keys is not None and groups and groups.keys:
            key = records.keys[span][:, groups.keys[:1]]
            hashes = np.where(np.isnan(key[:, 0]), hashes, row_hashes(key))
        slots[span] = mixed(hashes ^ salt) % np.uint64(_DISK_SLOTS)
    return slots[groups.first] if groups else slots
