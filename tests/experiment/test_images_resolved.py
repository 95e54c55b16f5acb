"""How the shape of the data's rows reaches a network."""

import numpy as np
import pytest
from networks import experiment

from nncli.errors import ConfigError
from nncli.experiment.resolving import resolve
from nncli.training.ensemble import new_trainer

CONV = {"type": "conv", "channels": 8}


@pytest.fixture
def data(tmp_path):
    rng, labels = np.random.default_rng(0), np.arange(200) % 4
    x = rng.normal(size=(4, 4, 6))[labels] + rng.normal(size=(200, 4, 6)) / 2
    np.savez(tmp_path / "rows.npz", x=x, y=labels)
    return {"path": tmp_path / "rows.npz"}


def test_only_a_network_with_positions_gets_the_shape(data):
    assert experiment(data, [CONV]).config.model.input.shape == (1, 4, 6)
    assert "shape" not in experiment(data, ["batchnorm"]).config.model.input.plain()


@pytest.mark.parametrize("shape", [[1, 6, 4], [3, 4, 6]], ids=str)
def test_another_shape_than_the_datas_is_refused_with_both(data, shape):
    with pytest.raises(ConfigError, match=rf"{'×'.join(map(str, shape))}.*1×4×6"):
        experiment(data, [CONV], {"input": shape})


def test_a_projection_is_written_down_only_where_a_shape_changes(data):
    block = {"type": "residual", "layers": [CONV], "repeat": 2}
    resolved = experiment(data, [block])
    names = [name for name in resolved.new_network().tensors() if "shortcut" in name]
    assert names == ["layers.0.shortcut.0.weight", "layers.0.shortcut.0.bias"]
    assert resolve(resolved.config, resolved.dataset).config.plain() == resolved.config.plain()


def test_batchnorm_of_images_takes_batches_of_one(data):
    assert experiment(data, [CONV, "batchnorm"], batch_size=1).batch_size == 1


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_auto_trains_sixty_convolutions(data, activation):
    deep = experiment(data, [CONV | {"activation": activation, "repeat": 60}], epochs=5)
    (trainer := new_trainer(deep)).run()
    assert trainer.progress.history[-1]["validation_accuracy"] > 0.9
