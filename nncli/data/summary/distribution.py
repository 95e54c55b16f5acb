"""Where a sample's numbers lie, and how another sample's lie among them."""

import math

import numpy as np

from nncli.base.arrays import Array
from nncli.data.summary.schema import Distribution
from nncli.data.summary.shares import Shares

_SHARES = np.array([0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99])


def distribution(ordered: Array, resolution: float = 1e-12) -> Distribution:
    """Edges lie in gaps of over `resolution` times the values, so that rounding crosses none."""
    if not len(ordered):
        return Distribution(rows=0, edges=(), below=(), typical=(0, 0, 0))
    counts = np.flatnonzero(np.diff(ordered) > resolution * np.abs(ordered[1:]) + 1e-300) + 1
    nearest = np.searchsorted((counts[1:] + counts[:-1]) / 2, _SHARES * len(ordered))
    below = sorted(set(counts[nearest].tolist())) if len(counts) else []
    edges = tuple(_between(*ordered[at - 1 : at + 1].tolist()) for at in below)
    return Distribution(
        rows=len(ordered), edges=edges, below=tuple(below), typical=typical(ordered)
    )


def typical(ordered: Array) -> tuple[float, float, float]:
    low, median, high = (float(ordered[len(ordered) * tenths // 10]) for tenths in (1, 5, 9))
    return low, median, high


def _between(low: float, high: float) -> float:
    """A short number near the middle."""
    return round((low + high) / 2, -math.floor(math.log10((high - low) / 2)))


def below_edges(stored: Distribution, ordered: Array, repeats: float) -> Shares:
    now = np.searchsorted(ordered, stored.edges)
    return Shares.of(stored.below, stored.rows, now, len(ordered), repeats)
