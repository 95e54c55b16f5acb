"""What follows the last matrix product: the output activation, the loss and the probabilities."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nncli.base.arrays import Array, aligned_zeros
from nncli.nn.activations import SCRATCH_ARRAYS, Activation, Identity
from nncli.nn.losses import Loss

BatchLoss = Callable[[Array, Array | None], float]


@dataclass(frozen=True)
class Objective:
    """Logits are the output layer's values before its activation."""

    units: int
    activation: Activation
    loss: Loss

    def targets(self, y: Array, smoothing: float = 0.0) -> Array:
        """(rows, units) values for the outputs, from class indices or from values as they are."""
        if y.ndim == 1 and self.units > 1:
            index, y = y, np.zeros((len(y), self.units), np.float32)
            y[np.arange(len(index)), index] = 1
            choices = self.units
        else:
            y, choices = y.reshape(len(y), -1), 2
        return y * (1 - smoothing) + smoothing / choices if smoothing else y

    def bind(self, logits: Array, grad: Array) -> BatchLoss:
        """A function of a batch's targets and row weights that gives the mean loss.

        It overwrites `logits` and writes the loss's gradient to `grad`; both are (units, rows).
        """
        mean_weight = 1 / (logits.shape[1] if self.loss.per_row else logits.size)
        target, weight = (aligned_zeros(logits.shape, logits.dtype) for _ in range(2))
        weight.fill(mean_weight)
        target_by_row = target.T
        if self.loss.fused_with or isinstance(self.activation, Identity):
            measure = self.loss.bind(logits, target, weight, grad)
        else:
            measure = self._bind_unfused(logits, target, weight, grad)

        def batch_loss(targets: Array, row_weights: Array | None) -> float:
            target_by_row[...] = targets
            if row_weights is not None:
                np.multiply(row_weights, mean_weight, weight)
            return measure()

        return batch_loss

    def _bind_unfused(
        self, logits: Array, target: Array, weight: Array, grad: Array
    ) -> Callable[[], float]:
        output, slope, *scratch = np.empty((2 + SCRATCH_ARRAYS, *logits.shape), logits.dtype)
        measure_output = self.loss.bind(output, target, weight, grad)

        def measure() -> float:
            self.activation.apply(logits, slope, scratch)
            output[...] = logits
            loss = measure_output()
            self.activation.pull_back(grad, logits, slope)
            return loss

        return measure

    def mean_loss(self, logits: Array, y: Array, row_weights: Array | None = None) -> float:
        """The loss of (rows, units) logits."""
        columns = np.array(logits.T, order="C")
        return self.bind(columns, np.empty_like(columns))(self.targets(y), row_weights)

    def outputs(self, logits: Array) -> Array:
        """(rows, units) activated outputs."""
        return self.activation(logits.T).T

    def probabilities(self, logits: Array) -> Array:
        """(rows, classes) values that sum to 1, whatever the output activation."""
        outputs = self.outputs(logits)
        if self.activation.type == "softmax":
            return outputs
        if self.units == 1:
            return np.hstack([1 - outputs, outputs]).clip(0, 1)
        # Outputs that are no probabilities are lifted only as far as keeps their order.
        outputs -= np.minimum(outputs.min(axis=1, keepdims=True), 0) - np.finfo(np.float32).tiny
        outputs /= outputs.sum(axis=1, keepdims=True)
        return outputs
