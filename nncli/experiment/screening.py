"""Turning down columns that say nothing about the target, before a network fits their noise."""

import numpy as np

from nncli.base.arrays import Array, stream
from nncli.data.dataset import Dataset
from nncli.data.encoding.schema import Encoding
from nncli.data.rows import Rows
from nncli.experiment.relevance import relevance
from nncli.nn.layers.entry import InputStage
from nncli.nn.layers.scale import LearntScale
from nncli.nn.network import NeuralNetwork

MANY_LEVELS = 50
AMPLE_ROWS = 200
"""With so many rows for each, useless columns do little harm, and a network finds interactions
that no test here would."""
MOST_OUTPUTS = 16
"""Among more classes or targets, a column that matters to just one would go unseen."""
MOST_COLUMNS, MOST_CELLS, MOST_ROWS = 2000, 4_000_000, 100_000


def screen(network: NeuralNetwork, dataset: Dataset, seed: int, member: int) -> None:
    """Set the gates of a first layer that has them, from that member's own training rows."""
    entry, first = network.nodes[0].spec, network.nodes[1]
    if isinstance(entry, InputStage) and isinstance(first.spec, LearntScale) and first.spec.screen:
        rows, rng = dataset.rotation(member)[0], stream(seed, "screen", member)
        first.values["gate"].ravel()[:] = gates(rows, dataset.encoding, rng)[entry.origins()]


def gates(rows: Rows, encoding: Encoding, rng: np.random.Generator) -> Array:
    """A factor from 0 to 1 for each column of an encoded row."""
    layout, factors = encoding.layout, np.ones(encoding.layout.columns)
    widest = max([layout.columns, *layout.levels])
    outputs = len(encoding.classes or encoding.targets)
    if layout.columns > MOST_COLUMNS or outputs > MOST_OUTPUTS or len(rows) >= AMPLE_ROWS * widest:
        return factors
    x, targets, weight = rows.sample(min(MOST_ROWS, MOST_CELLS // layout.columns), rng)
    targets = np.eye(outputs)[targets] if encoding.classes else targets.astype(np.float64)
    if weight is not None:  # as each row pulls on a network that gives one answer
        targets = weight[:, None] * (targets - weight @ targets / (weight.sum() or 1))
    numbers = layout.numbers + layout.flags
    ratios, useless, ratio = relevance(x, numbers, np.array(encoding.origins), targets)
    if 0 < (count := len(useless)) < len(ratios):
        outnumbered = ((len(ratios) - count) / count) ** 2
        factors[useless] = min(1, max(outnumbered, _gate(ratio, count, len(rows))))
    for at, levels in enumerate(layout.levels, numbers):
        if levels > MANY_LEVELS and at in ratios:
            factors[at] = min(factors[at], _gate(ratios[at], levels, len(rows)))
    return factors


def _gate(ratio: float, count: int, rows: int) -> float:
    """For columns or levels whose effects, if too weak to show one by one, raise the F ratio."""
    signal_share = 1 - (1 + count**-0.5) / max(ratio, 1)
    return max(signal_share, (rows / count / AMPLE_ROWS) ** 4)
