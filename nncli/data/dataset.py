"""From a config to rows that a network can train on."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from nncli.base.arrays import Array, stream
from nncli.base.text import listed, quoted
from nncli.data.arrays.files import holds_arrays
from nncli.data.arrays.reading import array_source
from nncli.data.config import DataConfig
from nncli.data.encoding.encoder import Encoder
from nncli.data.encoding.fitting import fit_encoding, same_targets, with_target_range
from nncli.data.encoding.schema import Encoding
from nncli.data.fingerprint import check_file, fingerprints
from nncli.data.grid import GridUse, find_grid
from nncli.data.images.folders import holds_images
from nncli.data.parts import Part, RawStore, Store, class_indices
from nncli.data.rows import PARTS, Rows, TargetScaling
from nncli.data.source import Records, Source
from nncli.data.split.leaks import find_leaks, find_telling_words, score_caveat
from nncli.data.split.overlap import find_overlap
from nncli.data.split.selection import HeldOutRows, Selection, everything
from nncli.data.split.split import Split
from nncli.data.split.trained_rows import UNKNOWN, Generation, TrainedRows
from nncli.data.summary.fitting import summarise
from nncli.data.summary.schema import Summary
from nncli.data.targets import find_wild, never_negative
from nncli.data.text.columns import with_text_groups
from nncli.errors import DataError

_QUANTILE_CELLS = 4_000_000


@dataclass(frozen=True, eq=False)
class Dataset:
    """Encoded rows in three parts, with what was learnt and noticed on the way."""

    config: DataConfig
    encoding: Encoding
    fingerprint: dict[str, str]
    train: Rows
    validation: Rows | None
    test: Rows | None
    rotates: bool
    """Whether the members of an ensemble validate on different rows."""
    inherited: TrainedRows
    target_range: tuple[float, float]
    target_mean: Array
    leaks_by_column: dict[str, str]
    telling_words: list[str]
    """Sentences on leaks that may as well be what a text is there for, so `new` keeps it."""
    left_out: list[str]
    """Sentences on wild targets, and on held-out rows which the model trains on."""
    notes: list[str]
    summary: Summary | None
    _split: Split
    _store: Store
    _hashed: Generation

    @property
    def rows(self) -> int:
        return self._hashed.hashes.shape[0]

    @property
    def holds_out_own_rows(self) -> bool:
        """Whether some held-out rows are split off `data.path`, rather than a file of their own."""
        return bool(self.parts().keys() - self.config.paths() - {"train"})

    @property
    def leaks(self) -> list[str]:
        return [*self.leaks_by_column.values(), *self.telling_words]

    @property
    def caveats(self) -> list[str]:
        """What must be said beside any score of the held-out rows."""
        is_unsure = not self.inherited.is_complete and len(self.parts()) > 1
        return [*map(score_caveat, self.leaks), *self.left_out, *([UNKNOWN] if is_unsure else [])]

    def with_unknown_rows(self) -> Dataset:
        """A copy for a model that may have trained on other rows than these."""
        return replace(self, inherited=self.inherited._replace(is_complete=False))

    def trained_rows(self, members: int) -> TrainedRows:
        """The rows that an ensemble of this size trains on, after the inherited ones."""
        train, validation = self._split.parts()
        rotated = [validation] if validation is not None and self.rotates and members > 1 else []
        return self.inherited.plus(self._hashed.subset(train, *rotated))

    def is_shared(self, part: str) -> bool:
        """Whether the later members of an ensemble train on this held-out part."""
        return part == "validation" and self.rotates

    def held_out_rows(self) -> HeldOutRows:
        part, rows = self.parts().popitem()
        assert isinstance(rows, Part)
        return HeldOutRows(part, rows.marks(), self.is_shared(part))

    def guess(self, quantile: float | None) -> Array:
        """The best constant answer: the class shares, the mean target, or this quantile of it."""
        if quantile is None:
            return self.target_mean
        rows = max(256, _QUANTILE_CELLS // (self.encoding.layout.columns + len(self.target_mean)))
        y = self.train.sample(rows, stream(0, "guess")).y
        return np.asarray(np.quantile(y, quantile, axis=0), np.float64)

    def parts(self) -> dict[str, Rows]:
        """The parts that have rows."""
        return {part: rows for part in PARTS if (rows := getattr(self, part)) is not None}

    def rotation(self, member: int) -> tuple[Rows, Rows | None]:
        """An ensemble member's training and validation rows: each validates on the next window."""
        if not (member and self.rotates):
            return self.train, self.validation
        train, validation = self._split.parts(member)
        return Part(self._store, train), Part(self._store, validation) if validation else None


