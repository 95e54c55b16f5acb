"""Temperature scaling: one factor on the logits that makes probabilities honest."""

import math

import numpy as np

from nncli.base.arrays import Array
from nncli.model.model import Model
from nncli.training.out_of_fold import OutOfFold

MAX_FACTOR = 8.0


def calibrate(model: Model, rows: OutOfFold) -> float:
    """Fold the best factor into each output layer, and return its inverse, the temperature."""
    factor = _best_factor(model, *rows)
    rescale(model, factor)
    return 1 / factor


def rescale(model: Model, factor: float) -> None:
    for network in model.members:
        for values in network.sites[-1].values:
            values *= factor


def _best_factor(model: Model, logits: Array, y: Array, weights: Array) -> float:
    objective = model.members[0].objective
    # As if one more row had been a toss-up: few rows, all right, do not prove certainty.
    targets = objective.targets(y, smoothing=1 / (len(y) + 1))
    low, high = -math.log(MAX_FACTOR), math.log(MAX_FACTOR)
    for _ in range(12):  # the loss is convex in the factor, so its slope has one zero
        middle = (low + high) / 2
        errors = objective.outputs(logits * math.exp(middle)) - targets
        slope = np.vecdot(errors, logits) @ weights
        low, high = (low, middle) if slope > 0 else (middle, high)
    return math.exp((low + high) / 2)
