"""The fully connected layer."""

from functools import partial
from typing import Literal

import numpy as np

from nncli.activations import RELU, AnyActivation
from nncli.arrays import Array
from nncli.initializers import AnyBiasInitializer, AnyInitializer
from nncli.layers.base import Layer, Node, Shapes, Step, activated
from nncli.layers.buffers import Signal, Workspace
from nncli.options import Count, NonNegative

SMALL_PRODUCT = 16_384


class Dense(Layer):
    """Every unit sees every input: activation(W·x + b)."""

    type: Literal["dense"] = "dense"
    units: Count
    """The layer's width."""
    activation: AnyActivation = RELU
    """The function applied to each unit."""
    weights: AnyInitializer | None = None
    """How the weights start; `model.init.weights` if left out."""
    biases: AnyBiasInitializer | None = None
    """How the biases start; `model.init.biases` if left out."""
    lr_scale: NonNegative = 1.0
    """Multiplies this layer's learning rate; 0 freezes it."""

    def place(self, name: str, n_in: int) -> Node:
        return Node(name, self, n_in, self.units)

    def parameters(self, node: Node) -> Shapes:
        return {"matrix": (node.n_in + 1, node.n_out)}  # Wᵀ, with the biases as its last row

    def tensors(self, node: Node) -> dict[str, Array]:
        return dict(zip(("weight", "bias"), split(node.values["matrix"]), strict=True))

    def bind(self, node: Node, x: Signal, space: Workspace) -> list[Step]:
        y, matrix = space.signal(self.units), node.values["matrix"]
        forward = product(matrix.T, x.padded, y.value)
        learn = product(x.padded, y.grad.T, node.grads["matrix"])
        pass_back = product(matrix[:-1], y.grad, x.grad)

        def backward() -> None:
            learn()
            pass_back()

        step = Step(node, x, y, forward, backward if x.needs_grad else learn)
        # The objective applies the output's activation, so that it can fuse it with the loss.
        return [step if node.is_output else activated(step, self.activation, space)]


def split(matrix: Array) -> tuple[Array, Array]:
    """Views of a dense layer's values or gradients: (n_out, n_in) weights and (n_out,) biases."""
    return matrix[:-1].T, matrix[-1]


def product(left: Array, right: Array, out: Array) -> "partial[Array]":
    """A call that writes left·right to `out`."""
    # `dot` starts faster, but clears `out` first. It also knows an outer product when it sees one.
    if out.flags.c_contiguous and (out.size <= SMALL_PRODUCT or len(right) == 1):
        return partial(left.dot, right, out)
    return partial(np.matmul, left, right, out)
