"""What a trained model learns last, mostly from rows that it did not train on.

That is a classifier's temperature and threshold, and a regression's total and intervals.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from nncli.data.dataset import Dataset
from nncli.model.intervals import MOST_TARGETS
from nncli.model.model import Model
from nncli.nn.roc import Ranking
from nncli.nn.thresholds import Goal
from nncli.training.calibration import balance, calibrate
from nncli.training.intervals import fit_intervals
from nncli.training.out_of_fold import OutOfFold, out_of_fold

ROWS = 20_000
GOAL_OUTPUTS = 1_000_000
"""A goal looks at more rows, since it is mostly set for a rare class."""


def finish(model: Model, dataset: Dataset) -> dict[str, Any]:
    """Complete `model` in place, and return what its scores should say of that."""
    settings, units = model.members[0].architecture, model.members[0].objective.units
    goal, temperature, shortfall = settings.threshold, None, None
    if model.encoding.task == "regression":
        if settings.calibrate:
            balance(model, dataset.train)
        if dataset.validation and units <= MOST_TARGETS:
            model.intervals = fit_intervals(model, dataset)
    elif settings.calibrate or isinstance(goal, Goal):
        most = max(ROWS, GOAL_OUTPUTS // units) if isinstance(goal, Goal) else ROWS
        rows = OutOfFold.of(out_of_fold(model, dataset, most))
        if settings.calibrate:
            temperature = calibrate(model, rows)
        if isinstance(goal, Goal):
            shares = model.answer(rows.logits / (temperature or 1)).probabilities
            assert shares is not None
            truth, ranking = rows.y > 0.5, Ranking()
            if (positive := model.encoding.positive) is not None:
                truth, shares = np.equal(rows.y, positive)[:, None], shares[:, [positive]]
            ranking.add(truth.T, shares.T)
            goal, shortfall = goal.choose([*ranking.curves()])
    assert not isinstance(goal, Goal)
    model.threshold = goal
    return {"temperature": temperature, "threshold": goal, "threshold_shortfall": shortfall}


def carry_over(
    scored: Model, final: Model, dataset: Dataset, recode: Callable[[], Dataset]
) -> None:
    """Give a model that trained on every row what `scored` learnt from the held-out ones.

    `recode` gives `dataset`, split as it is, in the final model's encoding.
    """
    final.threshold = scored.threshold
    if scored.intervals:
        final.intervals = fit_intervals(scored, dataset, recode())
