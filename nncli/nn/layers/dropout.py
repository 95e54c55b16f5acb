"""Dropout."""

from typing import Literal

import numpy as np

from nncli.base.options import Fraction
from nncli.nn.layers.base import Layer, Node, Step
from nncli.nn.layers.buffers import Signal, Workspace


class Dropout(Layer):
    """While training, zeroes units at random and scales the others up to keep the mean."""

    type: Literal["dropout"] = "dropout"
    rate: Fraction = 0.5
    """The fraction of units that are zeroed."""

    def is_random(self) -> bool:
        return self.rate > 0

    def bind(self, node: Node, x: Signal, space: Workspace) -> list[Step]:
        rng = space.rng
        if rng is None or not self.rate:
            return []
        y, mask = space.signal(x.shape, x.needs_grad), space.array(node.n_out)
        cells, cut = mask.reshape(-1), np.uint16(self.rate * 2**16)

        def forward() -> None:
            # Sixteen random bits a unit are enough, and a quarter of the generator's work.
            draws = rng.bit_generator.random_raw(cells.size // 4 + 1).view(np.uint16)
            np.greater_equal(draws[: cells.size], cut, cells)
            np.multiply(mask, 1 / (1 - self.rate), mask)
            np.multiply(x.value, mask, y.value)

        def backward() -> None:
            if x.needs_grad:
                np.multiply(y.grad, mask, x.grad)

        return [Step(node, x, y, forward, backward)]
