"""Losses, each with its gradient beside it. They follow PyTorch's or scikit-learn's definitions."""

from collections.abc import Callable
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from nncli.base.arrays import Array
from nncli.base.options import Component, OneOf, Positive
from nncli.nn.activations import Softplus

Measure = Callable[[], float]
_TINY = 1e-14
"""Stands in for 0 under a logarithm or a negative power."""


class Loss(Component):
    formula: ClassVar[str]
    fused_with: ClassVar[str | None] = None
    """The output activation that this loss applies itself, which is stabler and faster."""
    per_row: ClassVar[bool] = False
    """Whether the mean is over rows, rather than over every output of every row."""
    is_for_amounts: ClassVar[bool] = False
    """Whether neither targets nor outputs may be negative."""

    def needs_numbers(self) -> bool:
        """Whether it makes no sense for classes."""
        return self.is_for_amounts or self.aimed_quantile() is not None

    def aimed_quantile(self) -> float | None:
        """The quantile that the outputs estimate, if they are to be judged as one."""
        return None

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


class Poisson(Loss):
    """For counts and skewed amounts; it predicts their mean, by default through `exp`."""

    type: Literal["poisson"] = "poisson"
    formula = "2·(y·log(y/output) − y + output)"
    is_for_amounts = True

    def bind(self, z: Array, target: Array, weight: Array, grad: Array) -> Measure:
        each = np.empty_like(z)

        def measure() -> float:
            np.maximum(z, _TINY, out=z)
            ratio = np.divide(target, z, grad)
            np.log(np.maximum(ratio, _TINY, out=each), each)
            np.multiply(each, target, each)
            np.add(each, np.subtract(z, target, z), each)
            np.multiply(np.subtract(1, ratio, grad), weight, grad)
            np.add(grad, grad, grad)
            return 2 * float(np.vdot(each, weight))

        return measure


class Tweedie(Loss):
    """For amounts that are often 0, such as claims; it predicts their mean, as `poisson` does."""

    type: Literal["tweedie"] = "tweedie"
    power: Annotated[float, Field(gt=1, lt=2)] = 1.5
    """p, between 1 and 2: a target's variance grows as its mean to this power."""
    formula = "2·(y^(2−p)/((1−p)(2−p)) − y·output^(1−p)/(1−p) + output^(2−p)/(2−p))"
    is_for_amounts = True

    def bind(self, z: Array, target: Array, weight: Array, grad: Array) -> Measure:
        p, each, term = self.power, np.empty_like(z), np.empty_like(z)

        def measure() -> float:
            np.maximum(z, _TINY, out=z)
            np.power(z, -p, grad)
            # The last two terms share the factor output^(1−p).
            np.add(np.divide(z, 2 - p, each), np.divide(target, p - 1, term), each)
            np.multiply(each, np.multiply(z, grad, term), each)
            np.power(np.maximum(target, 0, out=term), 2 - p, term)
            np.add(each, np.divide(term, (1 - p) * (2 - p), term), each)
            np.multiply(grad, np.subtract(z, target, z), grad)
            np.multiply(grad, weight, grad)
            np.add(grad, grad, grad)
            return 2 * float(np.vdot(each, weight))

        return measure


class Quantile(Loss):
    """For numbers; it predicts the value that a given share of them lies below."""

    type: Literal["quantile"] = "quantile"
    quantile: Annotated[float, Field(gt=0, lt=1)] = 0.5
    """q, that share. 0.5 is the median."""
    formula = "max(q·(y − output), (1 − q)·(output − y))"

    def aimed_quantile(self) -> float:
        return self.quantile

    def bind(self, z: Array, target: Array, weight: Array, grad: Array) -> Measure:
        def measure() -> float:
            error = np.subtract(z, target, z)
            np.multiply(np.sign(error, grad), 0.5, grad)
            np.multiply(np.add(grad, 0.5 - self.quantile, grad), weight, grad)
            return float(np.vdot(error, grad))

        return measure
