import pytest
from networks import plan
from threadpoolctl import threadpool_info

from nncli import machine
from nncli.training.trainer import Trainer


@pytest.fixture
def eight_cores(monkeypatch, tmp_path):
    monkeypatch.setattr(machine.os, "sched_getaffinity", lambda pid: range(8), raising=False)
    monkeypatch.setattr(machine, "CGROUP", tmp_path)
    for name in machine.THREAD_VARIABLES:
        monkeypatch.delenv(name, raising=False)


def test_threads_stay_within_affinity_container_and_environment(eight_cores, monkeypatch, tmp_path):
    (tmp_path / "cpu.max").write_text("max 100000")
    assert machine.threads() == 8
    (tmp_path / "cpu.max").write_text("250000 100000")
    assert machine.threads() == 3
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert machine.threads() == 2


def test_memory_stays_within_the_container(eight_cores, tmp_path):
    (tmp_path / "memory.max").write_text("1000000\n")
    assert machine.memory() == 1_000_000


def test_small_networks_train_on_one_thread_and_large_ones_on_all(eight_cores):
    seen = []
    Trainer(plan(epochs=1)).run(lambda trainer: seen.extend(threadpool_info()))
    assert {pool["num_threads"] for pool in seen if "numpy" in pool["filepath"]} == {1}
    wide = plan(layers=[{"units": 1024, "weights": "he_normal", "repeat": 2}], batch_size=64)
    assert wide.config.training.threads == 8
