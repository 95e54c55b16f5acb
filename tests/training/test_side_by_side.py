"""However many workers train ahead, and whatever becomes of them, the result is the same."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from copy import copy

import numpy as np
import pytest
from clusters import dask_cluster

from nncli.base import machine
from nncli.config.sections import Config
from nncli.errors import DivergedError, Interrupted
from nncli.executors import open_executor, processes
from nncli.executors.base import InProcess
from nncli.experiment.loading import load_experiment
from nncli.runs.folder import RunFolder
from nncli.training import ahead, parallel, session
from nncli.training.parallel import train_side_by_side
from nncli.workflows.train import TrainRequest, train

CONFIG = {
    "data": {"builtin": {"type": "blobs", "rows": 200, "noise": 3}},
    "model": {"layers": [{"units": 8}, {"type": "dropout", "rate": 0.2}], "ensemble": 3},
    "training": {"epochs": 8, "batch_size": 16, "watch": 7},
}


def config(**training):
    return Config.model_validate(CONFIG | {"training": CONFIG["training"] | training})


def weights(outcome):
    return np.concatenate([member.values for member in outcome.model.members]).tobytes()


class OneWorker(InProcess):
    """Trains in the thread that feeds it, and so needs no start."""

    def __init__(self, jobs, preload):
        pass

    def abandon(self):
        pass


@pytest.fixture
def head_start(monkeypatch):
    """The caller begins once the workers are done with all but its first network."""
    start, seen = ahead.Ahead.start, []

    def start_and_wait(self, *arguments):
        first, *later = self.waiting()
        first.is_open = False
        start(self, *arguments)
        while any(each.needs_worker for each in later) and not self._failure:
            time.sleep(0.01)
        seen.extend(map(copy, later))

    monkeypatch.setattr(ahead.Ahead, "start", start_and_wait)
    return seen


@pytest.fixture
def quick_worker(monkeypatch, head_start):
    monkeypatch.setattr(processes, "Processes", OneWorker)
    return head_start


def test_worker_processes_give_the_same_bits_and_are_gone_afterwards(head_start):
    experiment, before = load_experiment(config()), multiprocessing.active_children()
    alone, together = (train_side_by_side(experiment, jobs) for jobs in (1, 3))
    assert [each.done for each in head_start] == [1, 1]
    assert weights(alone) == weights(together) and alone.scores == together.scores
    assert multiprocessing.active_children() == before


def test_the_caller_takes_over_in_the_middle_of_an_epoch(quick_worker, monkeypatch):
    def one_turn(experiments, task):
        trainer = ahead.watched_trainer(experiments[None], task[0])

        def pause(trainer):
            if trainer.progress.step == 25:
                raise StopIteration

        monkeypatch.setattr("nncli.training.trainer.PAUSE_SECONDS", 0)
        with pytest.raises(StopIteration):
            trainer.run(pause)
        return None if task[2] else trainer.checkpoint()

    monkeypatch.setattr(ahead, "_take_turn", one_turn)
    experiment = load_experiment(config())
    alone, together = (train_side_by_side(experiment, jobs) for jobs in (1, 2))
    assert [each.step > 0 for each in quick_worker] == [True, True]
    assert weights(alone) == weights(together)


def test_a_callback_hears_the_same_in_the_same_order_and_can_stop_a_member(quick_worker):
    def heard_with(jobs):
        heard = []

        def callback(row):
            heard.append(repr(row | {"seconds": 0}))
            if (row["member"], row["epoch"]) == (1, 3):
                raise StopIteration

        return heard, weights(train_side_by_side(load_experiment(config()), jobs, callback))

    alone = heard_with(1)
    assert len(alone[0]) == 8 + 3 + 8 and heard_with(2) == alone
    assert [each.done for each in quick_worker] == [1, 1]


def test_a_divergence_in_a_worker_is_reported_as_without_workers(quick_worker):
    experiment = load_experiment(config(optimizer={"type": "sgd", "lr": 1e9}))
    alone, together = (train_side_by_side(experiment, jobs) for jobs in (1, 2))
    assert isinstance(together.failure, DivergedError)
    assert str(alone.failure) == str(together.failure) and weights(alone) == weights(together)


@pytest.mark.parametrize("step", ["__init__", "share", "map"])
def test_the_caller_does_without_workers_that_fail(quick_worker, monkeypatch, step):
    def fail(*arguments, **options):
        raise OSError("No space left on device")

    monkeypatch.setattr(OneWorker, step, fail)
    experiment = load_experiment(config())
    assert weights(train_side_by_side(experiment, 2)) == weights(train_side_by_side(experiment, 1))


def test_a_new_run_does_not_say_that_it_resumes(quick_worker, monkeypatch, tmp_path):
    def half(experiments, task):
        trainer = ahead.watched_trainer(experiments[None], task[0])
        trainer.run(until=4)
        return None if task[2] else trainer.checkpoint()

    notes = []
    monkeypatch.setattr(ahead, "_take_turn", half)
    monkeypatch.setattr(session, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(session.TrainObserver, "note", lambda self, text: notes.append(text))
    train(TrainRequest(config(), out=tmp_path / "run", jobs=2))
    assert [each.step > 0 for each in quick_worker] == [True, True] and not notes


def test_an_interruption_keeps_the_workers_progress(quick_worker, monkeypatch, tmp_path):
    def interrupt(self, *arguments):
        signal.raise_signal(signal.SIGINT)

    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(session.TrainObserver, "advanced", interrupt)
        train(TrainRequest(config(), out=tmp_path / "a", jobs=2))
    progress = RunFolder(tmp_path / "a").last_checkpoint(2).progress
    assert len(progress.history) == 8 and progress.seconds == 0  # nobody has waited for it
    train(TrainRequest(config(), out=tmp_path / "a", resume=True, jobs=1))
    train(TrainRequest(config(), out=tmp_path / "b", jobs=1))
    resumed, whole = ((tmp_path / name / "model.safetensors").read_bytes() for name in "ab")
    assert resumed == whole


@pytest.mark.parametrize(
    ("training", "free", "workers"),
    [
        ({}, 1e10, []),
        ({"epochs": 10_000}, 1e10, [2]),
        ({"epochs": 10_000}, 2e8, [1]),
        ({"epochs": 10_000}, 1e8, []),
        ({"epochs": 10_000, "threads": 8}, 1e10, []),
    ],
)
def test_workers_start_only_if_they_pay_and_fit(monkeypatch, training, free, workers):
    started = []

    def refuse(count, preload):
        started.append(count)
        raise OSError

    monkeypatch.setattr(processes, "Processes", refuse)
    monkeypatch.setattr(machine, "threads", lambda: 8)
    monkeypatch.setattr(machine, "free_memory", lambda: free)
    with parallel.working_ahead({None: load_experiment(config(**training))}):
        assert started == workers


SCRIPT = """
import multiprocessing, time
from typing import Literal
import numpy as np
from nncli.config.sections import Config
from nncli.experiment.loading import load_experiment
from nncli.nn.activations import Activation
from nncli.training.parallel import working_ahead

