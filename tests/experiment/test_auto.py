import numpy as np
import pytest

from nncli.config.loading import config_from
from nncli.diagnosis import diagnose
from nncli.experiment.loading import load_experiment
from nncli.experiment.resolving import resolve
from nncli.nn.activations import Activation
from nncli.training.ensemble import new_trainer

HIDDEN = [name for name in Activation.members() if name not in ("softmax", "linear", "exp")]
ODD_STACKS = {
    "odd widths": [{"units": 17, "repeat": 60}],
    "changing widths": [{"units": units} for units in [12, 31, 20] * 20],
    "mixed": [{"units": 16, "activation": name} for name in HIDDEN * 5],
    "residual": [{"units": 16}, {"type": "residual", "layers": [{"units": 16}], "repeat": 60}],
    "normalised": [
        {"units": 16, "activation": "none"},
        {"type": "batchnorm", "activation": "relu"},
    ]
    * 30,
}


def experiment_of(layers, **training):
    config = {"data": {"builtin": "blobs"}, "model": {"layers": layers}}
    return load_experiment(config_from(config | {"training": {"epochs": 3} | training}))


def accuracy(experiment):
    (trainer := new_trainer(experiment)).run()
    return trainer.progress.history[-1]["validation_accuracy"]


@pytest.mark.parametrize("name", HIDDEN)
def test_a_thousand_layers_keep_their_signal_and_gradient(name):
    experiment = experiment_of([{"units": 16, "activation": name, "repeat": 1000}])
    run = experiment.new_network().bind(64, np.random.default_rng(0), input_grad=True)
    run.forward(experiment.sample()[:64])
    run.logits.grad.fill(1)
    run.backward()
    assert 0.2 < run.logits.value.std(axis=1).mean() < 5
    assert 0.05 < run.steps[0].output.grad.std() < 20


@pytest.mark.parametrize("optimizer", ["adam", {"type": "sgd", "momentum": 0.9}])
@pytest.mark.parametrize("name", ODD_STACKS)
def test_other_deep_stacks_learn_and_resolve_once(name, optimizer):
    experiment = experiment_of(ODD_STACKS[name], optimizer=optimizer)
    assert resolve(experiment.config, experiment.dataset).config == experiment.config
    assert diagnose(experiment).verdict != "failing"
    assert accuracy(experiment) > 0.85


def test_a_shallow_network_gets_the_usual_methods():
    layers = [{"units": 8, "activation": name} for name in ("relu", "tanh", "selu")]
    resolved = experiment_of(layers).config.model.layers
    assert [each.weights.type for each in resolved] == [
        "he_normal",
        "xavier_uniform",
        "lecun_normal",
    ]
    assert {(each.biases.type, each.lr_scale) for each in resolved} == {("zeros", 1)}


def test_what_is_written_stays():
    layers = [{"units": 8, "repeat": 20}, {"units": 8, "weights": "he", "lr_scale": 0}]
    last = experiment_of(layers).config.model.layers[-1]
    assert (last.weights.type, last.biases.type, last.lr_scale) == ("he", "zeros", 0)
    experiment = experiment_of(layers[:1], optimizer={"lr": 0.001})
    assert experiment.lr == 0.001
    assert experiment.new_network().lr_scales() is None
