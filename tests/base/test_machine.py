import sys

import pytest
from networks import experiment
from threadpoolctl import threadpool_info

from nncli.base import machine
from nncli.training.ensemble import new_trainer


@pytest.fixture
def eight_cores(monkeypatch, tmp_path):
    monkeypatch.setattr(machine.os, "sched_getaffinity", lambda pid: range(8), raising=False)
    monkeypatch.setattr(machine, "CGROUP", tmp_path)
    monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")
    (tmp_path / "own").write_text("0::/\n")
    for name in machine.THREAD_VARIABLES:
        monkeypatch.delenv(name, raising=False)


def test_threads_stay_within_affinity_container_and_environment(eight_cores, monkeypatch, tmp_path):
    (tmp_path / "cpu.max").write_text("max 100000")
    assert machine.threads() == 8
    (tmp_path / "cpu.max").write_text("250000 100000")
    assert machine.threads() == 3
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert machine.threads() == 2


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/", {"memory.max": "5000000\n", "cpu.max": "200000 100000\n"}),
        (
            "0::/slurm/job:7/step",
            {
                "slurm/memory.max": "9000000",
                "slurm/job:7/memory.max": "5000000",
                "slurm/job:7/step/memory.max": "max",
                "slurm/other/memory.max": "1000",
                "slurm/cpu.max": "150000 100000",
                "slurm/job:7/step/cpu.max": "400000 100000",
            },
        ),
        (
            "5:cpuset:/other\n4:memory:/job/step\n3:cpu,cpuacct:/job\n1:name=systemd:/\n0::/",
            {
                "memory/memory.limit_in_bytes": "9223372036854771712",
                "memory/job/memory.limit_in_bytes": "5000000",
                "cpu/cpu.cfs_quota_us": "-1",
                "cpu/job/cpu.cfs_quota_us": "200000",
                "cpu/other/cpu.cfs_quota_us": "1",
                **{f"cpu/{group}/cpu.cfs_period_us": "100000" for group in (".", "job", "other")},
            },
        ),
        (
            "4:memory:/docker/unseen\n3:cpu:/docker/unseen",
            {
                "memory/memory.limit_in_bytes": "5000000",
                "cpu/cpu.cfs_quota_us": "200000",
                "cpu/cpu.cfs_period_us": "100000",
            },
        ),
    ],
    ids=["v2 container", "v2 job", "v1 job", "v1 container"],
)
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has control groups")
def test_the_least_limit_of_the_own_control_groups_holds(eight_cores, tmp_path, own, files):
    for name, text in {"own": f"{own}\n", **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (machine.memory(), machine.cores()) == (5_000_000, 2)


def test_without_control_groups_the_whole_machine_counts(eight_cores, tmp_path):
    (tmp_path / "own").unlink()
    assert machine.cores() == 8 and machine.memory() > 100_000_000


def test_small_networks_train_on_one_thread_and_large_ones_on_all(eight_cores):
    seen = []
    new_trainer(experiment(epochs=1)).run(lambda trainer: seen.extend(threadpool_info()))
    threads = {pool["num_threads"] for pool in seen if "numpy" in pool["filepath"]}
    assert threads == {1} or sys.platform == "darwin"  # Accelerate cannot be told
    wide = experiment(layers=[{"units": 1024, "weights": "he_normal", "repeat": 2}], batch_size=64)
    assert wide.config.training.threads == 8
