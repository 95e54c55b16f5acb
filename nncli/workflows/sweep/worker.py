"""What a worker does. It touches no file: all it needs comes to it, and all it makes goes back."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, NamedTuple

from nncli.config.sections import Config
from nncli.errors import ConfigError, DivergedError
from nncli.experiment.resolving import Plan
from nncli.model.model import Model
from nncli.runs.checkpoints import Checkpoint
from nncli.training import results
from nncli.training.trainer import Trainer


class Task(NamedTuple):
    data: int
    written: Config
    config: Config
    share: float = 1.0
    """The share of its epochs after which to pause."""
    checkpoints: tuple[Checkpoint, ...] = ()
    """Each member's, after an earlier pause."""

    def plan(self, shared: list[Plan]) -> Plan:
        return replace(shared[self.data], written=self.written, config=self.config)


class Trained(NamedTuple):
    status: str
    """`finished`, `paused`, `diverged`, or `failed` if there never was a network."""
    report: dict[str, Any]
    model: Model | None = None
    history: tuple[dict[str, Any], ...] = ()
    checkpoints: tuple[Checkpoint, ...] = ()


def train(shared: list[Plan], task: Task) -> Trained:
    plan = task.plan(shared)
    fits: list[results.Fit] = []
    checkpoints = []
    try:
        for member in range(plan.config.model.ensemble):
            trainer = Trainer(plan, member)
            if task.checkpoints:
                trainer.restore(task.checkpoints[member])
            fits.append(results.Fit(trainer.progress, trainer.best))
            trainer.run(until=math.ceil(task.share * plan.epochs))
            if task.share < 1:
                checkpoints.append(trainer.checkpoint())
        model, report = results.finish(plan, fits)
        is_finished = all(checkpoint.is_finished(plan.epochs) for checkpoint in checkpoints)
        status = "finished" if is_finished else "paused"
    except DivergedError as error:
        model = results.build_model(plan, fits)
        status, report = "diverged", results.outline(plan, fits) | {"message": str(error)}
    except ConfigError as error:
        return Trained("failed", {"message": str(error)})
    return Trained(
        status,
        report,
        model,
        tuple(results.history_of(fits, plan.config.model.ensemble > 1)),
        tuple(checkpoints) if status == "paused" else (),
    )


def why_failing(shared: list[Plan], task: Task) -> str | None:
    """What `inspect-init` has against a network that it calls failing."""
    from nncli.diagnosis import diagnose  # most sweeps do without it

    try:
        diagnosis = diagnose(task.plan(shared))
    except ConfigError as error:
        return str(error)
    return diagnosis.findings[0].message if diagnosis.verdict == "failing" else None
