"""From a config to rows that a network can train on."""

from __future__ import annotations

import copy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from nncli.base.arrays import Array
from nncli.base.text import quoted
from nncli.data.arrays.files import holds_arrays
from nncli.data.arrays.reading import array_source
from nncli.data.config import DataConfig
from nncli.data.encoding.encoder import Encoder
from nncli.data.encoding.fitting import fit_encoding, same_targets, with_features_of
from nncli.data.encoding.schema import Encoding
from nncli.data.fingerprint import check_file, fingerprints
from nncli.data.matrix import Spool, spans
from nncli.data.parts import Encoded, Part, Raw, class_indices
from nncli.data.rows import PARTS, Rows, TargetScaling
from nncli.data.source import Records, Source
from nncli.data.split.leaks import find_leaks, score_caveat
from nncli.data.split.selection import Selection, everything, without
from nncli.data.split.split import Split
from nncli.data.split.trained_rows import (
    UNKNOWN,
    Generation,
    Hasher,
    Recogniser,
    TrainedRows,
    target_key,
)
from nncli.errors import DataError

__all__ = ["Dataset", "Source", "load_dataset", "read_source"]

_LARGEST_EXPANDED_BYTES = 1 << 22
"""More bytes than this stay bytes, at a quarter of the memory, and are scaled per block."""


def read_source(config: DataConfig, encoding: Encoding | None = None) -> Source:
    """Read and type the data; with `encoding`, as that model's columns."""
    paths = config.paths()
    for path in paths.values():
        check_file(path)
    with ThreadPoolExecutor(1) as pool:  # hashing releases the interpreter, so it runs alongside
        digests = pool.submit(fingerprints, config)
        if config.path is None or holds_arrays(config.path):
            source = array_source(config)
        else:
            from nncli.data.tables.table_source import table_source

            source = table_source(config, encoding)
        source.fingerprint = digests.result()
    for role, records in {"path": source.main, **source.held_out}.items():
        if not records.rows:
            raise DataError(f"{paths.get(role, config.path)} has no row with a target.")
    return source


def load_dataset(
    config: DataConfig,
    seed: int,
    *,
    auto_preprocess: str = "standard",
    scale_target: TargetScaling = "standard",
    dtype: str = "float32",
    fold: int | None = None,
    encoding: Encoding | None = None,
    source: Source | None = None,
    inherited: TrainedRows | None = None,
) -> Dataset:
    """Split the data, and fit the preprocessing on its training rows unless `encoding` is given.

    Of `encoding`, the part about the target is fitted anew if the task, target or classes are new.
    A `source` saves reading again. Of `config`, only `preprocess` and `split_seed` then count.
    `inherited` are the rows of the model that is being fine-tuned.
    """
    is_own, source = source is None, source or read_source(config, encoding)
    notes, preprocess = list(source.notes), str(config.preprocess)
    if preprocess == "auto":
        preprocess = "pixels" if source.is_image else auto_preprocess
    split = Split(source, seed if config.split_seed is None else config.split_seed, fold, notes)
    if encoding is None or not same_targets(encoding, source):
        fitted = fit_encoding(source, split.parts()[0], preprocess, scale_target, notes)
        encoding = fitted if encoding is None else with_features_of(encoding, fitted)
    resolved = source.config.replace(
        task=source.task,
        split_seed=config.split_seed,
        preprocess=preprocess,
        positive=encoding.positive_class,
        stream=source.on_disk,
        time=source.config.time_column or False,
    )
    if not (inherited and inherited.generations):
        as_bytes = source.main.numbers.dtype == np.uint8
        inherited = (inherited or TrainedRows())._replace(as_bytes=as_bytes)
    return Dataset(
        resolved, encoding, source, split, dtype, fold is not None, notes, is_own, inherited
    )


