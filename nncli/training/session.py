"""Running trainers for a run's folder: from its checkpoints, saving new ones, heeding signals."""

from dataclasses import dataclass, field
from time import perf_counter

from nncli.errors import Interrupted
from nncli.experiment.experiment import Experiment
from nncli.runs.checkpoints import Checkpoint, Progress, save_checkpoint
from nncli.runs.events import EventFile
from nncli.runs.folder import RunFolder
from nncli.training.signals import deferred_signals
from nncli.training.trainer import Trainer

CHECKPOINT_SECONDS = 3.0
CHECKPOINT_SHARE = 0.015
"""The most of the training's time that checkpoints may take; slow ones come less often."""
DOUBT_SECONDS = 3.0
"""A shorter training may as well show whether it learns, before it is said that it will not."""


class TrainObserver:
    """Hears how a training goes. This one keeps quiet."""

    _doubt: str | None = None
    _doubted = 0.0

    def began(self, experiment: Experiment) -> None:
        pass

    def note(self, text: str) -> None:
        pass

    def warn(self, text: str) -> None:
        pass

    def doubt(self, text: str) -> None:
        """A warning that the network will not learn, which its training may yet prove wrong."""
        self._doubt, self._doubted = text, perf_counter()

    def voice_doubt(self) -> None:
        if text := self._doubt:
            self._doubt = None
            self.warn(text)

    def advanced(self, done: float, progress: Progress, member: int, fold: int | None) -> None:
        """`done` is the share of all the work."""
        if perf_counter() - self._doubted > DOUBT_SECONDS:
            self.voice_doubt()


@dataclass
class Session:
    folder: RunFolder
    observer: TrainObserver
    networks: int
    """How many there are to train, over all folds and members."""
    events: EventFile | None = None
    _finished: int = 0
    _due: float = field(default_factory=lambda: perf_counter() + CHECKPOINT_SECONDS)

    def run(self, trainer: Trainer, fold: int | None = None) -> None:
        # From before the restoring, or an interruption would save the untrained network.
        with deferred_signals() as signals:
            if last := self.folder.last_checkpoint(trainer.member, fold):
                trainer.restore(last)
            if not trainer.is_finished:
                self._continue(trainer, fold, signals)
            self.log(trainer.checkpoint(), trainer.member, fold)
        if signals:
            raise Interrupted(signals[0])
        self._finished += 1

    def log(self, state: Checkpoint, member: int, fold: int | None) -> None:
        if self.events and fold is None:
            self.events.catch_up(member, state.progress.history, state.records)

    def _continue(self, trainer: Trainer, fold: int | None, signals: list[int]) -> None:
        progress, steps = trainer.progress, trainer.epochs * trainer.steps_per_epoch
        if progress.step:
            epoch = len(progress.history) + 1
            self.observer.note(f"Resuming in epoch {epoch}, after step {progress.step:,}.")

        def pause(trainer: Trainer) -> None:
            done = (self._finished + progress.step / steps) / self.networks
            self.observer.advanced(done, progress, trainer.member, fold)
            self.log(trainer.checkpoint(), trainer.member, fold)
            if (signals or perf_counter() >= self._due) and trainer.is_finite():
                self._save(trainer, fold)
            if signals:
                raise Interrupted(signals[0])

        trainer.run(pause)
        self._save(trainer, fold)

    def _save(self, trainer: Trainer, fold: int | None) -> None:
        start = perf_counter()
        save_checkpoint(trainer.checkpoint(), self.folder.checkpoint_path(trainer.member, fold))
        end = perf_counter()
        self._due = end + max(CHECKPOINT_SECONDS, (end - start) / CHECKPOINT_SHARE)
