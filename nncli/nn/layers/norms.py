"""Batch, layer and RMS normalisation: one computation along two different axes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

import numpy as np

from nncli.base.arrays import Array
from nncli.base.options import Fraction, NonNegative, Positive
from nncli.nn.activations import IDENTITY, Activation, AnyActivation
from nncli.nn.layers.base import Layer, Node, Sample, Shapes, Step, activated
from nncli.nn.layers.buffers import Signal, Workspace
from nncli.nn.layers.channel_norm import bind_channels

UNITS, ROWS = 0, 1


class Norm(Layer):
    """Standardises, then applies a learnt weight and bias per unit."""

    activation: AnyActivation = IDENTITY
    """The function applied after normalising."""
    eps: Positive = 1e-5
    """Added to the variance."""
    lr_scale: NonNegative = 1.0
    """Multiplies this layer's learning rate; 0 freezes it."""
    normalises = True

    def own_activation(self) -> Activation:
        return self.activation

    def lr_factor(self) -> float:
        return self.lr_scale

    def parameters(self, node: Node) -> Shapes:
        return {"weight": node.out_shape, "bias": node.out_shape}

    def reset(self, node: Node, rng: np.random.Generator, sample: Sample) -> None:
        node.values["weight"].fill(1)

    def standardiser(self, node: Node, x: Array, space: Workspace) -> Standardiser:
        raise NotImplementedError

    def bind(self, node: Node, x: Signal, space: Workspace) -> list[Step]:
        y, standardiser = space.signal(x.shape), self.standardiser(node, x.value, space)
        weight, bias = node.values["weight"].reshape(-1, 1), node.values.get("bias")
        weight_grad, bias_grad = node.grads["weight"].ravel(), node.grads.get("bias")
        if bias is not None and bias_grad is not None:
            bias, bias_grad = bias.reshape(-1, 1), bias_grad.ravel()
        ones = np.ones(space.rows, space.dtype)

        def forward() -> None:
            standardiser.forward()
            np.multiply(standardiser.output, weight, y.value)
            if bias is not None:
                np.add(y.value, bias, y.value)

        def backward() -> None:
            np.vecdot(y.grad, standardiser.output, weight_grad)
            if bias_grad is not None:
                y.grad.dot(ones, bias_grad)
            if x.needs_grad:
                standardiser.backward(np.multiply(y.grad, weight, x.grad))

        return [activated(Step(node, x, y, forward, backward), self.activation, space)]


class LayerNorm(Norm):
    """Standardises each row across its units."""

    type: Literal["layernorm"] = "layernorm"

    def standardiser(self, node: Node, x: Array, space: Workspace) -> Standardiser:
        return Standardiser(x, space, self.eps, UNITS)


class RmsNorm(Norm):
    """Divides each row by its root mean square. It has no bias."""

    type: Literal["rmsnorm"] = "rmsnorm"
    eps: Positive = 2.0**-23
    """Added to the mean square."""

    def parameters(self, node: Node) -> Shapes:
        return {"weight": node.out_shape}

    def standardiser(self, node: Node, x: Array, space: Workspace) -> Standardiser:
        return Standardiser(x, space, self.eps, UNITS, centres=False)


class BatchNorm(Norm):
    """Standardises each unit or channel across the batch; in prediction, by running estimates."""

    type: Literal["batchnorm"] = "batchnorm"
    momentum: Fraction = 0.1
    """The fraction by which each batch moves the running estimates."""
    needs_batch = True

    def parameters(self, node: Node) -> Shapes:
        return dict.fromkeys(("weight", "bias"), node.out_shape[:1])

    def statistics(self, node: Node) -> Shapes:
        return dict.fromkeys(("running_mean", "running_var"), node.out_shape[:1])

    def bind(self, node: Node, x: Signal, space: Workspace) -> list[Step]:
        if len(x.shape) == 1:
            return super().bind(node, x, space)
        return [bind_channels(node, x, space, self.activation, self.eps, self.momentum)]

    def reset(self, node: Node, rng: np.random.Generator, sample: Sample) -> None:
        super().reset(node, rng, sample)
        node.values["running_var"].fill(1)

    def standardiser(self, node: Node, x: Array, space: Workspace) -> Standardiser:
        mean, variance = node.values["running_mean"][:, None], node.values["running_var"][:, None]
        if not space.training or space.rows == 1:  # one row has no spread to measure
            return Standardiser(x, space, self.eps, ROWS, given=(mean, variance))
        unbiased = space.rows / (space.rows - 1)

        def track(batch_mean: Array, batch_variance: Array) -> None:
            mean[...] += self.momentum * (batch_mean - mean)
            variance[...] += self.momentum * (batch_variance * unbiased - variance)

        return Standardiser(x, space, self.eps, ROWS, report=track)


class Standardiser:
    """(x − mean)/√(variance + eps) along an axis.

    Unless they are `given`, the mean and variance are those of x, and the gradient flows through
    them too. `report` is told them after each batch.
    """

    def __init__(
        self,
        x: Array,
        space: Workspace,
        eps: float,
        axis: int,
        given: tuple[Array, Array] | None = None,
        report: Callable[[Array, Array], None] | None = None,
        centres: bool = True,
    ) -> None:
        self.centres = centres
        self.x, self.eps, self.axis, self.given, self.report = x, eps, axis, given, report
        shape = (1, space.rows) if axis == UNITS else (len(x), 1)
        self.mean, self.variance = given or (np.empty(shape, x.dtype), np.empty(shape, x.dtype))
        self.output, self.spare = space.kept("standardised", len(x)), space.scratch(len(x))[0]
        self.scale = np.empty_like(self.variance)
        self.mean_weights = np.full(x.shape[axis], 1 / x.shape[axis], x.dtype)

    def average(self, values: Array, out: Array) -> Array:
        # As a matrix product, a mean is several times as fast.
        np.dot(values.T if self.axis == UNITS else values, self.mean_weights, out.reshape(-1))
        return out

    def forward(self) -> None:
        if self.given:
            np.subtract(self.x, self.mean, self.output)
        else:
            mean = self.average(self.x, self.mean) if self.centres else 0
            np.subtract(self.x, mean, self.output)
            self.average(np.square(self.output, self.spare), self.variance)
        if self.report:
            self.report(self.mean, self.variance)
        np.sqrt(np.add(self.variance, self.eps, self.scale), self.scale)
        self.output *= np.reciprocal(self.scale, self.scale)

    def backward(self, grad: Array) -> None:
        if not self.given:
            along_output = self.average(np.multiply(grad, self.output, self.spare), self.variance)
            if self.centres:
                grad -= self.average(grad, self.mean)
            grad -= np.multiply(self.output, along_output, self.spare)
        grad *= self.scale
