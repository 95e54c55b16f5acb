import io
import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

import nncli
from nncli.base.files import to_json
from nncli.errors import ConfigError, InputError

pytestmark = pytest.mark.filterwarnings("ignore:This network will probably not learn")

LAYERS = {"layers": [{"units": 8}]}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"size": rng.normal(size=80), "colour": rng.choice(["red", "blue"], 80)})
    frame["kind"] = np.where(frame["size"] > rng.normal(size=80), "big", "small")
    path = tmp_path_factory.mktemp("api") / "rows.csv"
    frame.to_csv(path, index=False)
    config = {"data": {"path": path, "target": "kind"}, "model": LAYERS}
    return frame, path, nncli.train(config, path.parent / "run", settings={"training.epochs": 5})


def test_importing_the_package_loads_nothing_heavy():
    code = "import nncli, sys; assert 'numpy' not in sys.modules; assert 'train' in dir(nncli)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_every_public_name_exists():
    assert [getattr(nncli, name).__name__ for name in nncli.__all__] == nncli.__all__
    assert not hasattr(nncli, "fit")


def test_train_is_silent_and_repeats_the_command(cli, configs, capfd):
    run = nncli.train(str(configs / "xor.yaml"))
    assert capfd.readouterr() == ("", "")
    assert run.path.parts[0] == "runs"
    report = cli("train", configs / "xor.yaml", "--json").json
    assert run.metrics["train"]["loss"] == report["metrics"]["train"]["loss"]
    assert len(run.history()) == report["epochs"]
    assert repr(run.history()[0]["epoch"]) == "1"
    assert run.inspect()[0]["weights"] == report["layers"][0]["weights"]
    with pytest.raises(InputError, match="force=True"):
        nncli.train(configs / "xor.yaml", run.path)


def test_inspect_init_repeats_the_command(cli, configs):
    report = nncli.inspect_init(configs / "zeros.yaml", settings={"seed": 3})
    printed = cli("inspect-init", configs / "zeros.yaml", "--set", "seed=3", "--json").json
    assert json.loads(to_json(report)) == printed
    assert report["verdict"] == "failing"
    assert [layer["shape"] for layer in nncli.inspect_init()["layers"]][1:] == [[16, 32], [3, 16]]


def test_a_bad_config_raises():
    with pytest.raises(ConfigError, match="Did you mean 'training'"):
        nncli.train({"trainig": {}})
    with pytest.raises(InputError, match=r"data\.path: .* not a DataFrame"):
        nncli.train({"data": {"path": pd.DataFrame({"y": [1]}), "target": "y"}})
    with pytest.raises(InputError, match=r"not a Network.*inspect\(\)"):
        nncli.train(nncli.Network([nncli.InputLayer(2), nncli.OutputLayer(2)]))


def test_rows_in_any_form_get_the_command_s_predictions(cli, table):
    frame, path, run = table
    written = pl.read_csv(io.StringIO(cli("predict", run.path, path).out))
    model, features = nncli.load(run.path), frame[["size", "colour"]]
    forms = [path, str(path), frame, pl.read_csv(path), features.to_numpy()]
    for rows in [*forms, frame.to_dict("list"), frame.to_dict("records")]:
        assert model.predict(rows).tolist() == written["prediction"].to_list()
        np.testing.assert_allclose(model.probabilities(rows), written[:, 1:], atol=1e-6)
    assert model.classes.tolist() == ["big", "small"]
    assert set(model.predict(frame, threshold=0)) == {run.report["positive"]}


def test_evaluate_scores_held_out_rows_or_those_given(table):
    frame, path, run = table
    assert run.evaluate()["metrics"] == run.metrics["validation"]
    with pytest.warns(UserWarning, match="training file"):
        assert run.evaluate(str(path))["part"] == "validation"
    frame = frame.assign(size=frame["size"] + 0.01)
    accuracy = np.mean(run.predict(frame) == frame["kind"])
    assert run.evaluate(frame)["metrics"]["accuracy"] == pytest.approx(accuracy)
    for whole in (frame[::-1], pl.read_csv(path).with_columns(pl.col("size") + 0.01)):
        features, y = whole[["colour", "size"]], whole["kind"]
        assert run.evaluate(features, y)["metrics"]["accuracy"] == pytest.approx(accuracy)
    with pytest.raises(InputError, match="80 rows"):
        run.evaluate(frame, frame["kind"][:5])
    with pytest.raises(InputError, match="column 'kind'"):
        run.evaluate(path, frame["kind"])


def test_a_model_survives_pickling(table):
    frame, _, run = table
    expected = run.probabilities(frame)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(run)).probabilities(frame), expected)


def test_an_unseen_category_is_a_warning(table):
    with pytest.warns(UserWarning, match="unknown category") as caught:
        assert len(table[2].predict({"size": 1, "colour": "green"})) == 1
    assert caught[0].filename == __file__


@pytest.mark.parametrize("y", [np.arange(60) % 3, np.arange(60) % 2 == 0, np.linspace(0, 9, 60)])
def test_predictions_of_arrays_compare_with_their_targets(tmp_path, y):
    x = np.random.default_rng(0).normal(size=(60, 4))
    np.savez(tmp_path / "rows.npz", x=x, y=y)
    config = {"data": {"path": tmp_path / "rows.npz"}, "model": LAYERS, "training": {"epochs": 2}}
    run = nncli.train(config, tmp_path / "run")
    x = np.random.default_rng(1).normal(size=x.shape)
    predicted, metrics = run.predict(x), run.evaluate(x, y)["metrics"]
    assert run.evaluate(pd.DataFrame(x), pd.Series(y))["metrics"] == metrics
    assert (predicted.shape, predicted.dtype) == (y.shape, y.dtype)
    if run.task == "regression":
        assert metrics["mae"] == pytest.approx(np.abs(predicted - y).mean(), rel=1e-5)
        with pytest.raises(InputError, match="no probabilities"):
            run.probabilities(x)
    else:
        assert metrics["accuracy"] == pytest.approx(np.mean(predicted == y))


def test_a_long_training_is_warned_before_it_fails(tmp_path, monkeypatch):
    monkeypatch.setattr("nncli.training.session.DOUBT_SECONDS", 0)
    model = {"layers": [8], "init": {"weights": "zeros"}}
    config = {"data": {"builtin": "spirals"}, "model": model, "training": {"epochs": 2}}
    with pytest.warns(UserWarning) as caught:
        nncli.train(config, tmp_path / "run")
    assert "will probably not learn" in str(caught[0].message)
