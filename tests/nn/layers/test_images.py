"""Layers on images and signals: gradients, blocks and threads, and shapes that do not fit."""

import tracemalloc

import numpy as np
import pytest
from networks import check_gradients, example_layer, network

from nncli.base import machine
from nncli.errors import ConfigError
from nncli.nn.layers import Layer, conv_products, workers

CONV = {"type": "conv", "channels": 2, "activation": "tanh"}
EXAMPLES = {name: example_layer(name) for name in Layer.members()} | {
    "conv": CONV | {"kernel": 2, "stride": 2, "biases": "none"},
    "batchnorm": {"type": "batchnorm", "activation": "softmax"},
    "residual": {"type": "residual", "layers": [CONV | {"stride": 2}], "activation": "softsign"},
}


@pytest.mark.parametrize("shape", [[2, 3, 4], [2, 5]], ids=str)
@pytest.mark.parametrize("name", Layer.members())
def test_gradient_matches_finite_differences(name, shape):
    rng, net = np.random.default_rng(0), network([CONV, EXAMPLES[name]], shape)
    check_gradients(net, rng.normal(size=(3, np.prod(shape))), rng.integers(3, size=3))


def gradients(net, x, input_grad):
    run = net.bind(len(x), np.random.default_rng(0), input_grad)
    for _ in range(2):  # the second pass finds the buffers used
        run.forward(x)
        run.logits.grad[...] = np.cos(run.logits.value)
        run.backward()
    return run, net.gradients.copy()


@pytest.fixture(params=[1, 3], ids=["whole", "in blocks on three threads"])
def blocks(request, monkeypatch):
    monkeypatch.setattr(machine, "current_threads", lambda: request.param)
    if request.param > 1:
        monkeypatch.setattr(workers, "BLOCK", 100)
        monkeypatch.setattr(workers, "WORTH_A_THREAD", 10)
        for name, size in {"FEW_CHANNELS": 3, "UNFOLDED_RUN": 6, "FOLDED_RUN": 9}.items():
            monkeypatch.setattr(conv_products, name, size)


def test_shared_buffers_change_no_gradient(blocks):
    block = {"type": "residual", "layers": [CONV, "batchnorm", "dropout"], "activation": "relu"}
    nested = block | {"layers": [block, block], "shortcut": [CONV, "batchnorm", block]}
    net = network([block, CONV, nested | {"repeat": 2}, "maxpool", "layernorm"], [2, 4, 5])
    x = np.random.default_rng(0).normal(size=(3, 40))
    np.testing.assert_allclose(gradients(net, x, False)[1], gradients(net, x, True)[1], atol=1e-10)


def random_window(rng, kind, axes):
    def some(low, high):
        return rng.integers(low, high + 1, axes)

    size = some(1, 5)
    options = {"stride": some(1, rng.choice([1, 4]))}
    if kind == "conv":
        options |= {"kernel": size, "padding": some(0, 5)}
    else:
        options |= {"size": size, "padding": some(0, size // 2)}
        if rng.random() < 0.5:
            options |= {"stride": size, "padding": 0 * size}
    return {key: value.tolist() if axes > 1 else int(value[0]) for key, value in options.items()}


@pytest.mark.parametrize("kind", ["conv", "maxpool", "avgpool"])
def test_any_window_agrees_with_pytorch(kind, blocks):
    torch = pytest.importorskip("torch")
    rng, compared = np.random.default_rng(0), 0
    while compared < 40:
        shape = rng.integers(1, 9, rng.integers(2, 4)).tolist()
        window = random_window(rng, kind, axes := len(shape) - 1)
        try:
            layer = CONV | {"activation": "none"} if kind == "conv" else {"type": kind}
            net = network([layer | window], shape)
        except ConfigError:
            continue
        x = rng.normal(size=(3, np.prod(shape)))
        (run, found), node = gradients(net, x, input_grad=True), net.nodes[1]
        inputs = torch.tensor(x.reshape(3, *shape), requires_grad=True)
        tensors = [torch.tensor(each, requires_grad=True) for each in node.tensors().values()]
        function = getattr(torch.nn.functional, f"{kind.replace('pool', '_pool')}{axes}d")
        first = tensors or [window["size"]]
        y = function(inputs, *first, window["stride"], window["padding"]).flatten(1)
        np.testing.assert_allclose(run.steps[1].output.value.T, y.detach(), atol=1e-10)
        y.backward(torch.tensor(run.logits.grad.T @ net.sites[-1].values[0]))
        np.testing.assert_allclose(run.steps[0].output.grad.T, inputs.grad.flatten(1), atol=1e-10)
        for ours, theirs in zip(net.sites[0].gradients, tensors, strict=False):
            np.testing.assert_allclose(ours.ravel(), theirs.grad.ravel(), atol=1e-10)
        np.testing.assert_allclose(gradients(net, x, input_grad=False)[1], found, atol=1e-10)
        np.testing.assert_allclose(net.logits(x), run.logits.value.T, atol=1e-10)
        compared += 1


def test_equal_values_in_a_window_share_one_gradient():
    run, _ = gradients(network(["maxpool"], [1, 2, 2]), np.ones((1, 4)), input_grad=True)
    assert np.flatnonzero(run.steps[0].output.grad).tolist() == [0]


def test_a_step_allocates_no_array_as_large_as_a_layer():
    wide = CONV | {"channels": 16}
    block = {"type": "residual", "layers": [wide | {"stride": 2}, "batchnorm"]}
    net = network(
        [wide, {"type": "batchnorm", "activation": "relu"}, block, "maxpool"], [3, 32, 32]
    )
    run, x = net.bind(32, np.random.default_rng(0)), np.ones((32, 3072))
    tracemalloc.start()
    run.forward(x)
    run.backward()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < run.steps[-1].input.value.nbytes


@pytest.mark.parametrize(
    ("layers", "shape", "message"),
    [
        (
            [{"units": 7}, CONV],
            [1, 4, 4],
            r"layers\.1: conv needs channels×height×width.* 7 values",
        ),
        (["global_avgpool"], 5, r"layers\.0: global_avgpool needs.* 5 values"),
        ([CONV, "maxpool", "maxpool"], [1, 3, 8], r"layers\.2: .*2×2 does not fit .*2×1×4"),
        ([CONV | {"kernel": 5, "padding": 0}], [3, 4], r"layers\.0: .*5 does not fit .*3×4"),
        ([CONV | {"kernel": [3, 3]}], [3, 4], r"layers\.0: two sizes .*3×4"),
        ([{"type": "maxpool", "padding": 2}], [3, 4], r"layers\.0: .*over half"),
        ([CONV | {"padding": "valid"}], [3, 4], r"padding: should be `same`"),
        (
            [{"type": "residual", "layers": [CONV | {"padding": 0}]}],
            [2, 6, 5],
            r"layers\.0: .*2×6×5.*2×4×3",
        ),
    ],
)
def test_a_misfit_names_the_layer_and_both_shapes(layers, shape, message):
    with pytest.raises(ConfigError, match=message):
        network(layers, shape)
