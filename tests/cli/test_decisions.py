"""Thresholds, intervals and held-out rows, from a config to each command that uses them."""

import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import nncli
from nncli.errors import InputError

QUICK = {"epochs": 8, "batch_size": 64, "optimizer": {"lr": 0.02}, "watch": False}


def table(rows, seed=0):
    """`price` has a skewed noise that grows with b and in the group c; `rare` is 8% of the rows."""
    rng = np.random.default_rng(seed)
    a, b, group = rng.normal(size=rows), rng.random(rows), rng.choice(list("abc"), rows)
    noise = (0.2 + b) * np.where(group == "c", 3, 1)
    columns = {"id": [f"{n:06}" for n in range(rows)], "a": a, "b": b, "lower": group}
    columns["price"] = np.abs(6 + 2 * a + noise * (rng.exponential(size=rows) - 1))
    columns["change"] = a + rng.normal(size=rows)
    columns["rare"] = np.where(rng.random(rows) < 1 / (1 + np.exp(2.7 - 0.7 * a)), "yes", "no")
    return pl.DataFrame(columns), noise


def config(folder, target, rows=3000, model=None, **data):
    frame = table(rows)[0]
    frame.select("id", "a", "b", "lower", *target).write_csv(folder / "rows.csv")
    data = {"path": str(folder / "rows.csv"), "target": target, **data}
    return {"data": data, "model": {"layers": [16], **(model or {})}, "training": QUICK}


def written(result):
    assert result.status == 0, result.err
    return pl.read_csv(io.StringIO(result.out), schema_overrides={"id": pl.String})


def onnx_outputs(frame):
    session = pytest.importorskip("onnxruntime").InferenceSession("model.onnx")
    names = [each.name for each in session.get_inputs()]
    return session.run(None, {n: frame[n.removeprefix("input_")].to_numpy() for n in names})