def read_source(config: DataConfig, encoding: Encoding | None = None) -> Source:
    """Read and type the data; with `encoding`, as that model's columns."""
    paths = config.paths()
    for path in paths.values():
        check_file(path)
    with ThreadPoolExecutor(1) as pool:  # hashing releases the interpreter, so it runs alongside
        digests = pool.submit(fingerprints, config)
        if config.path and holds_images(config.path):
            from nncli.data.images.source import image_source

            source = image_source(config, encoding)
        elif config.builtin or (config.path and holds_arrays(config.path)):
            source = array_source(config, encoding)
        else:
            from nncli.data.tables.source import table_source

            config.refuse_keys_not_for("a table")
            source = _with_shape(table_source(config, encoding))
        source = replace(source, fingerprint=digests.result())
    for role, records in {"path": source.main, **source.held_out}.items():
        if not records.rows:
            raise DataError(
                f"{paths.get(role, config.path or 'The data')} has no row with a target."
            )
    return source


def _with_shape(table: Source) -> Source:
    """A table whose columns are the pixels or samples that `data.shape` says."""
    columns, shape = table.features.columns, table.config.shape
    if shape and (others := [column.name for column in columns if column.type != "number"]):
        raise DataError(
            f"data.shape needs columns of numbers, unlike {listed(others)}. Put those under "
            "data.ignore, or make them numbers under data.types."
        )
    grid = find_grid((len(columns),), shape, is_bytes=False)
    return replace(table, features=table.features._replace(grid=grid))


def load_dataset(
    config: DataConfig,
    seed: int,
    *,
    auto_preprocess: str = "standard",
    grid_use: GridUse = "never",
    scale_target: TargetScaling = "standard",
    dtype: str = "float32",
    fold: int | None = None,
    encoding: Encoding | None = None,
    source: Source | None = None,
    inherited: TrainedRows | None = None,
    summarises: bool = False,
) -> Dataset:
    """Split the data, and fit the preprocessing on its training rows unless `encoding` is given.

    Of `encoding`, the part about the target is fitted anew if the task, target or classes are new.
    A `source` saves reading again. Of `config`, only `preprocess` and `split_seed` then count.
    `inherited` are the rows of the model that is being fine-tuned.
    """
    is_own, source = source is None, source or read_source(config, encoding)
    source, preprocess = _for_model(source, config.preprocess, auto_preprocess, grid_use)
    wild, seed = find_wild(source), seed if config.split_seed is None else config.split_seed
    split = Split(source, seed, fold, wild.by_role.get("path"))
    is_amount = never_negative(source, wild)
    if scale_target == "auto" and not is_amount.all():
        scale_target = "standard"
    (train, validation), notes = split.parts(), [*source.notes, *split.notes]
    source = with_text_groups(source, train)
    if encoding is None or not same_targets(encoding, source):
        fitted, fit_notes = fit_encoding(source, train, preprocess, scale_target)
        encoding = fitted.with_features_of(encoding) if encoding else fitted
        notes += fit_notes
    encoding = with_target_range(encoding, source, train, is_amount)
    config = _resolved(source, config.split_seed, preprocess, encoding)
    config = config.replace(wild_targets="drop") if wild.note else config.as_stored()
    config = config.replace(text=any(each.text for each in encoding.columns) or source.config.text)
    if not (inherited and inherited.generations):
        as_bytes = source.main.numbers.dtype == np.uint8
        inherited = (inherited or TrainedRows())._replace(as_bytes=as_bytes)
    # These read the raw numbers, which preparing them may overwrite.
    leaks = find_leaks(source, train)
    target_range, target_mean = _target_summary(source, train, encoding)
    mean_weight = _mean_weight(source.main, train)
    summary = summarise(source, train, encoding) if summarises else None

    def prepared(records: Records) -> tuple[Store, Generation]:
        raw = RawStore(records, source, encoding, dtype, mean_weight)
        return raw.prepared(inherited.as_bytes, in_place=is_own)

    store, hashed = prepared(source.main)
    overlap = None
    if len(train) < source.main.rows:
        copied = [hashed.subset(train)] if split.parts_copies else []
        overlap = find_overlap(hashed, inherited.generations, copied, encoding)
    held_out: dict[str, Rows] = {}
    left_out = [wild.note] if wild.note else []
    for role, rows in (("validation", validation), ("test", split.test)):
        part_store, part_overlap = store, overlap
        if role in source.held_out and (fold is None or role != "test"):
            part_store, part_hashed = prepared(source.held_out[role])
            part_overlap = find_overlap(part_hashed, inherited.generations, [hashed], encoding)
            rows = everything(source.held_out[role].rows, source.on_disk, wild.by_role.get(role))
        if rows is None:
            notes += _too_few(config, role)
        if rows and part_overlap:
            rows, said = part_overlap.remove(role, rows, is_last=role == "test" or not config.test)
            left_out += said
        if rows:
            held_out[role] = Part(part_store, rows)
    return Dataset(
        config,
        encoding,
        source.fingerprint,
        train=Part(store, train),
        validation=held_out.get("validation"),
        test=held_out.get("test"),
        rotates=bool(split.rotates) and not overlap,  # other windows would hold trained rows
        inherited=inherited,
        target_range=target_range,
        target_mean=target_mean,
        leaks_by_column=leaks,
        telling_words=find_telling_words(source, train),
        left_out=left_out,
        notes=notes,
        summary=summary,
        _split=split,
        _store=store,
        _hashed=hashed,
    )


