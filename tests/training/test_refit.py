"""Training again on every row, once the model is scored."""

import json
import signal
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml

import nncli
from nncli.training.trainer import Trainer

pytestmark = pytest.mark.filterwarnings(
    "ignore:Some values lie far", "ignore:These scores", "ignore:Read 5"
)
ROWS = 200


def series(start=0, rows=ROWS):
    """A rising level, and a shop that opens only in the last fifth of the days."""
    rng, day = np.random.default_rng(start), np.arange(start, start + rows)
    x, is_new = rng.normal(size=rows), (day >= 160) & (day % 2 == 0)
    return pl.DataFrame(
        {
            "date": [date(2020, 1, 1) + timedelta(int(each)) for each in day],
            "x": x,
            "shop": np.where(is_new, "new", rng.choice(["north", "south"], rows)),
            "y": day / 10 + 2 * x + 10 * is_new + rng.normal(size=rows) / 4,
        }
    )


@pytest.fixture
def config(write_config, tmp_path):
    series().write_csv(tmp_path / "rows.csv")
    return write_config(
        {
            "data": {"path": "rows.csv", "target": "y", "test": 0.2},
            "model": {"layers": [32], "ensemble": 2},
            "training": {"epochs": 30},
        }
    )


def error(run, rows):
    return np.abs(nncli.load(run).predict(rows) - rows["y"].to_numpy()).mean()


def weights(run):
    return Path(run, "model.safetensors").read_bytes()


def test_the_saved_model_learns_the_latest_rows_and_the_scores_are_from_before(cli, config):
    report = cli("train", config, "--out", "run", "--json").json
    plain = cli("train", config, "--out", "plain", "--set", "training.refit=false", "--json").json
    assert report["metrics"] == plain["metrics"]
    assert report["refit"]["rows"] == ROWS and "refit" not in plain
    assert "before the refit" in report["caveats"][-1]
    future = series(ROWS, 10)
    assert error("run", future) < 1.5 < 4 < error("plain", future)
    assert cli("predict", "run", "rows.csv", "--interval", "0.8").status == 0
    assert cli("predict", "run").out == cli("predict", "plain").out
    ours, theirs = (cli("explain", run, "--json").json["importance"] for run in ("run", "plain"))
    assert ours == theirs
    assert cli("explain", "run", "--plot", "effects.png").status == 0
    assert cli("explain", "run", "rows.csv", "--rows").status == 0

    for data in ([], ["rows.csv"]):
        again = cli("evaluate", "run", *data, "--json").json
        assert again["metrics"] == pytest.approx(report["metrics"]["test"])
        assert "before the refit" in again["caveats"][-1]
    series()[-40:].write_csv("latest.csv")
    assert "trained on all 40" in cli("evaluate", "run", "latest.csv").err
    assert cli("evaluate", "run/model.safetensors", "rows.csv", "--json").json["part"] == "train"

    cli("train", "plain/config.yaml", "--out", "run", "--force")
    assert weights("run") == weights("plain")
    assert not Path("run/before-refit.safetensors").exists()


def test_an_interrupted_refit_resumes_to_the_same_bits(cli, config, monkeypatch):
    cli("train", config, "--out", "whole")
    step = Trainer.step

    def interrupted(trainer, batch, number, lr):
        if (len(trainer.rows), trainer.member, number) == (ROWS, 1, 9):
            signal.raise_signal(signal.SIGINT)
        return step(trainer, batch, number, lr)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "step", interrupted)
        patch.setattr("nncli.training.trainer.PAUSE_SECONDS", 0)
        assert cli("train", config, "--out", "run", "--jobs", "1").status == 130
    assert "Resuming in epoch 2" in cli("train", config, "--out", "run", "--resume").err
    assert weights("run") == weights("whole")
    more = cli("train", config, "--out", "run", "--resume", "--set", "training.epochs=40", "--json")
    assert more.json["refit"]["epochs"] >= 20 and weights("run") != weights("whole")
    assert cli("evaluate", "run", "--json").json["metrics"] == more.json["metrics"]["test"]


def test_a_run_that_began_without_the_key_resumes_without_a_refit(cli, config):
    cli("train", config, "--out", "run", "--set", "training.refit=false")
    record = json.loads(Path("run/run.json").read_text())
    del record["written"]["training"]["refit"]
    Path("run/run.json").write_text(json.dumps(record | {"status": "running"}))
    assert "refit" not in cli("train", config, "--out", "run", "--resume", "--json").json


def test_a_classifier_keeps_its_calibration_and_never_learns_a_test_file(cli, write_config):
    for name, rows in (("rows.csv", series()), ("test.csv", series(1, 50))):
        rows.drop("date").with_columns(y=pl.col("y") > 12).write_csv(name)
    config = {
        "data": {"path": "rows.csv", "target": "y", "test": "test.csv", "folds": 2},
        "model": {"ensemble": 2, "threshold": {"maximize": "f1"}},
        "training": {"epochs": 3, "refit": True},
    }
    report = cli("train", write_config(config), "--out", "run", "--json").json
    assert report["refit"]["rows"] == ROWS and report["cross_validation"]
    given = cli("evaluate", "run", "test.csv", "--json").json
    assert (given["rows"], given["threshold"]) == (50, report["threshold"])
    assert given["metrics"]["loss"] != report["metrics"]["test"]["loss"]
    cli("train", "config.yaml", "--out", "raw", "--set", "model.calibrate=false")
    ours, raw = (np.diff(np.log(nncli.load(r).probabilities("test.csv"))) for r in ("run", "raw"))
    np.testing.assert_allclose(ours * report["temperature"], raw, atol=1e-4)


def test_a_sweep_leaves_the_refit_to_its_winner(cli, config):
    cli("sweep", config, "--vary", "training.epochs=1,2", "--jobs", "1", "--out", "sweep")
    trials = [*Path("sweep/trials").glob("*/*/config.yaml")]
    assert {yaml.safe_load(path.read_text())["training"]["refit"] for path in trials} == {False}
    assert cli("train", "sweep/best.yaml", "--json").json["refit"]["rows"] == ROWS


def test_rows_from_a_frame_are_refitted_too(tmp_path):
    config = {"data": {"target": "y"}, "model": {"layers": [4]}, "training": {"epochs": 2}}
    assert nncli.train(config, tmp_path / "run", data=series()).report["refit"]["rows"] == ROWS
