"""A `Network` gives the same answer for the same rows, however they come."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nncli
from nncli import HiddenLayer, InputLayer, Network, OutputLayer
from nncli.api.arguments import as_numbers, as_targets
from nncli.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:These scores may count")

X = np.random.default_rng(0).normal(size=(80, 3)) * [1, 2, 3]
Y = X @ [1, -1, 0.5]
NAMES, SHUFFLED = ["age", "height", "dose"], ["dose", "age", "height"]


def network(outputs=1, width=8):
    return Network([InputLayer(3), HiddenLayer(width, "tanh"), OutputLayer(outputs, "none", "mse")])


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def frame(request):
    return request.param(dict(zip(NAMES, X.T, strict=True)))


def test_columns_go_by_name(frame, tmp_path):
    net = network()
    net.fit(frame, Y, epochs=3)
    expected = net.predict(X)
    assert_array_equal(net.forward(frame[SHUFFLED]), net.forward(X))
    net.save(tmp_path / "net.safetensors")
    loaded = nncli.load(tmp_path / "net.safetensors")
    assert list(loaded.features) == NAMES
    for model in (net, pickle.loads(pickle.dumps(net)), loaded):
        assert_allclose(model.predict(frame[SHUFFLED]), expected, atol=1e-5)
        assert_allclose(model.predict(X), expected, atol=1e-5)
        with pytest.raises(InputError, match="dose"):
            model.predict(frame[NAMES[:2]])
    assert loaded.evaluate(frame[SHUFFLED], Y)["metrics"] == loaded.evaluate(X, Y)["metrics"]


@pytest.mark.parametrize("task", ["classification", "multilabel", "reconstruction"])
def test_a_saved_network_scores_a_frame_as_it_does_an_array(task, tmp_path):
    frame = pd.DataFrame({"x": X[:, 0], "y": X[:, 1], "flag": X[:, 2] > 0})
    y, output = {
        "classification": (np.where(Y > 0, "up", "down"), OutputLayer(2, "softmax")),
        "multilabel": ((X > 0).astype(int), OutputLayer(3, "sigmoid")),
        "reconstruction": (None, OutputLayer(3, "none", "mse")),
    }[task]
    net = Network([InputLayer(3), output])
    fitted = net.fit(frame, y, epochs=2)["metrics"]["train"]
    net.save(tmp_path / "net.safetensors")
    found = nncli.load(tmp_path / "net.safetensors").evaluate(frame[["y", "flag", "x"]], y)
    assert found["metrics"]["loss"] == pytest.approx(fitted["loss"], rel=1e-5)


def test_later_training_goes_by_name(frame):
    nets = network(2), network(2)
    for net, names in zip(nets, (NAMES, SHUFFLED), strict=True):
        net.forward(frame)
        net.backward(frame[["age", "dose"]])
        net.step()
        net.fit(frame[names], frame[[name for name in names if name != "height"]], epochs=2)
    assert_array_equal(nets[0].predict(X), nets[1].predict(X))


def test_a_row_of_a_frame_goes_by_name():
    net, frame = network(), pd.DataFrame(X, columns=NAMES)
    net.fit(frame, Y, epochs=1)
    assert_array_equal(net.predict(frame[SHUFFLED].iloc[0]), net.predict(X[0]))


def test_masks_are_never_ignored():
    x, y = np.ma.masked_greater(X, 4), np.ma.masked_greater(Y, 3)
    for rows in (x, list(x)):
        with pytest.raises(InputError, match="masked"):
            network().predict(rows)
    with pytest.raises(InputError, match="y should be finite"):
        network().fit(X, y)
    with pytest.raises(InputError, match="no label"):
        network(2).fit(X, np.ma.masked_array(np.arange(80) % 2, y.mask))
    assert_array_equal(as_numbers(x, "x", gaps=True), x.filled(np.nan))
    assert as_targets(np.ma.masked_array(["a", "b"], [0, 1])).tolist() == ["a", ""]
    assert_array_equal(network().predict(np.ma.masked_array(X)), network().predict(X))


def test_a_result_is_not_changed_by_the_next_call():
    net = network()
    first = net.forward(X)
    kept = first.copy()
    net.forward(-X)
    assert_array_equal(first, kept)


@pytest.mark.parametrize("method", ["forward", "predict"])
def test_threads_get_the_serial_results(method):
    call = getattr(network(2, 256), method)
    batches = np.random.default_rng(0).normal(size=(80, 400, 3))
    serial, interval = [call(batch) for batch in batches], sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert_allclose(list(pool.map(call, batches)), serial, atol=1e-6)
    finally:
        sys.setswitchinterval(interval)
