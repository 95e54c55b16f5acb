"""Statistical tests of which columns say something about the target.

A column is useful if an analysis of variance finds an effect of its bins: alone, beside the
strongest columns, or within their bins. So is each of a pair that has an effect together, and a
number that a linear regression on all of them needs.
"""

import math
from collections.abc import Iterator
from itertools import compress, islice
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from nncli.base.arrays import Array

CHANCE = 0.02
"""That one of the useless columns passes a given test."""
SURE = 5
"""A z-score that chance does not reach in a test of many bins or columns, even if skewed."""
COARSE, FINE = 3, 12
ROUNDS = 6
MOST_GRIDS, MOST_GRID_CELLS, GRID_LEVELS = 1000, 20_000_000, 100
FEWEST_ROWS = 20
"""A column in which fewer rows differ from the rest is too rare to test."""


class Bins(NamedTuple):
    """A column's bin in each row, numbered from 0."""

    coarse: Array
    fine: Array
    are_levels: bool


class Effect(NamedTuple):
    squares: float
    """The sum of squares that the groups' means explain."""
    freedom: int


class Relevance(NamedTuple):
    ratios: dict[int, float]
    """For each column that could be tested, its highest sure F ratio, or else 0."""
    useless: list[int]
    useless_ratio: float
    """Their F ratio all together."""


def relevance(x: Array, numbers: int, origins: Array, targets: Array) -> Relevance:
    """After the `numbers` come categories. Columns of one origin are useful together."""
    targets = targets - targets.mean(axis=0)
    y = _whitened(targets)
    found = (_binned(values, at >= numbers) for at, values in enumerate(np.ascontiguousarray(x.T)))
    columns = {at: bins for at, bins in enumerate(found) if bins}
    if not (columns and len(y)):
        return Relevance({}, [], 0)
    ratios, rest = _tested(columns, y)
    useful = {origins[at] for at, ratio in ratios.items() if ratio}
    useful.update(origins[:numbers][_in_regression(x[:, :numbers], targets)])
    if suspects := [at for at in columns if origins[at] not in useful]:
        useful.update(origins[_in_products(columns, suspects, rest)])
        for at, ratio in _in_grids(columns, suspects, rest):
            ratios[at] = max(ratios[at], ratio)
            useful.add(origins[at])
    useless = [at for at in columns if origins[at] not in useful]
    alone = sum(_ratio(_effect(columns[at].coarse, y), y) for at in useless) / max(len(useless), 1)
    joint = _joint_ratio(x[:, [at for at in useless if at < numbers]], rest)
    return Relevance(ratios, useless, max(alone, joint))


def _tested(columns: dict[int, Bins], y: Array) -> tuple[dict[int, float], Array]:
    """Each column's highest sure F ratio or else 0, and `y` without the strongest effects."""
    ratios, strata = dict.fromkeys(columns, 0.0), None
    significant = -NormalDist().inv_cdf(CHANCE / len(columns))
    for _ in range(ROUNDS):
        best, highest = None, significant
        for at, bins in columns.items():
            for groups in (bins.coarse, bins.fine):
                effect = _effect(groups, y)
                if (z := _z(effect, y)) > highest:
                    best, highest = (groups, bins.coarse), z
                if z > significant:
                    ratios[at] = max(ratios[at], _ratio(effect, y))
            if strata is not None and not ratios[at]:
                effect = _within(strata, bins.fine if bins.are_levels else bins.coarse, y)
                if _z(effect, y) > significant + 0.5:  # since each round tries other strata
                    ratios[at] = _ratio(effect, y)
        if best is None:
            break
        y, strata = _residuals(best[0], y), best[1]
    return ratios, y


def _in_regression(x: Array, targets: Array) -> Array:
    """Whether each number has a sure weight, as two do whose small difference is what matters."""
    if not x.size or (freedom := len(x) - x.shape[1] - 1) < 2:
        return np.zeros(x.shape[1], bool)
    gains, residuals = _regression(x, targets)
    z = NormalDist().inv_cdf(CHANCE / (2 * gains.size))
    # Wallace's normal approximation of Student's t.
    return np.asarray((gains > math.expm1(z**2 / (freedom - 0.5)) * residuals).any(axis=1))


def _joint_ratio(x: Array, y: Array) -> float:
    """The F ratio, if sure, of numbers so alike that none is needed, as those of a spectrum."""
    if not 0 < x.shape[1] < len(x):
        return 0
    effect = Effect(y.size - _regression(x, y.T)[1].sum(), x.shape[1])
    return _ratio(effect, y) if _z(effect, y) > SURE else 0


