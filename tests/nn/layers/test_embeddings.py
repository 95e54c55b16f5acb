import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nncli.base.layout import Layout
from nncli.nn.architecture import Architecture
from nncli.nn.layers.embeddings import PEAK_HEIGHT, bin_edges
from nncli.nn.network import NeuralNetwork
from nncli.nn.optimizers import Updater
from nncli.nn.optimizers.elementwise import Sgd

BOTH = {"numbers": {"bins": 4, "units": 2}, "categories": {"above": 3, "units": 3}}
PEAKS = BOTH | {"numbers": {"bins": 4, "units": 2, "centered": True, "peaks": 0.25}}
MIXED = Layout(numbers=2, flags=1, levels=(5, 2, 4))


def rows(layout, count, seed=0):
    rng = np.random.default_rng(seed)
    codes = [rng.integers(levels + 1, size=count) for levels in layout.levels]
    flags = rng.integers(2, size=(count, layout.flags))
    return np.column_stack([rng.normal(size=(count, layout.numbers)), flags, *codes]).astype(float)


def embedding_network(layout, embeddings=BOTH, activation="none", sample=None, member=0):
    methods = {"weights": "xavier_normal", "biases": "zeros"}
    model = {
        "input": {"activation": activation},
        "embeddings": embeddings,
        "layers": [
            {"type": "scale", "screen": True},
            {"units": 4, "activation": "tanh", **methods},
        ],
        "output": {"units": 3, "activation": "softmax", **methods},
        "loss": "crossentropy",
    }
    net = NeuralNetwork(Architecture.model_validate(model), layout, np.float64)
    net.initialize(0, lambda: rows(layout, 200, seed=1) if sample is None else sample, member)
    net.parameters += np.random.default_rng(2).normal(0, 0.3, net.parameters.size)
    net.tensors()["layers.0.gate"][::2] = 0.5
    return net


def entry_output(net, x):
    run = net.bind(len(x))
    run.forward(x)
    return run.steps[0].output.value.T


@pytest.mark.parametrize("activation", ["none", "tanh"])
@pytest.mark.parametrize("layout", [MIXED, Layout(3), Layout(0, 0, (6,))], ids=str)
@pytest.mark.parametrize("embeddings", [BOTH, PEAKS], ids=["ramps", "peaks"])
def test_gradient_matches_finite_differences(layout, activation, embeddings):
    net, x, y = (
        embedding_network(layout, embeddings, activation),
        rows(layout, 12),
        np.arange(12) % 3,
    )
    run = net.bind(12, np.random.default_rng(0))
    batch_loss = net.objective.bind(run.logits.value, run.logits.grad)

    def loss(index=0, shift=0.0):
        net.parameters[index] += shift
        run.forward(x)
        net.parameters[index] -= shift
        return batch_loss(net.objective.targets(y), None)

    expected = [(loss(i, 1e-6) - loss(i, -1e-6)) / 2e-6 for i in range(net.parameters.size)]
    for _ in range(2):  # the second pass must not add to the first
        loss()
        run.backward()
    assert all(np.abs(grad).max() > 1e-4 for grad in net.nodes[0].grads.values())
    np.testing.assert_allclose(net.gradients, expected, rtol=1e-4, atol=1e-7)


def test_the_output_is_plain_then_one_hot_then_categories_then_numbers():
    net, x = embedding_network(MIXED), rows(MIXED, 30)
    found, codes = entry_output(net, x), x[:, 3:].astype(int)
    table = net.tensors()["input.categories"]
    assert found.shape[1] == 3 + 2 + 2 * 3 + 2 * 2 and len(table) == 6 + 5
    expected = [x[:, :3], np.eye(3)[codes[:, 1], :2], table[codes[:, 0]], table[6 + codes[:, 2]]]
    np.testing.assert_array_equal(found[:, :11], np.hstack(expected))


def test_a_number_is_interpolated_between_the_edges_and_level_beyond_them():
    edges, x = np.array([-1.0, 0.0, 0.5, 3.0]), np.linspace(-2, 4, 50)
    net = embedding_network(Layout(1), sample=np.repeat(edges, 5)[:, None])
    found = entry_output(net, x[:, None])[:, 1:]
    for unit, rises in enumerate(net.tensors()["input.numbers"][0, :, :3]):
        heights = np.concatenate([[0], np.cumsum(rises)]) - rises.sum() / 2
        np.testing.assert_allclose(found[:, unit], np.interp(x, edges, heights), atol=1e-12)


def test_centered_functions_average_zero_on_the_rows_they_were_fitted_to():
    x = np.random.default_rng(0).lognormal(size=(300, 2)).round(1)
    found = entry_output(embedding_network(Layout(2), PEAKS, sample=x), x)[:, 2:]
    assert found.std(axis=0).min() > 0.01
    np.testing.assert_allclose(found.mean(axis=0), 0, atol=1e-12)


def test_a_peak_lifts_one_value_alone():
    x = np.arange(5.0)[:, None]
    net = embedding_network(Layout(1), PEAKS, sample=x)
    net.tensors()["input.numbers"][0, -1] = [0, 1, 0, 0]
    found = entry_output(net, x)[:, -1]
    np.testing.assert_allclose(found - found[0], [0, 0, PEAK_HEIGHT, 0, 0], atol=1e-12)


def test_the_penalty_soft_thresholds_the_peaks_and_nothing_else():
    net = embedding_network(Layout(2), PEAKS | {"lr_scale": 2})
    before, peaks = net.parameters.copy(), net.tensors()["input.numbers"][:, -1]
    expected = np.sign(peaks) * np.maximum(abs(peaks) - 0.4 * 2 * 0.25, 0)
    Updater(Sgd(), net.parameters, net.gradients, penalties=net.penalties()).step(1, 0.4)
    np.testing.assert_allclose(peaks, expected, atol=1e-12)
    assert 0 < np.count_nonzero(peaks) < peaks.size == np.sum(net.parameters != before)


def test_a_constant_column_embeds_to_zero():
    net = embedding_network(Layout(1), sample=np.zeros((9, 1)))
    assert not entry_output(net, np.array([[0.0], [7.0]]))[:, 1:].any()


@given(st.lists(st.floats(-1e6, 1e6, width=32), min_size=1), st.integers(1, 8))
def test_edges_rise_and_span_the_values(values, bins):
    edges = bin_edges(np.array(values, np.float32), bins, np.random.default_rng(0))
    assert len(edges) <= bins + 1 and (np.diff(edges) > 0).all()
    assert (edges[0], edges[-1]) == (min(values), max(values))


def test_a_column_of_mostly_zeros_spends_its_bins_on_the_other_values():
    values = np.concatenate([np.zeros(1900), np.arange(1.0, 101)])
    assert len(bin_edges(values, 32, np.random.default_rng(0))) >= 31


def test_members_of_an_ensemble_get_other_edges():
    first, second = (embedding_network(Layout(1), member=m).tensors() for m in range(2))
    assert not np.array_equal(first["input.centers"], second["input.centers"])


def test_a_category_of_50000_levels_widens_no_layer():
    layout = Layout(0, 0, (50_000,))
    net = embedding_network(layout, {"categories": {"units": 8}})
    assert net.nodes[0].n_out == 8
    np.testing.assert_array_equal(
        entry_output(net, np.array([[49_999.0], [50_000]])), net.tensors()["input.categories"][-2:]
    )
