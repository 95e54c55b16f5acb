import csv
import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from clusters import dask_cluster, wait_until

from nncli.runs.stored import open_run
from nncli.workflows.sweep import settings, worker

CONFIG = """
data: {builtin: {type: blobs, rows: 200, noise: 2}, test: 0.2}
model:
  layers: [{units: 8, activation: relu}, {type: dropout, rate: 0.1}]
training: {optimizer: {type: sgd, lr: 0.05}, epochs: 8, schedule: cosine}
"""
LR = "training.optimizer.lr"
RATES = ["--vary", f"{LR}=1e-5,1e-4,0.03,0.1,1e9", "--seeds", 2]


@pytest.fixture(autouse=True)
def no_picture(monkeypatch, request):
    """Drawing takes longer than these sweeps do."""
    if "picture" not in request.node.name:
        monkeypatch.setattr("nncli.cli.sweep._draw", lambda sweep: None)


@pytest.fixture
def sweep(cli, write_config):
    write_config(CONFIG)

    def run(*arguments, jobs=1):
        return cli("sweep", "config.yaml", *arguments, *(["--jobs", jobs] if jobs else []))

    return run


@pytest.fixture
def trained(monkeypatch):
    """The tasks that get trained. Setting `.limit` interrupts the sweep after so many."""

    class Tasks(list):
        limit = None

    tasks, real = Tasks(), worker.train

    def train(shared, task):
        if len(tasks) == tasks.limit:
            raise KeyboardInterrupt
        tasks.append(task)
        return real(shared, task)

    monkeypatch.setattr(worker, "train", train)
    return tasks


def numbers(report):
    """All that must not depend on how the sweep was run, the saved weights included."""
    rows = [
        {key: value for key, value in row.items() if key not in ("run", "seconds")}
        | {"model": row["run"] and Path(row["run"], "model.safetensors").read_bytes()}
        for row in report["trials"]
    ]
    return rows, report["ranking"]


def test_the_ranking_and_the_files_agree_with_the_trials(sweep, cli):
    result = sweep(*RATES, "--out", "out", "--json")
    report, trials = result.json, result.json["trials"]
    assert result.status == 0
    assert [row["status"] for row in trials] == ["finished"] * 8 + ["diverged"] * 2
    assert "diverged in epoch 1" in trials[-1]["reason"]
    losses = np.reshape([row["metrics"]["validation"]["loss"] for row in trials[:8]], (4, 2))
    best = losses.mean(axis=1).argmin()
    assert report["best"]["settings"] == trials[2 * best]["settings"]
    assert report["best"]["mean"]["loss"] == pytest.approx(losses[best].mean())
    assert report["best"]["std"]["loss"] == pytest.approx(losses[best].std(ddof=1))
    assert '"test"' not in result.out
    rows = list(csv.DictReader(Path("out/results.csv").read_text().splitlines()))
    assert [row["rank"] for row in rows] == list("1122334455")
    assert float(rows[1]["validation_loss"]) == losses[best, 1]
    again = cli("train", "out/best.yaml", "--json").json
    assert again["metrics"]["validation"] == report["best"]["metrics"]["validation"]


@pytest.mark.parametrize("change", ["model.ensemble=1", "model.ensemble=2", "model.layers=null"])
def test_a_trial_is_a_run_that_repeats(sweep, cli, change):
    row = sweep("--seeds", 2, "--set", change, "--json").json["trials"][1]
    run = Path(row["run"])
    again = cli("train", run / "config.yaml", "--out", "again", "--json").json
    model = "model.safetensors"
    assert Path("again", model).read_bytes() == (run / model).read_bytes()
    assert again["metrics"]["validation"] == row["metrics"]["validation"]
    assert cli("evaluate", run, "--json").json["metrics"] == pytest.approx(again["metrics"]["test"])


def test_seeds_share_the_split_of_train_but_not_the_weights(sweep, cli):
    trials = sweep("--seeds", 3, "--json").json["trials"]
    assert len({row["metrics"]["validation"]["loss"] for row in trials}) == 3
    # Scaling is fitted on the training rows, so it is the same only if they are.
    plain = cli("train", "config.yaml", "--json").json
    runs = [plain["run"], *(row["run"] for row in trials)]
    assert len({open_run(Path(run)).model.encoding.scaling for run in runs}) == 1
    assert trials[0]["metrics"]["validation"] == plain["metrics"]["validation"]


def test_the_data_is_read_once(sweep, monkeypatch):
    reads, real = [], settings.read_data
    monkeypatch.setattr(settings, "read_data", lambda *given: reads.append(given) or real(*given))
    report = sweep("--vary", "data.preprocess=none,standard", "--seeds", 1, "--json").json
    assert len(reads) == 1
    assert report["trials"][0]["metrics"] != report["trials"][1]["metrics"]


