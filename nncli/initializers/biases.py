"""Bias methods. A layer has n = n_out biases."""

from __future__ import annotations

from math import sqrt
from typing import Annotated, Literal

import numpy as np

from nncli.arrays import Array
from nncli.initializers import laws
from nncli.initializers.base import Site
from nncli.initializers.distributions import Distribution, Moments, Normal
from nncli.initializers.response import at_zero
from nncli.options import Component, OneOf


class BiasInitializer(Component):
    def formula(self, site: Site | None = None) -> str:
        raise NotImplementedError

    def law(self, site: Site) -> Distribution:
        raise NotImplementedError

    def moments(self, site: Site) -> Moments | None:
        law = self.law(site)
        return Moments(law.mean, law.std)

    def draw(self, site: Site, weights: Array, rng: np.random.Generator) -> Array:
        return self.law(site).draw((site.n_out,), rng)


AnyBiasInitializer = Annotated[BiasInitializer, OneOf(BiasInitializer)]


class AutoBiases(BiasInitializer):
    """Zero beside named weights; beside `auto` weights, whatever those need."""

    type: Literal["auto"] = "auto"

    def formula(self, site: Site | None = None) -> str:
        return "by activation and depth"


class ZeroBiases(laws.ZeroLaw, BiasInitializer):
    """The usual choice."""

    type: Literal["zeros"] = "zeros"


class ConstantBiases(laws.ConstantLaw, BiasInitializer):
    """Every bias the same; a small positive one keeps rectifiers alive."""

    type: Literal["constant"] = "constant"


class NormalRandomBiases(laws.StandardNormalLaw, BiasInitializer):
    """The standard normal."""

    type: Literal["normal_random"] = "normal_random"


class UniformRandomBiases(laws.UnitUniformLaw, BiasInitializer):
    """Uniform and never negative."""

    type: Literal["uniform_random"] = "uniform_random"


class ScaledBiases(BiasInitializer):
    """A normal that narrows as the layer widens."""

    type: Literal["xavier", "he", "lecun"]

    def formula(self, site: Site | None = None) -> str:
        return "N(1/√n)"

    def law(self, site: Site) -> Distribution:
        return Normal(1 / sqrt(site.n_out))


class NormalBiases(laws.NormalLaw, BiasInitializer):
    """A normal distribution of your choice."""

    type: Literal["normal"] = "normal"


class UniformBiases(laws.UniformLaw, BiasInitializer):
    """A uniform distribution of your choice."""

    type: Literal["uniform"] = "uniform"


class CenteredBiases(BiasInitializer):
    """Cancels the mean of the inputs, such as the ½ around which sigmoids vary."""

    type: Literal["centered"] = "centered"
    mean: float | None = None
    """The inputs' mean. Left out, the value at 0 of the activation that they came through."""

    def formula(self, site: Site | None = None) -> str:
        return f"−{self._mean(site):.3g}·ΣW" if site else "−mean·ΣW"

    def moments(self, site: Site) -> None:
        return None

    def draw(self, site: Site, weights: Array, rng: np.random.Generator) -> Array:
        totals: Array = weights.sum(axis=1, dtype=np.float64)
        return -self._mean(site) * totals

    def _mean(self, site: Site) -> float:
        return at_zero(site.source) if self.mean is None else self.mean
