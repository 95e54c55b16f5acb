"""The ways to centre and scale numbers. To add one, name it here and in `config.Preprocess`."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nncli.base.arrays import Array


def differ_by_rounding(low: Array, high: Array, dtype: np.dtype[np.generic]) -> Array:
    """Whether a column's ends are one number, as 0.3 and 0.1 + 0.2 are."""
    precision = np.finfo(np.float32 if dtype == np.float32 else np.float64).eps
    return np.asarray(high - low <= 16 * precision * np.abs(high))


class Summary(NamedTuple):
    """The training rows' numbers, as far as scaling needs them."""

    sample: Array
    """(rows, numbers): all rows, or many at random. NaN where missing, but never throughout."""
    low: Array
    high: Array
    rows: int
    """`low`, `high` and `rows` are of all training rows."""

    def moments(self) -> tuple[Array, Array]:
        """Each column's mean and standard deviation; exactly the value and 0 for a constant."""
        shifted = self.sample - self.low
        missing = np.isnan(shifted)
        count = len(shifted) - (missing.sum(axis=0) if missing.any() else 0)
        shifted[missing] = 0
        mean = shifted.sum(axis=0) / count
        shifted -= mean
        shifted[missing] = 0
        std = np.sqrt(np.einsum("ij,ij->j", shifted, shifted) / count)
        # No column with this range has a smaller one, even if the sample missed its rare values.
        least = (self.high - self.low) / np.sqrt(2 * self.rows)
        return self.low + mean, np.maximum(std, least)

    def quantiles(self, *shares: float) -> list[Array]:
        ordered = np.sort(np.ascontiguousarray(self.sample.T))  # NaN goes last
        last, columns = (~np.isnan(ordered)).sum(axis=1) - 1, np.arange(len(ordered))
        found = []
        for share in shares:
            index, rest = np.divmod(last * share, 1)
            below = ordered[columns, index.astype(int)]
            above = ordered[columns, np.minimum(index.astype(int) + 1, last)]
            found.append(below + (above - below) * rest)
        return found


class Scale(NamedTuple):
    fill: Array
    center: Array
    spread: Array
    """0 for a constant column."""
    clip: float | None = None


def standard(numbers: Summary) -> Scale:
    mean, std = numbers.moments()
    return Scale(mean, mean, std)


def robust(numbers: Summary) -> Scale:
    lower, median, upper = numbers.quantiles(0.25, 0.5, 0.75)
    spread = upper - lower
    # Where most values are one value, the quartiles meet; 2 std is 1 for an even 0/1 column.
    if np.any(is_flat := spread <= 1e-9 * np.abs(median)):
        spread = np.where(is_flat, 2 * numbers.moments()[1], spread)
    return Scale(median, median, spread, clip=3.0)


def pixels(numbers: Summary) -> Scale:
    """One spread for all, so that the nearly blank border of an image is not blown up."""
    mean, std = numbers.moments()
    return Scale(mean, mean, np.full_like(std, np.sqrt(std @ std / max(1, len(std)))))


def unscaled(numbers: Summary) -> Scale:
    mean, _ = numbers.moments()
    return Scale(mean, np.zeros_like(mean), np.ones_like(mean))


SCALERS: dict[str, Callable[[Summary], Scale]] = {
    "standard": standard,
    "robust": robust,
    "pixels": pixels,
    "none": unscaled,
}
