"""Runs that released versions wrote must open for ever. Never write these folders again.

Each `format-N` folder holds a generated table, a finished run with its predictions, and a run that
was interrupted in mid-epoch, with the predictions that it gives once it is finished.
"""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from nncli.model.tensorfile import FORMAT

HERE = Path(__file__).parent


@pytest.fixture(params=range(1, FORMAT + 1), ids="format-{}".format)
def stored(request, cli):
    shutil.copytree(HERE / f"format-{request.param}", ".", dirs_exist_ok=True)


def assert_predicts(cli, model, expected):
    found = pl.read_csv(cli("predict", model, "rows.csv").out.encode())
    assert_frame_equal(found, pl.read_csv(expected), rel_tol=1e-3, abs_tol=1e-4)


def test_a_finished_run_predicts_and_scores_as_it_did(cli, stored):
    assert_predicts(cli, "finished/model.safetensors", "finished.csv")
    recorded = json.loads(Path("finished/run.json").read_text())["metrics"]["test"]
    for rows in ([], ["rows.csv"]):
        found = cli("evaluate", "finished", *rows, "--json").json["metrics"]
        assert {name: found[name] for name in recorded} == pytest.approx(recorded, abs=1e-4)


@pytest.mark.parametrize(
    "command",
    [
        "inspect finished",
        "plot finished --out curves.svg",
        "export finished --out model.onnx",
        "train finished/config.yaml --out finished --resume",
        "train finished/config.yaml --out finished --resume --set training.epochs=4",
    ],
)
def test_every_command_opens_it(cli, stored, command):
    result = cli(*command.split())
    assert result.status == 0, result.err


def test_an_interrupted_run_resumes_to_the_same_end(cli, stored):
    result = cli("train", "interrupted/config.yaml", "--out", "interrupted", "--resume")
    assert "Resuming in epoch 2" in result.err
    assert_predicts(cli, "interrupted", "interrupted.csv")


@pytest.mark.parametrize("year", ["1900", "1904"])
def test_a_run_of_format_1_reads_cells_as_it_did(cli, year):
    """It took a workbook's durations for dates, Na for a missing value, and Co for CO."""
    shutil.copytree(HERE / "format-1-cells", ".", dirs_exist_ok=True)
    found = pl.read_csv(cli("predict", year, f"{year}.xlsx").out.encode())
    assert_frame_equal(found, pl.read_csv(f"{year}.csv"), rel_tol=1e-3, abs_tol=1e-4)
    for more in ("training.epochs=3", "training.epochs=4"):  # the first rewrites its format
        recorded = json.loads(Path(year, "run.json").read_text())
        report = cli("evaluate", year, "--json").json
        found, then = report["metrics"], recorded["metrics"]["test"]
        assert {name: found[name] for name in then} == pytest.approx(then, abs=1e-4)
        resume = ("train", f"{year}/config.yaml", "--out", year, "--resume", "--set", more)
        assert cli(*resume, "--json").json["rows"] == recorded["rows"]
