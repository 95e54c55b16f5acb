import numpy as np
import pytest

from nncli.config.loading import config_from
from nncli.experiment.loading import load_experiment
from nncli.nn.initializers import Initializer


def experiment_of(layers, **model):
    return load_experiment(
        config_from({"model": {"input": 8, "layers": layers, "output": 3} | model})
    )


def weights_of(layers):
    tensors = experiment_of(layers, init={"weights": "he_normal"}).new_network().tensors()
    return [tensor for name, tensor in tensors.items() if name.endswith("weight")]


def on_images(layers, **init):
    config = {"model": {"input": [3, 6, 5], "layers": layers, "output": 3, "init": init}}
    return load_experiment(config_from(config)).new_network()


@pytest.mark.parametrize("name", sorted(Initializer.members().keys() - {"auto", "lsuv"}))
def test_a_convolution_gets_the_spread_that_theory_expects(name):
    conv = {"type": "conv", "channels": 40, "kernel": [2, 3]}
    site = on_images([conv | {"channels": 25}, conv], weights=name).sites[1]
    assert (site.n_in, site.fan_out) == (25 * 6, 40 * 6)
    expected = site.layer.weights.moments(site).std
    assert site.values[0].std() == pytest.approx(expected, rel=0.08, abs=1e-6)


@pytest.mark.parametrize("kernel", [3, 4, [2, 5]], ids=str)
@pytest.mark.parametrize(
    ("weights", "activation"),
    [("delta_orthogonal", "none"), ("identity", "none"), ("looks_linear", "relu")],
)
def test_a_kernels_centre_keeps_every_pixel_in_its_place(weights, activation, kernel):
    conv = {"type": "conv", "channels": 7, "kernel": kernel, "activation": activation}
    run = on_images([conv | {"repeat": 5}], weights=weights).bind(4)
    run.forward(np.random.default_rng(0).normal(size=(4, 90)))
    paired = 6 if weights == "looks_linear" else 7
    first, last = (run.steps[at].output.value.reshape(7, -1)[:paired] for at in (1, 5))
    np.testing.assert_allclose((first**2).sum(axis=0), (last**2).sum(axis=0), rtol=1e-4)


@pytest.mark.parametrize("channels", [(8, 8, 8), (7, 12, 5)], ids=str)
def test_auto_starts_deep_rectifying_convolutions_as_a_linear_map(channels):
    layers = [{"type": "conv", "channels": count, "repeat": 9} for count in channels]
    network = on_images([*layers, {"type": "conv", "channels": 8, "stride": 2}, {"units": 12}])
    x, y = np.random.default_rng(0).normal(size=(2, 50, 90))
    logits = network.logits
    np.testing.assert_allclose(logits(x - y), logits(x) - logits(y), atol=1e-4)
    assert 0.3 < logits(x).std() < 3


def test_looks_linear_pairs_the_units_for_the_rectifier_of_a_later_norm():
    layers = [{"units": 8, "activation": "none"}, {"type": "batchnorm", "activation": "relu"}]
    weights, _ = (
        experiment_of(layers, init={"weights": "looks_linear"}).new_network().sites[0].values
    )
    np.testing.assert_array_equal(weights[:4], -weights[4:])


def test_pytorchs_weights_bring_its_biases_and_none_leaves_them_out():
    conv = {"type": "conv", "channels": 500}
    tensors = on_images([conv, {"units": 4, "biases": "none"}], weights="pytorch").tensors()
    assert np.abs(tensors["layers.0.bias"]).max() == pytest.approx(27**-0.5, rel=0.02)
    assert "layers.1.bias" not in tensors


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
