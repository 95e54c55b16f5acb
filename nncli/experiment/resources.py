"""What a network needs of the machine, worked out before anything is allocated."""

import numpy as np

from nncli.base import machine
from nncli.config.sections import Config
from nncli.errors import ConfigError
from nncli.nn.layers import Node, walk
from nncli.nn.network import count_values

THREADED_PRODUCT = 1_500_000
"""Multiply-adds per matrix product from which a second thread gains more than it costs."""
WORKER_BYTES = 80e6


def useful_threads(nodes: list[Node], batch_size: int) -> int:
    product = batch_size * max(node.spec.multiply_adds(node) for node in walk(nodes))
    return max(1, min(machine.threads(), 2 * product // THREADED_PRODUCT))


def step_nanoseconds(nodes: list[Node], batch_size: int) -> float:
    """Roughly: so many for each layer, value and multiply-add."""
    layers, weights = len(list(walk(nodes))), count_values(nodes)[0]
    return 8e3 * layers + 2 * weights + 2.5 * batch_size * row_nanoseconds(nodes)


def row_nanoseconds(nodes: list[Node]) -> float:
    """Of a forward pass."""
    every = list(walk(nodes))
    products = sum(node.spec.multiply_adds(node) for node in every)
    return 0.03 * products + sum(node.spec.floats_per_row(node) for node in every)


def jobs_that_fit(training_bytes: float, beside: float = 0) -> int:
    """Each job also holds a copy of its network, to send back."""
    return max(1, int((machine.free_memory() - beside) // (WORKER_BYTES + 2 * training_bytes)))


def training_bytes(config: Config, nodes: list[Node], batch_size: int) -> int:
    _, values = count_values(nodes)
    # The first values, the current ones, their gradients, the best so far and the saved file's.
    copies = 5 + config.training.optimizer.slots + bool(config.training.averaging)
    copies += 2 * (config.model.ensemble - 1)
    # Each unit has a value, a slope and a gradient, in the full batches and in the last. Images
    # share their gradients' buffers, and most have slopes of a byte or none.
    floats = (
        (3 if node.out_shape[1:] else 6) * (node.spec.floats_per_row(node) + 1)
        for node in walk(nodes)
    )
    signals = batch_size * sum(floats)
    return (copies * values + signals) * np.dtype(config.training.dtype).itemsize


def check_memory(config: Config, nodes: list[Node], batch_size: int) -> None:
    # A tiny network fits anywhere, and asking the system costs an import.
    if (needed := training_bytes(config, nodes, batch_size)) > 1 << 25 and needed > (
        limit := machine.memory()
    ):
        _, values = count_values(nodes)
        sizes = "the images' size, `channels`" if nodes[0].out_shape[1:] else "`units`"
        raise ConfigError(
            f"This network ({values:,} parameters, batches of {batch_size:,}) needs about "
            f"{machine.in_bytes(needed)} of memory, over this machine's limit of "
            f"{machine.in_bytes(limit)}. Lower {sizes}, `repeat` or training.batch_size."
        )
