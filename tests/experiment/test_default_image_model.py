from dataclasses import replace

import numpy as np
import pytest

from nncli.config.loading import config_from
from nncli.experiment import default_model
from nncli.experiment.loading import load_experiment
from nncli.experiment.resolving import resolve


def resolved(folder, row, dtype=np.uint8, training=None, **data):
    x = np.random.default_rng(0).integers(256, size=(10, *row)).astype(dtype)
    np.savez(folder / "rows.npz", x=x, y=np.arange(10) % 2)
    data = {"path": folder / "rows.npz", **data}
    return load_experiment(config_from({"data": data, "training": training or {}}))


@pytest.mark.parametrize(
    ("shape", "dtype", "data", "taken"),
    [
        ((8, 8), np.uint8, {}, (1, 8, 8)),
        ((9, 12, 3), np.uint8, {}, (3, 9, 12)),
        ((3, 9, 12), np.float32, {}, (3, 9, 12)),
        ((2, 100), np.float32, {"shape": [2, 100]}, (2, 100)),
        ((30, 12), np.float32, {}, None),
        ((4, 4), np.uint8, {}, None),
        ((8, 8), np.uint8, {"shape": [64]}, None),
        ((8, 8), np.uint8, {"task": "reconstruction"}, None),
    ],
)
def test_which_rows_get_convolutions(tmp_path, shape, dtype, data, taken):
    config = resolved(tmp_path, shape, dtype, **data).config
    assert config.model.input.shape == taken
    assert (config.data.preprocess == "channels") == bool(taken)
    assert load_experiment(config_from(config.plain())).config.plain() == config.plain()


@pytest.mark.parametrize("shape", [(1, 28, 28), (3, 32, 32), (3, 8, 200), (1, 130, 97), (1, 5000)])
def test_the_work_is_bounded(tmp_path, shape):
    small = resolved(tmp_path, shape, shape=shape)
    work = sum(node.spec.multiply_adds(node) for node in small.config.model.place(small.layout))
    assert work < 25e6
    for rows in (20, 5000, 60_000):
        found = resolve(small.written, replace(small.dataset, train=range(rows)))
        assert found.epochs == 3 or (found.epochs - 1) * rows * work < default_model.MOST_IMAGE_WORK
        assert found.epochs * found.steps_per_epoch >= default_model.FEWEST_IMAGE_STEPS


@pytest.mark.parametrize(
    ("training", "wanted"),
    [
        ({}, {"flip": False, "shift": 2}),
        ({"augment": {"flip": True}}, {"flip": True, "shift": 2}),
        ({"augment": False}, None),
    ],
)
def test_images_are_flipped_only_on_request(tmp_path, training, wanted):
    config = resolved(tmp_path, (32, 32), training=training).config
    assert config.training.plain().get("augment") == wanted


@pytest.mark.parametrize("shape", [(8, 8), (8, 8, 3)])
def test_pixels_get_the_dense_model_with_their_numbers_in_order(tmp_path, shape):
    x = np.random.default_rng(0).integers(256, size=(40, *shape), dtype=np.uint8)
    np.savez(path := tmp_path / "images.npz", x=x, y=np.arange(40) % 2)
    experiment = load_experiment(config_from({"data": {"path": str(path), "preprocess": "pixels"}}))
    grid = experiment.data.encoding.grid
    assert not experiment.config.model.needs_shape and not (grid and grid.channels_last)
