"""What a batch's (rows, units) targets ask of a network."""

import numpy as np

from nncli.base.arrays import Array
from nncli.nn.objective import Objective


def easy_targets(inputs: Array, targets: Array, rng: np.random.Generator) -> Array:
    """Targets like the real ones, but a linear function of the (units, rows) inputs.

    A network that cannot learn these is at fault itself. The real targets would not show that:
    for XOR, even a healthy network starts with hardly any gradient.
    """
    centred = inputs - inputs.mean(axis=1, keepdims=True, dtype=np.float64)
    spread = centred.std(axis=1, keepdims=True)
    scores = (centred / np.where(spread, spread, 1)).T @ rng.standard_normal(
        (len(inputs), targets.shape[1])
    )
    if is_one_hot(targets):
        return np.array(scores == scores.max(axis=1, keepdims=True), targets.dtype)
    return np.take_along_axis(np.sort(targets, axis=0), scores.argsort(0).argsort(0), axis=0)


def target_rank(targets: Array) -> int:
    """In how many directions rows must differ for a useful answer.

    Classes must all be told apart, whereas numbers are worth predicting in part.
    """
    return min(targets.shape[1] - 1, 25) if is_one_hot(targets) else min(targets.shape[1], 2)


def is_one_hot(targets: Array) -> bool:
    return targets.shape[1] > 1 and bool(np.all((targets.sum(1) == 1) & (targets.max(1) == 1)))


def mean_logits(objective: Objective, targets: Array) -> Array:
    """The logits whose output is the mean target, or the quantile that the loss aims at."""
    mean = targets.mean(axis=0, dtype=np.float64)
    if quantile := objective.loss.aimed_quantile():
        mean = np.quantile(targets, quantile, axis=0)
    amount = mean.clip(1e-6)
    probability = mean.clip(1e-6, 1 - 1e-6)
    inverses = {
        "softmax": np.log(probability),
        "sigmoid": np.log(probability / (1 - probability)),
        "exp": np.log(amount),
        "softplus": amount + np.log(-np.expm1(-amount)),
        "tanh": np.arctanh(mean.clip(-0.999, 0.999)),
    }
    logits: Array = inverses.get(objective.activation.type, mean)
    return logits


def constant_loss(objective: Objective, logits: Array, targets: Array) -> float:
    """The loss of giving every row the same (units,) logits."""
    return objective.mean_loss(np.tile(logits, (len(targets), 1)), targets)