@pytest.fixture(scope="module")
def prices(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prices")
    return nncli.train(config(folder, ["price", "change"], model={"ensemble": 5}), folder / "run")


@pytest.mark.parametrize("level", [0.1, 0.5, 0.9, 0.99])
def test_intervals_cover_their_share_of_new_rows(prices, level):
    new, _ = table(10_000, seed=1)
    (lower, upper), truth = prices.interval(new, level), new.select("price", "change").to_numpy()
    error = 3.5 * (level * (1 - level) * (1 / 3000 + 1 / 10_000)) ** 0.5
    assert_allclose(((lower <= truth) & (truth <= upper)).mean(axis=0), level, atol=error)
    assert (lower <= (said := prices.predict(new)))[said > 0].all() and (said <= upper).all()
    assert lower[:, 0].min() >= 0 > lower[:, 1].min()


def test_intervals_follow_the_noise_and_its_skew(prices):
    new, noise = table(10_000, seed=1)
    (lower, upper), said = prices.interval(new), prices.predict(new)
    assert np.corrcoef((upper - lower)[:, 0], noise)[0, 1] > 0.95
    assert np.median((upper - said)[:, 0] / (said - lower)[:, 0].clip(1e-9)) > 1.5
    assert np.ptp((upper - lower)[:, 1]) < 0.1  # that noise is the same everywhere


def test_a_forecasts_bounds_do_not_lean_as_the_validation_period_did(tmp_path):
    day, noise = np.arange(400), np.random.default_rng(0).normal(size=400)
    frame = pl.DataFrame({"day": day, "y": noise + 50 + 3 * (day >= 320)})
    data = {"target": "y", "time": "day"}
    with pytest.warns(UserWarning, match="before the refit|did not learn"):
        run = nncli.train({"data": data, "model": {"ensemble": 1}}, tmp_path, data=frame)
    lower, upper = run.interval({"day": 400})
    assert lower < 53 - 1.6 and upper > 53 + 1.6
    assert_allclose((lower + upper) / 2, run.predict({"day": 400}))


def test_the_command_and_the_export_give_the_same_bounds(cli, prices):
    (new := table(200, seed=2)[0]).write_csv("new.csv")
    found = written(cli("predict", prices.path, "new.csv", "--interval", 0.8))
    assert cli("export", prices.path, "--interval", 0.8).status == 0
    sides = zip(("lower", "upper"), prices.interval(new, 0.8), onnx_outputs(new)[1:], strict=True)
    for side, ours, exported in sides:
        assert_allclose(found.select(f"{side}_price", f"{side}_change"), ours, atol=1e-5)
        assert_allclose(exported, ours, atol=1e-4)


@pytest.mark.parametrize(
    ("level", "message"), [(90, "such as 0.9"), ("nan", "between"), (0.99999, "at most 0.9993")]
)
def test_a_level_out_of_reach_is_refused(cli, prices, level, message):
    result = cli("predict", prices.path, "--interval", level)
    assert (result.status, result.out) == (2, "") and message in result.err


def test_without_held_out_rows_it_says_what_to_do(tmp_path):
    run = nncli.train(config(tmp_path, ["price"], 200, validation=0), tmp_path / "run")
    with pytest.raises(InputError, match="Train it again, with some"):
        run.interval(tmp_path / "rows.csv")
    with pytest.raises(InputError, match="held out no rows"):
        run.held_out()


@pytest.mark.parametrize(
    "data", [{}, {"test": 0.1, "stream": True}, {"time": "b"}, {"test": "t.csv"}]
)
def test_held_out_rows_are_those_scored_with_their_own_ids(cli, write_config, tmp_path, data):
    written_config = config(tmp_path, ["price"], 400, {"ensemble": 2}, **data)
    frame = pl.read_csv("rows.csv", schema_overrides={"id": pl.String})
    gaps = {"price": 7, "b": 11}  # rows that training leaves out must not shift the ids
    frame = frame.with_columns(pl.when(pl.int_range(400) % n > 0).then(c) for c, n in gaps.items())
    frame[:300].write_csv("rows.csv"), frame[300:].write_csv("t.csv")
    metrics = cli("train", write_config(written_config), "--out", "run", "--json").json["metrics"]
    found = written(cli("predict", "run", "--keep", "a"))
    assert found.columns == ["id", "a", "price", "prediction"]
    assert found.drop("prediction").equals(frame[found["id"].cast(int)].select("id", "a", "price"))
    mae = (found["price"] - found["prediction"]).abs().mean()
    assert mae == pytest.approx([*metrics.values()][-1]["mae"], rel=1e-5)
    assert nncli.load("run").held_out()["id"].tolist() == found["id"].to_list()
    assert cli("predict", "run", "--out", "rows.csv", "--force").status == 2


def test_held_out_rows_are_streamed_without_splitting_again(prices, monkeypatch):
    with monkeypatch.context() as patch:  # as a run that marked none
        patch.setattr("nncli.runs.stored.load_held_out_rows", lambda *_: None)
        expected = prices.held_out()
    monkeypatch.delattr("nncli.data.dataset.Split")
    found = prices.held_out()
    assert len(found["id"]) == 600 and all((found[name] == expected[name]).all() for name in found)
    assert prices.explain(target="change")["importance"][0]["column"] == "a"


def test_a_rare_class_gets_advice_and_then_a_threshold(cli, write_config, tmp_path):
    path = write_config(config(tmp_path, ["rare"], model={"ensemble": 5}, test=0.1))
    train = ["train", path, "--out", "run", "--resume", "--json", "--jobs", 1]
    for result in (cli(*train), cli("evaluate", "run")):
        assert "never predicts 'yes'" in result.err and "model.threshold" in result.err
    before = nncli.load("run").probabilities(new := table(10_000, seed=1)[0])

    result = cli(*train, "--set", "model.threshold={recall: 0.8}", "--require", "recall>0.6")
    report, model = result.json, nncli.load("run")
    assert result.status == 0 and report["outcome"] == {"learnt": True, "findings": []}
    assert (model.probabilities(new) == before).all()
    said = model.predict(new)
    assert ((said == "yes") == (before[:, 1] >= report["threshold"])).all()
    assert (said == "yes")[new["rare"] == "yes"].mean() == pytest.approx(0.8, abs=0.08)
    assert cli("evaluate", "run", "--json").json["metrics"] == report["metrics"]["test"]
    assert cli("evaluate", "run", "--threshold", 0.5, "--json").json["metrics"]["recall"] == 0

    result = cli(*train, "--set", "model.threshold={precision: 0.99}")
    assert result.status == 0 and "No threshold gives a precision of 0.99" in result.err
    assert cli(*train, "--set", "model.threshold=0.1").json["threshold"] == 0.1
    assert cli("export", "run").status == 0
    assert ((onnx_outputs(new[:200])[0] == "yes") == (before[:200, 1] >= 0.1)).all()


@pytest.mark.parametrize(
    ("target", "threshold", "message"),
    [
        ("rare", 30, "should be a probability"),
        ("rare", {"recall": 0.8, "precision": 0.5}, "one of"),
        ("rare", {"maximise": "f1"}, "Did you mean 'maximize'"),
        ("price", 0.3, "two classes"),
    ],
)
def test_a_bad_threshold_is_refused(cli, write_config, tmp_path, target, threshold, message):
    result = cli("train", write_config(config(tmp_path, [target], 100, {"threshold": threshold})))
    assert result.status == 2 and message in result.err and not Path("runs").exists()


def test_evaluate_draws_residuals_and_curves(cli, prices, tmp_path):
    pytest.importorskip("matplotlib")
    assert cli("evaluate", prices.path, "--plot", "errors.svg").status == 0
    assert Path("errors.svg").read_text("utf-8").count("Residuals") == 2
    assert cli("evaluate", prices.path, "--plot", "errors.svg").status == 2
    model = {"threshold": {"maximize": "f1"}}
    nncli.train(config(tmp_path, ["rare"], model=model), "run").evaluate(plot="curves.svg")
    assert "Calibration" in Path("curves.svg").read_text("utf-8")
