"""Weight methods of the Neural Network Framework library.

Its `xavier`, `he` and `lecun` differ from the papers' forms, which are in `scaled`.
"""

from math import sqrt
from typing import Literal

import numpy as np

from nncli.base.arrays import Array
from nncli.base.options import Count, Positive
from nncli.nn.initializers.base import Initializer, Site
from nncli.nn.initializers.distributions import Distribution, Fixed, Moments, Normal, Uniform


class Xavier(Initializer):
    """The Neural Network Framework library's form; the paper's is `xavier_normal`."""

    type: Literal["xavier"] = "xavier"
    symbols = "N(1/√n_out)"

    def distribution_at(self, site: Site) -> Distribution:
        return Normal(1 / sqrt(site.fan_out))


class He(Initializer):
    """The Neural Network Framework library's form; in hidden layers, far below `he_normal`."""

    type: Literal["he"] = "he"

    def formula(self, site: Site | None = None) -> str:
        hidden, output = "N(√(2/(n_in·n_out)))", "N(√(2/n_in))"
        if site is None:
            return f"{hidden}; output layer {output}"
        return output if site.is_output else hidden

    def distribution_at(self, site: Site) -> Distribution:
        return Normal(sqrt(2 / (site.n_in if site.is_output else site.n_in * site.fan_out)))


class Lecun(Initializer):
    """The Neural Network Framework library's form, with a third of `lecun_uniform`'s variance."""

    type: Literal["lecun"] = "lecun"
    symbols = "U(±1/√n_in)"

    def distribution_at(self, site: Site) -> Distribution:
        return Uniform(-1 / sqrt(site.n_in), 1 / sqrt(site.n_in))


class One(Initializer):
    """Every weight the same."""

    type: Literal["one"] = "one"
    fixed = Fixed(1.0)


class SmallRandom(Initializer):
    """A narrow normal, whatever the layer's size."""

    type: Literal["small_random"] = "small_random"
    fixed = Normal(0.01)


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
