"""Fitting an `Encoding`, on the training rows only."""

from __future__ import annotations

import numpy as np

from nncli.base.arrays import Array, stream
from nncli.base.text import counted, listed, quoted
from nncli.data.encoding.encoder import LARGEST_NUMBER, with_cycles
from nncli.data.encoding.scalers import SCALERS, Summary, differ_by_rounding
from nncli.data.encoding.schema import Column, Encoding, Scaling
from nncli.data.matrix import CACHE_CELLS, Matrix
from nncli.data.rows import TargetScaling
from nncli.data.source import Source
from nncli.data.spelling import Lookup, in_class_order
from nncli.data.split.selection import Selection
from nncli.errors import DataError, suggestion

MOST_LEVELS = 4096
_FEW_LEVELS = 32
"""Up to this many levels, even those seen once are kept."""
_SAMPLE_CELLS = 2_000_000
_DAY = 86_400.0
_PERIODS = (_DAY, 7 * _DAY, 365.2425 * _DAY)


def fit_encoding(
    source: Source, train: Selection, preprocess: str, scale_target: TargetScaling, notes: list[str]
) -> Encoding:
    numbers, has_gaps = _summary(source.main.numbers, train)
    cycles = _cycles(source, numbers)
    scale = SCALERS[preprocess](_with_waves(numbers, cycles))
    scaling = Scaling(
        fill=scale.fill.tolist(),
        center=scale.center.tolist(),
        scale=_divisors(scale.spread),
        clip=scale.clip,
        cycles=cycles,
        flagged=tuple(np.flatnonzero(has_gaps).tolist()),
    )
    classes, positive = _classes(source, train, notes)
    center, spread = _target_scaling(source, train, numbers, preprocess != "none", scale_target)
    return Encoding(
        task=source.task,
        columns=_with_levels(source, train, notes),
        shape=source.shape,
        scaling=scaling,
        targets=source.targets,
        target_columns=source.target_columns,
        classes=classes,
        positive=positive,
        target_center=center.tolist(),
        target_scale=_divisors(spread),
        ids=source.ids,
        dialect=source.dialect,
    )


def same_targets(encoding: Encoding, source: Source) -> bool:
    """Whether the model predicts what this data asks for. It must take this data's features."""
    given = (source.main.numbers.shape[1], len(source.values))
    if given != (needed := (encoding.raw_numbers, len(encoding.layout.levels))):
        raise DataError(
            "The data has {} numbers and {} categories per row, but the model takes {} and {}. "
            "Use data like its own.".format(*given, *needed)
        )
    knows_classes = len(encoding.classes) not in map(Lookup(encoding.classes), source.labels)
    return knows_classes and (encoding.task, encoding.targets) == (source.task, source.targets)


def with_features_of(base: Encoding, fitted: Encoding) -> Encoding:
    return fitted.replace(columns=base.columns, shape=base.shape, scaling=base.scaling)


def _divisors(spread: Array) -> tuple[float, ...]:
    return tuple(np.where(spread > 1 / LARGEST_NUMBER, spread, 1.0).tolist())


