"""One scale for how well any network answers: 0 for a constant guess, and 1 for no errors."""

from typing import NamedTuple

import numpy as np

from nncli.base.arrays import Array

FEWEST_HELD_OUT = 60
"""With fewer held-out rows, training rows tell more."""
LUCK = 0.04


class Skill(NamedTuple):
    value: float
    loss: float
    """On held-out rows if there are any. It chooses the state that a run keeps."""
    luck: float = LUCK
    """The value that a network which knows nothing might reach on these rows."""
    is_held_out: bool = False


def of_numbers(outputs: Array, targets: Array) -> float:
    """R² over all the columns of (rows, units) arrays."""
    spread = float(targets.var(axis=0, dtype=np.float64).mean())
    errors = outputs.astype(np.float64) - targets
    return 1 - float((errors * errors).mean()) / spread if spread else 0.0


def of_classes(guesses: Array, labels: Array) -> tuple[float, float]:
    """The balanced accuracy of (rows,) class indices, from chance up, and what luck might give."""
    counts = np.bincount(labels)
    hits = np.bincount(labels, guesses == labels)[counts > 0]
    if len(counts := counts[counts > 0]) < 2:
        return 0.0, 1.0
    chance = 1 / len(counts)
    spread = chance * np.sqrt((chance / (1 - chance) / counts).sum())
    return float(((hits / counts).mean() - chance) / (1 - chance)), max(LUCK, 2.5 * float(spread))


def of_labels(guesses: Array, labels: Array) -> tuple[float, float]:
    """The same, averaged over the columns of (rows, labels) truth values that hold both."""
    pairs = zip(guesses.T[:100], labels.T[:100], strict=True)
    scored = [of_classes(guess, label.astype(int)) for guess, label in pairs if np.ptp(label * 1)]
    value, luck = np.mean(scored or [(0, 1)], axis=0)
    return float(value), max(LUCK, float(luck) / max(1, len(scored)) ** 0.5)
