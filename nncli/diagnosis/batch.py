"""The one batch that the probe looks at."""

from __future__ import annotations

import numpy as np

from nncli.architecture import walk
from nncli.arrays import Array, stream
from nncli.objective import Objective
from nncli.planning import Plan

MOST_ROWS, FEWEST_ROWS = 256, 64
FLOATS = 4_000_000
"""What the rows may fill of each kind of buffer, unless they are the fewest."""


def draw_batch(plan: Plan) -> tuple[Array, Array]:
    """(rows, columns) inputs and (rows, units) targets: training rows, or else normal ones."""
    network, rng = plan.start, stream(plan.config.seed, "probe")
    objective = network.objective
    width = sum(node.spec.floats_per_row(node) for node in walk(network.nodes))
    rows = max(FEWEST_ROWS, min(MOST_ROWS, FLOATS // width))
    if plan.dataset:
        block = plan.dataset.train.sample(rows, rng)
        return block.x, objective.targets(block.y)
    x = rng.standard_normal((rows, plan.layout.columns))
    if objective.activation.type == "softmax":
        return x, objective.targets(rng.integers(objective.units, size=rows))
    return x, objective.outputs(rng.standard_normal((rows, objective.units)))


def easy_targets(inputs: Array, targets: Array, rng: np.random.Generator) -> Array:
    """Targets like the real ones, but a linear function of the (units, rows) inputs.

    A network that cannot learn these is at fault itself. The real targets would not show that:
    for XOR, even a sound network starts with hardly any gradient.
    """
    centred = inputs - inputs.mean(axis=1, keepdims=True, dtype=np.float64)
    spread = centred.std(axis=1, keepdims=True)
    scores = (centred / np.where(spread, spread, 1)).T @ rng.standard_normal(
        (len(inputs), targets.shape[1])
    )
    if is_one_hot(targets):
        return np.array(scores == scores.max(axis=1, keepdims=True), targets.dtype)
    return np.take_along_axis(np.sort(targets, axis=0), scores.argsort(0).argsort(0), axis=0)


def needed_directions(targets: Array) -> int:
    """In how many directions rows must differ for a useful answer.

    Classes must all be told apart, whereas numbers are worth predicting in part.
    """
    return min(targets.shape[1] - 1, 25) if is_one_hot(targets) else min(targets.shape[1], 2)


def is_one_hot(targets: Array) -> bool:
    return targets.shape[1] > 1 and bool(np.all((targets.sum(1) == 1) & (targets.max(1) == 1)))


def chance_loss(objective: Objective, targets: Array) -> float:
    """The loss of giving every row the mean target."""
    mean = targets.mean(axis=0, dtype=np.float64)
    share = mean.clip(1e-6, 1 - 1e-6)
    inverses = {
        "softmax": np.log(share),
        "sigmoid": np.log(share / (1 - share)),
        "tanh": np.arctanh(mean.clip(-0.999, 0.999)),
    }
    logits = np.repeat(inverses.get(objective.activation.type, mean)[:, None], len(targets), 1)
    return objective.bind(logits, np.empty_like(logits))(targets, None)
