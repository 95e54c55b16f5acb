"""The methods that serve weights and biases alike."""

from math import sqrt
from typing import Literal, Self

from pydantic import model_validator

from nncli.base.options import NonNegative
from nncli.nn.initializers.base import Initializer, Site
from nncli.nn.initializers.biases import BiasInitializer
from nncli.nn.initializers.distributions import (
    Distribution,
    Fixed,
    Normal,
    TruncatedNormal,
    Uniform,
)


class Zeros(Initializer, BiasInitializer):
    """The usual choice for biases. As weights, it leaves every unit the same."""

    type: Literal["zeros"] = "zeros"
    fixed = Fixed(0.0)


class Constant(Initializer, BiasInitializer):
    """Every value the same. A small positive bias keeps rectifiers alive."""

    type: Literal["constant"] = "constant"
    value: float = 0.1
    """The value that all of them get."""

    def distribution_at(self, site: Site) -> Distribution:
        return Fixed(self.value)


class NormalRandom(Initializer, BiasInitializer):
    """The standard normal, whatever the layer's size."""

    type: Literal["normal_random"] = "normal_random"
    fixed = Normal(1.0)


class UniformRandom(Initializer, BiasInitializer):
    """Uniform and never negative."""

    type: Literal["uniform_random"] = "uniform_random"
    fixed = Uniform(0.0, 1.0)


class UniformValues(Initializer, BiasInitializer):
    """A uniform distribution of your choice."""

    type: Literal["uniform"] = "uniform"
    low: float = -0.05
    """The lowest value."""
    high: float = 0.05
    """The bound above."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"low ({self.low:g}) should be below high ({self.high:g})")
        return self

    def distribution_at(self, site: Site) -> Distribution:
        return Uniform(self.low, self.high)


class Pytorch(Initializer, BiasInitializer):
    """As `torch.nn` draws a layer. Beside these weights, `auto` biases are drawn so too."""

    type: Literal["pytorch"] = "pytorch"
    symbols = "U(±1/√n_in)"
    usual_biases = "pytorch"

    def distribution_at(self, site: Site) -> Distribution:
        return Uniform(-1 / sqrt(site.n_in), 1 / sqrt(site.n_in))


class _Bell(Initializer):
    std: NonNegative = 0.05
    """The standard deviation; for a truncated normal, after the cut."""
    mean: float = 0.0
    """The mean."""


class NormalValues(_Bell, BiasInitializer):
    """A normal distribution of your choice."""

    type: Literal["normal"] = "normal"

    def distribution_at(self, site: Site) -> Distribution:
        return Normal(self.std, self.mean)


class TruncatedNormalWeights(_Bell):
    """A normal without its tails beyond two deviations."""

    type: Literal["truncated_normal"] = "truncated_normal"

    def distribution_at(self, site: Site) -> Distribution:
        return TruncatedNormal(self.std, self.mean)
