"""What a worker does. It touches no file: all it needs comes to it, and all it makes goes back."""

import math
from dataclasses import replace
from typing import NamedTuple

from nncli.diagnosis.outcome import judge_outcome
from nncli.errors import ConfigError
from nncli.experiment.experiment import Experiment
from nncli.nn.metrics import Metrics
from nncli.runs.checkpoints import Checkpoint
from nncli.runs.record import Learning
from nncli.training.ensemble import Outcome, train_ensemble
from nncli.training.explaining import with_background
from nncli.training.trainer import Trainer


class TrialTask(NamedTuple):
    without_data: Experiment
    dataset_index: int
    fraction: float
    """Of its epochs, after which to pause."""
    checkpoints: tuple[Checkpoint, ...]
    """Each member's, after an earlier pause."""

    def experiment(self, shared: list[Experiment]) -> Experiment:
        sent = shared[self.dataset_index]
        return replace(self.without_data, dataset=sent.dataset, pretrained=sent.pretrained)


class TrialResult(NamedTuple):
    status: str
    """`finished`, `paused`, `diverged`, or `failed` if there never was a network."""
    reason: str | None = None
    outcome: Outcome | None = None
    checkpoints: tuple[Checkpoint, ...] = ()
    learning: Learning | None = None
    untrained: Metrics | None = None


def train(shared: list[Experiment], task: TrialTask) -> TrialResult:
    experiment, checkpoints = task.experiment(shared), []

    untrained: Metrics = {}

    def run(trainer: Trainer) -> None:
        if not trainer.member:
            scores = trainer.validate(trainer.network)
            untrained.update({f"validation_{name}": value for name, value in scores.items()})
        if task.checkpoints:
            trainer.restore(task.checkpoints[trainer.member])
        trainer.run(until=math.ceil(task.fraction * trainer.epochs))
        if not trainer.member and trainer.progress.first_loss is not None:
            untrained["train_loss"] = trainer.progress.first_loss
        if task.fraction < 1:
            checkpoints.append(trainer.checkpoint())

    try:
        outcome = train_ensemble(experiment, run)
    except ConfigError as error:
        return TrialResult("failed", str(error))
    if isinstance(outcome.failure, KeyboardInterrupt):
        raise outcome.failure
    if not (outcome.failure or all(c.progress.is_finished(experiment.epochs) for c in checkpoints)):
        return TrialResult("paused", None, outcome, tuple(checkpoints), None, untrained)
    status, reason = ("diverged", str(outcome.failure)) if outcome.failure else ("finished", None)
    learning = judge_outcome(experiment, outcome)
    if learning.learnt:
        outcome = outcome._replace(model=with_background(outcome.model, experiment))
    return TrialResult(status, reason, outcome, (), learning, untrained)


def why_failing(shared: list[Experiment], task: TrialTask) -> str | None:
    """What `inspect-init` has against a network that it calls failing.

    A rehearsal takes time too, so only a network in which the probe finds fault gets one.
    """
    from nncli.diagnosis.examination import examine  # most sweeps do without it
    from nncli.diagnosis.subject import ExperimentSubject

    try:
        subject = ExperimentSubject(task.experiment(shared), load=None)
        if (diagnosis := examine(subject, quick=True)).findings:
            diagnosis = examine(subject)
    except ConfigError as error:
        return str(error)
    return diagnosis.findings[0].message if diagnosis.verdict == "failing" else None
