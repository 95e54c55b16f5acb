"""Numbers that describe one layer's (units, rows) values. Large layers are sampled."""

from math import sqrt

import numpy as np

from nncli.base.arrays import Array, sum_of_squares
from nncli.model.statistics import Report, summarize

UNITS = 64


def some_units(values: Array, most: int = UNITS) -> Array:
    """Evenly spaced units, in float64 so that the squares of tiny and huge values survive."""
    return values[:: -(-len(values) // most)].astype(np.float64)


def rms(values: Array) -> float:
    return float(np.sqrt(np.vdot(values, values) / values.size))


def norm(values: Array) -> float:
    return sqrt(sum_of_squares(values))


def centred(values: Array) -> Array:
    """What varies from row to row."""
    result: Array = values - values.sum(axis=1, keepdims=True) / values.shape[1]
    return result


def ratio(top: float, bottom: float, undefined: float = 0.0) -> float:
    return top / bottom if bottom else undefined


def effective_rank(values: Array) -> float:
    """In how many directions the rows differ: exp of the entropy of the singular values."""
    varying = centred(some_units(values))
    if not 0 < (size := rms(varying)) < np.inf:
        return 0.0
    varying /= size
    singular = np.sqrt(np.linalg.eigvalsh(varying @ varying.T).clip(1e-300))
    spectrum = singular / singular.sum()
    return float(np.exp(-spectrum @ np.log(spectrum)))


def correlation(values: Array) -> float:
    """The mean cosine between two different rows; 1 if they cannot be told apart."""
    sample, rows = some_units(values), values.shape[1]
    lengths = np.sqrt((sample * sample).sum(axis=0))
    if rows < 2 or not lengths.any():
        return 1.0
    total = (sample / np.where(lengths, lengths, 1)).sum(axis=1)
    return float((total @ total - np.count_nonzero(lengths)) / (rows * (rows - 1)))


def describe_values(values: Array) -> Report:
    rows = {"correlation": correlation(values), "effective_rank": effective_rank(values)}
    return {"distribution": summarize(values), "rows": rows}


def singular_values(matrices: Array) -> dict[str, float]:
    """The least, the mean and the greatest, each averaged over a stack of matrices."""
    if not np.isfinite(matrices).all():
        return dict.fromkeys(("min", "mean", "max"), np.nan)
    singular = np.linalg.svd(matrices, compute_uv=False)
    ends = {"min": singular[:, -1], "mean": singular, "max": singular[:, 0]}
    return {name: float(values.mean()) for name, values in ends.items()}


def distinct_units(weights: Array, biases: Array, errors: Array) -> int:
    """Units with the same weights and the same gradient stay the same, and count as one."""
    if len(set(map(tuple, weights[:, :2].tolist()))) == len(weights):
        return len(weights)
    matrix = np.vstack([weights.T, biases])
    keys = [np.cos(np.arange(len(part))) @ part for part in (matrix, errors.T)]
    rounded = [np.round(key / (np.abs(key).max() or 1), 5) for key in keys]
    return len(set((rounded[0] + 1j * rounded[1]).tolist()))
