"""What every initialiser is."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np

from nncli.base.arrays import Array
from nncli.base.options import Component, OneOf, Options
from nncli.errors import InputError
from nncli.nn.activations import IDENTITY, Activation
from nncli.nn.initializers.distributions import Distribution, Moments


@dataclass(frozen=True)
class Site:
    """What an initialiser knows of the weights that it draws. Their shape is (n_out, n_in)."""

    n_in: int
    """The inputs of one unit, which is the fan-in."""
    n_out: int
    is_output: bool = False
    activation: Activation = IDENTITY
    """The layer's own activation."""
    source: Activation = IDENTITY
    """The activation that the layer's inputs last came through."""
    kernel: int = 1
    """At how many of its weights a unit meets each input."""
    centre: int = 0
    """Which of those is the kernel's middle one."""
    positions: int = 1
    """At how many positions a unit reads each channel: its kernel, or a flattened image's."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_out, self.n_in

    @property
    def fan_out(self) -> int:
        return self.n_out * self.kernel

    @property
    def next_activation(self) -> Activation:
        """The activation that its values meet."""
        return self.activation

    def at_centre(self) -> "Site":
        """The site of the kernel's middle weights alone. A dense layer has no others."""
        n_in, positions = self.n_in // self.kernel, self.positions // self.kernel or 1
        return Site(
            n_in, self.n_out, self.is_output, self.next_activation, self.source, positions=positions
        )

    def around(self, middle: Array) -> Array:
        """Weights that are zero but for the kernel's `middle`."""
        weights = np.zeros(self.shape)
        weights[:, self.centre :: self.kernel] = middle
        return weights


class Method(Options):
    """A method for weights or for biases. Most draw each value from one distribution."""

    fixed: ClassVar[Distribution]
    """That distribution, if it depends on nothing."""
    symbols: ClassVar[str] = ""
    """Its formula, if it depends on the site."""

    def distribution_at(self, site: Site) -> Distribution:
        if not hasattr(self, "fixed"):
            raise InputError(f"{type(self).__name__} needs a method `draw`, or `draw_biases`.")
        return self.fixed

    def formula(self, site: Site | None = None) -> str:
        """The distribution in symbols: at `site`, or else in general."""
        if self.symbols or self._is_drawn_freely():
            return self.symbols or "as its plugin draws"
        return str(self.distribution_at(Site(1, 1)))

    def moments(self, site: Site) -> Moments | None:
        """The theoretical mean and standard deviation, unless they depend on the data."""
        if self._is_drawn_freely():
            return None
        distribution = self.distribution_at(site)
        return Moments(distribution.mean, distribution.std)

    def _is_drawn_freely(self) -> bool:
        """A plugin need only say how it draws."""
        return type(self).distribution_at is Method.distribution_at and not hasattr(self, "fixed")


class Initializer(Component, Method):
    needs_data: ClassVar[bool] = False
    """Whether `adjust` should be called once all layers are drawn."""
    usual_biases: ClassVar[str] = "zeros"
    """What `biases: auto` means beside it."""

    def draw(self, site: Site, rng: np.random.Generator) -> Array:
        return self.distribution_at(site).draw(site.shape, rng)

    def adjust(self, weights: Array, biases: Array, inputs: Array) -> None:
        """Fit the drawn parameters, in place, to the (n_in, rows) inputs that reach the layer."""


AnyInitializer = Annotated[Initializer, OneOf(Initializer)]


class AutoWeights(Initializer):
    """Chosen by activation and depth; `train` and `inspect-init` say what was chosen."""

    type: Literal["auto"] = "auto"
    symbols = "by activation and depth"
