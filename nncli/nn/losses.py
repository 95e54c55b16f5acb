"""Losses, each with its gradient beside it. They follow PyTorch's definitions."""

from collections.abc import Callable
from typing import Annotated, ClassVar, Literal

import numpy as np

from nncli.base.arrays import Array
from nncli.base.options import Component, OneOf, Positive
from nncli.nn.activations import Softplus

Measure = Callable[[], float]


class Loss(Component):
    formula: ClassVar[str]
    fused_with: ClassVar[str | None] = None
    """The output activation that this loss applies itself, which is stabler and faster."""
    per_row: ClassVar[bool] = False
    """Whether the mean is over rows, rather than over every output of every row."""

    def bind(self, z: Array, target: Array, weight: Array, grad: Array) -> Measure:
        """A function that gives the weighted sum of the losses and writes its gradient to `grad`.

        All four arrays are (units, rows), and the function may overwrite `z`.
        """
        raise NotImplementedError


AnyLoss = Annotated[Loss, OneOf(Loss)]


class CrossEntropy(Loss):
    """For one class out of several."""

    type: Literal["crossentropy"] = "crossentropy"
    formula = "−Σ y·log softmax(z)"
    fused_with = "softmax"
    per_row = True

    def bind(self, z: Array, target: Array, weight: Array, grad: Array) -> Measure:
        ones, total, row_weight = np.ones_like(z[:, 0]), np.empty_like(z[0]), weight[0]
        flat_z, flat_target = z.reshape(-1), target.reshape(-1)

        def measure() -> float:
            np.maximum.reduce(z, 0, None, total)
            np.subtract(z, total, z)
            np.exp(z, grad)
            ones.dot(grad, total)
            np.divide(grad, total, grad)
            np.subtract(grad, target, grad)
            np.multiply(grad, weight, grad)
            np.multiply(z, weight, z)
            np.log(total, total)
            return float(total.dot(row_weight)) - float(flat_z.dot(flat_target))

        return measure


class BinaryCrossEntropy(Loss):
    """For outputs that are each a yes or a no."""

    type: Literal["bincrossentropy"] = "bincrossentropy"
    formula = "−y·log p − (1 − y)·log(1 − p), p = sigmoid(z)"
    fused_with = "sigmoid"

    def bind(self, z: Array, target: Array, weight: Array, grad: Array) -> Measure:
        softplus, each, scratch = Softplus(), np.empty_like(z), [np.empty_like(z)]

        def measure() -> float:
            # The loss is softplus(z) − y·z, and softplus's slope is the sigmoid.
            each[...] = z
            softplus.apply(each, grad, scratch)
            np.subtract(each, np.multiply(z, target, z), each)
            np.subtract(grad, target, grad)
            np.multiply(grad, weight, grad)
            return float(np.vdot(each, weight))

        return measure


class MeanSquaredError(Loss):
    """For numbers; it predicts their mean."""

    type: Literal["mse"] = "mse"
    formula = "(output − y)²"

    def bind(self, z: Array, target: Array, weight: Array, grad: Array) -> Measure:
        def measure() -> float:
            error = np.subtract(z, target, z)
            loss = float(np.vdot(error, np.multiply(error, weight, grad)))
            np.add(grad, grad, grad)
            return loss

        return measure


class MeanAbsoluteError(Loss):
    """For numbers with outliers; it predicts their median."""

    type: Literal["mae"] = "mae"
    formula = "|output − y|"

    def bind(self, z: Array, target: Array, weight: Array, grad: Array) -> Measure:
        def measure() -> float:
            error = np.subtract(z, target, z)
            np.multiply(np.sign(error, grad), weight, grad)
            return float(np.vdot(error, grad))

        return measure


class Huber(Loss):
    """Squared for small errors and absolute for large ones."""

    type: Literal["huber"] = "huber"
    delta: Positive = 1.0
    """The error at which the loss turns linear."""
    formula = "e²/2 if |e| ≤ delta else delta·(|e| − delta/2)"

    def bind(self, z: Array, target: Array, weight: Array, grad: Array) -> Measure:
        clipped = np.empty_like(z)

        def measure() -> float:
            error = np.subtract(z, target, z)
            error.clip(-self.delta, self.delta, clipped)
            np.multiply(clipped, weight, grad)
            return float(np.vdot(error, grad)) - float(np.vdot(clipped, grad)) / 2

        return measure
