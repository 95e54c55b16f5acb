import numpy as np
import pytest

from nncli.config.loading import config_from
from nncli.experiment.loading import load_experiment


def experiment_of(layers, **model):
    return load_experiment(
        config_from({"model": {"input": 8, "layers": layers, "output": 3} | model})
    )


def weights_of(layers):
    tensors = experiment_of(layers, init={"weights": "he_normal"}).new_network().tensors()
    return [tensor for name, tensor in tensors.items() if name.endswith("weight")]


def test_layers_of_one_shape_differ_and_one_seed_repeats():
    first, again = (weights_of([{"units": 8, "repeat": 2}]) for _ in range(2))
    assert not np.array_equal(first[0], first[1])
    assert all(map(np.array_equal, first, again))


def test_editing_a_layer_or_adding_dropout_leaves_the_other_draws():
    before = weights_of([{"units": 8}, {"units": 8}])
    after = weights_of([{"units": 8, "weights": "sparse"}, {"type": "dropout"}, {"units": 8}])
    assert [*map(np.array_equal, before, after)] == [False, True, True]


@pytest.mark.parametrize("biases", ["zeros", "xavier"])
def test_lsuv_gives_every_layer_a_spread_of_one(biases):
    experiment = experiment_of(
        [{"units": 20, "repeat": 12}], init={"weights": "lsuv", "biases": biases}
    )
    tensors, values = experiment.new_network().tensors(), experiment.sample()
    for layer in range(12):
        values = values @ tensors[f"layers.{layer}.weight"].T + tensors[f"layers.{layer}.bias"]
        assert values.std() == pytest.approx(1, abs=0.1)
        values = np.maximum(values, 0)
