"""Summarising the training rows."""

import math
from collections.abc import Iterator

import numpy as np

from nncli.base.arrays import Array, stream
from nncli.data.encoding.fitting import code_counts
from nncli.data.encoding.scalers import Ranges
from nncli.data.encoding.schema import Encoding
from nncli.data.matrix import CACHE_CELLS, spans
from nncli.data.source import Source
from nncli.data.spelling import Lookup
from nncli.data.split.selection import Selection
from nncli.data.summary.distribution import distribution, rough_ends
from nncli.data.summary.schema import TEXT_ROWS, Levels, Numbers, Summary, summarised_values

_TAIL_ROWS = 20
_WIDEST_ARRAY = 2000
"""A wider row is an image or the like, whose single numbers mean little."""


def summarise(source: Source, train: Selection, encoding: Encoding) -> Summary:
    records, width = source.main, source.main.numbers.shape[1]
    is_image = source.features.is_image or len(encoding.shape) > 1 or width > _WIDEST_ARRAY
    is_pooled = is_image and not encoding.columns
    count = min(10_000, max(1000, 400_000 // max(1, width)))
    index = np.sort(train.sample(count, stream(0, "summary")))
    blocks = (records.numbers[index[span]] for span in spans(len(index), width))
    sample = np.vstack([summarised_values(block, is_pooled) for block in blocks])
    pieces = train.pieces(max(1, 4 * CACHE_CELLS // max(1, width)))
    whole = [sample] if is_pooled else (records.numbers[piece] for piece in pieces)
    ranges, rows = Ranges(whole, sample.shape[1]), len(index) if is_pooled else len(train)
    time, groups = _time_and_groups(source, index)
    dates = [c.type == "date" and not c.is_clock for c in encoding.columns if not c.is_coded]
    numbers, ends = [], np.nan_to_num([ranges.low, ranges.high]).T.tolist()
    for at, values in enumerate(np.ascontiguousarray(sample.T)):
        found = _numbers(values, ends[at], int(ranges.missing[at]), rows, groups)
        if time is not None:
            found = found.replace(rises=bool(dates[at]) or _rises(values, time))
        numbers.append(found)
    levels = tuple(_levels(source, train, encoding, index, groups))
    return Summary(rows=rows, numbers=tuple(numbers), levels=levels, is_pooled=is_pooled)


def _numbers(
    cells: Array, ends: list[float], missing: int, rows: int, groups: Array | None
) -> Numbers:
    found = distribution(values := np.sort(cells[~np.isnan(cells)]))
    (low, high), median = rough_ends(values, *ends), found.percentiles[1]
    others = values[values != median]
    design_effect = _design_effect(cells > median, groups)
    steps = max(1, int(np.count_nonzero(values[1:] != values[:-1])))
    # Two steps more, since a count that was 0 or 1 may well be 3.
    margin = (high - low) * (0.5 + 2 / steps) + 1e-6 * abs(high) * (low == high)
    distances = np.sort(np.abs(others - median))
    distances = distances[:: -int(design_effect)][_TAIL_ROWS::-1]
    tail = 0, 0.0, 0.0
    if count := max(0, len(distances) - 1):
        logs = np.log(distances)
        # Hill's estimate misses a few wild values among tame ones, which the furthest one shows.
        furthest = math.log(max(high - median, median - low)) - logs[0]
        by_furthest = furthest / (math.log(count * rows / len(values)) + np.euler_gamma)
        tail = count, _short(distances[0]), _short(max(logs[1:].mean() - logs[0], by_furthest, 0))
    return Numbers(
        **dict(found),
        missing=missing,
        ends=(low, high),
        margin=_short(margin),
        tail=tail,
        others=distribution(others) if 0 < len(others) < len(values) / 2 else None,
        design_effect=design_effect,
    )


def _short(value: float) -> float:
    return float(f"{value:.2g}")


def _levels(
    source: Source, train: Selection, encoding: Encoding, index: Array, groups: Array | None
) -> Iterator[Levels]:
    if (codes := source.main.codes) is None:
        return
    sample = codes[index]
    coded = [column for column in encoding.columns if column.is_coded]
    counts = code_counts(codes, train, [len(values) for values in source.features.values])
    for at, (values, column) in enumerate(zip(source.features.values, coded, strict=True)):
        levels = column.levels
        by_level = np.bincount([*map(Lookup(levels), values)], counts[at], len(levels) + 1)
        by_level[-1] += len(train) - by_level.sum()  # values too many to list
        design_effect = _design_effect(sample[:, at] == counts[at].argmax(), groups)
        words = None
        if column.type == "text" and (texts := source.main.texts) is not None:
            from nncli.data.summary.words import summarise_words

            step, among = -(-len(index) // TEXT_ROWS), [each.name for each in coded if each.text]
            cells = texts[index[::step]][:, among.index(column.name)]
            words = summarise_words(cells)
            is_long = np.array([*map(len, cells)]) > words.lengths.percentiles[1]
            design_effect = max(
                design_effect, _design_effect(is_long, None if groups is None else groups[::step])
            )
        yield Levels(counts=by_level.tolist(), design_effect=design_effect, words=words)


def _time_and_groups(source: Source, index: Array) -> tuple[Array | None, Array | None]:
    """These rows' times, or else the numbers of their groups, where the split goes by either."""
    if source.main.keys is None:
        return None, None
    keys = source.main.keys[index][:, 0]
    if source.config.time_column:
        return keys, None
    return None, np.unique(keys, return_inverse=True, equal_nan=False)[1]


def _rises(values: Array, time: Array) -> bool:
    """Whether it counts the time, as a year or a day's number does."""
    in_order = values[np.argsort(time)]
    steps = np.diff(in_order[~np.isnan(in_order)])
    return bool(steps.any() and (steps >= 0).all())


def _design_effect(flags: Array, groups: Array | None) -> float:
    """A share's variance over groups, divided by that over independent rows."""
    if groups is None:
        return 1.0
    centred = flags - flags.mean()
    sums = np.bincount(groups, centred)
    return max(1.0, _short(sums @ sums / (centred @ centred))) if centred.any() else 1.0