class Dataset:
    """Encoded rows in three parts, with what was learnt and noticed on the way."""

    def __init__(
        self,
        config: DataConfig,
        encoding: Encoding,
        source: Source,
        split: Split,
        dtype: str,
        is_fold: bool,
        notes: list[str],
        uses_up_source: bool,
        inherited: TrainedRows,
    ) -> None:
        self.config, self.encoding, self.notes = config, encoding, notes
        self.fingerprint, self.rows = source.fingerprint, source.main.rows
        self.inherited, self._on_disk = inherited, source.on_disk
        train, validation = split.parts()
        self.leaks_by_column = find_leaks(source, train)
        self.leaks = list(self.leaks_by_column.values())
        self.target_range, self.target_mean = _target_summary(source, train, encoding)
        mean_weight = _mean_weight(source.main, train)

        hasher = Hasher(encoding, inherited.as_bytes)

        def store(records: Records) -> tuple[Encoded | Raw, Generation]:
            raw = Raw(records, source, encoding, dtype, mean_weight)
            hashed = raw.generation(hasher, target_key(encoding))  # encoding may overwrite them
            is_bytes = records.numbers.dtype.itemsize == 1
            is_large = records.rows * records.width > _LARGEST_EXPANDED_BYTES
            stays_raw = source.on_disk or (is_bytes and is_large)
            return raw if stays_raw else raw.encoded(uses_up_source), hashed

        self._split, (self._store, self._hashed) = split, store(source.main)
        self.train: Rows = Part(self._store, train)
        self.left_out: list[str] = []
        """A sentence for each held-out part that had rows which the model trains on."""
        copied = (self._subset([train]),) if split.parts_copies else ()
        earlier = (*inherited.generations, *copied) if len(train) < self.rows else ()
        is_trained = self._matches(earlier, self._hashed)
        # Other windows would hold rows that were trained on.
        self.rotates = bool(split.rotates) and is_trained is None
        parts: dict[str, Rows | None] = {}
        for role, rows in (("validation", validation), ("test", split.test)):
            stored, marks = self._store, is_trained
            if role in source.held_out and not (is_fold and role == "test"):
                stored, hashed = store(source.held_out[role])
                rows = everything(source.held_out[role].rows, source.on_disk)
                marks = self._matches((*inherited.generations, self._hashed), hashed)
            if rows is None and (share := getattr(config, role)) and not isinstance(share, Path):
                key = config.time_column or config.group
                units = f"values of {quoted(key)}" if key else "rows"
                notes.append(f"There are too few {units} to hold any out for {role}.")
            if rows is not None and marks is not None:
                rows = self._new_rows(role, rows, marks, is_last=role == "test" or not config.test)
            parts[role] = None if rows is None else Part(stored, rows)
        self.validation, self.test = parts["validation"], parts["test"]

    @property
    def caveats(self) -> list[str]:
        """What must be said beside any score of the held-out rows."""
        is_unsure = not self.inherited.is_complete and len(self.parts()) > 1
        return [*map(score_caveat, self.leaks), *self.left_out, *([UNKNOWN] if is_unsure else [])]

    def with_unknown_rows(self) -> Dataset:
        """A copy for a model that may have trained on other rows than these."""
        marked = copy.copy(self)
        marked.inherited = self.inherited._replace(is_complete=False)
        return marked

    def trained_rows(self, members: int) -> TrainedRows:
        """The rows that an ensemble of this size trains on, after the inherited ones."""
        train, validation = self._split.parts()
        rotated = [validation] if validation is not None and self.rotates and members > 1 else []
        return self.inherited.plus(self._subset([train, *rotated]))

    def parts(self) -> dict[str, Rows]:
        """The parts that have rows."""
        return {part: rows for part in PARTS if (rows := getattr(self, part)) is not None}

    def rotation(self, member: int) -> tuple[Rows, Rows | None]:
        """An ensemble member's training and validation rows: each validates on the next window."""
        if not (member and self.rotates):
            return self.train, self.validation
        train, validation = self._split.parts(member)
        return Part(self._store, train), self._part(validation)

    def _subset(self, selections: list[Selection]) -> Generation:
        spool = Spool(self._on_disk, sum(map(len, selections)))
        for selection in selections:
            for piece in selection.pieces(1 << 16):
                spool.add(self._hashed.hashes[piece])
        hashes = spool.matrix()
        assert hashes is not None
        return self._hashed._replace(hashes=hashes)

    def _matches(self, trained: tuple[Generation, ...], rows: Generation) -> Array | None:
        """Which of `rows` were trained on; None if no more match than would by chance."""
        if not trained:
            return None
        recogniser, count = Recogniser(trained, self.encoding), rows.hashes.shape[0]
        found = np.concatenate([recogniser.matches(rows.hashes[span]) for span in spans(count, 1)])
        return None if recogniser.is_chance(int(found.sum()), count) else found

    def _new_rows(
        self, role: str, rows: Selection, is_trained: Array, is_last: bool
    ) -> Selection | None:
        new = without(rows, is_trained)
        why = "also in data.path"
        if self.inherited.generations:
            why = "known to the model from earlier training"
        if new is None and is_last:
            raise DataError(
                f"All {len(rows):,} {role} rows are {why}, so none is left to score. "
                f"Set data.{role} to a file of new rows, or to 0."
            )
        if count := len(rows) - len(new or ()):
            self.left_out.append(
                f"Left out {count:,} of the {len(rows):,} {role} rows, which are {why}."
            )
        return new

    def _part(self, selection: Selection | None) -> Rows | None:
        return None if selection is None else Part(self._store, selection)


def _mean_weight(records: Records, train: Selection) -> float:
    if records.weight is None:
        return 1.0
    total = sum(float(records.weight[piece].sum()) for piece in train.pieces(1 << 16))
    if not total:
        raise DataError("Every training row has a weight of 0. Check data.weight.")
    return total / len(train)


def _target_summary(
    source: Source, train: Selection, encoding: Encoding
) -> tuple[tuple[float, float], Array]:
    """The range of y as the network sees it, and the class shares or each column's mean."""
    raw = source.main.numbers if source.main.y is None else source.main.y
    pieces = train.pieces(max(1, (1 << 17) // len(encoding.targets)))
    if classes := len(encoding.classes):
        index = class_indices(source.labels, encoding)
        counts = sum(np.bincount(index[raw[piece]], minlength=classes) for piece in pieces)
        return (0.0, classes - 1.0), np.asarray(counts) / len(train)
    low, high, total = np.inf, -np.inf, np.zeros(len(encoding.targets))
    encoder = Encoder(encoding, np.float32 if raw.dtype == np.uint8 else np.float64)
    for piece in pieces:
        y = encoder.y(raw[piece])
        low, high = min(low, float(y.min())), max(high, float(y.max()))
        total += y.sum(axis=0)
    return (low, high), total / len(train)
