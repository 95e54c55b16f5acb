"""The fully connected layer."""

from functools import partial
from typing import Literal

import numpy as np

from nncli.base.arrays import Array
from nncli.base.options import Count
from nncli.nn.layers.base import Layer, Node, Step
from nncli.nn.layers.buffers import Shape, Signal, Workspace
from nncli.nn.layers.weighted import WeightedLayer
from nncli.nn.layers.workers import Call, Workers, cut

SMALL_PRODUCT = 16_384
MULTIPLY_ADDS_PER_FLOAT = 40
"""As many take as long as a block spends on one float."""


class _Width(Layer):
    """A base of its own, so that a config lists `units` before the shared options."""

    units: Count
    """The layer's width."""


class Dense(WeightedLayer, _Width):
    """Every unit sees every input: activation(W·x + b)."""

    type: Literal["dense"] = "dense"
    fits_any_input = True

    def label(self) -> str:
        return f"{self.units} {self.activation.type}"

    def output_shape(self, shape: Shape) -> Shape:
        return (self.units,)

    def weight_shape(self, node: Node) -> Shape:
        return self.units, node.n_in

    def bind_linear(self, node: Node, x: Signal, y: Signal, space: Workspace) -> Step:
        matrix, inputs = node.values["matrix"], x.padded if self.has_biases else x.value
        multiply = partial(shared_product, space.workers) if space.has_threads else product
        forward = multiply(matrix.T, inputs, y.value)
        learn = multiply(inputs, y.grad.T, node.grads["matrix"])
        pass_back = multiply(matrix[: node.n_in], y.grad, x.grad)

        if not space.training:
            return Step(node, x, y, forward, pass_back)

        def backward() -> None:
            learn()
            pass_back()

        return Step(node, x, y, forward, backward if x.needs_grad else learn)


def product(left: Array, right: Array, out: Array) -> Call:
    """A call that writes left·right to `out`."""
    # `dot` starts faster, but clears `out` first. It also knows an outer product when it sees one.
    if out.flags.c_contiguous and (out.size <= SMALL_PRODUCT or len(right) == 1):
        return partial(left.dot, right, out)
    return partial(np.matmul, left, right, out)


def shared_product(workers: Workers, left: Array, right: Array, out: Array) -> Call:
    count = workers.block_count(out.size * len(right) // MULTIPLY_ADDS_PER_FLOAT + 1)
    parts = cut(len(out), min(count, len(workers.scratches)))
    return workers.share(parts, lambda part, _: [product(left[part], right, out[part])])
