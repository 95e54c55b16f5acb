"""The distributions that initialisers draw from. Each knows its own mean and spread."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from nncli.arrays import Array


class Moments(NamedTuple):
    mean: float
    std: float


class Normal(NamedTuple):
    std: float
    mean: float = 0.0

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.standard_normal(shape, np.float32) * self.std + self.mean


class TruncatedNormal(NamedTuple):
    """A normal cut at two of its own deviations, and widened so that `std` holds after the cut."""

    std: float
    mean: float = 0.0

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

    @classmethod
    def with_std(cls, std: float) -> Uniform:
        return cls(-math.sqrt(3) * std, math.sqrt(3) * std)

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

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return np.broadcast_to(self.mean, shape)


Distribution = Normal | TruncatedNormal | Uniform | Fixed