def _regression(x: Array, targets: Array) -> tuple[Array, Array]:
    """For each target, the sum of squares that only each number explains, and that none does."""
    x = x - x.mean(axis=0, dtype=np.float64)
    x /= np.linalg.norm(x, axis=0).clip(1e-12)
    inverse = np.linalg.inv(x.T @ x + 1e-10 * np.eye(x.shape[1]))  # columns may be copies
    weights = inverse @ (x.T @ targets)
    return weights**2 / inverse.diagonal()[:, None], np.sum((targets - x @ weights) ** 2, axis=0)


def _in_grids(
    columns: dict[int, Bins], suspects: list[int], y: Array
) -> Iterator[tuple[int, float]]:
    """Both of each pair whose grid of bins has an effect, as a map's has, with its F ratio."""
    pairs = (  # related columns tend to stand close together
        (at, at + step)
        for distance in range(1, max(columns) + 1)
        for at in suspects
        for step in (distance, -distance)
        if at + step in columns and (step > 0 or at + step not in suspects)
    )
    kurtosis = max(0, np.mean(y**4) - 3)
    for pair in islice(pairs, min(MOST_GRIDS, MOST_GRID_CELLS // y.size)):
        own, other = (columns[at] for at in pair)
        for strata, groups in ((other.coarse, own.coarse), (other.fine, own.fine)):
            strata, groups = np.minimum(strata, GRID_LEVELS), np.minimum(groups, GRID_LEVELS)
            if (z := _z(effect := _within(strata, groups, y), y)) > SURE:
                # A rare class or an outlier in a cell of few rows makes an effect by chance.
                counts = np.unique(groups * (GRID_LEVELS + 1) + strata, return_counts=True)[1]
                if z > SURE * math.sqrt(1 + kurtosis * np.mean(1 / counts) / 2):
                    yield from ((at, _ratio(effect, y)) for at in pair)


def _in_products(columns: dict[int, Bins], suspects: list[int], y: Array) -> list[int]:
    """The suspects whose product with some column follows `y`, as in an exclusive or."""
    x = np.array([bins.coarse.clip(0, COARSE - 1) for bins in columns.values()], np.float32)
    x -= x.mean(axis=1, keepdims=True)
    limit = NormalDist().inv_cdf(CHANCE / (len(suspects) * len(x) * len(y)))
    found, own, squares = np.zeros(len(suspects), bool), x[np.isin(list(columns), suspects)], x.T**2
    for output in y.astype(np.float32):
        terms = own * output
        found |= ((terms @ x.T) ** 2 > limit**2 * (terms**2 @ squares)).any(axis=1)
    return list(compress(suspects, found))


def _whitened(targets: Array) -> Array:
    """Centred targets as (outputs, rows), uncorrelated and standardised."""
    directions, sizes, _ = np.linalg.svd(targets, full_matrices=False)
    return np.ascontiguousarray(directions.T[sizes > 1e-6 * sizes[0]] * math.sqrt(len(targets)))


def _binned(values: Array, is_category: bool) -> Bins | None:
    _, levels, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(values) - counts.max() < FEWEST_ROWS:
        return None
    if is_category:
        return Bins(np.minimum(levels, FINE), levels, True)  # the commonest come first
    ranks = (np.cumsum(counts) - counts / 2) / len(values)
    coarse, fine = ((ranks * bins).astype(np.intp)[levels] for bins in (COARSE, FINE))
    return Bins(coarse, fine, False)


def _effect(groups: Array, y: Array) -> Effect:
    counts = np.bincount(groups)
    squares = sum(float(np.sum(np.bincount(groups, each) ** 2 / counts.clip(1))) for each in y)
    return Effect(squares, int(np.count_nonzero(counts)) - 1)


def _within(strata: Array, groups: Array, y: Array) -> Effect:
    both, alone = _effect(groups * (strata.max() + 1) + strata, y), _effect(strata, y)
    return Effect(both.squares - alone.squares, both.freedom - alone.freedom)


def _residuals(groups: Array, y: Array) -> Array:
    counts = np.bincount(groups).clip(1)
    rest = np.array([each - (np.bincount(groups, each) / counts)[groups] for each in y])
    return np.asarray(rest / rest.std(axis=1, keepdims=True).clip(1e-6))


def _ratio(effect: Effect, y: Array) -> float:
    """The variance between the groups over that of `y`, which is 1."""
    return max(effect.squares, 0) / max(effect.freedom * len(y), 1)


def _z(effect: Effect, y: Array) -> float:
    """Wilson and Hilferty's normal approximation of the χ² distribution."""
    variance = 2 / (9 * max(effect.freedom * len(y), 1))
    return (math.cbrt(_ratio(effect, y)) - 1 + variance) / math.sqrt(variance)
