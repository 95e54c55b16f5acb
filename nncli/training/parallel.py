"""Training folds and ensemble members side by side: whether to start workers, and how many."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from nncli.base import machine
from nncli.executors import Executor
from nncli.experiment.experiment import Experiment
from nncli.experiment.resources import jobs_that_fit, step_nanoseconds, training_bytes
from nncli.nn.network import count_values
from nncli.runs.checkpoints import Checkpoint
from nncli.training.ahead import Ahead, Experiments, QueuedNetwork
from nncli.training.ensemble import Outcome, train_ensemble
from nncli.training.listener import Callback
from nncli.training.trainer import Trainer

WORTH_WORKERS = 0.4
"""Estimated seconds of steps. The whole training then lasts until a worker has started."""


def train_side_by_side(
    experiment: Experiment, jobs: int | None = None, callback: Callback | None = None
) -> Outcome:
    """Train an ensemble without a run's folder."""

    def run(trainer: Trainer) -> None:
        ahead.catch_up(trainer)
        trainer.run()

    with working_ahead({None: experiment}, jobs) as ahead:
        return train_ensemble(experiment, run, callback=callback)


@contextmanager
def working_ahead(
    experiments: Experiments,
    jobs: int | None = None,
    cluster: Executor | None = None,
    last_checkpoint: Callable[[int, Any], Checkpoint | None] = lambda member, fold: None,
) -> Iterator[Ahead]:
    """`jobs` counts the caller too. By default it is as many as pay, and as there is room for."""
    networks = [
        QueuedNetwork(member, fold, experiment, last_checkpoint(member, fold))
        for fold, experiment in experiments.items()
        for member in range(experiment.config.model.ensemble)
        if experiment.config.networks > 1
    ]
    left = [each for each in networks if each.done < 1]
    workers = min(jobs or _useful_jobs(left), len(left)) - 1
    ahead = Ahead(left if cluster or workers > 0 else [])
    del networks, left  # a checkpoint is freed once it is taken
    with ExitStack() as stack:
        if cluster and ahead.waiting():
            ahead.start(cluster, experiments)
        elif workers > 0:
            from nncli.executors.processes import Processes

            with suppress(OSError):  # no more processes or files are allowed
                executor = stack.enter_context(Processes(workers, preload=Ahead))
                stack.callback(ahead.join)
                stack.callback(executor.abandon)
                ahead.start(executor, experiments)
        yield ahead


def has_room_for_folds(experiment: Experiment, jobs: int | None) -> bool:
    """For all their rows at once, here and in the workers' copy."""
    needed = 2 * (1 + (experiment.data.config.folds or 0)) * experiment.encoded_bytes
    return (jobs or machine.threads()) > 1 and needed < machine.free_memory() / 2


def _useful_jobs(networks: list[QueuedNetwork]) -> int:
    if len(networks) < 2:
        return 1
    first = networks[0].experiment
    config, steps = first.config, first.epochs * first.steps_per_epoch
    nodes = config.model.place(first.layout)
    seconds = steps * step_nanoseconds(nodes, first.batch_size) / 1e9
    jobs = machine.threads() // int(config.training.threads)
    if jobs < 2 or seconds * sum(1 - each.done for each in networks) < WORTH_WORKERS:
        return 1
    checkpoints = len(networks) * 5 * 8 * count_values(nodes)[1]
    rows = len({each.fold for each in networks}) * first.encoded_bytes  # the workers' one copy
    each = training_bytes(config, nodes, first.batch_size)
    return min(jobs, jobs_that_fit(each, beside=checkpoints + rows))
