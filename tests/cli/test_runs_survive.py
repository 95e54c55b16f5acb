"""A run outlives signals, kills, full disks, closed pipes and other runs."""

import csv
import errno
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from nncli.base import files
from nncli.cli.output import command_line
from nncli.runs.folder import RunFolder

CONFIG = {
    "data": {"builtin": {"type": "blobs", "noise": 3}},
    "model": {"layers": [{"units": 16}, "batchnorm", {"type": "dropout", "rate": 0.1}]},
    "training": {"epochs": 4, "batch_size": 16, "schedule": "cosine"},
}
LONG = ("--set", "training.epochs=10")
# Checkpoints every few seconds would make these tests slow.
HASTY = (
    "from nncli.training import session; session.CHECKPOINT_SECONDS = 0; "
    "session.CHECKPOINT_SHARE = 1; from nncli.cli import main; main()"
)
# The process signals itself after its first checkpoint, which needs no timing and no console.
STOPPED = """
import os, signal
from nncli.training import session
def save_then_stop(*arguments, save=session.save_checkpoint):
    save(*arguments)
    session.save_checkpoint = save
    {}
session.save_checkpoint = save_then_stop
"""
STOPS = [name for name in ("SIGINT", "SIGTERM", "SIGBREAK") if hasattr(signal, name)]


@pytest.fixture
def config(write_config):
    return write_config(CONFIG)


def start(*arguments, before="", **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    command = [sys.executable, "-c", before + HASTY, *map(str, arguments)]
    return subprocess.Popen(command, **pipes | options)


def outcome(run):
    with Path(run, "history.csv").open() as file:
        history = [row | {"seconds": None} for row in csv.DictReader(file)]
    return Path(run, "model.safetensors").read_bytes(), history


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", [*STOPS, "kill"])
def test_a_stopped_run_resumes_to_the_undisturbed_result(cli, config, name):
    stop = "os._exit(9)" if name == "kill" else f"signal.raise_signal(signal.{name})"
    process = start("train", config, *LONG, "--out", "run", "--resume", before=STOPPED.format(stop))
    _, message = process.communicate()
    if name != "kill":
        assert process.returncode == 128 + getattr(signal, name)
        assert (
            command_line(["nncli", "train", config, "--out", "run", "--resume", *LONG]) in message
        )
        assert cli("evaluate", "run", "--require", "accuracy>=0").status == 1
    assert "Resuming in epoch" in cli("train", config, *LONG, "--out", "run", "--resume").err
    cli("train", config, *LONG, "--out", "whole")
    assert outcome("run") == outcome("whole")


def test_a_finished_run_trains_nothing_and_is_checked_again(cli, config):
    first = cli("train", config, "--out", "run", "--resume", "--json").json
    before = contents("run")
    again = cli("train", config, "--out", "run", "--resume", "--json", "--require", "accuracy>1")
    assert again.status == 1 and contents("run") == before
    assert (again.json["metrics"], again.json["layers"]) == (first["metrics"], first["layers"])
    assert cli("train", "run/config.yaml", "--out", "run", "--resume").status == 0


def test_more_epochs_go_on_from_the_last(cli, config):
    constant = ("train", config, "--set", "training.schedule=constant")
    cli(*constant, "--out", "run")
    longer = cli(*constant, "--out", "run", "--resume", "--set", "training.epochs=9")
    assert "from 4 to 9 epochs: the constant schedule" in longer.err
    cli(*constant, "--out", "whole", "--set", "training.epochs=9")
    assert outcome("run") == outcome("whole")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("model.layers.0.units=17", "model.layers.0.units was 16 and is now 17"),
        ("training.epochs=2", "training.epochs was 4 and is now 2"),
        ("seed=1", "seed was 0 and is now 1"),
        ("data.builtin.noise=2", "the contents of data.path have changed"),
    ],
)
def test_resume_names_what_changed(cli, config, setting, message):
    cli("train", config, "--out", "run")
    before = contents("run")
    result = cli("train", config, "--out", "run", "--resume", "--set", setting)
    assert result.status == 2 and message in result.err and contents("run") == before


def test_a_longer_run_can_be_resumed_though_auto_would_now_choose_otherwise(cli, write_config):
    recipe = write_config({"data": {"builtin": {"type": "blobs", "rows": 100}}})
    for epochs in (2, 4, 4, 9):
        result = cli(
            "train",
            recipe,
            "--out",
            "run",
            "--resume",
            "--set",
            f"training.epochs={epochs}",
            "--json",
        )
        assert result.json["epochs"] == epochs


def test_an_edit_of_the_runs_own_config_is_noticed(cli, config):
    cli("train", config, "--out", "run")
    own = Path("run/config.yaml")
    own.write_text(own.read_text().replace("epochs: 4", "epochs: 6"))
    assert cli("train", own, "--out", "run", "--resume", "--json").json["epochs"] == 6
    own.write_text(own.read_text().replace("shuffle: true", "shuffle: false"))
    assert "training.shuffle was" in cli("train", own, "--out", "run", "--resume").err


def test_resume_notices_other_weights_to_start_from(cli, config):
    for name, seed in (("first", 0), ("second", 1)):
        cli("train", config, "--out", name, "--set", f"seed={seed}")
    tune = ("train", config, "--out", "run", "--resume", "--set")
    assert cli(*tune, "model.weights_from=first").status == 0
    assert "another model" in cli(*tune, "model.weights_from=second").err


