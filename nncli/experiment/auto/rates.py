"""`lr: auto`: the optimiser's rate, and each layer's `lr_scale`."""

from collections.abc import Sequence

from nncli.config.sections import Config
from nncli.experiment.auto.weights import SHALLOW, Choice, significant
from nncli.nn.layers import Node, WeightSite, walk
from nncli.nn.optimizers import Optimizer

FEW_OUTPUTS = 8
LARGE_AMOUNT = 10
"""In means of the target. A deviance curves in proportion to the prediction."""
BOLDEST = {True: 5.0, False: 0.7}
"""The most for SGD on many outputs, under a cross-entropy and under another loss."""


def choose_rate(config: Config, sites: Sequence[WeightSite], steps: int) -> float:
    model, optimizer = config.model, config.training.optimizer
    if model.weights_from:
        return optimizer.usual_lr
    width = max(site.n_in for site in sites[1:] or sites)
    # Nothing eases a constant rate's first steps, or calms its last.
    caution = 1 if config.training.schedule.decays else 0.5
    is_flat = model.loss is not None and model.loss.fused_with
    curvature = width * max(0.15, 0 if is_flat else 4 / sites[-1].n_out)
    if model.loss and model.loss.is_for_amounts:
        curvature *= LARGE_AMOUNT
    rate = optimizer.auto_lr(width, curvature, steps, caution)
    if not (optimizer.is_adaptive or model.loss is None or model.loss.per_row):
        # A mean over many outputs has a small gradient, which only a plain step is shortened by.
        most = caution * BOLDEST[bool(is_flat)] * (1 - optimizer.inertia())
        rate = max(rate, min(rate * sites[-1].n_out / FEW_OUTPUTS, most))
    return significant(rate, 2)


def choose_scales(
    optimizer: Optimizer, nodes: Sequence[Node], choices: dict[Node, Choice]
) -> dict[Node, float]:
    """The layers between the first and the last change the same signal, so they share one rate."""
    weighted = [node for node in walk(nodes) if node in choices]
    depth = len(weighted) - 1
    inner = min(1, max(1 / depth, SHALLOW**2 / depth**2)) if depth else 1
    power = 1 if optimizer.is_adaptive else 2
    scales = {}
    for node in walk(nodes):
        by_depth = 1 if node in (weighted[0], weighted[-1]) else inner
        scales[node] = significant(by_depth * choices.get(node, Choice()).step_size ** power, 2)
    return scales
