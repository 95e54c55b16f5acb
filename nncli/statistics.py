"""Summaries of each dense layer's weights and biases."""

from __future__ import annotations

from typing import Any

import numpy as np

from nncli.architecture import dense_sites
from nncli.arrays import Array
from nncli.initializers import BiasInitializer, Initializer, Site
from nncli.layers.dense import split
from nncli.network import Network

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


def describe(network: Network) -> list[Report]:
    """One entry per dense layer, the output last: what was measured beside what theory expects."""
    layers = []
    for node, layer, site in dense_sites(network.nodes):
        assert layer.weights and layer.biases
        weights, biases = split(node.values["matrix"])
        layers.append(
            {
                "name": node.name,
                "shape": list(site.shape),
                "activation": layer.activation.type,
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


def describe_start(initial: Network, trained: Network) -> list[Report]:
    """What a model remembers of its start: each layer's first statistics, and how far it moved.

    `moved` is the length of the weights' change over the length of the first weights.
    """
    records = []
    for (before, *_), (after, *_) in zip(
        *map(dense_sites, (initial.nodes, trained.nodes)), strict=True
    ):
        weights, biases = split(before.values["matrix"])
        start = {"weights": summarize(weights), "biases": summarize(biases)}
        size = _rms(start["weights"])
        change = split(after.values["matrix"])[0] - weights
        distance = float(
            np.sqrt(np.einsum("ij,ij", change, change, dtype=np.float64) / change.size)
        )
        records.append({"initial": start, "moved": distance / size if size else None})
    return records


def _rms(summary: Report) -> float:
    return float(np.hypot(summary["mean"], summary["std"]))
