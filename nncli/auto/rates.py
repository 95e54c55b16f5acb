"""`lr: auto`: the optimiser's rate, and each layer's share of it."""

from __future__ import annotations

from collections.abc import Sequence
from math import sqrt

from nncli.architecture import walk
from nncli.auto.starts import SHALLOW, Start, significant
from nncli.config.sections import Config
from nncli.layers import Dense, Node
from nncli.optimizers import RmsProp, Sgd
from nncli.schedules import Constant

BOLD_RATE = 0.01
"""Adam's rate for a short run of a narrow network. Longer runs and wider layers need less."""
SHORT_RUN, NARROW = 500, 128


def choose_rate(config: Config, nodes: Sequence[Node], steps: int) -> float:
    model, optimizer = config.model, config.training.optimizer
    if model.weights_from:
        return optimizer.usual_lr
    width = max((node.n_in for node in _dense(nodes)[1:]), default=nodes[-1].n_in)
    # Nothing eases a constant rate's first steps, or calms its last.
    care = 0.5 if isinstance(config.training.schedule, Constant) else 1
    if isinstance(optimizer, Sgd):
        # A step is stable below 2(1 + momentum)/curvature, and the curvature grows with the width.
        is_flat = model.loss is not None and model.loss.fused_with
        curvature = width * max(0.15, 0 if is_flat else 4 / nodes[-1].n_out)
        rate = min(0.2 * (1 - optimizer.momentum), care * 2 * (1 + optimizer.momentum) / curvature)
    else:
        rate = care * BOLD_RATE * max(0.2, sqrt(min(1, SHORT_RUN / max(steps, 1))))
        rate *= min(1, NARROW / width) ** 0.75
        if isinstance(optimizer, RmsProp):  # its first steps are ten times its rate
            rate /= 2
    return significant(rate, 2)


def choose_scales(
    config: Config, nodes: Sequence[Node], starts: dict[Node, Start]
) -> dict[Node, float]:
    """The layers between the first and the last change the same signal, so they share one rate."""
    dense = _dense(nodes)
    depth = len(dense) - 1
    power = 2 if isinstance(config.training.optimizer, Sgd) else 1
    inner = min(1, max(1 / depth, SHALLOW**2 / depth**2)) if depth else 1
    return {
        node: significant(
            (1 if node in (dense[0], dense[-1]) else inner)
            * starts.get(node, Start()).leverage ** power,
            2,
        )
        for node in walk(nodes)
        if hasattr(node.spec, "lr_scale")
    }


def _dense(nodes: Sequence[Node]) -> list[Node]:
    return [node for node in walk(nodes) if isinstance(node.spec, Dense)]
