"""What text is asked to predict: the part of the target that the other columns leave."""

import numpy as np

from nncli.base.arrays import Array

MOST_OUTPUTS = 48
_BINS = 12
_PRIOR_ROWS = 10
_WIDEST = 200


def as_outputs(y: Array, task: str) -> Array:
    """(rows, outputs), centred. Amounts become logits of their ranks, which no skew upsets."""
    if task == "classification":
        _, y, counts = np.unique(y, return_inverse=True, return_counts=True)
        y = np.eye(len(counts), dtype=np.float32)[:, int(len(counts) == 2) :][y]
    elif task == "regression":
        shares = np.column_stack([_shares_below(column) for column in y.T])
        y = np.log((shares + 0.02) / (1.02 - shares))
    y = np.asarray(y - y.mean(axis=0), np.float32)
    if y.shape[1] > MOST_OUTPUTS:
        y = y @ np.linalg.eigh(y.T @ y)[1][:, -MOST_OUTPUTS:]
    return y


def unexplained(y: Array, numbers: Array, codes: Array) -> Array:
    """`y` less an additive model of these columns, whose every step shrinks by its evidence."""
    bins = [(_shares_below(column) * _BINS).astype(np.intp) for column in numbers.T[:_WIDEST]]
    for groups in [*bins, *(codes.T[:_WIDEST] + 1)] * 2:
        counts = np.bincount(groups)
        sums = sums_by(groups, y)
        between = (np.square(sums).sum(axis=1) / np.maximum(counts, 1)).sum()
        by_chance = np.count_nonzero(counts) * np.square(y).sum() / len(y)
        if between > by_chance:
            effects = (1 - by_chance / between) * sums / (counts[:, None] + _PRIOR_ROWS)
            y = y - effects[groups].astype(y.dtype)
    return np.asarray(y - y.mean(axis=0))


def sums_by(groups: Array, y: Array) -> Array:
    return np.column_stack([np.bincount(groups, column) for column in y.T])


def _shares_below(values: Array) -> Array:
    """Ties share their middle rank, and missing values come last."""
    _, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(((np.cumsum(counts) - counts / 2) / len(values))[index])
