import colorsys
import socket
import subprocess
import sys
from pathlib import Path

import jobs
import numpy as np
import psutil
import pytest
from clusters import dask_cluster, wait_until

from nncli.errors import ConfigError, InputError, NncliError
from nncli.executors import open_executor


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def check_contract(executor):
    data = np.arange(60.0).reshape(20, 3)
    executor.share(data)
    assert dict(executor.map(jobs.row_sum, range(20))) == dict(enumerate(data.sum(axis=1)))
    executor.share(data.T)
    assert dict(executor.map(jobs.row_sum, [2])) == {0: data[:, 2].sum()}
    assert list(executor.map(jobs.row_sum, [])) == []
    assert dict(executor.map(jobs.blas_threads, "ab")) == {0: 1, 1: 1}
    with pytest.raises(ConfigError, match="no luck"):
        list(executor.map(jobs.refuse, ["luck"]))


@pytest.mark.parametrize("count", [1, 2])
def test_local_executors_keep_the_contract(count):
    with open_executor(count) as executor:
        assert executor.workers() == count
        check_contract(executor)


def test_a_cluster_keeps_the_contract_and_its_loss_is_an_error(tmp_path):
    with dask_cluster(tmp_path, 1) as cluster, open_executor(None, cluster.address) as executor:
        check_contract(executor)
        mark = tmp_path / "mark"

        def tasks():
            yield mark
            wait_until(mark.exists)
            cluster.scheduler.kill()

        with pytest.raises(NncliError, match="Lost the cluster"):
            list(executor.map(jobs.sign_and_sleep, tasks()))


def test_a_worker_ignores_ctrl_c_and_a_killed_one_is_replaced_once(tmp_path):
    with open_executor(2) as executor:
        assert dict(executor.map(jobs.ctrl_c, [0])) == {0: "survived"}
        assert dict(executor.map(jobs.die_unless_marked, [tmp_path / "mark"])) == {0: "survived"}
        with pytest.raises(NncliError, match="Lower --jobs"):
            list(executor.map(jobs.die_unless_marked, [None]))


def test_workers_die_with_a_killed_parent(tmp_path):
    mark = tmp_path / "mark"
    script = (
        "import jobs, pathlib; from nncli.executors import open_executor\n"
        f"list(open_executor(2).map(jobs.sign_and_sleep, [pathlib.Path({str(mark)!r})]))"
    )
    with subprocess.Popen([sys.executable, "-c", script], cwd=Path(jobs.__file__).parent) as parent:
        try:
            worker = psutil.Process(int(wait_until(lambda: mark.exists() and mark.read_text())))
        finally:
            parent.kill()
    assert wait_until(lambda: is_gone(worker.pid))


def test_workers_map_the_data_and_import_ahead():
    with open_executor(2, preload=colorsys.rgb_to_hls) as executor:
        executor.share(np.ones(1000))
        assert dict(executor.map(jobs.is_mapped, "ab")) == {0: True, 1: True}
        assert dict(executor.map(jobs.has_imported, ["colorsys"])) == {0: True}


def test_a_worker_that_is_killed_in_mid_answer_is_replaced(tmp_path):
    mark = tmp_path / "mark"

    def tasks():
        yield mark
        pid = int(wait_until(lambda: mark.exists() and mark.read_text()))
        wait_until(lambda: is_gone(pid))
        yield None

    with open_executor(2) as executor:
        answers = dict(executor.map(jobs.die_while_answering, tasks()))
    assert {index: len(answer) for index, answer in answers.items()} == {0: 10_000_000, 1: 0}


def test_workers_run_neither_the_script_nor_files_in_the_working_folder(tmp_path):
    (tmp_path / "work").mkdir()
    for name in ("random", "signal", "loky"):
        (tmp_path / "work" / f"{name}.py").write_text("raise SystemExit('imported')")
    (tmp_path / "script.py").write_text(
        "import operator; from nncli.executors import open_executor\n"
        "with open_executor(2) as executor:\n"
        "    executor.share(2); print(*executor.map(operator.mul, [3]))"
    )
    command = [sys.executable, tmp_path / "script.py"]
    done = subprocess.run(command, cwd=tmp_path / "work", capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("(0, 6)\n", "")


def test_an_unreachable_scheduler_is_bad_input(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("nncli.executors.cluster.CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        port = deaf.getsockname()[1]
        for address in (f"tcp://127.0.0.1:{port}", f"nonsense://127.0.0.1:{port}", ""):
            with pytest.raises(InputError, match="No Dask scheduler answers"):
                open_executor(None, address)
        deaf.listen()  # now it accepts, and says nothing
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            open_executor(None, f"tcp://127.0.0.1:{port}")
