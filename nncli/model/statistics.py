"""Summaries of each layer's weights and biases."""

import math
from typing import Any

import numpy as np

from nncli.base.arrays import Array
from nncli.nn.initializers import BiasInitializer, Initializer, Site
from nncli.nn.network import NeuralNetwork

Report = dict[str, Any]
BINS = 24
HISTOGRAM_SAMPLE = 50_000


def summarize(values: Array) -> Report:
    """Mean, spread and range, and a histogram of `BINS` equal bins from `min` to `max`."""
    flat = values.ravel("K")
    low, high = float(flat.min()), float(flat.max())
    mean = float(flat.sum(dtype=np.float64)) / flat.size
    # In blocks, so that float64 sums need no float64 copy of a whole layer.
    blocks = (flat[start : start + 65_536] for start in range(0, flat.size, 65_536))
    squares = sum(float((centred := block - np.float64(mean)).dot(centred)) for block in blocks)
    return {
        "mean": mean,
        "std": (squares / flat.size) ** 0.5,
        "min": low,
        "max": high,
        "zero_fraction": int(np.count_nonzero(flat == 0)) / flat.size,
        "histogram": _histogram(flat[:: flat.size // HISTOGRAM_SAMPLE | 1], low, high),
    }


def _histogram(values: Array, low: float, high: float) -> list[int]:
    if not 0 < high - low < np.inf:
        return [values.size if index == BINS // 2 else 0 for index in range(BINS)]
    bins = ((values - np.float64(low)) * (BINS / (high - low))).astype(np.intp)
    counts: list[int] = np.bincount(np.minimum(bins, BINS - 1), minlength=BINS).tolist()
    return counts


def shared_range(summaries: list[Report]) -> tuple[float, float]:
    """An axis for several histograms. It holds 0, so that sizes can be compared."""
    finite = [each for each in summaries if math.isfinite(each["max"] - each["min"])]
    ends = [0.0, *(each[end] for each in finite for end in ("min", "max"))]
    return (min(ends), max(ends)) if any(ends) else (-1.0, 1.0)


def layer_names(network: NeuralNetwork) -> list[str]:
    return [site.node.name for site in network.sites]


def describe(network: NeuralNetwork) -> list[Report]:
    """One entry per weight site, the output last: what was measured beside what theory expects."""
    layers = []
    for site in network.sites:
        layer, (weights, biases) = site.layer, site.values
        assert layer.weights and layer.biases
        layers.append(
            {
                "name": site.node.name,
                "shape": list(site.shape),
                "activation": site.next_activation.type,
                "weights": _expected(layer.weights, site) | summarize(weights),
                "biases": _expected(layer.biases, site) | summarize(biases),
            }
        )
    return layers


def _expected(method: Initializer | BiasInitializer, site: Site) -> Report:
    mean, std = method.moments(site) or (None, None)
    return {
        "init": method.type,
        "formula": method.formula(site),
        "expected_mean": mean,
        "expected_std": std,
    }


def describe_initial(initial: NeuralNetwork, trained: NeuralNetwork) -> list[Report]:
    """What a model remembers of its initial weights: their statistics, and how far they moved.

    `moved` is the length of the weights' change over the length of the first weights.
    """
    records = []
    for before, after in zip(initial.sites, trained.sites, strict=True):
        weights, biases = map(summarize, before.values)
        size = float(np.hypot(weights["mean"], weights["std"]))
        change = after.values[0] - before.values[0]
        distance = math.sqrt(np.einsum("ij,ij", change, change, dtype=np.float64) / change.size)
        moved = distance / size if size else None
        first = {"weights": weights, "biases": biases}
        records.append({"initial": first, "moved": moved, "activations": None})
    return records
