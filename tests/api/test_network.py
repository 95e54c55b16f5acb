import copy
import csv
import io
import itertools
import pickle

import numpy as np
import pytest
from safetensors.numpy import load_file

import nncli
from nncli import HiddenLayer, InputLayer, Network, OutputLayer
from nncli.api.stack import Stack
from nncli.errors import DivergedError, InputError

rng = np.random.default_rng(0)
X = rng.normal(size=(90, 8)).astype(np.float32)
Y = (X[:, :3] * 2).argmax(axis=1)
MODEL = {
    "input": 8,
    "layers": [
        {"units": 32, "activation": "relu", "weights": "he", "biases": "constant"},
        {"units": 16, "activation": "tanh"},
    ],
    "output": {"units": 3, "activation": "softmax", "weights": "xavier"},
}


def layers():
    made = [InputLayer(8), HiddenLayer(32, "relu"), HiddenLayer(16, "tanh"), OutputLayer(3)]
    for previous, layer in itertools.pairwise(made):
        layer.attach_after(previous)
    made[1].set_weights("he")
    made[1].set_biases("constant")
    made[3].set_weights("xavier")
    return made


def small(outputs=3, outputfn=None, lossfn=None, **options):
    made = [InputLayer(8), HiddenLayer(12, "tanh"), OutputLayer(outputs, outputfn, lossfn)]
    return Network(made, **options)


def by_hand(made, x):
    _, first, second, last = made
    hidden = np.tanh(np.maximum(x @ first.W.T + first.Bias, 0) @ second.W.T + second.Bias)
    shares = np.exp(hidden @ last.W.T + last.Bias)
    return shares / shares.sum(axis=1, keepdims=True)


def test_layers_have_their_shapes_before_any_network():
    inp, hidden, *_ = layers()
    assert (hidden.W.shape, hidden.Bias.shape, hidden.length) == ((32, 8), (1, 32), 32)
    assert hidden.previous is inp
    assert np.all(hidden.Bias == np.float32(0.1))


def test_seed_0_keeps_the_weights_seen_before_and_another_seed_draws_anew():
    made = layers()
    seen = made[1].W.copy()
    Network(made)
    np.testing.assert_array_equal(made[1].W, seen)
    Network(made, seed=1)
    assert np.all(np.not_equal(made[1].W, seen))


@pytest.mark.parametrize("method", ["he", "looks_linear", "lsuv", "auto"])
def test_a_layer_drawn_alone_is_as_in_its_network(method):
    made = [InputLayer(8), HiddenLayer(6), HiddenLayer(6, "sigmoid"), OutputLayer(3)]
    made = made if method != "auto" else layers()
    seen = []
    for previous, layer in itertools.pairwise(made):
        layer.attach_after(previous)
        layer.set_weights(method)
        layer.set_biases("centered")
        seen.append(np.vstack([layer.W.T, layer.Bias]))
    for layer, before in zip(Network(made).layers[1:], seen, strict=True):
        np.testing.assert_array_equal(np.vstack([layer.W.T, layer.Bias]), before)


def test_reading_a_layer_does_not_build_the_others(monkeypatch):
    made = [InputLayer(4), *(HiddenLayer(4) for _ in range(20))]
    for previous, layer in itertools.pairwise(made):
        layer.attach_after(previous)
    sizes, real = [], Stack.experiment
    monkeypatch.setattr(
        Stack, "experiment", lambda self: sizes.append(len(self.entries)) or real(self)
    )
    assert (made[-1].W.shape, sizes) == ((4, 4), [3])


@pytest.mark.parametrize("epochs", [0, 3])
def test_the_same_seed_and_layers_give_a_config_s_weights(tmp_path, epochs):
    np.savez(tmp_path / "rows.npz", x=X, y=Y)
    data = {"path": tmp_path / "rows.npz", "preprocess": "none", "validation": 0.2}
    training = {"epochs": epochs, "batch_size": 16}
    config = {"seed": 7, "data": data, "model": MODEL, "training": training}
    tensors = load_file(nncli.train(config, tmp_path / "run").path / "model.safetensors")
    net = Network(layers(), seed=7)
    if epochs:
        net.fit(X, Y, validation=0.2, **training)
    for name, layer in zip(["layers.0", "layers.1", "output"], net.layers[1:], strict=True):
        np.testing.assert_array_equal(layer.W, tensors[f"{name}.weight"])
        np.testing.assert_array_equal(layer.Bias[0], tensors[f"{name}.bias"])


