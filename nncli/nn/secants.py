"""Sharing out how a row's logits differ from a reference's, among the input stage's outputs.

It is a backward pass in which each activation's slope is its secant between the row and the
reference (DeepLIFT's rescale rule), so that the shares add up to the difference.
"""

from collections.abc import Callable

import numpy as np

from nncli.base.arrays import Array
from nncli.nn.activations import IDENTITY, SCRATCH_ARRAYS, Activation
from nncli.nn.layers.base import Step, bind_all, walk
from nncli.nn.layers.buffers import Signal, Workspace
from nncli.nn.network import NeuralNetwork, Pass

TINY = 1e-30
"""Makes a secant between equal points 0, where its value does not matter."""
WAY = (1 / 6, 1 / 2, 5 / 6)

Part = tuple[Callable[[], object], Callable[[int], object]]
"""A forward, and a backward towards the reference in a column of the batch."""


class SecantPass:
    """The references ride along as the batch's last columns. The batch's size never changes."""

    def __init__(self, network: NeuralNetwork, references: Array, size: int) -> None:
        linear, activations = network.with_values(network.values), {}
        for node in walk(linear.nodes[1:-1]):
            if (activation := node.spec.own_activation()) and activation != IDENTITY:
                activations[node] = activation
                node.spec = node.spec.model_copy(update={"activation": IDENTITY})
        space = Workspace(size, network.values.dtype, input_grad=True)
        # The input stage's own output may lie row by row, which is slow to work on.
        self._entry, self._start = (
            Pass(linear.nodes[:1], space),
            space.signal(linear.nodes[0].out_shape),
        )
        self._start.value[:, -len(references) :] = references.T
        steps = bind_all(linear.nodes[1:], self._start, space)
        self._logits = steps[-1].output
        self._parts: list[Part] = []
        for step in steps:
            self._parts.append(_averaged(step) if step.node.spec.normalises else _linear(step))
            if step.node in activations and step.output is not step.input:
                self._parts.append(_activation(step.output, activations[step.node]))

    def forward(self, x: Array) -> Array:
        """(units, size) logits: first those of `x`, and last those of the references."""
        self._entry.batch[: len(x)] = x
        self._entry.propagate()
        self._start.value[:, : len(x)] = self._entry.logits.value[:, : len(x)]
        for forward, _ in self._parts:
            forward()
        return self._logits.value

    def add_shares(self, weights: Array, column: int, out: Array) -> None:
        """Share out the sum of `weights` times the logits' differences from that column's."""
        self._logits.grad[...] = weights
        for _, backward in reversed(self._parts):
            backward(column)
        start = self._start
        out += np.multiply(start.grad, start.value - start.value[:, [column]], start.grad)


def _linear(step: Step) -> Part:
    return step.forward, lambda _: step.backward()


def _averaged(step: Step) -> Part:
    """A normalisation has no secant. Its mean slope on the way to the reference stands in."""

    def backward(column: int) -> None:
        x, y = step.input.value.copy(), step.output.value.copy()
        total = np.zeros_like(x)
        for share in WAY:
            step.input.value[...] = x + share * (x[:, [column]] - x)
            step.forward()
            step.backward()
            total += step.input.grad / len(WAY)
        step.input.value[...], step.output.value[...], step.input.grad[...] = x, y, total

    return step.forward, backward


def _activation(signal: Signal, activation: Activation) -> Part:
    y, grad = signal.value, signal.grad
    z, slope, *scratch = np.empty((2 + SCRATCH_ARRAYS, *y.shape), y.dtype)

    def by_channel(*arrays: Array) -> list[Array]:
        return [each.reshape(signal.shape[0], -1) for each in arrays]

    def forward() -> None:
        z[...] = y
        values, slopes, *spare = by_channel(y, slope, *scratch)
        activation.apply(values, slopes, spare)

    def backward(column: int) -> None:
        if not activation.is_elementwise:
            activation.pull_back(*by_channel(grad, y, slope))
            return
        rise = np.subtract(y, y[:, [column]], scratch[0])
        run = np.subtract(z, z[:, [column]], scratch[1])
        np.multiply(grad, np.divide(rise, np.add(run, TINY, run), rise), grad)

    return forward, backward
