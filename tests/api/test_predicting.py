from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import nncli
from nncli.runs.stored import open_run
from nncli.workflows import predict


def trained(folder, classes, rows):
    rng = np.random.default_rng(0)
    np.savez(folder / "rows.npz", x=rng.normal(size=(rows, 6)), y=np.arange(rows) % classes)
    model = {"layers": [64, "layernorm", {"units": 64, "activation": "gelu"}], "ensemble": 2}
    data = {"path": folder / "rows.npz", "task": "classification"}
    return nncli.train({"data": data, "model": model, "training": {"epochs": 0}}, folder / "run")


@pytest.mark.parametrize("rows", [1, 700])
def test_threads_get_the_serial_answers(tmp_path, rows):
    model = trained(tmp_path, 3, 60)
    batches = list(np.random.default_rng(1).normal(size=(40, rows, 6)))
    serial = [model.probabilities(batch) for batch in batches]
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(model.probabilities, batches)), serial)


def test_many_classes_are_predicted_a_few_rows_at_a_time(tmp_path):
    model = open_run(trained(tmp_path, 1000, 3000).path).model
    rows = np.random.default_rng(1).normal(size=(3000, 6))
    chunks = [shares for *_, shares in predict.predictions(model, rows, print)]
    assert max(shares.size for shares in chunks) <= predict.CHUNK_OUTPUTS
    (_, _, last), *_ = predict.predictions(model, rows[-1:], print)
    assert sum(map(len, chunks)) == 3000
    np.testing.assert_allclose(chunks[-1][-1], last[0], rtol=1e-4)


def test_threads_leave_the_thread_limit_as_it_was(tmp_path):
    model, rows = trained(tmp_path, 3, 60), np.zeros((2000, 6))
    with threadpool_limits(2):
        before = threadpool_info()
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(model.predict, [rows] * 40))
        assert threadpool_info() == before


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_masked_cell_is_a_missing_one(tmp_path):
    model, rows = trained(tmp_path, 3, 60), np.full((2, 6), 9.0)
    masked = np.ma.masked_array(rows, np.eye(2, 6, dtype=bool))
    assert np.array_equal(model.probabilities(masked), model.probabilities(masked.filled(np.nan)))


def test_a_network_validates_on_no_row_that_an_earlier_fit_trained_on():
    x = np.random.default_rng(0).normal(size=(200, 3))
    net = nncli.Network([nncli.InputLayer(3), nncli.OutputLayer(1)])
    net.fit(x[:100], x[:100, 0], epochs=1)
    with pytest.warns(UserWarning, match="of the 100 validation rows"):
        first, again = (net.fit(x, x[:, 0], epochs=1, validation=0.5) for _ in range(2))
    assert 35 < first["rows"]["validation"] == again["rows"]["validation"] < 65
