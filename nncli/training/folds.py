"""Cross-validation: each fold is scored by a whole training, preprocessing included, without it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from nncli.data.dataset import Source
from nncli.experiment.resolving import Plan, make_plan
from nncli.training import results
from nncli.training.session import Session


def fold_plans(plan: Plan, source: Source | None) -> Iterator[Plan]:
    """One at a time, since each holds the data as that fold encodes it."""
    model = plan.config.model
    # A fold may lack a category's rare level, and so have another number of inputs.
    config = plan.config.replace(model=model.replace(input=model.input.replace(units=None)))
    return (make_plan(config, source, fold) for fold in range(plan.data.config.folds or 0))


def cross_validate(plans: Iterable[Plan], session: Session) -> dict[str, Any]:
    folds = [
        results.finish(plan, session.train(plan, fold), ("test",))[1]["metrics"]["test"]
        for fold, plan in enumerate(plans)
    ]
    table = {name: np.array([fold[name] for fold in folds]) for name in folds[0]}
    return {
        "folds": folds,
        "mean": {name: float(values.mean()) for name, values in table.items()},
        "std": {name: float(values.std(ddof=1)) for name, values in table.items()},
    }