def _for_model(source: Source, written: str, automatic: str, use: GridUse) -> tuple[Source, str]:
    """The source as the model takes it, and its preprocessing."""
    features, grid = source.features, source.features.grid
    if written == "channels" and grid is None:
        raise DataError("`preprocess: channels` is for images and signals. Set data.shape.")
    is_suited = grid and grid.suits_convolutions and source.target.task != "reconstruction"
    if grid and (use == "always" or written == "channels" or (use == "if suited" and is_suited)):
        automatic = "channels"
    elif features.is_image:
        automatic = "pixels"
    if grid and grid.channels_last and automatic != "channels" and not source.config.shape:
        # A dense layer takes numbers in any order, so they are not moved on a guess.
        source = replace(source, features=features._replace(grid=None))
    return source, automatic if written == "auto" else written


def _resolved(source: Source, seed: int | None, preprocess: str, encoding: Encoding) -> DataConfig:
    """The config with each `auto` replaced by what was found."""
    return source.config.replace(
        task=source.target.task,
        split_seed=seed,
        preprocess=preprocess,
        positive=encoding.positive_class,
        stream=source.on_disk,
        time=source.config.time_column or False,
    )


def _too_few(config: DataConfig, role: str) -> list[str]:
    """A note for a part that has no rows, if the config asked for some."""
    key = config.time_column or config.group
    units = f"values of {quoted(key)}" if key else "rows"
    share = getattr(config, role)
    is_wanted = isinstance(share, float) and share > 0
    return [f"There are too few {units} to hold any out for {role}."] if is_wanted else []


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
        index = class_indices(source.target.labels, encoding)
        counts = sum(np.bincount(index[raw[piece]], minlength=classes) for piece in pieces)
        return (0.0, classes - 1.0), np.asarray(counts) / len(train)
    low, high, total = np.inf, -np.inf, np.zeros(len(encoding.targets))
    encoder = Encoder(encoding, np.float32 if raw.dtype == np.uint8 else np.float64)
    for piece in pieces:
        y = encoder.y(raw[piece])
        low, high = min(low, float(y.min())), max(high, float(y.max()))
        total += y.sum(axis=0)
    return (low, high), total / len(train)