def test_stopping_the_hopeless_changes_no_survivor_and_depends_on_no_jobs(sweep, cli):
    whole = sweep(*RATES, "--json").json["trials"]
    pruned = sweep(*RATES, "--stop-hopeless", "--json").json
    assert numbers(sweep(*RATES, "--stop-hopeless", "--json", jobs=2).json) == numbers(pruned)
    assert {row["status"] for row in pruned["trials"]} == {"stopped", "finished", "diverged"}
    for row, full in zip(pruned["trials"], whole, strict=True):
        if row["status"] == "stopped":
            assert row["epochs"] in (2, 4)
            resumed = ["--out", row["run"], "--resume", "--json"]
            row = cli("train", Path(row["run"], "config.yaml"), *resumed).json
        assert row["metrics"].get("validation") == full["metrics"].get("validation")


@pytest.mark.parametrize(("flags", "limit"), [([], 3), (["--stop-hopeless"], 12)])
def test_a_resumed_sweep_repeats_nothing_and_ends_the_same(sweep, cli, trained, flags, limit):
    whole, total = sweep(*RATES, *flags, "--json").json, len(trained)
    trained.clear()
    trained.limit = limit
    stopped = sweep(*RATES, *flags)
    assert stopped.status == 130
    trained.limit = None
    resumed = cli(*shlex.split(stopped.err.splitlines()[-1])[1:], "--json")
    assert len(trained) == total
    assert numbers(resumed.json) == numbers(whole)


def test_a_finished_sweep_is_extended_or_replaced_only_when_asked(sweep, trained):
    assert sweep("--seeds", 1, "--out", "out").status == 0
    Path("out/notes.txt").write_text("mine")
    assert "already holds a sweep" in sweep("--seeds", 1, "--out", "out").err
    assert sweep("--seeds", 3, "--out", "out", "--resume").status == 0
    assert [task.without_data.config.seed for task in trained] == [0, 1, 2]
    other = ["--seeds", 3, "--set", "training.epochs=1", "--out", "out"]
    assert "training.epochs was 8 and is now 1" in sweep(*other, "--resume").err
    assert "the seed 2" in sweep("--seeds", 2, "--out", "out", "--resume").err
    assert sweep(*other, "--force").status == 0
    assert len(list(Path("out/trials").glob("*/*"))) == 3
    assert Path("out/notes.txt").read_text() == "mine"
    assert json.loads(Path("out/sweep.json").read_text())["finished"]


def test_extending_a_sweep_demotes_no_finished_trial(sweep):
    options = ["--seeds", 1, "--stop-hopeless", "--out", "out", "--resume", "--json"]
    sweep("--vary", f"{LR}=1e-5,1e-4", *options)
    trials = sweep("--vary", f"{LR}=1e-5,1e-4,0.1,0.2", *options).json["trials"]
    assert [row["status"] for row in trials[:2]] == ["stopped", "finished"]
    for row in trials:
        assert json.loads(Path(row["run"], "run.json").read_text())["status"] == row["status"]


def test_a_crowded_table_splits_no_word(sweep):
    keys = ["model.init.weights=xavier_uniform", "model.layers.0.activation=leaky_relu"]
    keys += ["training.schedule=one_cycle", "training.optimizer=rmsprop,adamw"]
    table = sweep(*(f"--vary={key}" for key in keys), "--seeds", 2).out.partition("Best:")[0]
    assert table.count("=xavier_uniform,") == table.count("=leaky_relu,") == 2


