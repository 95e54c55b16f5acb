"""The distributions that initialisers draw from. Each knows its mean, spread and formula."""

import math
from typing import NamedTuple

import numpy as np

from nncli.base.arrays import Array


class Moments(NamedTuple):
    mean: float
    std: float


class Normal(NamedTuple):
    std: float
    mean: float = 0.0

    def __str__(self) -> str:
        return f"{self.mean:g} + N({self.std:g})" if self.mean else f"N({self.std:g})"

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.standard_normal(shape, np.float32) * self.std + self.mean


class TruncatedNormal(Normal):
    """A normal cut at two of its own deviations, and widened so that `std` holds after the cut."""

    def __str__(self) -> str:
        return f"{super().__str__()} cut"

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        values = rng.standard_normal(math.prod(shape), np.float32)
        outside = np.flatnonzero(np.abs(values) > 2)
        while outside.size:
            values[outside] = rng.standard_normal(outside.size, np.float32)
            outside = outside[np.abs(values[outside]) > 2]
        return values.reshape(shape) * (self.std / 0.87962566) + self.mean


class Uniform(NamedTuple):
    low: float
    high: float

    def __str__(self) -> str:
        return f"U[{self.low:g}, {self.high:g})"

    @property
    def mean(self) -> float:
        return (self.low + self.high) / 2

    @property
    def std(self) -> float:
        return (self.high - self.low) / math.sqrt(12)

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.random(shape, np.float32) * (self.high - self.low) + self.low


class Fixed(NamedTuple):
    mean: float
    std: float = 0.0

    def __str__(self) -> str:
        return f"{self.mean:g}"

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return np.broadcast_to(self.mean, shape)


Distribution = Normal | Uniform | Fixed
