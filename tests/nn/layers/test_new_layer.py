"""A layer with weights, written as a newcomer would: everything else has to pick it up."""

from typing import Literal

import numpy as np
import pytest
from networks import check_gradients, example_layer, experiment, network

import nncli
from nncli.base.options import Count
from nncli.diagnosis import diagnose
from nncli.diagnosis.examination import search
from nncli.diagnosis.report import report
from nncli.diagnosis.subject import ExperimentSubject
from nncli.model.file import load_model
from nncli.nn.layers import Layer, Step
from nncli.nn.layers.weighted import WeightedLayer
from nncli.training.ensemble import new_trainer


class Ring(WeightedLayer):
    """A convolution over positions that lie on a circle. A flat input is one channel."""

    type: Literal["ring"] = "ring"
    channels: Count
    kernel: Count = 3

    def output_shape(self, shape):
        return self.channels, shape[-1]

    def weight_shape(self, node):
        return self.channels, node.n_in // node.in_shape[-1], self.kernel

    def windows(self, node):
        """(channels · kernel, positions): which input each weight meets at each position."""
        inputs = np.arange(node.n_in).reshape(-1, node.in_shape[-1])
        shifted = [np.roll(inputs, -shift, axis=1) for shift in range(self.kernel)]
        return np.stack(shifted, axis=1).reshape(-1, node.in_shape[-1])

    def patches(self, node, x):
        windows = self.windows(node)
        return x[windows].reshape(len(windows), -1)

    def bind_linear(self, node, x, y, space):
        matrix, gradient, windows = node.values["matrix"], node.grads["matrix"], self.windows(node)
        values, errors = self.by_unit(node, y.value), self.by_unit(node, y.grad)

        def forward():
            values[...] = matrix[:-1].T @ self.patches(node, x.value) + matrix[-1:].T

        def backward():
            gradient[:-1], gradient[-1] = self.patches(node, x.value) @ errors.T, errors.sum(axis=1)
            if x.needs_grad:
                x.grad.fill(0)
                np.add.at(x.grad, windows, (matrix[:-1] @ errors).reshape(*windows.shape, -1))

        return Step(node, x, y, forward, backward)


def ring_in_onnx(layer, graph, node, x):
    weights, biases = node.tensors().values()
    patches = graph.columns(x, layer.windows(node))
    z = graph.op("MatMul", graph.constant(weights.reshape(len(weights), -1)), patches)
    return graph.op("Flatten", graph.op("Add", z, graph.constant(biases[:, None])), axis=1)


# Subclassing has registered it. It hides from every test but these.
Ring.members = classmethod(lambda cls: {})
RING = {"type": "ring", "channels": 6}


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    assert "ring" not in Layer.members()
    monkeypatch.delattr(Ring, "members")


def accuracy(planned):
    (trainer := new_trainer(planned)).run()
    return trainer.progress.history[-1]["validation_accuracy"]


def test_the_discovery_tests_find_an_example_with_the_right_gradient():
    rng, layer = np.random.default_rng(0), example_layer("ring") | {"activation": "tanh"}
    net = network([layer, {"type": "residual", "layers": [layer]}])
    check_gradients(net, rng.normal(size=(6, 5)), rng.integers(3, size=6))


@pytest.mark.parametrize(("mode", "fan"), [("fan_in", 20 * 3), ("fan_out", 80 * 3)])
def test_initialisers_and_statistics_use_its_fans(mode, fan):
    method = {"type": "variance_scaling", "mode": mode}
    planned = experiment(
        layers=[RING | {"channels": 20}, RING | {"channels": 80, "weights": method}]
    )
    weights = report(diagnose(planned, detailed=True))["layers"][1]["weights"]
    assert weights["expected_std"] == pytest.approx(fan**-0.5)
    assert weights["std"] == pytest.approx(fan**-0.5, rel=0.05)


def test_lsuv_fits_it_to_the_data():
    planned = experiment(
        layers=[RING | {"weights": {"type": "lsuv", "std": 3}, "activation": "none"}]
    )
    layer = report(diagnose(planned, detailed=True))["layers"][0]
    assert layer["activations"]["std"] == pytest.approx(3, rel=0.02)


def test_auto_chooses_its_weights_and_its_rate():
    shallow = experiment(layers=[RING]).config.model.layers[0]
    assert (shallow.weights.type, shallow.biases.type) == ("he_normal", "zeros")
    deep = experiment(layers=[RING | {"activation": "tanh", "repeat": 12}], epochs=30)
    assert deep.config.model.layers[-1].lr_scale < 1
    assert accuracy(deep) > 0.9


def test_the_probe_blames_it_and_the_fix_redraws_it():
    planned = experiment(layers=[RING, RING | {"weights": "zeros"}, {"units": 8}], epochs=30)
    diagnosis = diagnose(planned)
    assert ("symmetry", ["layers.1"]) in [(each.kind, each.layers) for each in diagnosis.findings]
    subject, after = search(ExperimentSubject(planned), diagnosis)
    fixed = subject.experiment
    assert (fixed.written.model.layers[1].weights.type, after.verdict) == ("auto", "healthy")
    assert accuracy(fixed) > 0.9


def test_muon_orthogonalises_its_steps():
    optimizer = {"type": "muon", "lr": 1, "gain": 1, "weight_decay": 0, "iterations": 6}
    trainer = new_trainer(experiment(layers=[RING, RING], optimizer=optimizer))
    weights, _ = trainer.network.sites[1].values
    before, gradients = weights.copy(), trainer.network.gradients
    gradients[...] = np.random.default_rng(0).normal(size=gradients.shape)
    trainer.updater.step(1, 1.0)
    singular = np.linalg.svd(weights - before, compute_uv=False)
    assert 0.6 < singular.min() <= singular.max() < 1.25


def test_its_model_file_loads_and_agrees_with_onnx_runtime(tmp_path):
    ort = pytest.importorskip("onnxruntime")
    from nncli.model.onnx.layers import onnx_form
    from nncli.model.onnx.model import to_onnx

    onnx_form.register(Ring, ring_in_onnx)
    config = {"data": {"builtin": "blobs"}, "model": {"layers": [RING, RING]}}
    run = nncli.train(config | {"training": {"epochs": 1}}, tmp_path / "run")
    model = load_model(run.path / "model.safetensors")
    assert model.members[0].tensors()["layers.1.weight"].shape == (6, 6, 3)
    session = ort.InferenceSession(to_onnx(model).SerializeToString())
    x = np.random.default_rng(0).normal(size=(20, 8))
    (found,) = session.run(["probabilities"], {"x": x})
    np.testing.assert_allclose(found, nncli.load(run.path).probabilities(x), atol=1e-5)
