"""A sweep that format 1 wrote must resume for ever. Never write its folder again.

Its table has one row per date, in order, and format 1 split such a table at random.
"""

import json
import shutil
from pathlib import Path

import pytest

from nncli.runs.stored import open_run

RESUME = ("sweep", "config.yaml", "--out", "sweep", "--jobs", 1, "--resume", "--json")


@pytest.fixture(autouse=True)
def stored(cli, monkeypatch):
    shutil.copytree(Path(__file__).parent / "format-1-sweep", ".", dirs_exist_ok=True)
    monkeypatch.setattr("nncli.cli.sweep._draw", lambda sweep: None)


def trials():
    return {path: path.read_bytes() for path in Path("sweep/trials").rglob("*") if path.is_file()}


def test_its_trials_are_recognised_and_more_are_split_as_they_were(cli):
    before = trials()
    result = cli(*RESUME)
    assert [trial["status"] for trial in result.json["trials"]] == ["stopped", "finished"]
    assert trials() == before
    best = result.json["best"]
    legs = json.loads(Path(best["run"], "trial.json").read_text())["legs"]
    assert best["metrics"] == legs[-1]["metrics"]
    more = cli(*RESUME, "--seeds", 2).json["trials"]
    assert len(more) == 4 and before.items() <= trials().items()
    # Scaling is fitted on the training rows, so it is the same only if they are.
    old, new = (open_run(Path(trial["run"])).model.encoding for trial in more[2:])
    assert new.target_center == pytest.approx(old.target_center)


def test_it_can_be_replaced(cli):
    assert cli(*RESUME[:-2], "--force", "--set", "training.epochs=5").status == 0
    assert len(list(Path("sweep/trials").iterdir())) == 2
