"""From trained networks to a model, its scores and its history."""

from __future__ import annotations

import platform
from typing import Any, NamedTuple

import numpy as np

from nncli import __version__
from nncli.arrays import Array
from nncli.evaluation import PARTS, score_part
from nncli.model import Model, Origin
from nncli.planning import Plan
from nncli.statistics import describe_start
from nncli.training.calibration import calibrate
from nncli.training.checkpoints import Progress


class Fit(NamedTuple):
    """One trained network."""

    progress: Progress
    values: Array


def build_model(plan: Plan, fits: list[Fit]) -> Model:
    assert plan.dataset
    members = [plan.start.with_values(fit.values) for fit in fits]
    start, dataset = describe_start(plan.start, members[0]), plan.dataset
    no_files = dict.fromkeys(dataset.config.paths(), 0.0)
    origin = Origin(
        dataset.fingerprint["path"], plan.config.seed, dataset.config.plain() | no_files
    )
    return Model(dataset.encoding, members, start, dataset.target_mean, origin)


def finish(
    plan: Plan, fits: list[Fit], parts: tuple[str, ...] = PARTS
) -> tuple[Model, dict[str, Any]]:
    """The calibrated model, and what `train --json` says of it on `parts`."""
    dataset, model = plan.dataset, build_model(plan, fits)
    assert dataset
    with plan.threads():
        temperature = calibrate(model, dataset) if plan.config.model.calibrate else None
        scores = {
            p: score_part(model, dataset, p) for p in parts if getattr(dataset, p) is not None
        }
    encoding = dataset.encoding
    return model, {
        **outline(plan, fits),
        "metrics": {part: result.metrics for part, result in scores.items()},
        "baseline": {part: result.baseline for part, result in scores.items()},
        "positive": None if encoding.positive is None else encoding.classes[encoding.positive],
        "temperature": temperature,
        "validated_by": "member 0" if len(fits) > 1 and dataset.rotates else "model",
    }


def outline(plan: Plan, fits: list[Fit]) -> dict[str, Any]:
    """What is known of a training without scoring it."""
    assert plan.dataset
    first = fits[0].progress
    return {
        "task": plan.dataset.encoding.task,
        "rows": {part: len(getattr(plan.dataset, part) or ()) for part in PARTS},
        "epochs": len(first.history),
        "best_epoch": first.best_epoch,
        "stopped_by": first.stopped,
        "seconds": sum(fit.progress.seconds for fit in fits),
        "members": len(fits),
    }


def history_of(fits: list[Fit], ensemble: bool) -> list[dict[str, Any]]:
    return [
        ({"member": member} if ensemble else {}) | row
        for member, fit in enumerate(fits)
        for row in fit.progress.history
    ]


def across_folds(folds: list[dict[str, float]]) -> dict[str, Any]:
    table = {name: np.array([fold[name] for fold in folds]) for name in folds[0]}
    return {
        "folds": folds,
        "mean": {name: float(values.mean()) for name, values in table.items()},
        "std": {name: float(values.std(ddof=1)) for name, values in table.items()},
    }


def record(plan: Plan, status: str) -> dict[str, Any]:
    """What `run.json` says of any run, however far it came."""
    assert plan.dataset
    return {
        "status": status,
        "versions": {
            "nncli": __version__,
            "numpy": np.__version__,
            "python": platform.python_version(),
        },
        "data": plan.dataset.fingerprint,
        "leaks": plan.dataset.leaks,
    }
