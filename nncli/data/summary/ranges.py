"""Warning of inputs far outside the training range, where a network can only guess.

A heavy tail sends some fresh values far beyond any range. So a column is named only if its
furthest value is too far for its tail, or if too many values are far out.
"""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from nncli.base.text import counted, quoted
from nncli.data.encoding.encoder import LARGEST_NUMBER
from nncli.data.encoding.schema import Column, Encoding
from nncli.data.inputs import Chunk
from nncli.data.summary.schema import Numbers, Summary, summarised_values
from nncli.data.summary.shares import Shares

FALSE_ALARMS = 0.01
"""For each of the two reasons, in a whole file of fresh rows."""
_MOST_NAMED = 5


def checking_ranges(
    chunks: Iterator[Chunk],
    summary: Summary | None,
    encoding: Encoding,
    warn: Callable[[str], None],
) -> Iterator[Chunk]:
    """The same chunks. Any warning comes after the last."""
    if not (summary and summary.numbers):
        yield from chunks
        return
    low, high = np.array([each.fences for each in summary.numbers]).T
    medians = np.array([each.percentiles[1] for each in summary.numbers])
    rows, counts, furthest = 0, np.zeros(len(low), np.int64), medians.copy()
    for chunk in chunks:
        assert chunk.raw
        values = (
            summarised_values(chunk.raw.numbers, True) if summary.is_pooled else chunk.raw.numbers
        )
        rows += len(values)
        if (is_far := (values < low) | (values > high)).any():
            for at in np.flatnonzero(is_far.any(axis=0)):
                far = values[is_far[:, at], at]
                far = np.append(far[np.abs(far) < LARGEST_NUMBER], furthest[at])
                counts[at] += len(far) - 1
                furthest[at] = far[np.abs(far - medians[at]).argmax()]
        yield chunk
    odd = [
        at
        for at in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        if far_p_value(summary.numbers[at], summary.rows, counts[at], furthest[at], rows)
        < FALSE_ALARMS / len(counts)
    ]
    columns = summary.number_columns(encoding) if odd else []
    named = [_described(columns[at], summary.numbers[at], counts[at], furthest[at]) for at in odd]
    if named:
        more = len(named) - _MOST_NAMED
        named[_MOST_NAMED:] = [f"and others in {counted(more, 'more column')}"] * (more > 0)
        warn(
            "Some values lie far outside the training range, so their rows' predictions are "
            f"guesses: {'; '.join(named)}. Check their units, or train on rows like these."
        )


def far_p_value(column: Numbers, trained: int, count: int, furthest: float, rows: int) -> float:
    """Of so many far values among fresh rows, or of one so far, after `trained` rows had none."""
    of_count = Shares.of(0, trained, count, rows, column.design_effect).p_values[0]
    (beyond, start, scale), distance = column.tail, abs(furthest - column.percentiles[1])
    if not beyond:
        return float(of_count)
    # Exact for a Pareto tail, whose exponent is itself uncertain, and too high for a lighter one.
    excess = math.log(max(1, distance / start))
    of_one = (beyond + 1) / column.rows * (1 + excess / (beyond * scale + 1e-9)) ** -beyond
    return float(min(of_count, rows * of_one))


def _described(column: Column, numbers: Numbers, count: int, furthest: float) -> str:
    value, ends = shown(furthest, column), span(numbers.ends, column)
    return f"{count:,} in {quoted(column.name)}, such as {value} (trained on about {ends})"


def span(values: Sequence[float], column: Column) -> str:
    return f"{shown(values[0], column)} to {shown(values[-1], column)}"


def shown(value: float, column: Column) -> str:
    """With four digits, or as a whole number."""
    from nncli.data.tables.profile import shown_value

    return shown_value(float(f"{value:.4g}") if abs(value) < 1000 else round(value, 0), column)
