"""Cross-validation: each fold is scored by a whole training, preprocessing included, without it."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from nncli.experiment.experiment import Experiment
from nncli.runs.record import CrossValidation
from nncli.training.ensemble import train_ensemble
from nncli.training.session import Session


def cross_validate(experiments: Iterable[Experiment], session: Session) -> CrossValidation:
    folds = []
    for fold, experiment in enumerate(experiments):
        outcome = train_ensemble(experiment, partial(session.run, fold=fold), parts=["test"])
        folds.append(outcome.scores_or_raise().metrics["test"])
    table = {name: np.array([fold[name] for fold in folds]) for name in folds[0]}
    return CrossValidation(
        folds=folds,
        mean={name: float(values.mean()) for name, values in table.items()},
        std={name: float(values.std(ddof=1)) for name, values in table.items()},
    )
