"""The fully connected layer."""

from typing import Literal

from nncli.base.options import Count
from nncli.nn.layers.base import Layer, Node, Step
from nncli.nn.layers.buffers import Shape, Signal, Workspace
from nncli.nn.layers.weighted import WeightedLayer
from nncli.nn.products import bind_products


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
        forward = bind_products((matrix.T, inputs, y.value))
        learn = inputs, y.grad.T, node.grads["matrix"]
        pass_back = matrix[: node.n_in], y.grad, x.grad
        if not space.training:
            return Step(node, x, y, forward, bind_products(pass_back))
        backward = bind_products(learn, pass_back) if x.needs_grad else bind_products(learn)
        return Step(node, x, y, forward, backward)
