"""From a config to rows that a network can train on."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from nncli.arrays import Array
from nncli.data.array_files import holds_arrays
from nncli.data.array_source import array_source
from nncli.data.config import DataConfig
from nncli.data.encoder import Encoder
from nncli.data.encoding import Encoding
from nncli.data.fingerprint import check_readable, fingerprint_of, text_fingerprint
from nncli.data.fitting import fit_encoding, same_targets, with_features_of
from nncli.data.groups import overlap_notes
from nncli.data.leaks import find_leaks
from nncli.data.parts import Encoded, Part, Raw, class_indices
from nncli.data.rows import PARTS, Rows, TargetScaling
from nncli.data.selection import Selection, everything
from nncli.data.source import Records, Source
from nncli.data.spelling import quoted
from nncli.data.split import Split
from nncli.errors import DataError

__all__ = ["Dataset", "Source", "fingerprint_of", "load_dataset", "read_source"]

_LARGEST_EXPANDED_BYTES = 1 << 22
"""More bytes than this stay bytes, at a quarter of the memory, and are scaled per block."""


def read_source(config: DataConfig, encoding: Encoding | None = None) -> Source:
    """Read and type the data; with `encoding`, as that model's columns."""
    paths = config.paths()
    for path in paths.values():
        check_readable(path)
        if not (path.is_file() or path.is_dir()):
            raise DataError(f"{path} is a pipe or a device. Save the data as a file.")
    with ThreadPoolExecutor(1) as pool:  # hashing releases the interpreter, so it runs alongside
        digests = pool.map(fingerprint_of, paths.values())
        if config.path is None or holds_arrays(config.path):
            source = array_source(config)
        else:
            from nncli.data.tables.table_source import table_source

            source = table_source(config, encoding)
        source.fingerprint = dict(zip(paths, digests, strict=True))
    if config.builtin is not None:
        source.fingerprint["path"] = text_fingerprint(str(config.builtin.plain()))
    for role, records in {"path": source.main, **source.held_out}.items():
        if not records.rows:
            raise DataError(f"{paths.get(role, config.path)} has no row with a target.")
    source.notes += overlap_notes(source)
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
) -> Dataset:
    """Split the data, and fit the preprocessing on its training rows unless `encoding` is given.

    Of `encoding`, the part about the target is fitted anew if the task, target or classes are new.
    A `source` saves reading again. Of `config`, only `preprocess` and `split_seed` then count.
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
    return Dataset(resolved, encoding, source, split, dtype, fold is not None, notes, is_own)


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
    ) -> None:
        self.config, self.encoding, self.notes = config, encoding, notes
        self.fingerprint = source.fingerprint
        self.rotates = bool(split.rotates)
        train, validation = split.parts()
        self.leaks_by_column = find_leaks(source, train)
        self.leaks = list(self.leaks_by_column.values())
        self.target_range, self.target_mean = _target_summary(source, train, encoding)
        mean_weight = _mean_weight(source.main, train)

        def store(records: Records) -> Encoded | Raw:
            raw = Raw(records, source, encoding, dtype, mean_weight)
            is_bytes = records.numbers.dtype.itemsize == 1
            is_large = records.rows * records.width > _LARGEST_EXPANDED_BYTES
            return raw if source.on_disk or (is_bytes and is_large) else raw.encoded(uses_up_source)

        self._split, self._store = split, store(source.main)
        files = {
            role: Part(store(records), everything(records.rows, source.on_disk))
            for role, records in source.held_out.items()
            if not (is_fold and role == "test")
        }
        self.train: Rows = Part(self._store, train)
        self.validation: Rows | None = files.get("validation") or self._part(validation)
        self.test: Rows | None = files.get("test") or self._part(split.test)
        for role, rows in (("validation", self.validation), ("test", self.test)):
            if rows is None and (share := getattr(config, role)) and not isinstance(share, Path):
                key = config.time_column or config.group
                units = f"values of {quoted(key)}" if key else "rows"
                notes.append(f"There are too few {units} to hold any out for {role}.")

    def parts(self) -> dict[str, Rows]:
        """The parts that have rows."""
        return {part: rows for part in PARTS if (rows := getattr(self, part)) is not None}

    def rotation(self, member: int) -> tuple[Rows, Rows | None]:
        """An ensemble member's training and validation rows: each validates on the next window."""
        if not (member and self.rotates):
            return self.train, self.validation
        train, validation = self._split.parts(member)
        return Part(self._store, train), self._part(validation)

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
