"""Whatever happens to a run's or a sweep's records, there is a result or a clear error."""

import copy
import json
import shutil
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest

from nncli.runs.stored import open_run

CONFIG = {
    "data": {"builtin": {"type": "blobs", "rows": 60}},
    "model": {"layers": [{"units": 4}]},
    "training": {"epochs": 4},
}
GONE = object()


@pytest.fixture(autouse=True)
def config(write_config, monkeypatch):
    monkeypatch.setattr("nncli.cli.sweep._draw", lambda sweep: None)
    write_config(CONFIG)


def places(value, depth):
    if depth and isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (key,)
            yield from ((key, *rest) for rest in places(value[key], depth - 1))


def damages(document, depth):
    """The document with each key missing, and of a wrong type."""
    for *way, last in places(document, depth):
        for wrong in (GONE, "text", [7]):
            inner = reduce(getitem, way, damaged := copy.deepcopy(document))
            if wrong is GONE:
                del inner[last]
            else:
                inner[last] = wrong
            yield damaged


def check(cli, path, depth, *command):
    shutil.copytree("out", "whole")
    for damaged in damages(json.loads(path.read_text()), depth):
        shutil.copytree("whole", "out", dirs_exist_ok=True)
        path.write_text(json.dumps(damaged))
        result = cli(*command)
        assert result.status in (0, 2), result.err


def test_any_key_of_a_run_may_be_damaged(cli):
    train = ("train", "config.yaml", "--out", "out", "--resume")
    cli(*train)
    check(cli, Path("out/run.json"), 1, *train)


@pytest.mark.parametrize("key", ["training.epochs", "model.loss", "model.layers.0.weights", "seed"])
def test_a_choice_that_the_record_has_lost_is_named(cli, key):
    cli("train", "config.yaml", "--out", "out")
    record = json.loads(Path("out/run.json").read_text())
    *way, last = (int(part) if part.isdigit() else part for part in key.split("."))
    del reduce(getitem, way, record["config"])[last]
    Path("out/run.json").write_text(json.dumps(record))
    result = cli("train", "config.yaml", "--out", "out", "--resume", "--set", "training.epochs=5")
    assert result.status == 2 and f"config.{key}" in result.err


@pytest.mark.parametrize(("name", "depth"), [("sweep.json", 2), ("trial.json", 3)])
def test_any_key_of_a_sweep_may_be_damaged(cli, name, depth):
    sweep = ("sweep", "config.yaml", "--out", "out", "--seeds", 1, "--jobs", 1, "--stop-hopeless")
    cli(*sweep)
    check(cli, next(Path("out").rglob(name)), depth, *sweep, "--resume")
    next(Path("out").rglob(name)).write_text("")
    assert "is damaged" in cli(*sweep, "--resume").err
    assert cli(*sweep, "--force").status == 0


@pytest.mark.parametrize(
    ("separator", "point", "encoding"),
    [(",", ".", "utf-8-sig"), (";", ",", "utf-8-sig"), (";", ",", "cp1252"), ("\t", ",", "utf-16")],
)
def test_a_history_saved_by_a_spreadsheet_reads_the_same(cli, separator, point, encoding):
    cli("train", "config.yaml", "--out", "out")
    before, path = open_run(Path("out")).history(), Path("out/history.csv")
    text = path.read_text().replace(",", separator).replace(".", point) + separator * 3 + "\n"
    path.write_text(text, encoding, newline="\r\n")
    assert open_run(Path("out")).history() == before


@pytest.mark.parametrize(
    "text", ["", "epoch\n1\n", "epoch,train_loss\n1,x\n", "epoch,train_loss\n,1\n", "a,b\n1\n"]
)
def test_a_history_that_is_none_is_named(cli, text):
    cli("train", "config.yaml", "--out", "out")
    Path("out/history.csv").write_text(text)
    result = cli("plot", "out")
    assert result.status == 2 and "history.csv is damaged" in result.err
