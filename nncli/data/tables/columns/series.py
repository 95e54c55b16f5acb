"""Recognising a time series: one row per date, in order."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from nncli.data.encoding.schema import Column
from nncli.data.matrix import Matrix, spans
from nncli.data.tables.cells.parsed import trimmed
from nncli.data.tables.columns.guess import TypeGuesser

FEWEST_DATES = 20
_IN_ORDER = 0.98
"""Short of 1, since a date goes missing now and then, and clocks are put back."""


def is_series(times: Matrix, rows: int) -> bool:
    """Whether nearly each of `rows` rows is later than the one above, or each earlier."""
    rising = falling = 0
    for span in spans(times.shape[0], 1):
        steps = np.diff(times[max(0, span.start - 1) : span.stop].ravel())
        rising, falling = rising + int((steps > 0).sum()), falling + int((steps < 0).sum())
    return max(rising, falling) >= _IN_ORDER * (rows - 1)


def series_column(
    guesser: TypeGuesser, dates: Iterable[list[Column]], ids: Iterable[str]
) -> str | None:
    """The first of `dates` that the sample runs by. Ids that repeat ask for groups instead."""
    for readings in dates:
        if len(readings) == 1 and not readings[0].is_clock:
            name, times = readings[0].name, guesser.parse(readings[0]).values.to_numpy()
            times = times[np.argsort(guesser.samples[name].lines, kind="stable")]
            if is_series(times, len(times)):
                keys = (trimmed(guesser.samples[key].cells).drop_nulls() for key in ids)
                return None if any(1 < key.n_unique() < len(key) for key in keys) else name
    return None
