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
        np.sign(abs(X[:, 0]) - 0.6745) * np.sign(abs(X[:, 1]) - 0.6745) + 0.5 * NOISE,
    ],
    ids=["sum", "weak beside strong", "curves", "exclusive or", "interaction", "classes", "map"],
)
def test_causes_stay_and_noise_is_turned_down(tmp_path, y):
    found = gates_of(table(tmp_path, y))
    assert found[0] == found[1] == 1 and np.mean(found[2:] < 0.15) > 0.9


def test_many_weak_causes_stay_open(tmp_path):
    assert gates_of(table(tmp_path, X.sum(axis=1) * 0.05 + 0.2 * X[:, 0] + NOISE)).min() > 0.3


def test_few_columns_stay_whole_for_interactions_that_no_test_finds(tmp_path):
    y = X[:, 3] + np.sign(X[:, :3].prod(axis=1))
    assert gates_of(table(tmp_path, y, X[:, :6])).min() == 1


def test_two_columns_stay_whose_small_difference_is_the_cause(tmp_path):
    x = np.column_stack([X[:, 0] + 0.03 * X[:, 1], X[:, 0], X[:, 2:]])
    found = gates_of(table(tmp_path, X[:, 1] + X[:, 2] + NOISE, x))
    assert found[:3].min() == 1 and np.mean(found[3:] < 0.15) > 0.9


def test_a_spectrum_stays_though_no_single_column_is_needed(tmp_path):
    tilt = np.outer(X[:, 1], np.linspace(-0.02, 0.02, 30))
    spectrum = X[:, 2:3] + tilt + 1e-4 * X[:, 10:]
    y = X[:, 0] + X[:, 1] + 0.3 * NOISE
    assert gates_of(table(tmp_path, y, np.column_stack([X[:, 0], spectrum]))).min() > 0.8


def test_two_categories_stay_that_matter_only_together(tmp_path):
    codes = np.random.default_rng(1).integers(6, size=(2, 2000))
    a, b = np.array(list("abcdef"))[codes]
    y = X[:, 0] + codes.sum(axis=0) % 2 * (codes.min(axis=0) > 1) + 0.5 * NOISE
    y -= 1 / 3 * (codes > 1).sum(axis=0)  # so that neither has an effect alone
    found = gates_of(table(tmp_path, y, a=a, b=b))
    assert found[-2:].min() == 1 and np.mean(found[1:-2] < 0.15) > 0.9


@pytest.mark.parametrize("classes", [12, 30])
def test_a_column_stays_that_marks_one_rare_class(tmp_path, classes):
    y = np.maximum(np.arange(2000) % 60 - (60 - classes), 0)
    x = X + 4 * np.eye(40)[y]
    assert gates_of(table(tmp_path, [f"c{each}" for each in y], x))[:classes].min() == 1


def test_two_large_categories_stay_whose_being_equal_is_the_cause(tmp_path):
    billed, other = np.random.default_rng(1).integers(60, size=(2, 2000))
    shipped = np.where(X[:, 5] > 0, billed, other)
    y = X[:, 0] + 2 * (billed == shipped) + 0.3 * NOISE
    data = table(tmp_path, y, X[:, :2], a=[f"c{n}" for n in billed], b=[f"c{n}" for n in shipped])
    assert gates_of(data | {"text": False})[-2:].min() > 0.3


def test_a_column_stays_that_matters_in_the_rows_of_high_weight(tmp_path):
    is_heavy = np.arange(2000) % 12 == 0
    y = X[:, 0] + np.where(is_heavy, X[:, 1], 3 * NOISE)
    found = gates_of(table(tmp_path, y, w=np.where(is_heavy, 1, 0.01)) | {"weight": "w"})
    assert found[0] == found[1] == 1 and np.mean(found[2:] < 0.15) > 0.9


def test_gates_are_not_taken_for_a_vanishing_signal(tmp_path):
    x = np.random.default_rng(1).normal(size=(300, 1000))
    report = nncli.inspect_init({"data": table(tmp_path, x[:, 0] + NOISE[:300], x)}, quick=True)
    assert report["verdict"] == "healthy"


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

    def rmse(columns):
        config = {"data": table(tmp_path, y, X[:600, :columns]), "model": {"ensemble": 1}}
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


@pytest.mark.filterwarnings("error:This network may")
def test_fine_tuning_starts_from_the_model_and_learns_a_column_it_had_turned_down(tmp_path):
    one = {"model": {"ensemble": 1}}
    data = table(tmp_path, X[:400, 0] + 0.3 * NOISE[:400], X[:400])
    base = nncli.train({"data": data} | one, tmp_path / "base")
    data = table(tmp_path, X[400:, 0] + X[400:, 7], X[400:])
    config = {"data": data, "model": {"weights_from": base.path}}
    same = nncli.train(config | {"training": {"epochs": 0}}, tmp_path / "same")
    np.testing.assert_allclose(same.predict(X[:50]), base.predict(X[:50]), atol=1e-4)
    assert nncli.train(config, tmp_path / "tuned").metrics["validation"]["r2"] > 0.9


def test_only_the_first_layer_screens():
    model = {"layers": [4, {"type": "scale", "screen": True}]}
    with pytest.raises(ConfigError, match="only layer 0"):
        load_experiment(config_from({"data": {"builtin": "xor"}, "model": model}))


def test_a_constant_target_is_named_as_such(tmp_path):
    data = table(tmp_path, np.full(100, 3.5), X[:100])
    with pytest.warns(UserWarning, match="all training rows have the same target"):
        nncli.train({"data": data, "model": {"ensemble": 1}}, tmp_path / "run")
