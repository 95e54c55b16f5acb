import numpy as np
import polars as pl
import pytest

import nncli
from nncli.config.loading import config_from
from nncli.errors import ConfigError
from nncli.experiment.loading import load_experiment
from nncli.experiment.screening import gates

RNG = np.random.default_rng(0)
X, NOISE = RNG.normal(size=(2000, 40)), RNG.normal(size=2000)


def table(tmp_path, y, x=X, **columns):
    series = {name: pl.Series(values) for name, values in (columns | {"y": y}).items()}
    pl.DataFrame(x).with_columns(**series).write_csv(tmp_path / "rows.csv")
    return {"path": tmp_path / "rows.csv", "target": "y"}


def gates_of(data):
    dataset = load_experiment(config_from({"data": data})).data
    return gates(dataset.train, dataset.encoding, np.random.default_rng(0))


@pytest.mark.parametrize(
    "y",
    [
        X[:, 0] + X[:, 1] + NOISE,
        10 * X[:, 0] + 0.4 * X[:, 1] + NOISE,
        X[:, 0] ** 2 + np.sin(4 * X[:, 1]) + NOISE,
        np.where(X[:, 0] * X[:, 1] > 0, "yes", "no"),
        X[:, 0] + X[:, 0] * (abs(X[:, 1]) > 0.4) * np.sign(X[:, 1]) + NOISE,
        np.array(list("abcd"))[2 * (X[:, 0] > 0) + (X[:, 1] > 0)],
    ],
    ids=["sum", "weak beside strong", "curves", "exclusive or", "interaction", "classes"],
)
def test_causes_stay_and_noise_is_turned_down(tmp_path, y):
    found = gates_of(table(tmp_path, y))
    assert found[0] == found[1] == 1 and np.mean(found[2:] < 0.15) > 0.9


def test_many_weak_causes_stay_open(tmp_path):
    assert gates_of(table(tmp_path, X.sum(axis=1) * 0.05 + 0.2 * X[:, 0] + NOISE)).min() > 0.3


def test_few_columns_stay_whole_for_interactions_that_no_test_finds(tmp_path):
    y = X[:, 3] + np.sign(X[:, :3].prod(axis=1))
    assert gates_of(table(tmp_path, y, X[:, :6])).min() == 1


SHOPS = np.maximum(RNG.integers(-30, 300, size=2000), 0)


@pytest.mark.parametrize(
    "effect, low, high",
    [
        (0, 0, 0.01),
        (X[SHOPS, 5], 0.5, 1),
        (0.3 * (SHOPS == 0), 0.5, 1),
        (X[SHOPS, 5] * X[:, 0] / 2, 0.2, 1),
    ],
    ids=["none", "each", "the commonest", "slopes"],
)
def test_a_category_of_rare_values_counts_as_far_as_they_differ(tmp_path, effect, low, high):
    y = X[:, 0] + effect + 0.5 * NOISE
    data = table(tmp_path, y, X[:, :2], shop=[f"s{code}" for code in SHOPS])
    assert low <= gates_of(data | {"text": False})[-1] <= high


def test_noise_columns_cost_little(tmp_path):
    y = np.sin(2 * X[:600, 0]) + X[:600, 1] + 0.3 * NOISE[:600]

    def rmse(columns, **model):
        config = {"data": table(tmp_path, y, X[:600, :columns]), "model": {"ensemble": 1, **model}}
        return nncli.train(config, tmp_path / "run", force=True).metrics["validation"]["rmse"]

    assert rmse(40) < 1.1 * rmse(2)


def test_fine_tuning_for_another_target_screens_anew(tmp_path):
    short = {"training": {"epochs": 0}}
    base = nncli.train({"data": table(tmp_path, X[:, 0] + NOISE)} | short, tmp_path / "base")
    data = table(tmp_path, NOISE, z=np.where(X[:, 7] > 0, "a", "b")) | {"target": "z"}
    config = {
        "data": data | {"ignore": "y", "validation": 0},
        "model": {"weights_from": base.path},
    } | short
    gate = load_experiment(config_from(config)).new_network().tensors()["layers.0.gate"]
    assert gate[7] == 1 and gate[0] < 0.2


def test_only_the_first_layer_screens():
    model = {"layers": [4, {"type": "scale", "screen": True}]}
    with pytest.raises(ConfigError, match="only layer 0"):
        load_experiment(config_from({"data": {"builtin": "xor"}, "model": model}))
