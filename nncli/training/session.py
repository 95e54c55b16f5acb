"""Training a plan's networks one after another, with checkpoints, progress and signals."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter

from nncli.errors import Interrupted
from nncli.experiment.resolving import Plan
from nncli.runs.checkpoints import Progress, load_checkpoint, save_checkpoint
from nncli.runs.folder import RunFolder
from nncli.training.results import Fit
from nncli.training.signals import deferred_signals
from nncli.training.trainer import Trainer

CHECKPOINT_SECONDS = 3.0
CHECKPOINT_SHARE = 0.015
"""The most of the training's time that checkpoints may take; slow ones come less often."""


class Observer:
    """Hears how a training goes. This one keeps quiet."""

    def planned(self, plan: Plan, folder: Path) -> None:
        pass

    def note(self, text: str) -> None:
        pass

    def warn(self, text: str) -> None:
        pass

    def advanced(self, done: float, progress: Progress, member: int, fold: int | None) -> None:
        """`done` is the share of all the work."""


@dataclass
class Session:
    folder: RunFolder
    observer: Observer
    networks: int
    """How many networks there are to train, over all folds and members."""
    finished: int = 0
    fits: list[Fit] = field(default_factory=list)
    """The members of the model to be saved. After a failure, the last is as far as it came."""
    _due: float = field(default_factory=lambda: perf_counter() + CHECKPOINT_SECONDS)

    def train(self, plan: Plan, fold: int | None = None) -> list[Fit]:
        fits = self.fits if fold is None else []
        for member in range(plan.config.model.ensemble):
            last = self.folder.last_checkpoint(member, fold)
            trainer = Trainer(plan, member)
            if last:
                trainer.restore(load_checkpoint(last))
            fits.append(Fit(trainer.progress, trainer.best))
            if not trainer.checkpoint().is_finished(plan.epochs):
                self._run(trainer, fold)
            self.finished += 1
        return fits

    def _run(self, trainer: Trainer, fold: int | None) -> None:
        plan, member = trainer.plan, trainer.member
        path = self.folder.checkpoint_path(member, fold)
        if trainer.progress.step:
            epoch = len(trainer.progress.history) + 1
            self.observer.note(f"Resuming in epoch {epoch}, after step {trainer.progress.step:,}.")
        steps = plan.epochs * trainer.steps_per_epoch

        def pause(trainer: Trainer) -> None:
            done = (self.finished + trainer.progress.step / steps) / self.networks
            self.observer.advanced(done, trainer.progress, member, fold)
            if (signals or perf_counter() >= self._due) and trainer.is_sound():
                self._save(trainer, path)
            if signals:
                raise Interrupted(signals[0])

        with deferred_signals() as signals:
            trainer.run(pause)
            self._save(trainer, path)
        if signals:
            raise Interrupted(signals[0])

    def _save(self, trainer: Trainer, path: Path) -> None:
        start = perf_counter()
        save_checkpoint(trainer.checkpoint(), path)
        end = perf_counter()
        self._due = end + max(CHECKPOINT_SECONDS, (end - start) / CHECKPOINT_SHARE)
