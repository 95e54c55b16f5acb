"""The classic weight methods. `xavier`, `he` and `lecun` differ from the papers' on purpose."""

from __future__ import annotations

from math import sqrt
from typing import Literal

import numpy as np

from nncli.arrays import Array
from nncli.initializers import laws
from nncli.initializers.base import Independent, Initializer, Site
from nncli.initializers.distributions import Distribution, Fixed, Moments, Normal, Uniform
from nncli.options import Count, Positive


class NormalRandom(laws.StandardNormalLaw, Independent):
    """The standard normal, whatever the layer's size."""

    type: Literal["normal_random"] = "normal_random"


class UniformRandom(laws.UnitUniformLaw, Independent):
    """Uniform and never negative."""

    type: Literal["uniform_random"] = "uniform_random"


class Xavier(Independent):
    """The classic form; the paper's is `xavier_normal` or `xavier_uniform`."""

    type: Literal["xavier"] = "xavier"

    def formula(self, site: Site | None = None) -> str:
        return "N(1/√n_out)"

    def law(self, site: Site) -> Distribution:
        return Normal(1 / sqrt(site.n_out))


class He(Independent):
    """The classic form, far smaller in hidden layers than the paper's `he_normal`."""

    type: Literal["he"] = "he"

    def formula(self, site: Site | None = None) -> str:
        hidden, output = "N(√(2/(n_in·n_out)))", "N(√(2/n_in))"
        if site is None:
            return f"{hidden}; output layer {output}"
        return output if site.is_output else hidden

    def law(self, site: Site) -> Distribution:
        return Normal(sqrt(2 / (site.n_in if site.is_output else site.n_in * site.n_out)))


class Lecun(Independent):
    """The classic form, with a third of the variance of the paper's `lecun_uniform`."""

    type: Literal["lecun"] = "lecun"

    def formula(self, site: Site | None = None) -> str:
        return "U(±1/√n_in)"

    def law(self, site: Site) -> Distribution:
        return Uniform(-1 / sqrt(site.n_in), 1 / sqrt(site.n_in))


class Zeros(laws.ZeroLaw, Independent):
    """Every weight the same."""

    type: Literal["zeros"] = "zeros"


class One(Independent):
    """Every weight the same."""

    type: Literal["one"] = "one"

    def formula(self, site: Site | None = None) -> str:
        return "1"

    def law(self, site: Site) -> Distribution:
        return Fixed(1.0)


class Constant(laws.ConstantLaw, Independent):
    """Every weight the same."""

    type: Literal["constant"] = "constant"


class SmallRandom(Independent):
    """A narrow normal, whatever the layer's size."""

    type: Literal["small_random"] = "small_random"

    def formula(self, site: Site | None = None) -> str:
        return "N(0.01)"

    def law(self, site: Site) -> Distribution:
        return Normal(0.01)


class Sparse(Initializer):
    """Each unit starts connected to only a few inputs."""

    type: Literal["sparse"] = "sparse"
    nonzero: Count = 15
    """Incoming weights per unit that are not zero; at most n_in."""
    std: Positive = 1.0
    """Their standard deviation."""

    def formula(self, site: Site | None = None) -> str:
        return f"{min(self.nonzero, site.n_in) if site else self.nonzero}/unit N({self.std:g})"

    def moments(self, site: Site) -> Moments:
        return Moments(0.0, self.std * sqrt(min(self.nonzero / site.n_in, 1)))

    def draw(self, site: Site, rng: np.random.Generator) -> Array:
        weights = np.zeros(site.shape, np.float32)
        connected = weights[:, : self.nonzero]
        connected[...] = Normal(self.std).draw(connected.shape, rng)
        return rng.permuted(weights, axis=1)
