"""`nncli explain` on tables whose causes are known."""

import base64
import io
import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from safetensors import safe_open

import nncli
from nncli.data.encoding.encoder import decoded
from nncli.data.inputs import read_inputs
from nncli.runs.stored import open_run

CAUSES = {"size", "left", "right", "colour", "rare"}
STORED = Path(__file__).parents[1] / "stored"
QUICK = {"model": {"layers": [16]}, "training": {"epochs": 15}}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    cells = {name: rng.normal(size=rows).round(4) for name in ("left", "right", "noise")}
    cells |= {
        "size": rng.uniform(100, 200, rows).round(2),
        "colour": rng.choice(["red", "green", "=blue"], rows),
        "rare": (rng.random(rows) < 0.04) * 1,
        "shop": np.char.add("s", rng.integers(0, 80, rows).astype(str)),
    }
    frame = pl.DataFrame({"id": np.char.add("r", np.arange(rows).astype(str)), **cells})
    return frame.with_columns(y=sum(effects(frame).values()) + rng.normal(size=rows))


def effects(frame):
    both = (frame["left"] * frame["right"]).to_numpy()
    return {
        "size": (frame["size"].to_numpy() - 150) / 10,
        "colour": 3 * (frame["colour"] == "red").to_numpy() - 1,
        "rare": 4 * (frame["rare"].to_numpy() - 0.04),
        "left": both,
        "right": both,
    }


def trained(folder, frame, target="y", config=QUICK, **data):
    frame.write_csv(folder / "train.csv")
    data = {"path": folder / "train.csv", "target": target, **data}
    return nncli.train({"data": data, **config}, folder / "run")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explained")
    table(600, seed=1).write_csv(folder / "new.csv")
    return trained(folder, table(1500), config={"model": {"ensemble": 2}})


def read(result):
    assert result.status == 0, result.err
    return pl.read_csv(io.StringIO(result.out))


def totals(lines):
    return lines["base"].to_numpy() + lines.select("^contribution_.*$").to_numpy().sum(axis=1)


@pytest.mark.parametrize("given", [(), ("new.csv",)])
def test_the_true_causes_rank_first_and_the_rest_is_near_nothing(cli, run, given):
    ranking = cli("explain", run.path, *(run.path.parent / n for n in given), "--json").json
    assert {each["column"] for each in ranking["importance"][:5]} == CAUSES
    assert all(each["importance"] < 0.1 for each in ranking["importance"][5:])
    assert all(each["importance"] > 3 * each["spread"] > 0 for each in ranking["importance"][:5])
    assert ranking["checked"] == ranking["rows"]


def test_contributions_follow_the_causes_and_add_up_to_the_prediction(cli, run):
    new = run.path.parent / "new.csv"
    lines = read(cli("explain", run.path, new, "--rows"))
    assert lines.columns[:3] == ["id", "prediction", "base"]
    np.testing.assert_allclose(totals(lines), read(cli("predict", run.path, new))["prediction"])
    for name, effect in effects(pl.read_csv(new)).items():
        missed = (lines[f"contribution_{name}"].to_numpy() - effect).std()
        assert missed < 0.3 * effect.std(), name
    assert lines["contribution_noise"].abs().mean() < 0.1


def test_a_row_is_explained_alike_in_any_company_and_by_the_model_file_alone(run, tmp_path):
    alone = nncli.load(shutil.copy(run.path / "model.safetensors", tmp_path))
    new = table(600, seed=1).drop("y")
    whole, one = run.contributions(new).drop("id"), alone.contributions(new[400]).drop("id")
    np.testing.assert_allclose(one.to_numpy(), whole[400].to_numpy(), atol=1e-4)
    assert alone.explain() == run.explain() == run.report["explanation"]
    with pytest.warns(UserWarning, match="only the ranking"):
        alone.explain(plot=tmp_path / "ranking.png")
    with pytest.raises(nncli.errors.InputError, match="force=True"):
        alone.explain(plot=tmp_path / "ranking.png")


