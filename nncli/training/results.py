"""From trained networks to a model, its scores and its history."""

from __future__ import annotations

import platform
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from nncli import __version__
from nncli.base.arrays import Array
from nncli.data.rows import PARTS
from nncli.experiment.resolving import Plan
from nncli.model.evaluation import score_part, validated_by
from nncli.model.model import Model, Origin
from nncli.model.statistics import describe_initial
from nncli.runs.checkpoints import Progress
from nncli.training.calibration import calibrate


class Fit(NamedTuple):
    """One trained network."""

    progress: Progress
    values: Array


def build_model(plan: Plan, fits: list[Fit]) -> Model:
    members, data = [plan.start.with_values(fit.values) for fit in fits], plan.data
    start, origin = describe_initial(plan.start, members[0]), Origin.of(data, plan.config.seed)
    return Model(data.encoding, members, start, data.target_mean, origin)


def finish(plan: Plan, fits: list[Fit], parts: Iterable[str] = ()) -> tuple[Model, dict[str, Any]]:
    """The calibrated model, and what `train --json` says of it: on `parts`, or else on all."""
    data, model = plan.data, build_model(plan, fits)
    with plan.threads():
        temperature = calibrate(model, data) if plan.config.model.calibrate else None
        scores = {part: score_part(model, data, part) for part in parts or data.parts()}
    return model, {
        **outline(plan, fits),
        "metrics": {part: result.metrics for part, result in scores.items()},
        "baseline": {part: result.baseline for part, result in scores.items()},
        "positive": data.encoding.positive_class,
        "temperature": temperature,
        "validated_by": validated_by(model, data),
    }


def outline(plan: Plan, fits: list[Fit]) -> dict[str, Any]:
    """What is known of a training without scoring it."""
    first = fits[0].progress
    return {
        "task": plan.data.encoding.task,
        "rows": {part: len(getattr(plan.data, part) or ()) for part in PARTS},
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


def record(plan: Plan, status: str) -> dict[str, Any]:
    """What `run.json` says of any run, however far it came."""
    return {
        "status": status,
        "versions": {
            "nncli": __version__,
            "numpy": np.__version__,
            "python": platform.python_version(),
        },
        "data": plan.data.fingerprint,
        "weights_from": plan.base_fingerprint,
        "leaks": plan.data.leaks,
        "notes": [*plan.data.notes, *plan.data.left_out],
        "caveats": plan.data.caveats,
    }
