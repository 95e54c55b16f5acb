"""Measuring each layer while it trains, without changing a bit of the training."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from math import nan, sqrt

import numpy as np

from nncli.base.arrays import Array, stream, sum_of_squares
from nncli.data.rows import Rows
from nncli.model.units import Gauge, rows_to_show
from nncli.nn.network import NeuralNetwork
from nncli.runs.layer_log import WATCHED_ROWS


class Watcher:
    """Gradients and updates are the training's own. Activations are those of a few fixed rows,
    since a batch may be too small to tell a dead unit from a resting one.
    """

    def __init__(self, network: NeuralNetwork, rows: Rows, every: int) -> None:
        self._network, self._rows, self.every = network, rows, every

    @cached_property
    def _gauge(self) -> Gauge:
        count = rows_to_show(self._network.floats_per_row, WATCHED_ROWS)
        x = self._rows.sample(count, stream(0, "watched")).x
        return Gauge(self._network, x, as_in_training=True)

    @cached_property
    def _streams(self) -> list[Array | None]:
        """For the last layer of each residual branch, the sum that leaves its block."""
        outputs = {step.node: step.output.value for step in self._gauge.run.steps}
        sites = self._network.sites
        return [outputs[site.block] if site.block and site.ends_branch else None for site in sites]

    def record(self, step: int, update: Callable[[], None]) -> Array:
        """Call it once the gradients are known. `update` changes the weights by them."""
        network = self._network
        units = [(*_moments(values), *stuck) for values, *stuck in self._gauge.layers()]
        gradients = [_rms(site.gradients[0]) for site in network.sites]
        before = [site.values[0].copy("K") for site in network.sites]
        update()
        rows = []
        for site, weights, measured, summed, gradient in zip(
            network.sites, before, units, self._streams, gradients, strict=True
        ):
            mean, std = _moments(weights)
            weights -= site.values[0]
            ratio = _rms(weights) / size if (size := sqrt(mean * mean + std * std)) else nan
            summed_std = nan if summed is None else _moments(summed)[1]
            rows.append((step, mean, std, *measured, summed_std, gradient, ratio))
        return np.array(rows)


def _rms(values: Array) -> float:
    return sqrt(sum_of_squares(values) / values.size)


def _moments(values: Array) -> tuple[float, float]:
    """The mean and the standard deviation."""
    mean, rms = float(np.einsum("i->", values.ravel("K"))) / values.size, _rms(values)
    if abs(mean) < 0.99 * rms:
        return mean, sqrt((rms - mean) * (rms + mean))
    return mean, float(values.std(dtype=np.float64))  # the difference would be all rounding