def test_the_stored_background_is_no_training_row(run):
    with safe_open(run.path / "model.safetensors", "numpy") as file:
        stored = json.loads(file.metadata()["nncli"])["background"]["references"]
    mean, *deviations = np.frombuffer(base64.b64decode(stored["float32"]), "<f4").reshape(
        -1, stored["shape"][-1]
    )[: stored["shape"][1], :4]
    encoding = open_run(run.path).model.encoding
    x = next(read_inputs(encoding, table(1500), labelled=False, warn=print)).x[:, :4]
    for reference in (mean, *(mean + deviations), *(mean - deviations)):
        assert np.abs(x - reference).max(axis=1).min() > 1e-3


def test_only_new_rows_with_targets_check_the_importance(cli, run):
    pl.concat([table(1500)[:200], table(100, seed=2)]).write_csv("mixed.csv")
    table(100, seed=2).drop("y").write_csv("bare.csv")
    assert cli("explain", run.path, "mixed.csv", "--json").json["checked"] == 100
    bare = cli("explain", run.path, "bare.csv", "--json")
    assert (bare.json["checked"], bare.json["importance"][0]["column"]) == (0, "size")
    assert "learnt from noise" in bare.err
    assert run.explain(str(run.path.parent / "train.csv")) == run.explain()
    new = table(100, seed=2)
    assert run.explain(new.drop("y"), new["y"]) == run.explain(new)
    new.with_columns(y=None).write_csv("blank.csv")
    blank = cli("explain", run.path, "blank.csv", "--json")
    assert (blank.json, blank.err) == (bare.json, bare.err)


def test_train_ends_with_the_columns_that_explain_shows(cli, write_config):
    table(200).write_csv("rows.csv")
    config = write_config({"data": {"path": "rows.csv", "target": "y"}, "model": {"ensemble": 1}})
    result = cli("train", config, "--out", "run", "--set", "training.epochs=3")
    assert cli("explain", "run").out in result.out
    assert "muon" not in result.err


def test_a_skewed_amount_adds_up_in_its_own_units(tmp_path):
    frame = table(400).with_columns(y=(pl.col("y") / 2).exp() * 1000)
    config = {"model": {"layers": [16], "loss": "poisson"}, "training": {"epochs": 15}}
    run = trained(tmp_path, frame, config=config)
    np.testing.assert_allclose(totals(run.contributions(frame)), run.predict(frame), atol=1e-6)


@pytest.mark.parametrize(("cuts", "target"), [([0], None), ([-2, 2], None), ([-2, 2], "c0")])
def test_a_classifier_adds_up_to_the_log_odds_that_predict_gives(tmp_path, cuts, target):
    frame = table(400)
    frame = frame.with_columns(y=np.char.add("c", np.digitize(frame["y"], cuts).astype(str)))
    run = trained(tmp_path, frame)
    lines, shares = run.contributions(frame, target=target), run.probabilities(frame)
    assert lines["prediction"].to_list() == list(run.predict(frame))
    expected = (
        [target] * 400
        if target
        else run.predict(frame)
        if cuts[1:]
        else [run.report["positive"]] * 400
    )
    assert lines["class"].to_list() == list(expected)
    share = shares[np.arange(400), [list(run.classes).index(name) for name in expected]]
    np.testing.assert_allclose(totals(lines), np.log(share / (1 - share)), atol=1e-6)
    assert run.explain(target=target)["importance"][0]["column"] == "size"


@pytest.mark.parametrize("task", ["regression", "multilabel"])
def test_several_targets_get_a_line_each(tmp_path, task):
    frame = table(400).select("left", "right", "noise", a=pl.col("left") * 1e4, b="right")
    if task == "multilabel":
        frame = frame.with_columns((pl.col("a", "b") > 0).cast(pl.Int8))
    run = trained(tmp_path, frame, ["a", "b"], task=task)
    lines = run.contributions(frame)
    assert lines["target"].to_list() == ["a", "b"] * 400
    np.testing.assert_allclose(lines["prediction"], run.predict(frame).ravel())
    total = "prediction" if task == "regression" else "log_odds"
    np.testing.assert_allclose(totals(lines), lines[total], atol=1e-6)
    first, second, last = run.explain(plot=tmp_path / "all.png")["importance"]
    assert (last["column"], first["importance"] < 2 * second["importance"]) == ("noise", True)
    assert run.explain(target="b")["importance"][0]["column"] == "right"
    assert run.explain(tmp_path / "train.csv", target="b") == run.explain(target="b")
    assert run.explain(frame.with_columns(a=pl.lit(None, pl.String)))["checked"] == 0