def test_assigned_and_edited_weights_are_the_ones_used():
    made = layers()
    made[1].W = mine = rng.normal(size=(32, 8))
    made[2].W[0, 0] = 5
    net = Network(made, seed=3)
    np.testing.assert_allclose(made[1].W, mine, rtol=1e-6)
    assert made[2].W[0, 0] == 5
    made[3].W *= 2
    made[3].Bias = [1, 0, -1]
    made[2].set_weights("normal", std=0.5)
    assert made[2].W.std() == pytest.approx(0.5, rel=0.1)
    np.testing.assert_allclose(net.forward(X), by_hand(made, X), atol=1e-5)
    net.fit(X, Y, epochs=2)
    np.testing.assert_allclose(net.forward(X), by_hand(made, X), atol=1e-5)
    assert [each["weights"]["init"] for each in net.inspect()] == ["assigned", "normal", "assigned"]


def test_gradients_match_finite_differences_and_sgd_follows_them():
    net = small(optimizer="sgd", dtype="float64")
    hidden = net.layers[1]

    def loss(change):
        hidden.W[2, 3] += change
        net.forward(X)
        hidden.W[2, 3] -= change
        return net.backward(Y)

    slope = (loss(1e-6) - loss(-1e-6)) / 2e-6
    assert loss(0) == pytest.approx(-np.log(net.forward(X)[np.arange(90), Y]).mean())
    net.backward(np.eye(3)[Y])
    assert hidden.dW[2, 3] == pytest.approx(slope, rel=1e-5)
    expected = hidden.W - 0.1 * hidden.dW, hidden.Bias - 0.1 * hidden.dBias
    net.step(lr=0.1)
    np.testing.assert_allclose(hidden.W, expected[0])
    np.testing.assert_allclose(hidden.Bias, expected[1])


def test_a_given_rate_is_every_layer_s_also_in_a_deep_network():
    hidden = [HiddenLayer(8, "selu") for _ in range(40)]
    net = Network([InputLayer(8), *hidden, OutputLayer(3)], optimizer="sgd", dtype="float64")
    net.forward(X)
    net.backward(Y)
    expected = [layer.W - 0.1 * layer.dW for layer in hidden]
    net.step(lr=0.1)
    np.testing.assert_allclose([layer.W for layer in hidden], expected)


def test_steps_by_hand_equal_fit():
    stepped, fitted = (small(optimizer={"type": "adam", "lr": 0.01}) for _ in range(2))
    for x, y in zip(X, Y, strict=True):
        stepped.forward(x)
        stepped.backward(y)
        stepped.step()
    fitted.fit(X, Y, epochs=1, batch_size=1, shuffle=False, schedule="constant")
    np.testing.assert_array_equal(stepped.layers[1].W, fitted.layers[1].W)


@pytest.mark.parametrize(
    ("output", "y", "task"),
    [
        ((3,), Y, "classification"),
        ((3,), Y + 1, "classification"),
        ((3,), np.array(["b", "a", "c"], object)[Y], "classification"),
        ((3, "sigmoid", "mse"), np.eye(3)[Y], "classification"),
        ((1, "sigmoid"), X[:, 0] > 0, "classification"),
        ((2, "sigmoid"), X[:, :2] > 0, "multilabel"),
        ((1,), X[:, 0] - X[:, 1], "regression"),
        ((2, "none", "huber"), X[:, :2], "regression"),
        ((8, "none"), None, "reconstruction"),
    ],
)
def test_a_fitted_network_learns_and_is_saved_with_its_task(tmp_path, output, y, task):
    net = small(*output)
    report = net.fit(X, y, epochs=60, lr=0.03)
    assert report["history"][-1]["train_loss"] < report["history"][0]["train_loss"] / 3
    net.save(tmp_path / "net.safetensors")
    model = nncli.load(tmp_path / "net.safetensors")
    assert model.task == task
    np.testing.assert_array_equal(net.predict(X), model.predict(X), strict=True)
    if task in ("regression", "reconstruction"):
        np.testing.assert_allclose(model.predict(X).reshape(90, -1), net.forward(X), atol=1e-5)
    else:
        truth = Y if output[-1] == "mse" else y
        assert np.mean(model.predict(X) == truth) > 0.95


