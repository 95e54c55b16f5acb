"""Where a sample's numbers lie, and how another sample's lie among them."""

import math

import numpy as np

from nncli.base.arrays import Array
from nncli.data.summary.schema import Distribution
from nncli.data.summary.shares import Shares

FEWEST_ROWS = 5
"""A value that fewer rows share is not kept exactly, since it may be one person's."""
_SHARES = np.array([0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99])


def distribution(ordered: Array, resolution: float = 1e-12) -> Distribution:
    """Edges lie in gaps of over `resolution` times the values, so that rounding crosses none."""
    if not len(ordered):
        return Distribution(rows=0, edges=(), below=(), percentiles=(0, 0, 0))
    counts = np.flatnonzero(np.diff(ordered) > resolution * np.abs(ordered[1:]) + 1e-300) + 1
    nearest = np.searchsorted((counts[1:] + counts[:-1]) / 2, _SHARES * len(ordered))
    below = sorted(set(counts[nearest].tolist())) if len(counts) else []
    edges = tuple(_between(*ordered[at - 1 : at + 1].tolist()) for at in below)
    rough = percentiles(ordered, blur=FEWEST_ROWS // 2)
    return Distribution(rows=len(ordered), edges=edges, below=tuple(below), percentiles=rough)


def percentiles(ordered: Array, blur: int = 0) -> tuple[float, float, float]:
    """The 10th, 50th and 90th, each to within `blur` rows."""
    places = np.array([[1], [5], [9]]) * len(ordered) // 10 + [-blur, blur]
    low, median, high = (_between(*pair) for pair in ordered.take(places, mode="clip").tolist())
    return low, median, high


def rough_ends(ordered: Array, low: float, high: float) -> tuple[float, float]:
    """Moved outwards by up to a tenth of the range, unless several rows of the sample share one."""
    tenth = max((high - low or abs(high)) / 10, 1e-300)
    power = 10.0 ** math.floor(math.log10(tenth))
    step = max((power * each for each in (2, 5) if power * each <= tenth), default=power)
    return (
        low if (ordered == low).sum() >= FEWEST_ROWS else (math.ceil(low / step) - 1) * step,
        high if (ordered == high).sum() >= FEWEST_ROWS else (math.floor(high / step) + 1) * step,
    )


def _between(low: float, high: float) -> float:
    """A short number near the middle."""
    if high - low <= 1e-300:
        return low
    return round((low + high) / 2, -math.floor(math.log10((high - low) / 2)))


def below_edges(stored: Distribution, ordered: Array, design_effect: float) -> Shares:
    now = np.searchsorted(ordered, stored.edges)
    return Shares.of(stored.below, stored.rows, now, len(ordered), design_effect)
