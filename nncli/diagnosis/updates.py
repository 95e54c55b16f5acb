"""What the optimiser will make of a layer's first gradients."""

from __future__ import annotations

from math import sqrt
from typing import NamedTuple

import numpy as np

from nncli.arrays import Array
from nncli.diagnosis.measures import rms
from nncli.layers import Node
from nncli.optimizers import Muon, Sgd
from nncli.planning import Plan


class Update(NamedTuple):
    """Root mean squares, for one step at the full rate."""

    size: float
    """The change of a weight."""
    useful: float
    """The part of that which follows the targets, and so adds up from step to step."""


class Stepper:
    def __init__(self, plan: Plan, gradient_norm: float) -> None:
        training = plan.config.training
        self.optimizer, self.batch_size = training.optimizer, plan.batch_size
        self.steps = plan.epochs * plan.steps_per_epoch
        share = training.schedule.bind(plan.epochs, plan.steps_per_epoch)
        moments = range(0, self.steps, self.steps // 50 + 1)
        self.full_steps = self.steps * sum(map(share, moments)) / max(1, len(moments))
        """The number of steps at the full rate that the schedule amounts to."""
        self.rate, self.clipping = plan.lr, 1.0
        if isinstance(self.optimizer, Sgd):
            self.rate /= 1 - self.optimizer.momentum
            if training.clip_norm and gradient_norm > training.clip_norm:
                self.clipping = training.clip_norm / gradient_norm

    def update(self, node: Node, inputs: Array, errors: Array, easy_errors: Array) -> Update:
        """From samples of the layer's inputs and of each row's gradient by its values."""
        rows, squares = inputs.shape[1], (inputs * inputs).T
        gradient, easy = errors @ inputs.T / rows, easy_errors @ inputs.T / rows
        easy_noise = (easy_errors * easy_errors) @ squares / rows
        rate = self.rate * getattr(node.spec, "lr_scale", 1.0)
        if isinstance(self.optimizer, Sgd):
            factor: Array | float = self.clipping
            unseen = 0.002
        else:
            noise = np.maximum((errors * errors) @ squares / rows, easy_noise) / self.batch_size
            divisor = np.sqrt(np.maximum(gradient * gradient, easy * easy) + noise)
            factor = 1 / (divisor + getattr(self.optimizer, "eps", 0.0))
            unseen = 0.1
        if isinstance(self.optimizer, Muon) and not node.is_output:
            rate *= self.optimizer.gain / sqrt(max(node.n_in, node.n_out))
        # A mean over few rows has noise, which would pass for a direction to follow. What remains
        # without it may be too small to see, but is not nothing.
        blur = float(np.mean(easy_noise * factor**2)) / rows if rows >= 32 else 0.0
        steady = max(float(np.mean((easy * factor) ** 2)) - blur, unseen * blur)
        return Update(rate * rms(gradient * factor), rate * sqrt(steady))
