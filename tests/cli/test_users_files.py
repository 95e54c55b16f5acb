"""nncli deletes or replaces only files that it wrote."""

import json
import random
import shutil
from pathlib import Path

import pytest

import nncli
from nncli.errors import InputError
from nncli.runs.folder import STAGED
from nncli.runs.stored import FILES

CONFIG = {
    "data": {"builtin": {"type": "blobs", "rows": 60}},
    "model": {"layers": [{"units": 4}]},
    "training": {"epochs": 4, "optimizer": "sgd"},
}
TRAIN = ("train", "config.yaml", "--out")
SWEEP = ("sweep", "config.yaml", "--seeds", 1, "--jobs", 1, "--out")
LONGER = ("--resume", "--set", "training.epochs=6")
DIVERGING = ("--set", "training.optimizer.lr=1e30")
BYSTANDERS = (
    *("notes.txt", ".thesis.pdf.partial", ".run.json.7.partial", "next/notes.txt"),
    *("checkpoint/team-member-list.safetensors", "checkpoint/member-0-best.safetensors"),
    *("checkpoint/.draft.partial", "next/checkpoint/notes.txt", "next-2", "trials/notes.txt"),
    *("trials/mine/seed-0/trial.json", "trials/kept-20240101/seed-0/config.yaml"),
)
NAMESAKES = (
    *(*FILES, "checkpoint/member-0.safetensors", "checkpoint"),
    *("sweep.json", "best.yaml", "results.csv", "curves.png", "trials"),
    *(f"next/{name}" for name in FILES),
)


@pytest.fixture(autouse=True)
def config(write_config, monkeypatch):
    monkeypatch.setattr("nncli.cli.sweep._draw", lambda sweep: None)
    write_config(CONFIG)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def plant(folder, names):
    """The user's files, wherever the name is free."""
    planted = {}
    for path in (Path(folder, name) for name in names):
        if not (path.exists() or any(parent.is_file() for parent in path.parents)):
            path.parent.mkdir(parents=True, exist_ok=True)
            planted[path] = json.dumps({"status": "finished", "mine": str(path)}).encode()
            path.write_bytes(planted[path])
    return planted


@pytest.mark.parametrize("seed", range(12))
def test_no_sequence_of_commands_touches_a_users_file(cli, seed):
    rng = random.Random(seed)
    options = [(), ("--force",), ("--resume",), LONGER, ("--force", *DIVERGING)]
    mine = plant("out", rng.sample(NAMESAKES, seed % 3))
    for _ in range(6):
        for folder in ["out", *sorted(Path("out").glob("trials/*/seed-0"))]:
            mine |= plant(folder, rng.sample(BYSTANDERS, 3))
        assert cli(*rng.choice([TRAIN, SWEEP]), "out", *rng.choice(options)).status in (0, 1, 2)
        assert mine.items() <= contents("out").items()


@pytest.mark.parametrize("how", [("--force",), LONGER])
@pytest.mark.parametrize("other", [(), DIVERGING, LONGER], ids=["finished", "diverged", "longer"])
def test_another_run_named_next_stays(cli, how, other):
    cli(*TRAIN, "e")
    if other == LONGER:
        cli(*TRAIN, "e/next")
    cli(*TRAIN, "e/next", *other)
    before = contents("e/next")
    assert cli(*TRAIN, "e", *how, "--json").json["epochs"] == (6 if how == LONGER else 4)
    assert contents("e/next") == before and not Path("e/next-2").exists()


def test_an_unfinished_continuation_of_format_1_resumes(cli, monkeypatch):
    shutil.copytree(Path(__file__).parents[1] / "stored/format-1/finished", "e")
    shutil.copy(Path(__file__).parents[1] / "stored/format-1/rows.csv", ".")
    shutil.copytree("e", "e/next")
    record = json.loads(Path("e/run.json").read_text()) | {"status": "running", "continues": True}
    record["config"]["training"]["epochs"] = 5
    Path("e/next/run.json").write_text(json.dumps(record))
    resumed = cli("train", "e/config.yaml", "--out", "e", "--resume", "--set", "training.epochs=5")
    assert resumed.status == 0 and "Going from" not in resumed.err
    assert not list(Path("e").glob("next*"))


def test_a_staged_run_that_is_trained_by_its_name_is_the_users(cli):
    cli(*TRAIN, "e")
    cli(*TRAIN, "e", "--force", *DIVERGING)
    assert Path("e/next", STAGED).exists()
    assert cli(*TRAIN, "e/next", "--force").status == 0
    before = contents("e/next")
    assert cli(*TRAIN, "e", "--force").status == 0 and contents("e/next") == before


@pytest.mark.parametrize(
    ("command", "name"),
    [(TRAIN, name) for name in (*FILES, "checkpoint/member-0.safetensors")]
    + [(SWEEP, name) for name in ("sweep.json", "best.yaml", "results.csv", "curves.png")],
)
def test_a_users_file_of_one_of_our_names_is_refused(cli, command, name):
    mine = plant("out", [name])
    for flags in ((), ("--force",), ("--resume",)):
        result = cli(*command, "out", *flags)
        assert result.status == 2 and "is in the way" in result.err
        assert contents("out") == mine


def test_notes_in_a_trial_outlive_its_end_and_its_sweep(cli, monkeypatch):
    hopeless = (*SWEEP, "out", "--stop-hopeless")

    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("nncli.workflows.sweep.running._stop_hopeless", stop)
        assert cli(*hopeless).status == 130
    (trial,) = Path("out").glob("trials/*/seed-0")
    mine = plant(trial, ["notes.txt", "checkpoint/notes.txt"])
    assert cli(*hopeless).status == 0
    assert [path.name for path in (trial / "checkpoint").iterdir()] == ["notes.txt"]
    assert cli(*hopeless, "--force", "--set", "training.epochs=2").status == 0
    assert contents(trial.parent) == mine


def test_a_picture_that_the_sweep_did_not_draw_stays(cli):
    cli(*SWEEP, "out")
    mine = plant("out", ["curves.png"])
    assert cli(*SWEEP, "out", "--force").status == 2
    assert mine.items() <= contents("out").items()


def test_plot_leaves_a_users_picture(cli):
    figure = pytest.importorskip("matplotlib.figure").Figure((1, 1))
    cli(*TRAIN, "run")
    figure.savefig("run/curves.png")
    before = contents("run")
    assert cli("plot", "run").status == 2 and contents("run") == before


def test_plot_redraws_its_own_picture(cli):
    pytest.importorskip("matplotlib")
    cli(*TRAIN, "run")
    assert [cli("plot", "run").status for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(
    "command",
    [
        TRAIN,
        ("predict", "run", "rows.csv", "--out"),
        ("new", "--example", "xor", "--out"),
        SWEEP,
        ("export", "run", "--out"),
        ("plot", "run", "--out"),
        ("inspect-init", "--plot"),
    ],
)
def test_an_empty_name_is_refused(cli, command):
    result = cli(*command, "")
    assert result.status == 2 and "it is empty" in result.err
    assert [path.name for path in Path().iterdir()] == ["config.yaml"]


def test_an_empty_name_is_refused_in_python(cli):
    with pytest.raises(InputError, match="is empty"):
        nncli.Network([nncli.InputLayer(2), nncli.OutputLayer(2)]).save("")
