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
        # Sixteen random bits a unit are enough, and a quarter of the generator's work.
        words, cut = np.zeros(mask.size // 4 + 1, np.uint64), np.uint16(self.rate * 2**16)
        draws = words.view(np.uint16)[: mask.size].reshape(mask.shape)

        def draw() -> None:
            words[...] = rng.bit_generator.random_raw(len(words))

        def forward() -> None:
            draw()
            np.greater_equal(draws, cut, mask)
            np.multiply(mask, 1 / (1 - self.rate), mask)
            np.multiply(x.value, mask, y.value)

        def backward() -> None:
            if x.needs_grad:
                np.multiply(y.grad, mask, x.grad)

        return [Step(node, x, y, forward, backward)]
