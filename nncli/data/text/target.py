"""The part of the target that the other columns leave, and whether a text predicts it."""

import numpy as np

from nncli.base.arrays import Array, stream

_MOST_OUTPUTS = 48
_BINS = 12
_PRIOR_ROWS = 10
_WIDEST = 200
_STANDARD_ERRORS = 3.0


def as_outputs(y: Array, task: str) -> Array:
    """(rows, outputs), centred. Amounts become logits of their ranks, which no skew upsets."""
    if task == "classification":
        _, y, counts = np.unique(y, return_inverse=True, return_counts=True)
        y = _projection(len(counts))[:, int(len(counts) == 2) :][y]
    elif task == "regression":
        shares = np.column_stack([_shares_below(column) for column in y.T])
        y = np.log((shares + 0.02) / (1.02 - shares))
    return np.asarray((y - y.mean(axis=0)) @ _projection(y.shape[1]), np.float32)


def _projection(outputs: int) -> Array:
    """Too many outputs are mixed at random into fewer, which the network can take apart again."""
    if outputs <= _MOST_OUTPUTS:
        return np.eye(outputs)
    return np.linalg.qr(stream(0, "outputs").standard_normal((outputs, _MOST_OUTPUTS)))[0]


def binned(numbers: Array) -> list[Array]:
    return [(_shares_below(column) * _BINS).astype(np.intp) for column in numbers.T[:_WIDEST]]


def unexplained(y: Array, columns: list[Array]) -> Array:
    """`y` less an additive model of these codes, whose every step shrinks by its evidence."""
    for groups in columns[:_WIDEST] * 2:
        counts = np.bincount(groups)
        sums = sums_by(groups, y)
        between = (np.square(sums).sum(axis=1) / np.maximum(counts, 1)).sum()
        by_chance = np.count_nonzero(counts) * np.square(y).sum() / len(y)
        if between > by_chance:
            effects = (1 - by_chance / between) * sums / (counts[:, None] + _PRIOR_ROWS)
            y = y - effects[groups].astype(y.dtype)
    return np.asarray(y - y.mean(axis=0))


def has_effects(levels: Array, y: Array) -> bool:
    """Whether the levels' mean targets differ by more than chance: an analysis of variance."""
    variance, counts = np.square(y).sum() / len(y), np.bincount(levels)
    between = (np.square(sums_by(levels, y)).sum(axis=1) / counts).sum()
    return bool(between > variance * (len(counts) + _STANDARD_ERRORS * np.sqrt(2 * len(counts))))


def is_predicted(y: Array, scores: Array, weight: Array) -> bool:
    """Rows share their fits, so chance passes this in about 1 table of 25, not 1 of 700."""
    agreement = weight * (scores * y).sum(axis=1)
    return bool(agreement.sum() > _STANDARD_ERRORS * np.linalg.norm(agreement))


def sums_by(groups: Array, y: Array) -> Array:
    return np.column_stack([np.bincount(groups, column) for column in y.T])


def _shares_below(values: Array) -> Array:
    """Ties share their middle rank, and missing values come last."""
    _, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(((np.cumsum(counts) - counts / 2) / len(values))[index])
