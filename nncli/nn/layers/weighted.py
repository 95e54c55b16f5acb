"""What every layer with a matrix of weights shares."""

import math

import numpy as np

from nncli.base.arrays import Array
from nncli.base.options import NonNegative
from nncli.nn.activations import RELU, Activation, AnyActivation
from nncli.nn.initializers import AnyBiasInitializer, AnyInitializer
from nncli.nn.layers.base import Layer, Methods, Node, Shapes, Step, activated
from nncli.nn.layers.buffers import Shape, Signal, Workspace


class WeightedLayer(Layer):
    """activation(W·x + b), where a subclass says which inputs x each unit reads.

    W and b are one parameter, `matrix`: Wᵀ, with any biases as its last row.
    """

    activation: AnyActivation = RELU
    """The function applied to each unit."""
    weights: AnyInitializer | None = None
    """The method for the initial weights; `model.init.weights` if left out."""
    biases: AnyBiasInitializer | None = None
    """The method for the initial biases; `model.init.biases` if left out."""
    lr_scale: NonNegative = 1.0
    """Multiplies this layer's learning rate; 0 freezes it."""

    @property
    def has_biases(self) -> bool:
        return self.biases is None or self.biases.exist

    def split(self, matrix: Array) -> tuple[Array, Array]:
        """Views of a `matrix` or of its gradient: (n_out, n_in) weights and (n_out,) biases."""
        return (
            (matrix[:-1].T, matrix[-1]) if self.has_biases else (matrix.T, np.zeros_like(matrix[0]))
        )

    def weight_shape(self, node: Node) -> Shape:
        """(units, inputs, *kernel), as in PyTorch. The fans follow from it."""
        raise NotImplementedError

    def bind_linear(self, node: Node, x: Signal, y: Signal, space: Workspace) -> Step:
        """The step that writes W·x + b to `y`, and on its way back the gradients."""
        raise NotImplementedError

    def patches(self, node: Node, x: Array) -> Array:
        """What W multiplies: a column per row, or per row and position if positions share W."""
        return x

    def by_unit(self, node: Node, y: Array) -> Array:
        """The output's values or gradients, with a row per unit and the columns of `patches`."""
        return y.reshape(self.weight_shape(node)[0], -1)

    def parameters(self, node: Node) -> Shapes:
        units, *inputs = self.weight_shape(node)
        return {"matrix": (math.prod(inputs) + self.has_biases, units)}

    def multiply_adds(self, node: Node) -> int:
        return node.n_out * math.prod(self.weight_shape(node)[1:])

    def tensors(self, node: Node) -> dict[str, Array]:
        weights, biases = self.split(node.values["matrix"])
        tensors = {"weight": weights.reshape(self.weight_shape(node))}
        return tensors | {"bias": biases} if self.has_biases else tensors

    def methods(self) -> Methods:
        return {"weights": self.weights, "biases": self.biases}

    def own_activation(self) -> Activation:
        return self.activation

    def lr_factor(self) -> float:
        return self.lr_scale

    def bind(self, node: Node, x: Signal, space: Workspace) -> list[Step]:
        step = self.bind_linear(node, x, space.signal(node.out_shape), space)
        # The objective applies the output's activation, so that it can fuse it with the loss.
        return [step if node.is_output else activated(step, self.activation, space)]
