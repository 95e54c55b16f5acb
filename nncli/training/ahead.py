"""Workers that train later networks ahead, while the caller trains each in its order.

The caller takes over whatever checkpoint a network has reached when its time comes. So there is one
way to finish a training, to fail in it and to resume it, with any number of workers or none.
"""

import itertools
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from nncli.executors import Executor
from nncli.experiment.experiment import Experiment
from nncli.runs.checkpoints import Checkpoint, Progress
from nncli.training.ensemble import watched_trainer
from nncli.training.trainer import PAUSE_SECONDS, Trainer

Experiments = Mapping[Any, Experiment]
"""By fold, in the order of their training. None is the model that is saved."""

TURNS = 4
"""Workers train a network in so many turns, the longest left first, so that all end together."""
LONGEST_TURN = 3.0
"""Seconds, unless that is too short to repay setting the network up."""


@dataclass
class QueuedNetwork:
    member: int
    fold: Any
    experiment: Experiment
    checkpoint: Checkpoint | None
    is_open: bool = True
    """To workers: the caller has not taken it, and none has failed on it."""
    is_busy: bool = False

    def __post_init__(self) -> None:
        self.saved_step = self.step
        self.seconds = self.checkpoint.progress.seconds if self.checkpoint else 0.0

    @property
    def step(self) -> int:
        return self.checkpoint.progress.step if self.checkpoint else 0

    @property
    def done(self) -> float:
        if self.checkpoint is None:
            return 0
        progress, epochs = self.checkpoint.progress, self.experiment.epochs
        steps = epochs * self.experiment.steps_per_epoch
        return 1 if progress.is_finished(epochs) else min(progress.step / steps, 0.999)

    @property
    def needs_worker(self) -> bool:
        return self.is_open and self.done < 1


class Ahead:
    """A thread feeds the workers. It writes no file, and calls none of the user's code."""

    def __init__(self, networks: list[QueuedNetwork]) -> None:
        self._waiting = {(each.member, each.fold): each for each in networks}
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._is_remote = False
        self._failure: Exception | None = None

    def start(self, executor: Executor, experiments: Experiments) -> None:
        self._is_remote = executor.is_remote
        self._thread = threading.Thread(target=self._feed, args=(executor, experiments))
        self._thread.daemon = True  # a cluster that has gone may keep it waiting
        self._thread.start()

    def join(self) -> None:
        """Once the executor has been told to abandon its tasks."""
        if self._thread and not self._is_remote:
            self._thread.join()

    def waiting(self) -> list[QueuedNetwork]:
        """The networks that the caller has yet to take."""
        with self._changed:
            return [*self._waiting.values()]

    def catch_up(
        self, trainer: Trainer, fold: Hashable = None, idle: Callable[[], None] = lambda: None
    ) -> None:
        """Take over from the workers. `idle` is called while it waits for a turn to end."""
        if not (network := self._waiting.get((trainer.member, fold))):
            return
        started = perf_counter()
        while not self._take(network):
            idle()
        later, progress, network.checkpoint = network.checkpoint, trainer.progress, None
        if later is None or later.progress.step <= progress.step:
            return
        if trainer.listener and not trainer.listener.follows(trainer, later):
            return
        _set_clock(later.progress, progress.seconds + perf_counter() - started)
        trainer.restore(later)

    def _take(self, network: QueuedNetwork) -> bool:
        with self._changed:
            if self._failure and self._is_remote:
                raise self._failure
            if not self._is_remote:  # a cluster is there to do all of it
                network.is_open = False
            if not self._failure and (network.is_busy or network.needs_worker):
                self._changed.wait(PAUSE_SECONDS)
                return False
            del self._waiting[network.member, network.fold]
            return True

    def _feed(self, executor: Executor, experiments: Experiments) -> None:
        try:
            executor.share(experiments)
            if not self._is_remote:  # so that the caller never waits for one that is still starting
                list(executor.map(_get_ready, range(executor.workers())))
            given: list[QueuedNetwork] = []
            for index, checkpoint in executor.map(_take_turn, self._tasks(given)):
                with self._changed:
                    network = given[index]
                    if checkpoint:
                        _set_clock(checkpoint.progress, network.seconds)
                        network.checkpoint = checkpoint
                    else:
                        network.is_open = False
                    network.is_busy = False
                    self._changed.notify()
        except Exception as error:  # the caller does without local workers that fail
            with self._changed:
                self._failure = error
                self._changed.notify()

    def _tasks(self, given: list[QueuedNetwork]) -> Iterator[tuple[int, Any, Checkpoint | None]]:
        """Unlike a generator, it can be asked again after it has had nothing to give."""

        def task(_: int) -> tuple[int, Any, Checkpoint | None]:
            with self._changed:
                free = [n for n in self._waiting.values() if n.needs_worker and not n.is_busy]
                if not free:
                    raise StopIteration
                network = min(reversed(free), key=lambda each: each.done)
                network.is_busy = True
                given.append(network)
                return network.member, network.fold, network.checkpoint

        return map(task, itertools.count())


def _set_clock(progress: Progress, seconds: float) -> None:
    """Of the workers' time, only what was spent waiting for them has passed for the user."""
    progress.epoch_started += seconds - progress.seconds
    progress.seconds = seconds


class _TurnOver(Exception):
    pass


def _get_ready(experiments: Experiments, task: int) -> None:
    pass


def _take_turn(
    experiments: Experiments, task: tuple[int, Any, Checkpoint | None]
) -> Checkpoint | None:
    """None if it fails, as when it diverges. The caller will meet that too, and report it."""
    (member, fold, checkpoint), started = task, perf_counter()
    setting_up = 0.0

    def pause(trainer: Trainer) -> None:
        nonlocal setting_up
        seconds = perf_counter() - started
        setting_up = setting_up or seconds  # the first pause follows the first step
        is_over = trainer.progress.step >= last_step or seconds > LONGEST_TURN
        if is_over and seconds > 10 * setting_up and trainer.is_finite():
            raise _TurnOver

    try:
        trainer = watched_trainer(experiments[fold], member)
        if checkpoint:
            trainer.restore(checkpoint)
        last_step = trainer.progress.step + trainer.epochs * trainer.steps_per_epoch / TURNS
        trainer.run(pause)
    except _TurnOver:
        pass
    except Exception:
        return None
    return trainer.checkpoint()