def _summary(matrix: Matrix, train: Selection) -> tuple[Summary, Array]:
    """The training rows' summary, and which columns have a missing value there."""
    width = max(1, matrix.shape[1])
    index = train.sample(max(256, _SAMPLE_CELLS // width), stream(0, "statistics"))
    sample = with_cycles(matrix[np.sort(index)], ())
    low, high = np.fmin.reduce(sample), np.fmax.reduce(sample)
    has_gaps = np.isnan(sample).sum(axis=0) > 0
    if len(sample) < len(train):
        for piece in train.pieces(max(1, 4 * CACHE_CELLS // width)):
            block = matrix[piece]
            ends = np.array([block.min(axis=0), block.max(axis=0)], np.float64)
            if not np.all(np.abs(ends) < LARGEST_NUMBER):
                block = with_cycles(block, ())
                has_gaps |= np.isnan(block).any(axis=0)
                ends = np.array([np.fmin.reduce(block), np.fmax.reduce(block)])
            low, high = np.fmin(low, ends[0]), np.fmax(high, ends[1])
    low, high = np.nan_to_num(low), np.nan_to_num(high)
    if has_gaps.any():
        is_blank = np.isnan(sample).all(axis=0)
        sample[:, is_blank] = low[is_blank]
    if np.any(is_constant := (low < high) & differ_by_rounding(low, high, matrix.dtype)):
        high = np.where(is_constant, low, high)
        sample = np.where(is_constant & ~np.isnan(sample), low, sample)
    return Summary(sample, low, high, len(train)), has_gaps


def _cycles(source: Source, numbers: Summary) -> tuple[tuple[int, float], ...]:
    """For each date, those of the day, the week and the year that training goes round."""
    columns = [column for column in source.columns if not column.is_coded]
    return tuple(
        (index, period)
        for index, column in enumerate(columns)
        if column.type == "date"
        for period in _PERIODS
        if numbers.high[index] - numbers.low[index] > 0.9 * period
        and np.nanstd(numbers.sample[:, index] % period) > 0
    )


def _with_waves(numbers: Summary, cycles: tuple[tuple[int, float], ...]) -> Summary:
    if not cycles:
        return numbers
    ones = np.ones(2 * len(cycles))
    low, high = np.concatenate([numbers.low, -ones]), np.concatenate([numbers.high, ones])
    return Summary(with_cycles(numbers.sample, cycles), low, high, numbers.rows)


def _counts(matrix: Matrix, train: Selection, sizes: list[int]) -> list[Array]:
    """How often each code occurs in each column's training rows."""
    counts = [np.zeros(size, np.int64) for size in sizes]
    for piece in train.pieces(max(1, 8 * CACHE_CELLS // len(sizes))):
        for count, codes in zip(counts, matrix[piece].reshape(len(piece), -1).T, strict=True):
            count += np.bincount(codes + 1, minlength=len(count) + 1)[1:]  # -1 is unlisted
    return counts


def _with_levels(source: Source, train: Selection, notes: list[str]) -> tuple[Column, ...]:
    if source.main.codes is None:
        return source.columns
    coded = [column for column in source.columns if column.is_coded]
    counts = _counts(source.main.codes, train, [len(values) for values in source.values])
    fitted = {}
    for column, values, count in zip(coded, source.values, counts, strict=True):
        seen = int(np.count_nonzero(count))
        common = np.flatnonzero(count >= (1 if seen <= _FEW_LEVELS else 2))
        ranked = sorted(zip((-count[common]).tolist(), (values[at] for at in common), strict=True))
        levels = tuple(value for _, value in ranked[:MOST_LEVELS])
        fitted[column.name] = column.replace(levels=levels)
        if len(levels) < seen:
            rare = counted(seen - len(levels), "rare value")
            notes.append(f"{quoted(column.name)}: pooled {rare} as one; {len(levels):,} are kept.")
    return tuple(fitted.get(column.name, column) for column in source.columns)


def _classes(
    source: Source, train: Selection, notes: list[str]
) -> tuple[tuple[str, ...], int | None]:
    """The classes in order, and the positive one of two."""
    wanted = source.config.positive
    classes = tuple(in_class_order(source.labels))
    if wanted is not None and len(classes) != 2:
        raise DataError("data.positive is for a target with two classes. Remove it.")
    if source.task != "classification" or source.main.y is None:
        return (), None
    if len(classes) < 2:
        raise DataError(
            f"The target {quoted(source.targets[0])} is always {listed(classes)}, so there is "
            "nothing to learn. Check data.target. A blank, NA or null is no class: where it means "
            "no, write that in."
        )
    (count,) = _counts(source.main.y, train, [len(classes)])
    rows = dict(zip(source.labels, count.tolist(), strict=True))
    if untrained := [label for label in classes if not rows[label]]:
        notes.append(f"No training row is of class {listed(untrained)}.")
    if len(classes) > 2:
        return classes, None
    if wanted is None:
        return classes, int(rows[classes[1]] <= rows[classes[0]] + 1)  # a tie, but for rounding
    if (positive := Lookup(classes)(wanted)) == 2:
        raise DataError(
            f"data.positive: no class is {quoted(wanted)}. {suggestion(wanted, classes)}"
        )
    return classes, positive


def _target_scaling(
    source: Source,
    train: Selection,
    numbers: Summary,
    preprocesses: bool,
    scale_target: TargetScaling,
) -> tuple[Array, Array]:
    outputs = 0 if source.task == "classification" else len(source.targets)
    zeros, ones = np.zeros(outputs), np.ones(outputs)
    if preprocesses and source.task == "regression" and source.main.y is not None:
        mean, spread = _summary(source.main.y, train)[0].moments()
        by_name = {"standard": (mean, spread), "size": (zeros, np.hypot(mean, spread))}
        return by_name.get(scale_target, (zeros, ones))
    if preprocesses and source.task == "reconstruction":
        if numbers.low.min() >= 0 and numbers.high.max() <= 1:
            return zeros, ones
        return (zeros, 255 * ones) if source.is_image else numbers.moments()
    return zeros, ones
