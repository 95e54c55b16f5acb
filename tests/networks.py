"""Small networks and data for tests."""

import numpy as np

from nncli.config.loading import config_from
from nncli.config.schema import required_options
from nncli.experiment.loading import load_experiment
from nncli.nn.layers import Layer


def example_layer(name):
    """A layer of any kind, with 5 for each option that it needs."""
    return {"type": name} | dict.fromkeys(required_options(Layer.members()[name]), 5)


def network(layers, inputs=5, output=None, loss=None, dtype="float64"):
    """A network without data, with every parameter away from zero."""
    model = {"input": inputs, "layers": layers, "output": output or {"units": 3}, "loss": loss}
    net = load_experiment(config_from({"model": model, "training": {"dtype": dtype}})).new_network()
    net.parameters += np.random.default_rng(1).normal(0, 0.2, net.parameters.size)
    return net


def experiment(data="blobs", layers=({"units": 8},), model=None, seed=0, **training):
    data = data if isinstance(data, dict) else {"builtin": {"type": data, "rows": 100}}
    model = {"layers": list(layers), **(model or {})}
    return load_experiment(
        config_from({"seed": seed, "data": data, "model": model, "training": training})
    )


def check_gradients(net, x, y, row_weights=None):
    """Compare the gradients by parameters and by inputs with central differences."""
    rng = np.random.default_rng(0)
    state = rng.bit_generator.state
    run = net.bind(len(x), rng, input_grad=True)
    batch_loss = net.objective.bind(run.logits.value, run.logits.grad)

    def loss():
        rng.bit_generator.state = state  # the same dropout masks every time
        run.forward(x)
        return batch_loss(net.objective.targets(y), row_weights)

    loss()
    run.backward()
    found = net.gradients.copy(), run.steps[0].output.grad.T.copy()
    for values, gradient in zip((net.parameters, x), found, strict=True):
        if values is x and net.architecture.input.activation.type != "none":
            continue
        expected = np.empty_like(values)
        for index in np.ndindex(values.shape):
            original = values[index]
            values[index] = original + 1e-6
            above = loss()
            values[index] = original - 1e-6
            expected[index] = (above - loss()) / 2e-6
            values[index] = original
        assert np.abs(expected).max() > 1e-4
        np.testing.assert_allclose(gradient, expected, rtol=1e-4, atol=2e-6)
