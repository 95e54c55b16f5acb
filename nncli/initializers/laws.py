"""What the methods of one name share between weights and biases: options, formula and law."""

from typing import Self

from pydantic import model_validator

from nncli.initializers.base import Site
from nncli.initializers.distributions import Distribution, Fixed, Normal, Uniform
from nncli.options import NonNegative, Options


class ZeroLaw(Options):
    def formula(self, site: Site | None = None) -> str:
        return "0"

    def law(self, site: Site) -> Distribution:
        return Fixed(0.0)


class ConstantLaw(Options):
    value: float = 0.1
    """The value that all of them get."""

    def formula(self, site: Site | None = None) -> str:
        return f"{self.value:g}"

    def law(self, site: Site) -> Distribution:
        return Fixed(self.value)


class StandardNormalLaw(Options):
    def formula(self, site: Site | None = None) -> str:
        return "N(1)"

    def law(self, site: Site) -> Distribution:
        return Normal(1.0)


class UnitUniformLaw(Options):
    def formula(self, site: Site | None = None) -> str:
        return "U[0, 1)"

    def law(self, site: Site) -> Distribution:
        return Uniform(0.0, 1.0)


class NormalLaw(Options):
    std: NonNegative = 0.05
    """The standard deviation; for a truncated normal, after the cut."""
    mean: float = 0.0
    """The mean."""

    def formula(self, site: Site | None = None) -> str:
        return f"{self.mean:g} + N({self.std:g})" if self.mean else f"N({self.std:g})"

    def law(self, site: Site) -> Distribution:
        return Normal(self.std, self.mean)


class UniformLaw(Options):
    low: float = -0.05
    """The lowest value."""
    high: float = 0.05
    """The bound above."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"low ({self.low:g}) should be below high ({self.high:g})")
        return self

    def formula(self, site: Site | None = None) -> str:
        return f"U[{self.low:g}, {self.high:g})"

    def law(self, site: Site) -> Distribution:
        return Uniform(self.low, self.high)
