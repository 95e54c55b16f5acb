"""Fitting a regression's intervals, by conformal prediction with a learnt spread."""

import math

import numpy as np

from nncli.base.arrays import Array
from nncli.data.dataset import Dataset
from nncli.model.intervals import Errors, quantile_shares
from nncli.model.model import Model
from nncli.training.out_of_fold import out_of_fold, validation_blocks
from nncli.training.spread import fit_spread

FEWEST_ROWS = 3
MOST_INPUTS = 1000
"""With more columns than this, times the targets, the spread follows the prediction alone."""
MOST_ROWS = 20_000
MOST_CELLS = 2_000_000
COMPARED_ROWS = 2000
EPOCH_FREEDOM = 2
"""Choosing its epoch fits a member to its held-out rows about as much as so many parameters."""


def fit_intervals(
    model: Model, dataset: Dataset, recoded: Dataset | None = None
) -> tuple[Errors, ...]:
    """One for each target, unless too few rows are held out or the errors are not finite.

    With `recoded`, the same rows in another encoding, they are for a model of that encoding.
    """
    targets, width = len(model.encoding.targets), model.encoding.layout.columns
    width = width if width * targets <= MOST_INPUTS else 1
    most = min(MOST_ROWS, max(COMPARED_ROWS, MOST_CELLS // (targets * (width + 20))))
    members = len(model.members) if dataset.rotates else 1
    parts = []
    with np.errstate(all="ignore"):
        for member, (x, y, _), logits in out_of_fold(model, dataset, most):
            noise = np.full(y.shape, np.nan)
            if members > 2:
                count = 1 + len(x) * COMPARED_ROWS // min(most, dataset.rows)
                noise[:count] = _member_noise(model, member, x[:count])
            prediction = model.answer(logits).prediction
            parts.append((x[:, :width].copy(), model.in_target_units(y), prediction, noise))
    x, truth, prediction, noise = map(np.concatenate, zip(*parts, strict=True))
    if recoded:
        blocks = validation_blocks(recoded, members, most)
        other = np.concatenate([rows.x[:, :width] for _, rows in blocks])
        x = other if len(other) == len(x) else np.zeros((len(x), 1))
    if len(x) < FEWEST_ROWS or not np.isfinite(prediction).all():
        return ()
    each_target = zip(truth.T, prediction.T, noise.T, strict=True)
    return tuple(
        _errors(x, *each, members, bool(dataset.config.time_column)) for each in each_target
    )


def _member_noise(model: Model, member: int, x: Array) -> Array:
    """How far a member strays from the mean of many. Two that trained on these rows show it."""
    pair = (model.members[(member + step) % len(model.members)] for step in (1, 2))
    first, second = (model.answer(each.logits(x)).prediction for each in pair)
    noise: Array = (first - second) / math.sqrt(2)
    return noise


def _errors(
    x: Array, truth: Array, prediction: Array, noise: Array, members: int, is_one_period: bool
) -> Errors:
    ramps, weights, spread = fit_spread(prediction, x, np.abs(truth - prediction))
    errors, rows = (truth - prediction) / spread, len(x)
    # The side to which one period's errors lean says little about the next period.
    ordered = np.sort(np.concatenate([errors, -errors]) if is_one_period else errors)
    ranks = quantile_shares(rows) * (len(ordered) + 1) - 1
    quantiles = np.interp(ranks, np.arange(len(ordered)), ordered)
    quantiles *= _averaging_gain(errors, noise / spread, members)
    quantiles *= 1 + EPOCH_FREEDOM * members / rows  # Akaike's final prediction error
    return Errors(ramps=ramps, weights=weights.tolist(), rows=rows, quantiles=quantiles.tolist())


def _averaging_gain(errors: Array, noise: Array, members: int) -> float:
    """The ensemble's errors over those of one member, which are all that held-out rows show.

    Adding a member's noise once more tells how much of the variance it is. Averaging removes most.
    """
    errors, noise = errors[np.isfinite(noise)], noise[np.isfinite(noise)]
    if not errors.any():
        return 1.0
    growth = np.abs([errors + noise, errors - noise]).mean() / np.abs(errors).mean()
    return math.sqrt(1 - min(growth**2 - 1, 1) * (1 - 1 / members))
