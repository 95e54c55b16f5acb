from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import nncli
from nncli.runs import open_run
from nncli.workflows import apply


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
    chunks = [shares for *_, shares in apply.predict(model, rows, print)]
    assert max(shares.size for shares in chunks) <= apply.CHUNK_OUTPUTS
    (_, _, last), *_ = apply.predict(model, rows[-1:], print)
    assert sum(map(len, chunks)) == 3000
    np.testing.assert_allclose(chunks[-1][-1], last[0], rtol=1e-4)