def test_an_untrained_network_opens_with_predict(cli, tmp_path):
    net = Network(layers())
    net.save("net.safetensors")
    np.save("x.npy", X)
    _, *rows = csv.reader(io.StringIO(cli("predict", "net.safetensors", "x.npy").out))
    np.testing.assert_allclose(np.array(rows, float)[:, 1:], net.forward(X), atol=1e-6)
    with pytest.raises(InputError, match="force=True"):
        net.save("net.safetensors")
    net.save("net.safetensors", force=True)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_a_copy_goes_on_as_the_original_would(clone):
    def stepped(net):
        net.forward(X)
        net.backward(Y)
        net.step()
        return net

    net = stepped(small())
    twin = stepped(clone(net))
    assert not np.array_equal(twin.layers[1].W, net.layers[1].W)
    np.testing.assert_array_equal(twin.layers[1].W, stepped(net).layers[1].W)


def test_a_new_network_keeps_trained_layers():
    net = small()
    net.fit(X, Y, epochs=2)
    np.testing.assert_array_equal(Network(net.layers, seed=5).forward(X), net.forward(X))


def test_fit_takes_rows_that_lack_a_class():
    assert small().fit(X[Y > 0], Y[Y > 0], epochs=1)["rows"]["train"] == np.sum(Y > 0)


def test_a_divergence_keeps_finite_weights():
    net = small(1)
    with pytest.raises(DivergedError):
        net.fit(X, X[:, 0], optimizer="sgd", lr=1e6)
    assert np.isfinite(net.forward(X)).all()


def test_an_input_layer_has_no_weights():
    for name in ("set_weights", "set_biases"):
        with pytest.raises(AttributeError):
            getattr(InputLayer(8), name)("he")


def forwarded():
    net = small()
    net.forward(X)
    return net


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: HiddenLayer(4).set_weights("he"), "attach_after"),
        (lambda: layers()[1].set_weights("xavir"), "unknown name 'xavir'. Did you mean 'xavier'"),
        (lambda: layers()[1].set_biases("he", std=1), "unknown key"),
        (lambda: HiddenLayer(4, "rleu"), "relu"),
        (lambda: HiddenLayer(2.5), "whole number"),
        (lambda: OutputLayer(3, lossfn="msee"), "mse"),
        (lambda: setattr(layers()[1], "W", np.zeros((8, 32))), r"\(32, 8\), not \(8, 32\)"),
        (lambda: HiddenLayer(4).attach_after(OutputLayer(3)), "after an InputLayer"),
        (lambda: (layer := HiddenLayer(4)).attach_after(layer), "itself"),
        (lambda: Network(layers()[:-1]), "an OutputLayer"),
        (lambda: Network([]), "an OutputLayer"),
        (lambda: Network(layers()[::3]), "already attached"),
        (lambda: small(1, "softmax"), "always 1"),
        (lambda: small().forward(X.T), r"\(rows, 8\)"),
        (lambda: small().forward(X * np.nan), "finite"),
        (lambda: small().backward(Y), "forward"),
        (lambda: forwarded().step(), "backward"),
        (lambda: forwarded().backward(Y[:5]), "shape"),
        (lambda: forwarded().backward(np.arange(90) % 4), "3 classes"),
        (lambda: ((net := forwarded()).backward(Y), net.step(lr=np.nan)), "finite"),
        (lambda: small().fit(X, Y, validation=(X, Y)), "share of x"),
        (lambda: small().fit(X), "Pass the targets"),
        (lambda: small().fit(X, Y, epoch=3), "epochs"),
        (lambda: small().fit(X, Y, dtype="float64"), "dtype"),
    ],
)
def test_misuse_is_explained(misuse, message):
    with pytest.raises(InputError, match=message):
        misuse()