def test_a_finished_run_outlives_a_replacement_that_fails(cli, config):
    cli("train", config, "--out", "run")
    before = contents("run")
    failed = cli(
        "train",
        config,
        "--out",
        "run",
        "--force",
        "--set",
        "training.optimizer={type: sgd, lr: 1e30}",
    )
    assert failed.status == 1 and f"is in {Path('run/next')}" in failed.err
    assert before.items() <= contents("run").items()
    assert cli("train", config, "--out", "run", "--resume", "--require", "accuracy>0").status == 0
    alone = cli("evaluate", "run/next", "--require", "accuracy>=0")
    assert alone.status == 1 and "the run is diverged" in alone.err
    assert cli("train", config, "--out", "run", "--force").status == 0
    assert contents("run").keys() == before.keys()


@pytest.mark.parametrize("how", [("--force",), ("--resume",)], ids=["replaced", "continued"])
@pytest.mark.parametrize("renames", range(11))
def test_dying_at_any_rename_can_be_resumed(cli, config, monkeypatch, how, renames):
    longer = ("train", config, "--set", "training.epochs=6", "--out")
    for run in ("whole", "run"):
        cli("train", config, "--out", run)
    cli(*longer, "whole", *how)
    left, rename = iter(range(renames)), Path.replace

    def rename_or_die(path, target):
        if next(left, None) is None:
            raise SystemExit
        return rename(path, target)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Path, "replace", rename_or_die)
        cli(*longer, "run", *how)
    # A replacement that has left no trace can only be asked for again.
    assert cli(*longer, "run", *(("--resume",) if renames else how)).status == 0
    assert outcome("run") == outcome("whole") and not Path("run/next").exists()


def test_a_resumed_run_keeps_its_threads(cli, config):
    cli("train", config, "--out", "run", "--set", "training.threads=2")
    assert (
        cli("train", config, "--out", "run", "--resume", "--set", "training.epochs=5").status == 0
    )
    assert "threads: 2" in Path("run/config.yaml").read_text()


def test_nothing_is_replaced_without_force_and_no_input_ever(cli, config):
    cli("train", config, "--out", "run")
    Path("run/notes.txt").write_text("mine")
    before = contents(".")
    for arguments in (
        (config, "--out", "run"),
        (config, "--out", ".", "--force"),
        ("run/config.yaml", "--out", "run", "--force"),
        (config, "--out", "run", "--force", "--set", "model.weights_from=run"),
        (config, "--out", "run", "--force", "--set", "model.output.units=7"),
        (config, "--out", "config.yaml/run"),
    ):
        assert cli("train", *arguments).status == 2 and contents(".") == before
    assert cli("train", config, "--out", "run", "--force", "--set", "seed=1").status == 0
    assert outcome("run")[0] != before[Path("run/model.safetensors")]
    assert Path("run/notes.txt").read_text() == "mine"


def test_a_full_disk_leaves_the_previous_run_whole(cli, config):
    resource = pytest.importorskip("resource")
    cli("train", config, "--out", "run")
    before, wider = outcome("run"), ("--set", "model.layers.0.units=4000")

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    process = start(
        "train", config, "--out", "run", "--force", *wider, "--json", preexec_fn=small_disk
    )
    out, message = process.communicate()
    assert process.returncode == 1 and "Traceback" not in message
    assert "disk" in json.loads(out)["error"]["message"]
    assert outcome("run") == before and not list(Path("run").rglob("*.partial"))
    assert cli("train", config, "--out", "run", "--resume", *wider).status == 0


def test_a_model_that_could_not_be_saved_needs_no_new_training(cli, config, monkeypatch):
    def fail_on_models(source, target, move=files.move):
        if "model" in target.name:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        move(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(files, "move", fail_on_models)
        assert "No space left" in cli("train", config, "--out", "run").err
    checkpoint = contents("run/checkpoint")[Path("run/checkpoint/member-0.safetensors")]
    assert cli("train", config, "--out", "run", "--resume").status == 0
    assert list(contents("run/checkpoint").values()) == [checkpoint]


def test_a_second_training_into_one_folder_is_refused(cli, config):
    with files.locked(Path("run")):
        result = cli("train", config, "--out", "run", "--resume")
    assert result.status == 2 and "Another training" in result.err and contents("run") == {}


def test_runs_that_start_at_once_get_a_folder_each(cli):
    assert len({RunFolder.new("same").path for _ in range(5)}) == 5


def test_closed_pipes_change_neither_the_run_nor_its_status(cli, config):
    reader, writer = os.pipe()
    os.close(reader)
    pipes = {"stdout": writer, "stderr": writer}
    assert start("train", config, "--out", "run", **pipes).wait() == 0
    assert start("evaluate", "run", "--require", "accuracy>1", **pipes).wait() == 1
    os.close(writer)
    assert json.loads(Path("run/run.json").read_text())["status"] == "finished"


@pytest.mark.parametrize("name", ["run.json", "checkpoint/member-0.safetensors"])
def test_a_damaged_run_is_named_and_can_be_replaced(cli, config, name):
    cli("train", config, "--out", "run")
    Path("run", name).write_bytes(Path("run", name).read_bytes()[:-20])
    result = cli("train", config, "--out", "run", "--resume", "--set", "training.epochs=5")
    assert result.status == 2 and f"{Path(name)} is damaged" in result.err
    assert cli("train", config, "--out", "run", "--force").status == 0


def test_an_interruption_while_a_checkpoint_loads_keeps_what_was_learnt(cli, config, monkeypatch):
    cli("train", config, "--out", "run")
    record = json.loads(Path("run/run.json").read_text())
    Path("run/run.json").write_text(json.dumps(record | {"status": "running"}))
    load = RunFolder.last_checkpoint

    def interrupted(*arguments):
        signal.raise_signal(signal.SIGINT)
        return load(*arguments)

    monkeypatch.setattr(RunFolder, "last_checkpoint", interrupted)
    assert cli("train", config, "--out", "run", "--resume").status == 130
    assert json.loads(Path("run/run.json").read_text())["epochs"] == record["epochs"] > 0