class Wave(Activation):
    'A sine.'
    type: Literal["wave"] = "wave"
    formula = "sin z"

    def apply(self, z, slope, scratch):
        np.cos(z, slope)
        np.sin(z, z)

print("ran")
multiprocessing.current_process().daemon = True
config = {config}
config["model"]["layers"][0]["activation"] = "wave"
with working_ahead({{None: load_experiment(Config.model_validate(config))}}, 2) as ahead:
    while any(each.needs_worker for each in ahead.waiting()) and not ahead._failure:
        time.sleep(0.01)
    print([each.done for each in ahead.waiting()], ahead._failure)
multiprocessing.set_start_method("spawn")
"""


def test_a_daemon_script_with_its_own_component_and_no_guard_gets_workers(tmp_path, configs):
    (script := tmp_path / "script.py").write_text(SCRIPT.format(config=CONFIG))
    environment = os.environ | {"PYTHONPATH": str(configs.parent)}
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, env=environment)
    assert (done.stdout.splitlines(), done.stderr) == (["ran", "[1, 1, 1] None"], "")


def test_a_cluster_does_all_of_the_training(tmp_path, monkeypatch):
    train(TrainRequest(config(), out=tmp_path / "a", jobs=1))
    with dask_cluster(tmp_path, 1) as cluster, open_executor(None, cluster.address) as executor:
        monkeypatch.delattr("nncli.training.trainer.Trainer.train_epoch")
        train(TrainRequest(config(), out=tmp_path / "b", cluster=executor))
    here, there = ((tmp_path / name / "model.safetensors").read_bytes() for name in "ab")
    assert here == there


def test_a_short_ensemble_imports_nothing_for_workers(tmp_path, configs, write_config):
    command = [sys.executable, "-X", "importtime", "-m", "nncli", "train", write_config(CONFIG)]
    environment = os.environ | {"PYTHONPATH": str(configs.parent)}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=tmp_path)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "numpy" in imported
    assert not imported & {"loky", "multiprocessing", "numpy.ma", "polars"}
