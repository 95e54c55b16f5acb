"""Finding numbers such as -999 that stand for a missing value."""

import re

import numpy as np

from nncli.base.arrays import Array
from nncli.data.matrix import distinct
from nncli.data.source import Source
from nncli.data.spelling import numeric

_SAMPLE_CELLS = 1_000_000
_SPELLING = re.compile(r"-\d+|-99+\.\d+|99+(\.9+)?")


def sentinels(source: Source) -> list[str]:
    """Values that fill many cells far from the rest of a column, and lie within no other."""
    records = source.main
    rows = np.arange(0, records.rows, 1 + records.rows * records.width // _SAMPLE_CELLS)
    is_number = [
        column.type == "number" for column in source.features.columns if not column.is_coded
    ]
    columns = list(records.numbers[rows].T[is_number]) if is_number else []
    if source.features.columns and source.target.task == "regression" and records.y is not None:
        columns += list(records.y[rows].T)
    if records.weight is not None:
        columns.append(records.weight[rows])
    # A code such as -1 or 99 may well be a class or a category.
    codes = {
        numeric(value)
        for values in (source.target.labels, *source.features.values)
        for value in values[:200]
    }
    found: list[float] = []
    while True:
        columns = [column[np.isfinite(column) & ~np.isin(column, found)] for column in columns]
        ends = {end for column in columns if len(column) for end in _far_ends(column)}
        new = [
            end
            for end in sorted(ends)
            if (end <= -9 or end not in codes) and not any(_is_within(end, c) for c in columns)
        ]
        if not new:
            return [f"{value:.15g}" for value in found]
        found += new


def _far_ends(column: Array) -> list[float]:
    ends = []
    for end in (float(column.min()), float(column.max())):
        if _SPELLING.fullmatch(f"{end:.15g}") and (end < 0) == (end == column.min()):
            rest = column[column != end]
            is_common = len(column) - len(rest) >= max(3, 0.01 * len(column))
            if is_common and len(distinct(rest)) > 3 and np.abs(rest - end).min() > 3 * rest.std():
                ends.append(end)
    return ends


def _is_within(value: float, column: Array) -> bool:
    """Whether `value` is a number like any other here."""
    if not (column == value).any():
        return False
    sign = -1 if value < 0 else 1
    inner = column[sign * column < sign * value]
    if not len(inner) or len(distinct(column[sign * column > sign * value])) > 2:
        return True
    if value <= -9 and inner.min() >= 0:
        return False
    spread = inner.std() if len(distinct(inner)) > 3 else np.abs(inner).max()
    return bool(np.abs(inner - value).min() <= 3 * spread)
