from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from nncli.config.loading import config_from
from nncli.experiment import default_model
from nncli.experiment.loading import load_experiment
from nncli.experiment.resolving import resolve
from nncli.nn.network import count_values
from nncli.training.ensemble import train_ensemble

BLOBS = {"builtin": {"type": "blobs", "rows": 100}}


def resolved(data=BLOBS, **sections):
    return load_experiment(config_from({"data": data, **sections}))


def arrays(tmp_path, x, y, **data):
    np.savez(tmp_path / "rows.npz", x=x, y=y)
    return {"path": tmp_path / "rows.npz", **data}


def trained(experiment):
    return train_ensemble(experiment).scores.report()


def test_the_resolved_config_holds_the_whole_default_model():
    experiment = resolved()
    again = load_experiment(config_from(experiment.config.plain()))
    assert again.config.plain() == experiment.config.plain()
    np.testing.assert_array_equal(again.new_network().values, experiment.new_network().values)
    model = experiment.config.model
    assert (model.ensemble, model.calibrate, experiment.config.data.preprocess) == (
        5,
        True,
        "robust",
    )


def test_written_layers_get_nothing_from_the_default_model():
    config = resolved(model={"layers": [{"units": 4}]}).config
    model, training = config.model, config.training
    assert (model.ensemble, training.optimizer.type) == (1, "adam")
    assert not any([model.embeddings.numbers, model.embeddings.categories, model.calibrate])
    assert not any([training.averaging, training.label_smoothing, training.early_stopping])


def test_it_learns_a_narrow_step_and_a_large_category_among_useless_columns(tmp_path):
    rng = np.random.default_rng(0)
    x, shop = rng.normal(size=(1500, 6)), rng.integers(40, size=1500)
    y = 2.0 * (np.abs(x[:, 0] - 0.3) < 0.2) + rng.normal(size=40)[shop]
    columns = {"shop": [f"shop {code}" for code in shop], "y": y}
    pl.DataFrame(x).with_columns(**{k: pl.Series(v) for k, v in columns.items()}).write_csv(
        tmp_path / "rows.csv"
    )
    experiment = resolved({"path": tmp_path / "rows.csv", "target": "y"}, model={"ensemble": 1})
    assert {"input.numbers", "input.categories"} <= experiment.new_network().tensors().keys()
    assert trained(experiment)["metrics"]["validation"]["r2"] > 0.9


def test_it_learns_several_labels(tmp_path):
    x = np.random.default_rng(0).normal(size=(400, 4))
    data = arrays(tmp_path, x, (x[:, :3] > 0).astype(int), task="multilabel")
    report = trained(resolved(data, model={"ensemble": 1}))
    assert report["metrics"]["validation"]["accuracy"] > 0.93 and report["temperature"] < 1


def test_reconstruction_goes_through_a_narrow_middle(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 2)) @ rng.normal(size=(2, 12))
    experiment = resolved(arrays(tmp_path, x, x, task="reconstruction"))
    assert min(layer.units for layer in experiment.config.model.layers) == 3
    assert trained(experiment)["metrics"]["validation"]["r2"] > 0.95


@pytest.mark.parametrize("shape, inputs", [((50,), 250), ((300,), 600), ((500,), 500)])
def test_more_columns_get_less_embedding(tmp_path, shape, inputs):
    x = np.random.default_rng(0).normal(size=(40, *shape))
    assert resolved(arrays(tmp_path, x, np.arange(40) % 2)).new_network().nodes[0].n_out == inputs


@pytest.mark.parametrize("every, smoothing", [(2, 0.05), (100, 0.002)])
def test_label_smoothing_does_not_drown_a_rare_class(tmp_path, every, smoothing):
    x, y = np.random.default_rng(0).normal(size=(1000, 2)), np.arange(1000) % every == 0
    assert resolved(arrays(tmp_path, x, y.astype(int))).config.training.label_smoothing == smoothing


def test_pixels_get_no_embedding(tmp_path):
    x = np.random.default_rng(0).integers(256, size=(40, 64), dtype=np.uint8)
    assert resolved(arrays(tmp_path, x, np.arange(40) % 2)).new_network().nodes[0].n_out == 64


@pytest.mark.parametrize("rows", [300, 5000, 80_000, 800_000, 2_000_000])
def test_the_work_is_bounded_and_the_last_batch_is_not_short(rows):
    small = resolved()
    experiment = resolve(small.written, replace(small.dataset, train=range(rows)))
    visits = experiment.config.model.ensemble * experiment.epochs * rows
    weights, _ = count_values(experiment.config.model.place(experiment.layout))
    assert visits * weights < 1.1 * default_model.MOST_WORK
    assert experiment.epochs * experiment.steps_per_epoch >= default_model.FEWEST_STEPS
    assert rows % experiment.batch_size > experiment.batch_size / 2


@pytest.mark.parametrize(
    "sections",
    [
        {"data": BLOBS | {"validation": 0}},
        {"data": {"builtin": "xor"}},
        {"model": {"loss": "mse"}},
        {"model": {"output": {"activation": "sigmoid"}}},
        {"model": {"init": {"weights": "he_normal"}, "embeddings": {"numbers": False}}},
        {"training": {"optimizer": "sgd"}},
        {"training": {"optimizer": "adam", "batch_size": "full"}},
        {"training": {"epochs": 10}},
    ],
    ids=str,
)
def test_it_still_learns_when_one_key_is_written(sections):
    model = {"ensemble": 1, **sections.get("model", {})}
    assert trained(resolved(**sections | {"model": model}))["metrics"]["train"]["accuracy"] > 0.85


def test_written_keys_win_and_their_neighbours_stay():
    config = resolved(
        model={"embeddings": {"numbers": {"bins": 5}}, "init": {"weights": "orthogonal"}},
        training={"optimizer": {"lr": 0.002}, "epochs": 7},
    ).config
    model, training = config.model, config.training
    assert (training.optimizer.type, training.optimizer.lr, training.epochs) == ("muon", 0.002, 7)
    assert model.embeddings.numbers.bins == 5 and model.embeddings.categories
    assert model.layers[1].weights.type == "orthogonal"


def test_the_average_of_a_shortened_run_is_shorter_too():
    short, usual = (resolved(training=t).config.training for t in ({"epochs": 3}, {}))
    assert short.averaging.decay < usual.averaging.decay
