"""Fitting an `Encoding`, on the training rows only."""

import numpy as np

from nncli.base.arrays import Array, stream
from nncli.base.text import counted, listed, quoted
from nncli.data.encoding.encoder import LARGEST_NUMBER, with_cycles
from nncli.data.encoding.scalers import SCALERS, ColumnStatistics, Ranges
from nncli.data.encoding.schema import DAY, Column, Encoding, Scaling
from nncli.data.matrix import CACHE_CELLS, Matrix
from nncli.data.rows import TargetScaling
from nncli.data.source import Source
from nncli.data.spelling import Lookup, in_class_order
from nncli.data.split.selection import Selection
from nncli.data.split.trained_rows import fit_grid
from nncli.data.text.columns import text_notes, with_texts
from nncli.data.text.fitting import STOCK_ROWS
from nncli.errors import DataError, suggestion

MOST_LEVELS = 4096
_FEW_LEVELS = 32
"""Up to this many levels, even those seen once are kept."""
_SAMPLE_CELLS = 2_000_000
_PERIODS = (DAY, 7 * DAY, 365.2425 * DAY)


def fit_encoding(
    source: Source,
    train: Selection,
    preprocess: str,
    scale_target: TargetScaling,
) -> tuple[Encoding, list[str]]:
    """The encoding, and notes on it."""
    numbers, has_gaps = _statistics(
        source.main.numbers, train, 32 if preprocess == "channels" else 256
    )
    if grid := source.features.grid:
        numbers = numbers._replace(channel=grid.channels())
    cycles = _cycles(source, numbers)
    scale = SCALERS[preprocess](_with_waves(numbers, cycles))
    scaling = Scaling(
        fill=scale.fill.tolist(),
        center=scale.center.tolist(),
        scale=_divisors(scale.spread),
        clip=scale.clip,
        cycles=cycles,
        flagged=tuple(np.flatnonzero(has_gaps).tolist()),
        grid=fit_grid(numbers.sample, len(train)),
    )
    classes, positive, class_notes = _classes(source, train)
    columns, level_notes = _with_levels(source, train)
    if source.main.texts is not None:
        columns = with_texts(columns, source, train)
    center, spread = _target_scaling(source, train, numbers, preprocess != "none", scale_target)
    encoding = Encoding(
        task=source.target.task,
        columns=columns,
        shape=source.features.shape,
        grid=grid,
        scaling=scaling,
        targets=source.target.names,
        target_columns=source.target.columns,
        classes=classes,
        positive=positive,
        target_center=center.tolist(),
        target_scale=_divisors(spread),
        ids=source.features.ids,
        dialect=source.features.dialect,
    )
    return encoding, class_notes + level_notes + text_notes(columns)


def same_targets(encoding: Encoding, source: Source) -> bool:
    """Whether the model predicts what this data asks for. It must take this data's features."""
    given = (source.main.numbers.shape[1], len(source.features.values))
    if given != (needed := (encoding.raw_numbers, len(encoding.layout.levels))):
        raise DataError(
            "The data has {} numbers and {} categories per row, but the model takes {} and {}. "
            "Use data like its own.".format(*given, *needed)
        )
    task, names, labels, _ = source.target
    knows_classes = len(encoding.classes) not in map(Lookup(encoding.classes), labels)
    return knows_classes and (encoding.task, encoding.targets) == (task, names)


