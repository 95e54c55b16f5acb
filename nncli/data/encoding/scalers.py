"""The ways to centre and scale numbers. To add one, name it here and in `config.Preprocess`."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from nncli.base.arrays import Array
from nncli.data.encoding.encoder import LARGEST_NUMBER


class Ranges:
    """Each column's ends, NaN if it has none, and its counts of missing and infinite cells."""

    def __init__(self, blocks: Iterable[Array], width: int) -> None:
        self.low, self.high = np.full((2, width), np.nan)
        self.missing, self.infinite = np.zeros((2, width), np.int64)
        for block in blocks:
            if width < 64:  # NumPy reduces short rows slowly
                block = np.asfortranarray(block)
            ends = np.array([block.min(axis=0), block.max(axis=0)], np.float64)
            if not np.all(np.abs(ends) < LARGEST_NUMBER):
                is_infinite = np.abs(block, dtype=np.float64) >= LARGEST_NUMBER
                block = np.where(is_infinite, np.nan, block)
                self.infinite += is_infinite.sum(axis=0)
                self.missing += np.isnan(block).sum(axis=0)
                ends = np.array([np.fmin.reduce(block), np.fmax.reduce(block)], np.float64)
            self.low, self.high = np.fmin(self.low, ends[0]), np.fmax(self.high, ends[1])

    def are_constant(self, dtype: np.dtype[np.generic], sample: Array) -> Array:
        """Whether a column's values are one number but for rounding, as 0.3 and 0.1 + 0.2 are."""
        precision = np.finfo(np.float32 if dtype == np.float32 else np.float64).eps
        width, size = self.high - self.low, np.abs(self.high)
        is_constant: Array = width <= 16 * precision * size
        # Measurements can be as close as these, but then they take many values.
        is_float32 = (width <= 2 * np.finfo(np.float32).eps * size) & (width < 1e-3) & (size < 1e5)
        is_zero = _is_residue(self.low) & _is_residue(self.high)
        for at in np.flatnonzero((is_float32 | is_zero) & ~is_constant):
            is_constant[at] = len(np.unique(sample[:, at])) <= (16 if is_zero[at] else 4)
        return is_constant


def _is_residue(values: Array) -> Array:
    """Whether each is 0 or what 0.1 + 0.2 - 0.3 leaves: a few times a tiny power of two."""
    bits = 64 * np.frexp(values)[0]
    return np.asarray((np.abs(values) < 1e-7) & (np.abs(bits - bits.round()) < 1e-3))


class ColumnStatistics(NamedTuple):
    """The training rows' numbers, as far as scaling needs them."""

    sample: Array
    """(rows, numbers): all rows, or many at random. NaN where missing, but never throughout."""
    low: Array
    high: Array
    rows: int
    """`low`, `high` and `rows` are of all training rows."""
    channel: Array | None = None
    """Each column's channel, if the numbers are an image or a signal."""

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


class ScalerFit(NamedTuple):
    fill: Array
    center: Array
    spread: Array
    """0 for a constant column."""
    clip: float | None = None


def standard(numbers: ColumnStatistics) -> ScalerFit:
    mean, std = numbers.moments()
    return ScalerFit(mean, mean, std)


def robust(numbers: ColumnStatistics) -> ScalerFit:
    lower, median, upper = numbers.quantiles(0.25, 0.5, 0.75)
    spread = upper - lower
    # Where most values are one value, the quartiles meet; 2 std is 1 for an even 0/1 column.
    if np.any(is_flat := spread <= 1e-9 * np.abs(median)):
        spread = np.where(is_flat, 2 * numbers.moments()[1], spread)
    return ScalerFit(median, median, spread, clip=3.0)


def pixels(numbers: ColumnStatistics) -> ScalerFit:
    """One spread for all, so that the nearly blank border of an image is not blown up."""
    mean, std = numbers.moments()
    return ScalerFit(mean, mean, np.full_like(std, np.sqrt(std @ std / max(1, len(std)))))


def channels(numbers: ColumnStatistics) -> ScalerFit:
    """A convolution shares its weights between positions, so these must be scaled alike."""
    channel, (mean, std) = numbers.channel, numbers.moments()
    assert channel is not None
    sizes = np.bincount(channel)
    center = (np.bincount(channel, mean) / sizes)[channel]
    variance = np.bincount(channel, std**2 + (mean - center) ** 2) / sizes
    return ScalerFit(mean, center, np.sqrt(variance)[channel])


def unscaled(numbers: ColumnStatistics) -> ScalerFit:
    mean, _ = numbers.moments()
    return ScalerFit(mean, np.zeros_like(mean), np.ones_like(mean))


SCALERS: dict[str, Callable[[ColumnStatistics], ScalerFit]] = {
    "standard": standard,
    "robust": robust,
    "pixels": pixels,
    "channels": channels,
    "none": unscaled,
}
