"""Learning where a regression's errors are large.

The log of an error's size is a sum of piecewise linear functions, of the prediction and of the few
columns that clearly matter. That is a ridge regression, so each row's spread without that row
follows from one fit, and the same rows can both shape the intervals and set their width.
"""

import math

import numpy as np

from nncli.base.arrays import Array
from nncli.data.matrix import distinct
from nncli.data.summary.distribution import FEWEST_ROWS
from nncli.model.intervals import Ramps

MOST_COLUMNS = 8
MOST_LEVELS = 32
"""A column with no more values than this, such as a category, has a knot at each."""
PIECES = 5
PRIOR = 8.0
"""The pull of each weight towards 0, in rows."""
LARGEST_RATIO = 8.0
"""A wild error counts as no more than this many spreads."""


def fit_spread(prediction: Array, x: Array, sizes: Array) -> tuple[Ramps, Array, Array]:
    """The ramps, their weights, and each row's spread as fitted without it."""
    columns = [prediction, *np.ascontiguousarray(x.T)]
    knots = [*map(_knots, columns)]
    bins = [((k[1:] + k[:-1]) / 2).searchsorted(c) for k, c in zip(knots, columns, strict=True)]
    counts = [np.bincount(each) + PRIOR for each in bins]
    sizes = sizes / (sizes.mean() or 1)
    chosen: list[int] = []
    log_spread = np.zeros(len(x))
    while True:
        ramps = _ramps({column: knots[column] for column in chosen})
        basis = np.column_stack([ramps(prediction, x), np.ones(len(x))])
        inverse = np.linalg.inv(basis.T @ basis + PRIOR * np.eye(basis.shape[1]))
        for _ in range(4):  # Fisher scoring
            weights = inverse @ ((log_spread + _surprise(sizes, log_spread)) @ basis)
            log_spread = basis @ weights
        surprise = _surprise(sizes, log_spread)
        gains = np.array([_evidence(surprise, *each) for each in zip(bins, counts, strict=True)])
        gains[chosen] = 0
        if len(chosen) == MOST_COLUMNS or gains.max() <= math.log(len(columns)):
            break
        chosen.append(int(gains.argmax()))
    leverage = np.vecdot(basis @ inverse, basis)
    return (
        ramps,
        weights[:-1],
        np.exp(log_spread - weights[-1] - surprise * leverage / (1 - leverage)),
    )


def _knots(values: Array) -> Array:
    """Each is the value or the mean of several rows, so that the model file shows no single one."""
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) <= MOST_LEVELS:
        return levels[counts >= FEWEST_ROWS]
    firsts = np.linspace(0.01, 0.99, PIECES + 1).dot(len(values) - FEWEST_ROWS).astype(int)
    return distinct(np.sort(values)[firsts[:, None] + range(FEWEST_ROWS)].mean(axis=1))


def _ramps(knots: dict[int, Array]) -> Ramps:
    return Ramps(
        columns=tuple(column for column, each in knots.items() for _ in each[1:]),
        starts=tuple(start for each in knots.values() for start in each[:-1].tolist()),
        widths=tuple(width for each in knots.values() for width in np.diff(each).tolist()),
    )


def _surprise(sizes: Array, log_spread: Array) -> Array:
    """The slope of a Laplace likelihood by the log of its scale."""
    ratios: Array = np.minimum(sizes * np.exp(-log_spread), LARGEST_RATIO)
    return ratios - 1


def _evidence(surprise: Array, bins: Array, counts: Array) -> float:
    """The log of the odds that the surprise differs between a column's bins."""
    explained = (np.bincount(bins, surprise) ** 2 / counts).sum()
    variance = max(surprise @ surprise / len(bins), 1e-3)
    return float(explained / variance - np.log(counts / PRIOR).sum()) / 2
