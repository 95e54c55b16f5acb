"""Changing one column changes just the inputs, and the input stage's outputs, that name it."""

import numpy as np
import polars as pl

from nncli.data.config import DataConfig
from nncli.data.dataset import load_dataset
from nncli.data.inputs import read_inputs
from nncli.nn.architecture import Architecture
from nncli.nn.network import NeuralNetwork


def test_inputs_and_outputs_name_their_origins(tmp_path):
    rng, rows = np.random.default_rng(0), 400
    frame = pl.DataFrame(
        {
            "few": rng.choice(list("abc"), rows),
            "day": np.datetime64("2020-01-01") + rng.integers(0, 900, rows),
            "many": rng.choice([f"k{n}" for n in range(20)], rows),
            "gaps": np.where(rng.random(rows) < 0.2, np.nan, rng.random(rows)),
            "y": rng.random(rows),
        }
    )
    frame.write_csv(tmp_path / "a.csv")
    encoding = load_dataset(DataConfig(path=tmp_path / "a.csv", target="y"), 0).encoding
    model = {"layers": [], "output": {"units": 1, "activation": "none"}, "loss": "mse"}
    embeddings = {"numbers": True, "categories": True}
    architecture = Architecture.model_validate(model | {"embeddings": embeddings})
    network = NeuralNetwork(architecture, encoding.layout)
    network.values[:] = rng.normal(size=network.values.shape) / 10
    run, origins = network.bind(rows), np.array(encoding.origins)

    def through(table):
        (chunk,) = read_inputs(encoding, table, labelled=False, warn=print)
        run.forward(chunk.x)
        return chunk.x, run.steps[0].output.value.T.copy()

    before = through(frame)
    for at, name in enumerate(encoding.features):
        after = through(frame.with_columns(pl.col(name).reverse()))
        inputs, outputs = ((a != b).any(axis=0) for a, b in zip(before, after, strict=True))
        assert np.array_equal(inputs, origins == at)
        assert np.array_equal(outputs, origins[network.nodes[0].spec.origins()] == at)
