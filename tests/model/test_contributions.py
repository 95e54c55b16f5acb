"""Contributions against Shapley values, counted out over every subset of the features."""

import math
from itertools import product

import numpy as np
import pytest

from nncli.data.encoding.schema import Encoding, Scaling, numbered
from nncli.model.contributions import Explainer, explained_values
from nncli.model.model import Model
from nncli.nn.architecture import Architecture
from nncli.nn.network import NeuralNetwork
from nncli.nn.secants import SecantPass

INIT = {"weights": "lecun_normal", "biases": "zeros"}
SILU = {"units": 24, "activation": "silu"}
OUTPUTS = {
    "number": (1, "none", "mse", {}),
    "amount": (1, "exp", "poisson", {}),
    "targets": (2, "none", "mse", {}),
    "yes or no": (1, "sigmoid", "bincrossentropy", {"classes": ("a", "b"), "positive": 0}),
    "two classes": (2, "softmax", "crossentropy", {"classes": ("a", "b"), "positive": 1}),
    "classes": (3, "softmax", "crossentropy", {"classes": ("a", "b", "c")}),
}


def untrained(layers, output="number", width=4, members=2, **keys):
    units, activation, loss, classes = OUTPUTS[output]
    scaled = {"target_center": (0.0,) * units, "target_scale": (3.0,) * units}
    encoding = Encoding(
        task="classification" if classes else "regression",
        shape=(width,),
        scaling=Scaling(fill=(0.0,) * width, center=(0.0,) * width, scale=(1.0,) * width),
        targets=numbered("y", 1 if classes else units),
        **classes or scaled,
    )
    last = {"units": units, "activation": activation, **INIT}
    weighted = [each | INIT if {"units", "channels"} & set(each) else each for each in layers]
    written = {"layers": weighted, "output": last, "loss": loss, **keys}
    architecture = Architecture.model_validate(written)
    networks = [NeuralNetwork(architecture, encoding.layout) for _ in range(members)]
    for member, network in enumerate(networks):
        network.initialize(0, lambda: normal(200, width), member)
    return Model(encoding, networks)


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def shapley(model, row, background, output):
    count, worth = len(row), {}
    for known in product([0, 1], repeat=count):
        answer = model.answer(model.logits(np.where(known, row, background)))
        worth[known] = explained_values(model, answer)[:, output].mean()
    values = np.zeros(count)
    for known, at in product(worth, range(count)):
        if not known[at]:
            gain = worth[(*known[:at], 1, *known[at + 1 :])] - worth[known]
            values[at] += gain / (count * math.comb(count - 1, sum(known)))
    return values


def error(model):
    outputs = explained_values(model, model.answer(model.logits(normal(1, 4)))).shape[1]
    x, background = normal(12, 4), normal(300 * outputs, 4)
    lines = Explainer.fit(model, background).lines(x, np.arange(12) % outputs)
    exact = [shapley(model, x[at], background[:300], at % outputs) for at in range(12)]
    return np.linalg.norm(lines.contributions - exact) / np.linalg.norm(exact)


def test_a_linear_model_is_explained_exactly():
    assert error(untrained([{"units": 5, "activation": "none"}])) < 1e-4


@pytest.mark.parametrize("output", OUTPUTS)
def test_contributions_are_near_the_shapley_values_of_every_kind_of_output(output):
    assert error(untrained([SILU, SILU], output)) < 0.15


@pytest.mark.parametrize(
    "layer",
    [
        {"units": 24, "activation": "relu"},
        {"units": 24, "activation": "softmax"},
        {"type": "layernorm", "activation": "tanh"},
        {"type": "rmsnorm"},
        {"type": "batchnorm", "activation": "relu"},
        {"type": "dropout"},
        {"type": "residual", "layers": [SILU | INIT], "activation": "relu"},
    ],
    ids=str,
)
def test_contributions_are_near_the_shapley_values_through_every_kind_of_layer(layer):
    mixes_units = layer.get("type") in ("layernorm", "rmsnorm") or "softmax" in layer.values()
    assert error(untrained([SILU, layer], members=1)) < (0.4 if mixes_units else 0.2)


def test_shares_add_up_by_themselves_through_convolutions():
    layers = [
        {"type": "conv", "channels": 3},
        {"type": "batchnorm", "activation": "relu"},
        {"type": "avgpool"},
        {"type": "residual", "layers": [{"type": "conv", "channels": 3} | INIT]},
    ]
    network = untrained(layers, width=32, input=[2, 4, 4]).members[0]
    x, reference, shares = normal(7, 32), normal(1, 32), np.zeros((32, 8))
    run = SecantPass(network, reference, 8)
    run.forward(x)
    run.add_shares(np.ones((1, 8)), 7, shares)
    expected = network.logits(x) - network.logits(reference)
    np.testing.assert_allclose(shares.sum(axis=0)[:7], expected[:, 0], atol=1e-5)


@pytest.mark.parametrize("output", OUTPUTS)
def test_shares_of_an_output_leave_no_rest_to_spread(output):
    explainer = Explainer.fit(untrained([SILU], output), normal(100, 4))
    _, values, shares = explainer._shares(3 * normal(50, 4), 0)
    assert np.ptp(values - shares.sum(axis=1)) < 1e-4 * np.ptp(values)
