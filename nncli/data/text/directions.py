"""The directions among tokens that a text is measured along: its topics, and the target's."""

import numpy as np

from nncli.base.arrays import Array, stream
from nncli.data.text.bags import Bags, TfIdf

_SVD_TOKENS = 400_000
_MOST_STEPS = 25
_MOST_CHI_SQUARED = 30
_LEAST_GAIN = 0.002


def components(bags: Bags, idf: Array, count: int) -> Array:
    """(tokens, at most `count`): a randomised SVD of the first rows, as in Halko et al. (2011)."""
    x = TfIdf(bags.head(max(500, int(bags.starts.searchsorted(_SVD_TOKENS)))), idf)
    basis = stream(0, "components").standard_normal((len(idf), count + 8), np.float32)
    for _ in range(3):
        rows = x.times(basis)
        rows = np.linalg.qr(rows - rows.mean(axis=0))[0]
        basis = x.transposed_times(rows - rows.mean(axis=0))  # QR fills a low rank up at random
    squares, rotation = np.linalg.eigh(basis.T.astype(np.float64) @ basis)
    kept = np.flatnonzero(squares > 1e-4 * max(1, squares[-1]))[::-1][:count]
    return np.asarray(basis @ (rotation[:, kept] / np.sqrt(squares[kept])), np.float32)


def cross_fit(x: TfIdf, y: Array, weight: Array, fold: Array, folds: int) -> tuple[Array, Array]:
    """Least squares without each fold: (tokens, folds · outputs) weights, and held-out scores.

    Conjugate gradients solve all at once. Stopping when the held-out error no longer falls
    regularises them, so that there is no penalty to search for.
    """
    rows, outputs = y.shape
    trains = (weight[:, None] * (fold[:, None] != np.arange(folds))).astype(np.float32)
    counts = trains.repeat(outputs, axis=1)
    shares = counts / np.maximum(counts.sum(axis=0), 1e-9)

    def centred(values: Array) -> Array:
        return np.asarray(values - _dot(shares, values))

    def own(values: Array) -> Array:
        return values.reshape(rows, folds, outputs)[np.arange(rows), fold]

    residual = centred(np.tile(y, folds))
    gradient = x.transposed_times(counts * residual)
    prior = _prior(x, gradient, counts * residual, folds).repeat(outputs, axis=1)
    direction, norm = prior * gradient, _dot(gradient, prior * gradient)
    weights, errors = np.zeros_like(gradient), [np.inf]
    start = own(residual)
    for _ in range(_MOST_STEPS):
        change = centred(x.times(direction))
        step = norm / (_dot(change, counts * change) + 1e-30)
        moved = residual - step * change
        # The network scales the scores, so only their correlation with the target counts.
        scores = start - own(moved)
        fit = np.maximum(weight @ (scores * y), 0) ** 2 / (weight @ np.square(scores) + 1e-30)
        errors.append(float((weight @ np.square(y) - fit).sum()))
        if errors[-1] < errors[-2]:
            weights, residual = weights + step * direction, moved
        if errors[-1] >= (1 - _LEAST_GAIN) * errors[-2]:
            break
        gradient = x.transposed_times(counts * residual)
        before, norm = norm, _dot(gradient, prior * gradient)
        direction = prior * gradient + norm / (before + 1e-30) * direction
    return weights, start - own(residual)


def _prior(x: TfIdf, gradient: Array, residual: Array, folds: int) -> Array:
    """(tokens, folds): how freely each weight moves, by how clearly its token bears on the target.

    This lets a few words of praise stand out among thousands about the plot.
    """
    spread = x.by_token.times(np.square(x.scale)) * np.square(x.idf)
    noise = np.square(residual).mean(axis=0).reshape(folds, -1).sum(axis=1) + 1e-30
    squares = np.square(gradient).reshape(len(gradient), folds, -1).sum(axis=2)
    return np.asarray(1 + np.minimum(squares / (spread * noise), _MOST_CHI_SQUARED), np.float32)


def _dot(first: Array, second: Array) -> Array:
    """Of each pair of columns."""
    return np.asarray(np.einsum("ij,ij->j", first, second))
