"""The methods that only biases have. A layer has n = n_out biases."""

from math import sqrt
from typing import Annotated, ClassVar, Literal

import numpy as np

from nncli.base.arrays import Array
from nncli.base.options import Component, OneOf
from nncli.nn.initializers.base import Method, Site
from nncli.nn.initializers.distributions import Distribution, Fixed, Normal
from nncli.nn.initializers.response import at_zero


class BiasInitializer(Component, Method):
    exist: ClassVar[bool] = True

    def draw_biases(self, site: Site, weights: Array, rng: np.random.Generator) -> Array:
        return self.distribution_at(site).draw((site.n_out,), rng)


AnyBiasInitializer = Annotated[BiasInitializer, OneOf(BiasInitializer)]


class AutoBiases(BiasInitializer):
    """Zero beside named weights; beside `auto` weights, whatever those need."""

    type: Literal["auto"] = "auto"
    symbols = "by activation and depth"


class NoBiases(BiasInitializer):
    """The layer has no biases. Before a batch norm, it needs none."""

    type: Literal["none"] = "none"
    fixed = Fixed(0.0)
    symbols = "none"
    exist = False


class ScaledBiases(BiasInitializer):
    """A normal that narrows as the layer widens."""

    type: Literal["xavier", "he", "lecun"]
    symbols = "N(1/√n)"

    def distribution_at(self, site: Site) -> Distribution:
        return Normal(1 / sqrt(site.n_out))


class CenteredBiases(BiasInitializer):
    """Cancels the mean of the inputs, such as the ½ around which sigmoids vary."""

    type: Literal["centered"] = "centered"
    mean: float | None = None
    """The inputs' mean. Left out, the value at 0 of the activation that they came through."""

    def formula(self, site: Site | None = None) -> str:
        return f"−{self._mean(site):.3g}·ΣW" if site else "−mean·ΣW"

    def moments(self, site: Site) -> None:
        return None

    def draw_biases(self, site: Site, weights: Array, rng: np.random.Generator) -> Array:
        totals: Array = weights.sum(axis=1, dtype=np.float64)
        return -self._mean(site) * totals

    def _mean(self, site: Site) -> float:
        return at_zero(site.source) if self.mean is None else self.mean
