import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import check_estimator

import nncli
from nncli.sklearn import Classifier, Regressor

QUICK = {"layers": [{"units": 16}], "epochs": 10, "lr": 0.03}
NOT_AS_REPEATS = {
    f"check_sample_weight_equivalence_on_{form}_data": "Repeats change the split and the batches."
    for form in ("dense", "sparse")
}


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(size=200), "noise": rng.normal(size=200)})
    X["colour"] = pd.Categorical(rng.choice(["red", "blue"], 200))
    y = X["size"] + 3 * (X["colour"] == "red")
    X.loc[::9, "noise"] = np.nan
    return X, y.rename("price")


@pytest.mark.parametrize("kind", [Classifier, Regressor])
def test_scikit_learns_own_checks(kind):
    results = check_estimator(kind(**QUICK), expected_failed_checks=NOT_AS_REPEATS, on_skip=None)
    assert sum(each["status"] == "passed" for each in results) > 40


def test_the_default_model_is_that_of_train_and_leaves_no_trace(rows, cli, tmp_path, capfd):
    X, y = rows
    model = Regressor(epochs=5, random_state=3).fit(X, y)
    predicted = pickle.loads(pickle.dumps(model)).predict(X)
    assert capfd.readouterr() == ("", "") and not list(tmp_path.iterdir())
    config = {"seed": 3, "data": {"target": "price"}, "training": {"epochs": 5}}
    np.testing.assert_allclose(predicted, nncli.train(config, data=X.join(y)).predict(X), atol=1e-4)
    assert model.model_.drift(X.assign(size=X["size"] + 2))["columns"][0]["column"] == "size"
    lower, upper = model.model_.interval(X)
    assert ((lower < y) & (y < upper)).mean() > 0.8
    assert model.model_.explain()["importance"][-1]["column"] == "noise"
    model.model_.save("model.safetensors")
    np.testing.assert_array_equal(nncli.load("model.safetensors").predict(X), predicted)


def test_compiled_code_is_not_written_either(tmp_path):
    code = (
        "import os, numpy, nncli.sklearn; x = numpy.random.default_rng(0).random((40, 2));"
        "nncli.sklearn.Regressor({'training': {'compile': True}}, layers=[2], epochs=1)"
        ".fit(x, x[:, 0]); assert 'NNCLI_READ_ONLY_CACHE' not in os.environ"
    )
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
    assert not list(tmp_path.iterdir())


def test_a_category_of_numbers_is_no_amount(rows):
    X = rows[0].assign(colour=rows[0]["colour"].cat.rename_categories([7, 8]))
    assert Regressor(**QUICK).fit(X, rows[1]).model_.drift(X)["columns"][-1]["type"] == "category"


def test_sample_weights_give_a_weighted_mean():
    X, y = np.random.default_rng(0).random((600, 1)), np.arange(600) % 2
    model = Regressor(**QUICK, validation=0).fit(X, y, sample_weight=1 + 3 * y)
    assert model.predict(X).mean() == pytest.approx(0.8, abs=0.07)


def test_a_bad_parameter_is_named_by_its_key(rows):
    with pytest.raises(ValueError, match=r"^training\.epochs: should be"):
        Regressor(epochs=-1).fit(*rows)


@pytest.mark.parametrize(
    "labels",
    [
        [True, False],
        [10, -2],
        [1.0, 2.0],
        ["10", "9"],
        ["NA", "EU"],
        ["ab", "AB"],
        ["01", "1"],
        ["true", "false"],
    ],
)
def test_labels_keep_their_type_and_spelling(rows, labels):
    X, y = rows[0], np.where(rows[1] > 1.5, *labels)
    model = Classifier(**QUICK).fit(X, y)
    assert model.predict(X).dtype == y.dtype and model.score(X, y) > 0.85
    assert (model.classes_[model.predict_proba(X).argmax(axis=1)] == model.predict(X)).all()


@pytest.mark.parametrize("dtype", ["boolean", "Int64"])
def test_nullable_labels_do_not_become_floats(rows, dtype):
    y = (rows[1] > 1.5).astype(dtype)
    assert Classifier(**QUICK).fit(rows[0], y).classes_.dtype == y.dtype.numpy_dtype


def test_rows_in_order_of_time_are_all_learnt_from():
    X = pd.DataFrame({"day": pd.date_range("2024", periods=100)})
    model = Regressor(**QUICK).fit(X, np.arange(100) / 3)
    assert model.model_.drift(X)["training_rows"] == 100


@pytest.mark.parametrize(
    "form", [np.asarray, lambda X: X.values.tolist(), lambda X: pl.DataFrame(X.to_dict("list"))]
)
def test_every_form_of_the_rows_gives_one_model(rows, form):
    X, y = rows
    expected = Regressor(**QUICK).fit(X, y).predict(X)
    np.testing.assert_allclose(Regressor(**QUICK).fit(form(X), y).predict(form(X)), expected)


def test_it_works_with_scikit_learns_tools(rows):
    X, y = rows
    pipeline = make_pipeline(OneHotEncoder(), Classifier(**QUICK))
    assert cross_val_score(pipeline, X[["colour"]], y > 1.5, cv=2).min() > 0.8
    search = GridSearchCV(Regressor(**QUICK), {"lr": [1e-6, 0.03]}, cv=2).fit(X, y)
    assert search.best_params_ == {"lr": 0.03}
    found = permutation_importance(search.best_estimator_, X, y, n_repeats=2, random_state=0)
    assert list(X.columns[np.argsort(found.importances_mean)]) == ["noise", "size", "colour"]


def test_without_scikit_learn_the_error_names_the_extra():
    code = "import sys; sys.modules['sklearn'] = None; import nncli; nncli.sklearn"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "[sklearn]" in done.stderr
