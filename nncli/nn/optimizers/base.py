"""What every optimiser is."""

from collections.abc import Callable, Iterator, Sequence
from math import sqrt
from typing import Annotated, ClassVar, NamedTuple, Self

from nncli.base.arrays import Array
from nncli.base.options import Auto, Component, NonNegative, OneOf, Positive

BOLD_RATE = 0.01
"""Adam's rate for a short run of a narrow network. Longer runs and wider layers need less."""
SHORT_RUN, NARROW = 500, 128

Rule = Callable[[int], float]
"""Takes the step's number, from 1, and turns the gradient into a direction, in place.

It returns a factor that the direction still lacks, so that one multiplication applies both that
and the learning rate.
"""


class MatrixSlice(NamedTuple):
    """Where a hidden layer's weights lie in the flat buffer."""

    start: int
    n_in: int
    n_out: int


class Optimizer(Component):
    default_type = "adam"
    formula: ClassVar[str]
    usual_lr: ClassVar[float] = 1e-3
    decouples_decay: ClassVar[bool] = False
    is_adaptive: ClassVar[bool] = True
    """Whether it divides each gradient by its recent size, so that steps are about `lr` long."""

    lr: Positive | Auto = "auto"
    """The learning rate."""
    weight_decay: NonNegative = 0.0
    """How strongly every parameter is pulled towards zero."""

    @property
    def slots(self) -> int:
        """How many numbers of state each parameter needs."""
        raise NotImplementedError

    def auto_lr(self, width: int, curvature: float, steps: int, caution: float) -> float:
        """What `lr: auto` means for the largest fan-in, and an estimate of the loss's curvature."""
        rate = caution * BOLD_RATE * max(0.2, sqrt(min(1, SHORT_RUN / max(steps, 1))))
        return rate * float(min(1, NARROW / width) ** 0.75)

    def effective_lr(self) -> float:
        """The rate once any momentum has built up."""
        return float(self.lr)

    def inertia(self) -> float:
        """The fraction of its mean gradient that each step keeps."""
        return 0.0

    def multiply_adds(self, n_in: int, n_out: int) -> int:
        """Those of any matrix products in its step for a hidden layer's weights."""
        return 0

    def divisor_offset(self) -> float:
        """What an adaptive optimiser adds to a gradient's size before it divides by it."""
        return 0.0

    def for_matrices(self) -> Self:
        """Itself, with the `divisor_offset` that a hidden layer's weights get."""
        return self

    def matrix_gain(self, n_in: int, n_out: int) -> float:
        """How many times as far as other parameters a hidden layer's weights move."""
        return 1.0

    def bind(self, gradient: Array, state: Array) -> Rule:
        raise NotImplementedError

    def rules(
        self, gradients: Array, state: Array, matrices: Sequence[MatrixSlice], chunk: int
    ) -> Iterator[tuple[slice, Rule]]:
        """Parts that cover the flat buffer, each with its rule."""
        return self.in_chunks(gradients, state, 0, len(gradients), chunk)

    def in_chunks(
        self, gradients: Array, state: Array, start: int, stop: int, chunk: int
    ) -> Iterator[tuple[slice, Rule]]:
        for first in range(start, stop, chunk):
            part = slice(first, min(first + chunk, stop))
            yield part, self.bind(gradients[part], state[:, part])


AnyOptimizer = Annotated[Optimizer, OneOf(Optimizer)]
