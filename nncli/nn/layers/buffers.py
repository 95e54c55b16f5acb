"""The arrays that a pass through the network reuses for every batch.

They are (units, rows), whatever the shape of a row, with a row of ones below each layer's output.
One matrix product then applies weights and biases together, and another gives both gradients.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nncli.base.arrays import Array, aligned_zeros
from nncli.base.threads import Call, in_turn
from nncli.nn.activations import SCRATCH_ARRAYS
from nncli.nn.layers.workers import Workers

Shape = tuple[int, ...]
"""(units,), (channels, length) or (channels, height, width)."""


def shown(shape: Shape) -> str:
    return "×".join(map(str, shape))


class Signal(NamedTuple):
    """What flows between two layers."""

    shape: Shape
    """Of one row. `value.reshape(*shape, -1)` is a view."""
    padded: Array
    """(units + 1, rows): `value`, and the row of ones."""
    value: Array
    grad: Array
    """The loss's gradient by `value`."""
    needs_grad: bool = True
    """False while nothing upstream learns."""


@dataclass
class Workspace:
    """Hands out the buffers of one pass, for batches of one size."""

    rows: int
    dtype: np.dtype[np.floating]
    rng: np.random.Generator | None = None
    """Draws dropout masks. Without it the pass predicts, and learns nothing."""
    input_grad: bool = False
    """Whether every signal's gradient is wanted, all the way back to the input. Otherwise an
    image's gradient lasts only until the layer before has used it."""
    _shared: dict[tuple[str, int], Array] = field(default_factory=dict)
    _held: list[Array] = field(default_factory=list)

    @cached_property
    def workers(self) -> Workers:
        return Workers(self.dtype)

    @property
    def training(self) -> bool:
        return self.rng is not None

    @property
    def runs_backward(self) -> bool:
        return self.training or self.input_grad

    def array(self, units: int) -> Array:
        return aligned_zeros((units, self.rows), self.dtype)

    def shared(self, name: str, units: int) -> Array:
        """A buffer that the next layer of this width will overwrite."""
        if (name, units) not in self._shared:
            self._shared[name, units] = self.array(units)
        return self._shared[name, units]

    def kept(self, name: str, units: int) -> Array:
        """A buffer that lasts until the backward pass, if there is one."""
        return self.array(units) if self.runs_backward else self.shared(name, units)

    def scratch(self, units: int) -> list[Array]:
        return [self.shared(f"scratch {index}", units) for index in range(SCRATCH_ARRAYS)]

    def signal(self, shape: Shape, needs_grad: bool = True) -> Signal:
        units = math.prod(shape)
        padded = self.array(units + 1)
        padded[-1] = 1
        return Signal(shape, padded, padded[:-1], self.gradient(shape), needs_grad)

    def gradient(self, shape: Shape) -> Array:
        """Images take turns with a few buffers, which halves the memory and spares the cache."""
        units = math.prod(shape)
        if len(shape) == 1 or self.input_grad or not self.training:
            return self.kept("grad", units)
        buffers = (self.shared(f"grad {turn}", units) for turn in range(len(self._held) + 1))
        return next(each for each in buffers if not any(each is held for held in self._held))

    @contextmanager
    def holding(self, signal: Signal) -> Iterator[None]:
        """No signal that is made meanwhile shares this one's gradient."""
        self._held.append(signal.grad)
        yield
        self._held.pop()

    def by_units(self, signal: Signal, plan: Callable[[slice], Iterable[Call]]) -> Call:
        """One call for what `plan` lists for each slice of the units. Images go in blocks."""
        if len(signal.shape) == 1:
            return in_turn(plan(slice(None)))
        return self.workers.share(self.workers.blocks(signal.value), lambda part, _: plan(part))
