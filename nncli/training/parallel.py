"""Training folds and ensemble members side by side, on an executor.

Workers train in legs of a few seconds and send back checkpoints, which only this process writes.
A session then finds its networks trained, so there is one way to finish a run, and to resume one.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from time import perf_counter
from typing import NamedTuple

from nncli.errors import DivergedError
from nncli.experiment.resolving import Plan
from nncli.runs.checkpoints import Checkpoint, load_checkpoint, save_checkpoint
from nncli.training.executors import Executor
from nncli.training.session import CHECKPOINT_SECONDS, Session
from nncli.training.trainer import Trainer

Plans = dict[int | None, Plan]
"""By fold; None is the model that is saved."""


class Leg(NamedTuple):
    fold: int | None
    member: int
    start: Checkpoint | None


class _LegOver(Exception):
    pass


def train_side_by_side(main: Plan, folds: list[Plan], executor: Executor, session: Session) -> None:
    plans: Plans = {None: main, **dict(enumerate(folds))}
    folder, observer = session.folder, session.observer
    # A copy of a plan leaves its drawn network behind, which each worker can draw again.
    executor.share({fold: replace(plan) for fold, plan in plans.items()})
    epochs, members = main.epochs, main.config.model.ensemble
    done = {(fold, member): 0.0 for fold in plans for member in range(members)}

    def leg(fold: int | None, member: int) -> Leg:
        path = folder.last_checkpoint(member, fold)
        return Leg(fold, member, load_checkpoint(path) if path else None)

    while left := [network for network, share in done.items() if share < 1]:
        for index, end in executor.map(_train_leg, (leg(*network) for network in left)):
            fold, member = left[index]
            if end is None:  # the session will meet this divergence too, and report it
                return
            save_checkpoint(end, folder.checkpoint_path(member, fold))
            done[fold, member] = (
                1 if end.is_finished(epochs) else len(end.progress.history) / epochs
            )
            observer.advanced(sum(done.values()) / len(done), end.progress, member, fold)


def _train_leg(plans: Plans, leg: Leg) -> Checkpoint | None:
    started = perf_counter()
    trainer = Trainer(plans[leg.fold], leg.member)
    if leg.start:
        trainer.restore(leg.start)
    due = perf_counter() + max(CHECKPOINT_SECONDS, 50 * (perf_counter() - started))

    def pause(trainer: Trainer) -> None:
        if perf_counter() >= due and trainer.is_sound():
            raise _LegOver

    try:
        with suppress(_LegOver):
            trainer.run(pause)
    except DivergedError:
        return None
    return trainer.checkpoint()