def with_target_range(
    encoding: Encoding, source: Source, train: Selection, never_negative: Array
) -> Encoding:
    """A range that the encoding has from an earlier training is widened."""
    if source.target.task != "regression" or (y := source.main.y) is None:
        return encoding
    pieces = train.pieces(max(1, CACHE_CELLS // y.shape[1]))
    exact = Ranges((y[piece] for piece in pieces), y.shape[1]).high
    high = [float(f"{each:.2g}") for each in exact]  # since it is one row's
    return encoding.replace(
        target_max=np.fmax(high, encoding.target_max or -LARGEST_NUMBER).tolist(),
        never_negative=(never_negative & (encoding.never_negative or True)).tolist(),
    )


def _divisors(spread: Array) -> tuple[float, ...]:
    return tuple(np.where(spread > 1 / LARGEST_NUMBER, spread, 1.0).tolist())


def _statistics(
    matrix: Matrix, train: Selection, fewest: int = 256
) -> tuple[ColumnStatistics, Array]:
    """The training rows' statistics, and which columns have a missing value there."""
    width = max(1, matrix.shape[1])
    index = train.sample(max(fewest, _SAMPLE_CELLS // width), stream(0, "statistics"))
    sample = with_cycles(matrix[np.sort(index)], ())
    pieces = train.pieces(max(1, 4 * CACHE_CELLS // width))
    blocks = [sample] if len(sample) == len(train) else (matrix[piece] for piece in pieces)
    ranges = Ranges(blocks, matrix.shape[1])
    low, high, has_gaps = np.nan_to_num(ranges.low), np.nan_to_num(ranges.high), ranges.missing > 0
    if has_gaps.any():
        is_blank = np.isnan(sample).all(axis=0)
        sample[:, is_blank] = low[is_blank]
    if np.any(is_constant := (low < high) & ranges.are_constant(matrix.dtype, sample)):
        high = np.where(is_constant, low, high)
        sample = np.where(is_constant & ~np.isnan(sample), low, sample)
    return ColumnStatistics(sample, low, high, len(train)), has_gaps


def _cycles(source: Source, numbers: ColumnStatistics) -> tuple[tuple[int, float], ...]:
    """For each date, those of the day, the week and the year that training goes round."""
    columns = [column for column in source.features.columns if not column.is_coded]
    return tuple(
        (index, period)
        for index, column in enumerate(columns)
        if column.type == "date"
        for period in _PERIODS
        if numbers.high[index] - numbers.low[index] > 0.9 * period
        and np.nanstd(numbers.sample[:, index] % period) > 0
    )


def _with_waves(
    numbers: ColumnStatistics, cycles: tuple[tuple[int, float], ...]
) -> ColumnStatistics:
    if not cycles:
        return numbers
    ones = np.ones(2 * len(cycles))
    low, high = np.concatenate([numbers.low, -ones]), np.concatenate([numbers.high, ones])
    return ColumnStatistics(with_cycles(numbers.sample, cycles), low, high, numbers.rows)


def code_counts(matrix: Matrix, train: Selection, sizes: list[int]) -> list[Array]:
    """How often each code occurs in each column's training rows."""
    counts = [np.zeros(size, np.int64) for size in sizes]
    for piece in train.pieces(max(1, 8 * CACHE_CELLS // len(sizes))):
        for count, codes in zip(counts, matrix[piece].reshape(len(piece), -1).T, strict=True):
            count += np.bincount(codes + 1, minlength=len(count) + 1)[1:]  # -1 is unlisted
    return counts


def _with_levels(source: Source, train: Selection) -> tuple[tuple[Column, ...], list[str]]:
    if source.main.codes is None:
        return source.features.columns, []
    coded = [column for column in source.features.columns if column.is_coded]
    counts = code_counts(
        source.main.codes, train, [len(values) for values in source.features.values]
    )
    fitted, notes = {}, []
    for column, values, count in zip(coded, source.features.values, counts, strict=True):
        seen = int(np.count_nonzero(count))
        is_free = column.text and np.count_nonzero(count == 1) > 0.75 * seen
        common = np.flatnonzero(
            count >= (1 if seen <= _FEW_LEVELS else STOCK_ROWS if is_free else 2)
        )
        ranked = sorted(zip((-count[common]).tolist(), (values[at] for at in common), strict=True))
        levels = column.levels if column.type == "text" else ()
        levels = levels or tuple(value for _, value in ranked[:MOST_LEVELS])
        fitted[column.name] = column.replace(levels=levels)
        if len(levels) < seen:
            rare = counted(seen - len(levels), "rare value")
            notes.append(f"{quoted(column.name)}: pooled {rare} as one; {len(levels):,} are kept.")
    return tuple(fitted.get(column.name, column) for column in source.features.columns), notes


def _classes(source: Source, train: Selection) -> tuple[tuple[str, ...], int | None, list[str]]:
    """The classes in order, the positive one of two, and notes."""
    wanted = source.config.positive
    classes = tuple(in_class_order(source.target.labels))
    if wanted is not None and len(classes) != 2:
        raise DataError("data.positive is for a target with two classes. Remove it.")
    if source.target.task != "classification" or source.main.y is None:
        return (), None, []
    if len(classes) < 2:
        raise DataError(
            f"The target {quoted(source.target.names[0])} is always {listed(classes)}, so there is "
            "nothing to learn. Check data.target. A blank, NA or null is no class: where it means "
            "no, write that in."
        )
    (count,) = code_counts(source.main.y, train, [len(classes)])
    rows = dict(zip(source.target.labels, count.tolist(), strict=True))
    untrained = [label for label in classes if not rows[label]]
    notes = [f"No training row is of class {listed(untrained)}."] if untrained else []
    if len(classes) > 2:
        return classes, None, notes
    if wanted is None:  # the rarer; one row more is a tie, but for rounding
        return classes, int(rows[classes[1]] <= rows[classes[0]] + 1), notes
    if (positive := Lookup(classes)(wanted)) == 2:
        raise DataError(
            f"data.positive: no class is {quoted(wanted)}. {suggestion(wanted, classes)}"
        )
    return classes, positive, notes


def _target_scaling(
    source: Source,
    train: Selection,
    numbers: ColumnStatistics,
    preprocesses: bool,
    scale_target: TargetScaling,
) -> tuple[Array, Array]:
    outputs = 0 if source.target.task == "classification" else len(source.target.names)
    zeros, ones = np.zeros(outputs), np.ones(outputs)
    if preprocesses and source.target.task == "regression" and source.main.y is not None:
        mean, spread = _statistics(source.main.y, train)[0].moments()
        by_name = {
            "standard": (mean, spread),
            "size": (zeros, np.hypot(mean, spread)),
            "mean": (zeros, np.abs(mean)),
            "auto": (zeros, mean) if np.all(spread > mean) else (mean, spread),
        }
        return by_name.get(scale_target, (zeros, ones))
    if preprocesses and source.target.task == "reconstruction":
        if numbers.low.min() >= 0 and numbers.high.max() <= 1:
            return zeros, ones
        return (zeros, 255 * ones) if source.features.is_image else numbers.moments()
    return zeros, ones
