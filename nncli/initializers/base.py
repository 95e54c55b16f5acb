"""What every weight initialiser is."""

from __future__ import annotations

from typing import Annotated, ClassVar, Literal, NamedTuple

import numpy as np

from nncli.activations import IDENTITY, Activation
from nncli.arrays import Array
from nncli.initializers.distributions import Distribution, Moments
from nncli.options import Component, OneOf


class Site(NamedTuple):
    """The dense layer being initialised. Its weights have the shape (n_out, n_in)."""

    n_in: int
    n_out: int
    is_output: bool = False
    activation: Activation = IDENTITY
    source: Activation = IDENTITY
    """The activation that the layer's inputs last came through."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_out, self.n_in


class Initializer(Component):
    needs_data: ClassVar[bool] = False
    """Whether `adjust` should be called once all layers are drawn."""

    def formula(self, site: Site | None = None) -> str:
        """The distribution in symbols: at `site`, or else in general."""
        raise NotImplementedError

    def moments(self, site: Site) -> Moments | None:
        """The theoretical mean and standard deviation, unless they depend on the data."""
        raise NotImplementedError

    def draw(self, site: Site, rng: np.random.Generator) -> Array:
        raise NotImplementedError

    def adjust(self, weights: Array, biases: Array, inputs: Array) -> None:
        """Fit the drawn parameters, in place, to the (n_in, rows) inputs that reach the layer."""


AnyInitializer = Annotated[Initializer, OneOf(Initializer)]


class Independent(Initializer):
    """Draws every weight on its own from one distribution."""

    def law(self, site: Site) -> Distribution:
        raise NotImplementedError

    def moments(self, site: Site) -> Moments:
        law = self.law(site)
        return Moments(law.mean, law.std)

    def draw(self, site: Site, rng: np.random.Generator) -> Array:
        return self.law(site).draw(site.shape, rng)


class AutoWeights(Initializer):
    """Chosen by activation and depth; `train` and `inspect-init` say what was chosen."""

    type: Literal["auto"] = "auto"

    def formula(self, site: Site | None = None) -> str:
        return "by activation and depth"
