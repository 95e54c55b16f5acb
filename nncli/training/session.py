"""Running trainers for a run's folder: from its checkpoints, saving new ones, heeding signals."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import perf_counter

from nncli.errors import Interrupted
from nncli.executors import Executor
from nncli.experiment.experiment import Experiment
from nncli.runs.checkpoints import Progress, save_checkpoint
from nncli.runs.events import EventFile
from nncli.runs.folder import RunFolder, Stage
from nncli.training.ahead import Ahead, Experiments
from nncli.training.parallel import working_ahead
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

    def refitting(self, experiment: Experiment) -> None:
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

    def advanced(self, done: float, progress: Progress, member: int, fold: Stage) -> None:
        """`done` is the share of all the work."""
        if perf_counter() - self._doubted > DOUBT_SECONDS:
            self.voice_doubt()


@dataclass
class Session:
    folder: RunFolder
    observer: TrainObserver
    networks: int
    """How many there are to train, over all members, folds and the refit."""
    events: EventFile | None = None
    _finished: int = 0
    _has_trained: bool = False
    _due: float = field(default_factory=lambda: perf_counter() + CHECKPOINT_SECONDS)
    _ahead: Ahead = field(default_factory=lambda: Ahead([]))

    @contextmanager
    def side_by_side(
        self, experiments: Experiments, jobs: int | None, cluster: Executor | None = None
    ) -> Iterator[None]:
        """Meanwhile, workers train ahead the networks that `run` has yet to be given."""
        with working_ahead(experiments, jobs, cluster, self.folder.last_checkpoint) as self._ahead:
            yield

    def run(self, trainer: Trainer, fold: Stage = None) -> None:
        steps = trainer.epochs * trainer.steps_per_epoch

        def pause(_: object = None) -> None:
            ahead = sum(network.done for network in self._ahead.waiting())
            done = (self._finished + trainer.progress.step / steps + ahead) / self.networks
            self.observer.advanced(min(done, 1), trainer.progress, trainer.member, fold)
            self._log(trainer, fold)
            if (signals or perf_counter() >= self._due) and trainer.is_finite():
                self._save(trainer, fold)
            if signals:
                raise Interrupted(signals[0])

        # From before the restoring, or an interruption would save the untrained network.
        with deferred_signals() as signals:
            if last := self.folder.last_checkpoint(trainer.member, fold):
                trainer.restore(last)
            if not trainer.is_finished:
                # A later network's checkpoint may be that of this very session's workers.
                if (step := trainer.progress.step) and not self._has_trained:
                    epoch = len(trainer.progress.history) + 1
                    self.observer.note(f"Resuming in epoch {epoch}, after step {step:,}.")
                self._has_trained = True
                self._ahead.catch_up(trainer, fold, idle=pause)
                trainer.run(pause)
                path = self.folder.checkpoint_path(trainer.member, fold)
                save_checkpoint(trainer.checkpoint(), path)
            self._log(trainer, fold)
        if signals:
            raise Interrupted(signals[0])
        self._finished += 1

    def _log(self, trainer: Trainer, fold: Stage) -> None:
        if self.events and fold is None:
            self.events.catch_up(trainer.member, trainer.progress.history, trainer.records)

    def _save(self, trainer: Trainer, fold: Stage) -> None:
        start, path = perf_counter(), self.folder.checkpoint_path
        # A callback has yet to hear of the workers' epochs, and may stop short of them.
        later = [] if trainer.listener else self._ahead.waiting()
        if all((each.member, each.fold) != (trainer.member, fold) for each in later):
            save_checkpoint(trainer.checkpoint(), path(trainer.member, fold))
        for network in later:
            if (checkpoint := network.checkpoint) and network.step > network.saved_step:
                save_checkpoint(checkpoint, path(network.member, network.fold))
                network.saved_step = checkpoint.progress.step
        end = perf_counter()
        self._due = end + max(CHECKPOINT_SECONDS, (end - start) / CHECKPOINT_SHARE)
