"""Saying where a training blew up."""

import numpy as np

from nncli.base.arrays import Array
from nncli.errors import DivergedError
from nncli.nn.network import NeuralNetwork

BLOW_UP = 1e6
"""An epoch's loss this many times the first batch's (or 1, if more) has diverged, finite or not."""
HUGE = 1e6


def diverged(
    network: NeuralNetwork, x: Array, epoch: int, lr: float, at_once: bool
) -> DivergedError:
    layer = _first_to_blow_up(network, x)
    if at_once:
        return DivergedError(
            f"Training diverged in epoch 1: the untrained network already overflows, from the "
            f"layer {layer} on. Set `weights: auto` and `preprocess: auto`, or see what "
            "`nncli inspect-init --fix` suggests."
        )
    return DivergedError(
        f"Training diverged in epoch {epoch}, first in the layer {layer}. Lower the learning rate "
        f"(--set training.optimizer.lr={min(lr / 10, 0.01):.2g}), set training.clip_norm, or see "
        "what `nncli inspect-init --fix` suggests."
    )


def _first_to_blow_up(network: NeuralNetwork, x: Array) -> str:
    run = network.bind(len(x))
    run.forward(x)
    sizes = {step.node.name: np.abs(step.output.value).max() for step in run.steps[1:]}
    return next((name for name, size in sizes.items() if not size < HUGE), "output")
