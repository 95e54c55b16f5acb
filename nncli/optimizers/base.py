"""What every optimiser is."""

from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, ClassVar, NamedTuple

from nncli.arrays import Array
from nncli.options import Auto, Component, NonNegative, OneOf, Positive

CHUNK = 65_536  # a chunk's parameters, gradients and state stay in the cache together

Rule = Callable[[int], float]
"""Takes the step's number, from 1, and turns the gradient into a direction, in place.

It returns a factor that the direction still lacks, so that one multiplication applies both that
and the learning rate.
"""


class Matrix(NamedTuple):
    """Where a hidden layer's weights lie in the flat buffer."""

    start: int
    n_in: int
    n_out: int


class Optimizer(Component):
    default_type = "adam"
    formula: ClassVar[str]
    usual_lr: ClassVar[float] = 1e-3
    decouples_decay: ClassVar[bool] = False

    lr: Positive | Auto = "auto"
    """The learning rate."""
    weight_decay: NonNegative = 0.0
    """How strongly every parameter is pulled towards zero."""

    @property
    def slots(self) -> int:
        """How many numbers of state each parameter needs."""
        raise NotImplementedError

    def bind(self, gradient: Array, state: Array) -> Rule:
        raise NotImplementedError

    def rules(
        self, gradients: Array, state: Array, matrices: Sequence[Matrix]
    ) -> Iterator[tuple[slice, Rule]]:
        """Parts that cover the flat buffer, each with its rule."""
        return self.in_chunks(gradients, state, 0, len(gradients))

    def in_chunks(
        self, gradients: Array, state: Array, start: int, stop: int
    ) -> Iterator[tuple[slice, Rule]]:
        for first in range(start, stop, CHUNK):
            part = slice(first, min(first + CHUNK, stop))
            yield part, self.bind(gradients[part], state[:, part])


AnyOptimizer = Annotated[Optimizer, OneOf(Optimizer)]
