"""What each layer's units do on some rows, and how many of them are stuck."""

import math
from collections.abc import Iterator

import numpy as np

from nncli.base.arrays import Array, stream
from nncli.nn.activations import IDENTITY, SCRATCH_ARRAYS, Activation
from nncli.nn.layers import Step, walk
from nncli.nn.network import NeuralNetwork, Pass

FLAT = 0.1
"""The fraction of its steepest slope below which a bounded activation is saturated."""
FEWEST_ROWS, FLOATS_PER_ROW = 32, 4096
"""A network with more values than this to a row is shown fewer rows."""


def rows_to_show(floats_per_row: int, most: int) -> int:
    return max(FEWEST_ROWS, min(most, most * FLOATS_PER_ROW // floats_per_row))


def dead_fraction(activation: Activation, slope: Array | None) -> float:
    """The fraction of rectifiers that no row turns on."""
    if slope is None or _is_bounded(activation):
        return 0.0
    return int(np.count_nonzero(np.abs(slope).max(axis=1) < 1e-6)) / len(slope)


def saturated_fraction(activation: Activation, slope: Array | None) -> float:
    """The fraction of values on the flat ends of a bounded activation."""
    if slope is None or not _is_bounded(activation):
        return 0.0
    low, high = activation.bounds
    return int(np.count_nonzero(np.abs(slope) < FLAT * ((high - low) / 2) ** 2)) / slope.size


def _is_bounded(activation: Activation) -> bool:
    return activation.type != "softmax" and math.inf not in map(abs, activation.bounds)


def activation_steps(network: NeuralNetwork, run: Pass) -> list[Step]:
    """For each site, the step whose output holds its activations."""
    at = {step.node: index for index, step in enumerate(run.steps)}
    ends = [*(at[site.node] for site in network.sites[1:]), len(run.steps)]
    # Past a residual block, the values would no longer be this layer's alone.
    return [
        run.steps[at[site.activated_by if at[site.activated_by] < end else site.node]]
        for site, end in zip(network.sites, ends, strict=True)
    ]


class Gauge:
    """A pass that measures each layer as it goes, since one for prediction reuses its buffers."""

    def __init__(self, network: NeuralNetwork, x: Array, as_in_training: bool = False) -> None:
        # A pass for prediction has fewer buffers, but keeps no slopes of images.
        trains = any(
            node.out_shape[1:]
            or (as_in_training and (node.spec.is_random() or node.spec.needs_batch))
            for node in walk(network.nodes)
        )
        self._rng = stream(0, "gauge")
        self._rng_state = self._rng.bit_generator.state
        self._network, self.run = network, network.bind(len(x), self._rng if trains else None)
        self.run.batch[...] = x
        steps = activation_steps(network, self.run)
        self._sites = {step.node: site for step, site in zip(steps, network.sites, strict=True)}

    def layers(self) -> Iterator[tuple[Array, float, float]]:
        """For each site: its activations, and its fractions of dead and of saturated units."""
        # Batch norm's running estimates stay, and dropout drops the same units each time.
        estimates = self._network.values[len(self._network.parameters) :]
        kept, self._rng.bit_generator.state = estimates.copy(), self._rng_state
        for step in self.run.steps:
            step.forward()
            if site := self._sites.get(step.node):
                values, slope = step.output.value, step.slope
                activation = step.node.spec.own_activation() or IDENTITY
                if site.is_output and not self._network.objective.loss.fused_with:
                    slope, *scratch = np.empty((1 + SCRATCH_ARRAYS, *values.shape), values.dtype)
                    activation.apply(values.copy(), slope, scratch)
                slope = None if slope is None else site.layer.by_unit(site.node, slope)
                yield (
                    values,
                    dead_fraction(activation, slope),
                    saturated_fraction(activation, slope),
                )
        estimates[...] = kept


def stuck_units(network: NeuralNetwork, x: Array) -> list[dict[str, float]]:
    """For each site."""
    with np.errstate(all="ignore"):
        return [{"dead": dead, "saturated": flat} for _, dead, flat in Gauge(network, x).layers()]
