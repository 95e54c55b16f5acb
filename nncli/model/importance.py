"""A feature's importance: the mean size of its contributions, as far as new rows bear them out.

A model also learns from the noise in its training rows, most of all through a category with many
levels. Such contributions can be large, but they say nothing about the targets of other rows.
"""

from collections.abc import Sequence

import numpy as np

from nncli.base.arrays import Array
from nncli.model.background import Importance
from nncli.model.contributions import Explainer, Lines, target_spreads
from nncli.model.model import Model
from nncli.nn.secants import TINY

DOUBT = 0.5
"""The standard deviation of the share that holds, before any target is seen. Its mean is 1."""

Sample = tuple[Explainer, Array, Array]
"""Some rows, and their `true_values`, which are NaN unless the rows are new to that explainer."""


def importance(samples: Sequence[Sample], part: str, output: int | None = None) -> Importance:
    """For one output; else for each row's predicted class, or the mean over the targets."""
    model, truth = samples[0][0].model, np.concatenate([known for *_, known in samples])
    targets = range(len(model.encoding.targets))
    outputs = list(targets) if output is None and len(targets) > 1 else [output]
    is_new = ~np.isnan(truth[:, 0]) & (model.members[0].objective.loss.aimed_quantile() is None)
    scales, results = target_spreads(model) if outputs[1:] else [1.0], []
    for each, scale in zip(outputs, scales, strict=True):
        found = [explainer.lines(x, each) for explainer, x, _ in samples]
        lines = Lines(*map(np.concatenate, zip(*found, strict=True)))
        sizes, share, doubt = np.abs(lines.contributions) / scale, np.ones(1), np.zeros(1)
        if is_new.any() and np.isfinite(sizes).all():
            new = Lines(*(array[is_new] for array in lines))
            y = truth[np.flatnonzero(is_new), new.outputs]
            share, doubt = _share_that_holds(new, y, model.encoding.task != "regression")
        size, error = sizes.mean(axis=0), sizes.std(axis=0) / np.sqrt(len(sizes))
        results.append([size * share, np.hypot(size * doubt, error * share)])
    mean, spread = np.mean(results, axis=0)
    return Importance(
        part=part, rows=len(truth), checked=int(is_new.sum()), mean=mean, spread=spread
    )


def true_values(model: Model, y: Array) -> Array:
    """(rows, outputs): the targets in their units, or 1 for each class or label that a row has."""
    encoding = model.encoding
    if encoding.classes:
        classes = range(len(encoding.classes)) if encoding.positive is None else [encoding.positive]
        return np.equal.outer(y, classes).astype(np.float32)
    return model.in_target_units(y)


def _share_that_holds(lines: Lines, y: Array, is_log_odds: bool) -> tuple[Array, Array]:
    """The factor on each feature's contributions that fits `y` best, and its standard error.

    One factor on the whole prediction is fitted first. Each feature's is a Newton step from that.
    """
    unit = lines.values.std() + TINY
    design = np.column_stack([np.ones(len(y)), (lines.values - lines.values.mean()) / unit])
    fitted = np.zeros(2)
    for _ in range(8):
        mean, weights = design @ fitted, np.ones(len(y))
        if is_log_odds:
            mean = (1 + np.tanh(mean / 2)) / 2
            weights = mean * (1 - mean) + 1e-9
        fitted += np.linalg.lstsq(design.T * weights @ design, design.T @ (y - mean))[0]
    parts = np.column_stack([lines.values, lines.contributions])
    parts -= np.average(parts, axis=0, weights=weights)
    pulls, curvature = parts * (y - mean)[:, None], weights @ np.square(parts) + TINY * unit**2
    steps = pulls.sum(axis=0) / curvature
    steps[0] = fitted[1] / unit - 1
    # A step counts for less, the less the rows say about it.
    variance = np.square(pulls / curvature).sum(axis=0) + (y.var() == 0) / TINY
    trust = DOUBT**2 / (DOUBT**2 + variance)
    steps *= trust
    return (1 + steps[0] + steps[1:]).clip(0, 1), np.sqrt(trust * variance)[1:]
