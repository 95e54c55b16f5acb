"""Training folds and ensemble members side by side, on an executor.

Workers train for a few seconds at a time and send back checkpoints, which only this process writes.
The session then finds its networks trained, so there is one way to finish a run, and to resume one.
"""

from contextlib import suppress
from time import perf_counter

from nncli.errors import DivergedError
from nncli.experiment.experiment import Experiment
from nncli.runs.checkpoints import Checkpoint, save_checkpoint
from nncli.training.ensemble import watched_trainer
from nncli.training.executors import Executor
from nncli.training.session import CHECKPOINT_SECONDS, Session
from nncli.training.trainer import Trainer

ByFold = dict[int | None, Experiment]
"""None is the model that is saved."""


class _TimeUp(Exception):
    pass


def train_side_by_side(
    main: Experiment, folds: list[Experiment], executor: Executor, session: Session
) -> None:
    experiments: ByFold = {None: main, **dict(enumerate(folds))}
    folder = session.folder
    executor.share(experiments)
    members = range(main.config.model.ensemble)
    done = {(member, fold): 0.0 for fold in experiments for member in members}
    while left := [network for network, share in done.items() if share < 1]:
        tasks = ((member, fold, folder.last_checkpoint(member, fold)) for member, fold in left)
        for index, checkpoint in executor.map(_train_awhile, tasks):
            if checkpoint is None:  # the session will meet this divergence too, and report it
                return
            (member, fold), progress = left[index], checkpoint.progress
            save_checkpoint(checkpoint, folder.checkpoint_path(member, fold))
            session.log(checkpoint, member, fold)
            is_finished = progress.is_finished(main.epochs)
            done[member, fold] = 1 if is_finished else len(progress.history) / main.epochs
            session.observer.advanced(sum(done.values()) / len(done), progress, member, fold)


def _train_awhile(
    experiments: ByFold, task: tuple[int, int | None, Checkpoint | None]
) -> Checkpoint | None:
    (member, fold, checkpoint), started = task, perf_counter()
    trainer = watched_trainer(experiments[fold], member)
    if checkpoint:
        trainer.restore(checkpoint)
    due = perf_counter() + max(CHECKPOINT_SECONDS, 50 * (perf_counter() - started))

    def pause(trainer: Trainer) -> None:
        if perf_counter() >= due and trainer.is_finite():
            raise _TimeUp

    try:
        with suppress(_TimeUp):
            trainer.run(pause)
    except DivergedError:
        return None
    return trainer.checkpoint()