def test_a_killed_worker_of_a_cluster_changes_no_number(sweep, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 4))
    np.savez("rows.npz", x=x, y=(x[:, 0] * x[:, 1] > 0).astype(int))
    options = [*map(str, RATES), "--stop-hopeless", "--set", "data={path: rows.npz}", "--json"]
    options += ["--set", "training.epochs=60"]
    local = sweep(*options).json
    with dask_cluster(tmp_path, 2) as cluster:
        command = [sys.executable, "-m", "nncli", "sweep", "config.yaml", *options]
        command += ["--scheduler", cluster.address, "--out", "far"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
            wait_until(Path("far/sweep.json").exists)
            Path("rows.npz").unlink()  # no worker can be reading it
            wait_until(lambda: list(Path("far").rglob("trial.json")))
            psutil.Process(run.pid).suspend()  # so that the kill is sure to come midway
            assert not Path("far/results.csv").exists()
            cluster.workers[0].kill()
            psutil.Process(run.pid).resume()
            remote = json.loads(run.communicate(timeout=120)[0])
    assert numbers(remote) == numbers(local)


def test_failing_settings_are_skipped(sweep, trained):
    vary = ["--vary", "model.init.weights=zeros,he_normal", "--set", "training.epochs=80"]
    skipped, kept = sweep(*vary, "--seeds", 1, "--skip-failing", "--json").json["trials"]
    assert (skipped["status"], skipped["run"], kept["status"]) == ("skipped", None, "finished")
    assert skipped["reason"]
    assert len(trained) == 1


@pytest.mark.parametrize(
    ("options", "metric", "part"),
    [
        ("--vary training.epochs=1,2", "loss", "validation"),
        ("--vary model.loss=crossentropy,mse", "accuracy", "validation"),
        ("--set data.builtin=sine --vary data.preprocess=none,standard", "rmse", "validation"),
        ("--set data={builtin:\\ xor} --vary training.epochs=1,2", "loss", "train"),
        ("--vary training.epochs=1,2 --metric train.f1", "f1", "train"),
    ],
)
def test_the_metric_means_the_same_in_all_trials(sweep, options, metric, part):
    by = sweep(*shlex.split(options), "--seeds", 1, "--json").json["ranked_by"]
    assert (by["metric"], by["part"]) == (metric, part)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--vary model.init.weights=he,xavir", "Did you mean 'xavier'"),
        ("--vary model.output.units=3,4", "With model.output.units=4"),
        ("--metric test.accuracy", "validation rows"),
        ("--metric acuracy", "Did you mean 'accuracy'"),
        ("--vary model.loss=crossentropy,mse --metric loss", "cannot be compared"),
        ("--set data.validation=0", "--metric train.loss"),
        ("--vary model.ensemble=1,2", "first member"),
        ("--resume", "--out DIR"),
        (
            "--set model.layers.0.weights=he --set model.output.weights=he "
            "--vary model.init.weights=he,zeros",
            "would change nothing",
        ),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(sweep, options, words):
    result = sweep(*options.split(), "--seeds", 2)
    assert result.status == 2
    assert words in result.err
    assert [path.name for path in Path().iterdir()] == ["config.yaml"]


def test_the_best_config_is_not_written_over_when_it_is_the_input(sweep, cli):
    sweep("--seeds", 1, "--out", "out")
    result = cli("sweep", "out/best.yaml", "--seeds", 1, "--out", "out", "--force")
    assert (result.status, "is an input" in result.err) == (2, True)


def test_other_validation_rows_are_pointed_out(sweep):
    assert "other rows" in sweep("--vary", "data.validation=0.1,0.3", "--seeds", 1).err


def test_a_sweep_with_no_finished_trial_fails(sweep):
    result = sweep("--vary", f"{LR}=1e9", "--seeds", 1, "--json")
    assert (result.status, result.json["error"]["kind"]) == (1, "run")


def test_the_table_and_the_picture(sweep):
    pytest.importorskip("matplotlib")
    methods = "he_normal,kaiming_normal,zeros,{type: normal, std: 1e30}"
    result = sweep("--vary", f"model.init.weights={methods}", "--out", "out")
    assert max(map(len, result.out.splitlines())) <= 80
    for words in ("N(√(2/n_in))", "2≈", "cannot be told apart", "diverged"):
        assert words in result.out
    assert Path("out/curves.png").read_bytes().startswith(b"\x89PNG")


def test_a_sweep_is_not_resumed_from_other_weights(sweep, cli):
    cli("train", "config.yaml", "--out", "base")
    tune = ["--set", "model.weights_from=base", "--out", "out", "--resume"]
    assert sweep(*tune, "--seeds", 1).status == sweep(*tune, "--seeds", 2).status == 0
    cli("train", "config.yaml", "--out", "base", "--force", "--set", "seed=1")
    manifest = Path("out/sweep.json").read_bytes()
    refused = sweep(*tune, "--seeds", 3)
    assert refused.status == 2 and "model.weights_from is another model" in refused.err
    assert Path("out/sweep.json").read_bytes() == manifest
    assert sweep(*tune[:-1], "--force", "--seeds", 1).status == 0


def test_rows_that_are_left_out_are_counted(sweep):
    rows = [f"{i % 7},{i * 37 % 11},{'' if i < 3 else 'ab'[i % 2]}" for i in range(60)]
    Path("rows.csv").write_text("\n".join(["a,b,y", *rows]))
    result = sweep("--set", "data={path: rows.csv, target: y}", "--seeds", 1, "--json")
    (note,) = [note for note in result.json["notes"] if "3 rows" in note]
    assert note in " ".join(result.err.split())


def test_a_metric_that_is_lacking_is_not_taken_for_another(sweep):
    assert "nncli has no such metric" in " ".join(sweep(*RATES, "--metric", "pr_auc").err.split())


def test_swept_values_that_start_at_zero_lie_apart():
    from nncli.plots.sweep_curves import _scores

    axes = pytest.importorskip("matplotlib.figure").Figure().subplots()
    scores = {0: [1.0], 1e-3: [2.0], 1: [3.0]}
    _scores(axes, {"name": "decay", "column": "validation_loss", "lines": {"": scores}})
    zero, small, one = axes.transData.transform([(value, 1) for value in scores])[:, 0]
    assert small - zero > (one - zero) / 8
