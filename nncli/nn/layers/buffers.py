"""The arrays that a pass through the network reuses for every batch.

They are (units, rows), whatever the shape of a row, with a row of ones below each layer's output.
One matrix product then applies weights and biases together, and another gives both gradients.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nncli.base.arrays import Array, aligned_zeros
from nncli.nn.activations import SCRATCH_ARRAYS

Shape = tuple[int, ...]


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
    """Draws dropout masks. Without it the pass only predicts, and cannot run backward."""
    input_grad: bool = False
    """Whether the gradient is wanted all the way back to the input."""
    _shared: dict[tuple[str, int], Array] = field(default_factory=dict)

    @property
    def training(self) -> bool:
        return self.rng is not None

    def array(self, units: int) -> Array:
        return aligned_zeros((units, self.rows), self.dtype)

    def shared(self, name: str, units: int) -> Array:
        """A buffer that the next layer of this width will overwrite."""
        if (name, units) not in self._shared:
            self._shared[name, units] = self.array(units)
        return self._shared[name, units]

    def kept(self, name: str, units: int) -> Array:
        """A buffer that lasts until the backward pass, if there is one."""
        return self.array(units) if self.training else self.shared(name, units)

    def scratch(self, units: int) -> list[Array]:
        return [self.shared(f"scratch {index}", units) for index in range(SCRATCH_ARRAYS)]

    def signal(self, shape: Shape, needs_grad: bool = True) -> Signal:
        units = math.prod(shape)
        padded = self.array(units + 1)
        padded[-1] = 1
        return Signal(shape, padded, padded[:-1], self.kept("grad", units), needs_grad)
