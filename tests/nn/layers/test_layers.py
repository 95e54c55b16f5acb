import tracemalloc

import numpy as np
import pytest
from networks import check_gradients, example_layer, experiment, network

from nncli.diagnosis import diagnose
from nncli.errors import ConfigError
from nncli.nn.activations import Activation
from nncli.nn.layers import Layer
from nncli.training.ensemble import new_trainer

TANH = {"units": 5, "activation": "tanh"}
EXAMPLES = {name: example_layer(name) for name in Layer.members()} | {
    "dense": TANH,
    "dropout": {"type": "dropout", "rate": 0.3},
    "batchnorm": {"type": "batchnorm", "activation": "silu"},
    "layernorm": {"type": "layernorm", "activation": "tanh"},
    "residual": {
        "type": "residual",
        "layers": ["layernorm", {"type": "residual", "layers": [TANH]}, "dropout"],
    },
}
FLAT = [name for name, kind in Layer.members().items() if not kind.needs_shape]
"""The others are in test_images.py."""


@pytest.mark.parametrize("before", [[], [TANH]], ids=["first", "inner"])
@pytest.mark.parametrize("name", FLAT)
def test_gradient_matches_finite_differences(name, before):
    rng = np.random.default_rng(0)
    net = network([*before, EXAMPLES[name] | {"repeat": 2}])
    check_gradients(net, rng.normal(size=(6, 5)), rng.integers(3, size=6))


@pytest.mark.parametrize("name", FLAT)
def test_skipping_the_input_gradient_changes_no_other(name):
    net, x = network([EXAMPLES[name], TANH]), np.random.default_rng(0).normal(size=(6, 5))
    gradients = []
    for input_grad in (True, False):
        run = net.bind(6, np.random.default_rng(0), input_grad)
        run.forward(x)
        run.logits.grad[...] = run.logits.value
        run.backward()
        gradients.append(net.gradients.copy())
    np.testing.assert_array_equal(*gradients)


def test_input_activation_comes_before_the_first_layer():
    x = np.random.default_rng(0).normal(size=(6, 5))
    activated = network([TANH], inputs={"units": 5, "activation": "tanh"})
    np.testing.assert_allclose(activated.logits(x), network([TANH]).logits(np.tanh(x)))


def test_dropout_keeps_the_mean_and_rests_in_prediction():
    net, x = network([{"type": "dropout", "rate": 0.25}], inputs=200), np.ones((200, 200))
    run = net.bind(200, np.random.default_rng(0))
    run.forward(x)
    dropped = run.steps[1].output.value
    assert (dropped == 0).mean() == pytest.approx(0.25, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)
    np.testing.assert_array_equal(net.logits(x), network([], inputs=200).logits(x))


def test_a_residual_block_of_another_width_is_refused_with_both():
    with pytest.raises(ConfigError, match=r"layers\.0.*5 units.*7 units"):
        network([{"type": "residual", "layers": [{"units": 7}]}])


@pytest.mark.parametrize("between", [[], ["dropout"], ["scale"]], ids=str)
def test_auto_and_the_probe_see_the_activation_of_a_later_norm(between):
    norm = {"type": "batchnorm", "activation": "relu"}
    planned = experiment(layers=[{"units": 8, "activation": "none"}, *between, norm])
    assert planned.config.model.layers[0].weights.type == "he_normal"
    assert diagnose(planned).measurements.layers[0].activation == "relu"


def test_editing_a_layer_or_adding_dropout_leaves_the_other_draws():
    def weights(*layers):
        model = {"init": {"weights": "he_normal"}}
        tensors = experiment(layers=layers, model=model).new_network().tensors()
        return [tensor for name, tensor in tensors.items() if name.endswith("weight")]

    same = {"units": 8}
    first, second, third, output = weights(same, same, same)
    edited = weights(same, "dropout", same | {"weights": "orthogonal"}, same)
    assert not np.array_equal(first, second) and not np.array_equal(second, edited[1])
    for kept, found in zip((first, third, output), (edited[0], *edited[2:]), strict=True):
        np.testing.assert_array_equal(kept, found)


@pytest.mark.parametrize(
    "optimizer", ["adamw", "rmsprop", {"type": "sgd", "momentum": 0.9}], ids=str
)
def test_a_step_allocates_no_array_as_large_as_a_layer(optimizer):
    layers = [{"units": 256, "activation": name} for name in Activation.members()]
    layers += [
        "dropout",
        "batchnorm",
        "layernorm",
        {"type": "residual", "layers": [{"units": 256}]},
    ]
    trainer = new_trainer(experiment(layers=layers, optimizer=optimizer, clip_norm=1))
    run = trainer.network.bind(256, np.random.default_rng(0))
    batch_loss = trainer.network.objective.bind(run.logits.value, run.logits.grad)
    x, y = np.ones((256, 8), np.float32), np.full((256, 3), 1 / 3, np.float32)
    tracemalloc.start()
    run.forward(x)
    batch_loss(y, None)
    run.backward()
    trainer.updater.step(128, 1e-3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 256 * 256 * 4