def test_a_plot_has_the_columns_own_units_and_level_names(cli, tmp_path):
    frame = table(300).with_columns(
        size=pl.when(pl.col("noise") < 1).then("size"),
        day=pl.date(2020, 1, 1) + pl.duration(days=(pl.col("left") * 300).cast(int)),
    )
    frame = frame.select("size", "day", "colour", "y")
    run = trained(tmp_path, frame, preprocess="robust", time=False)
    encoding = open_run(run.path).model.encoding
    x = next(read_inputs(encoding, frame, labelled=False, warn=print)).x
    np.testing.assert_allclose(decoded(encoding, x, 0), frame["size"], rtol=1e-5)
    np.testing.assert_allclose(decoded(encoding, x, 1), frame["day"].dt.epoch("s"), rtol=1e-6)
    assert cli("explain", run.path, "--plot", "effects.svg").status == 0
    drawn = Path("effects.svg").read_text(encoding="utf-8")
    assert all(f"<!-- {text} -->" in drawn for text in ("=blue", "missing", "150", "2020"))


def test_after_a_refit_the_rows_are_the_final_models_and_importance_is_still_checked(tmp_path):
    frame = table(400).select("left", "right", "shop", a="left", b="right")
    config = {"model": {"layers": [16]}, "training": {"epochs": 15, "refit": True}}
    run = trained(tmp_path, frame, ["a", "b"], config)
    np.testing.assert_allclose(totals(run.contributions(frame)), run.predict(frame).ravel())
    report = run.explain(target="b")
    assert (report["importance"][0]["column"], report["checked"]) == ("right", 80)


def test_a_text_is_one_column(tmp_path):
    frame, rng = table(300), np.random.default_rng(0)
    words = rng.choice([f"word{n}" for n in range(40)], (300, 6))
    notes = [" ".join([*row, "urgent" * (y > 0)]) for row, y in zip(words, frame["y"], strict=True)]
    frame = frame.select("noise", y=pl.col("y") > 0, note=pl.Series(notes))
    run = trained(tmp_path, frame)
    first, second = run.explain(frame, plot=tmp_path / "text.svg")["importance"]
    assert (first["column"], second["importance"] < first["importance"] / 5) == ("note", True)
    assert (tmp_path / "text.svg").read_text("utf-8").count("<!-- note -->") == 1  # and no panel


def test_images_get_a_map_from_their_runs_data(cli, tmp_path):
    x = np.random.default_rng(0).normal(size=(300, 1, 8, 8))
    np.savez("images.npz", x=x, y=x[:, 0, 2, 5])
    layers = [{"type": "conv", "channels": 2, "activation": "none"}]
    config = {"model": {"layers": layers}, "training": {"epochs": 20}}
    nncli.train({"data": {"path": tmp_path / "images.npz"}, **config}, "run")
    report = cli("explain", "run", "--plot", "map.png", "--json").json
    assert (report["importance"][0]["column"], Path("map.png").exists()) == ("x22", True)


@pytest.mark.parametrize("folder", ["format-1", "format-2"])
def test_an_old_model_does_what_its_contents_allow(cli, folder):
    run, rows = STORED / folder / "finished", STORED / folder / "rows.csv"
    assert cli("explain", run, "--json").json["importance"][0]["importance"] > 0
    lines = read(cli("explain", run, rows, "--rows"))
    assert lines["prediction"].equals(read(cli("predict", run, rows))["prediction"])
    shutil.copy(run / "model.safetensors", "model.safetensors")
    assert cli("explain", "model.safetensors", rows).status == 0
    refused = cli("explain", "model.safetensors", rows, "--rows")
    assert (refused.status, refused.out, "train it again" in refused.err) == (2, "", True)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--rows"], "needs the rows"),
        (["--out", "a.csv"], "Add --rows"),
        (["--target", "z"], "explains 'y'"),
        (["empty.csv"], "has a header but no rows"),
        (["narrow.csv"], "'size'"),
        (["narrow.csv", "--rows", "--out", "empty.csv"], "--force"),
    ],
)
def test_bad_input_is_named(cli, run, words, said):
    table(5)[:0].write_csv("empty.csv")
    table(5).drop("size").write_csv("narrow.csv")
    result = cli("explain", run.path, *words)
    assert (result.status, said in result.err) == (2, True), result.err
