"""One factor that makes a classifier's probabilities honest, or the total of an amount."""

import math

import numpy as np

from nncli.base.arrays import Array
from nncli.data.rows import Rows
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


def balance(model: Model, rows: Rows) -> None:
    """Scale `exp` outputs to add up to these rows' targets.

    Dropout, averaged logits and steps of a bounded size all make them fall short of a heavy tail.
    """
    totals = np.zeros((2, len(model.encoding.targets)))
    for x, y, weight in rows.blocks():
        both = np.stack([model.in_target_units(y), model.answer(model.logits(x)).prediction])
        totals += (np.ones(len(y)) if weight is None else weight) @ both
    real, predicted = np.where(totals.all(axis=0), totals, 1)
    for network in model.members:
        if (bias := network.tensors().get("output.bias")) is not None:
            bias += np.log(real / predicted)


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
