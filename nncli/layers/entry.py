"""The first stage of every network, which turns a batch of encoded rows into a signal."""

from __future__ import annotations

import numpy as np

from nncli.activations import IDENTITY, AnyActivation
from nncli.arrays import Array, aligned_zeros
from nncli.data.rows import Layout
from nncli.layers.base import Node, Stage, Step, activated
from nncli.layers.buffers import Signal, Workspace

ONE_HOT_LIMIT = 1000
"""Only a category's commonest levels get an input of their own."""


def input_units(layout: Layout) -> int:
    """The width of a row once its categories are one-hot."""
    return layout.numbers + layout.flags + sum(min(n, ONE_HOT_LIMIT) for n in layout.levels)


class Entry(Stage):
    layout: Layout
    activation: AnyActivation = IDENTITY

    def place(self) -> Node:
        return Node("input", self, self.layout.columns, input_units(self.layout))

    def bind(self, node: Node, space: Workspace) -> tuple[Array, Step]:
        """The (rows, columns) array to copy a batch into, and the step that reads it."""
        # The batch keeps its row order, since BLAS transposes for free.
        padded = aligned_zeros((space.rows, node.n_in + 1), space.dtype).T
        padded[-1] = 1
        x = Signal(padded, padded[:-1], space.kept("grad", node.n_in), space.input_grad)
        if self.layout.levels or self.activation.type != "none":
            step = self._bind_one_hot(node, x, space)
        else:
            step = Step(node, x, x, _nothing, _nothing)
        return x.value.T, activated(step, self.activation, space)

    def _bind_one_hot(self, node: Node, x: Signal, space: Workspace) -> Step:
        y = space.signal(node.n_out, space.input_grad)
        plain = self.layout.numbers + self.layout.flags
        widths = [min(levels, ONE_HOT_LIMIT) for levels in self.layout.levels]
        column = np.repeat(np.arange(len(widths)), widths)
        level = np.array([[code] for width in widths for code in range(width)], space.dtype)
        codes, hot = space.array(len(widths)), y.value[plain:]

        def forward() -> None:
            y.value[:plain] = x.value[:plain]
            if widths:
                codes[...] = x.value[plain:]
                np.equal(codes.take(column, 0, hot, "clip"), level, hot)

        return Step(node, x, y, forward, _nothing)


def _nothing() -> None:
    pass
