"""Every method against its formula, written out here, on a layer that is not square."""

from math import sqrt
from statistics import NormalDist

import numpy as np
import pytest

from nncli.nn.activations import Activation
from nncli.nn.initializers import BiasInitializer, Initializer, Site

N_IN, N_OUT, N_BIASES = 300, 80, 20_000
SITE = Site(N_IN, N_OUT)
RELU, SIGMOID = Activation.parse("relu"), Activation.parse("sigmoid")


def normal(std):
    return np.vectorize(NormalDist(0, std).cdf)


def uniform(low, high):
    return lambda x: np.clip((x - low) / (high - low), 0, 1)


def within(limit):
    return uniform(-limit, limit)


def truncated(std):
    cdf, tail = normal(std / 0.87962566), NormalDist().cdf(-2)
    return lambda x: np.clip((cdf(x) - tail) / (1 - 2 * tail), 0, 1)


WEIGHTS = {
    "normal_random": normal(1),
    "uniform_random": uniform(0, 1),
    "xavier": normal(1 / sqrt(N_OUT)),
    "he": normal(sqrt(2 / (N_IN * N_OUT))),
    "pytorch": within(1 / sqrt(N_IN)),
    "lecun": within(1 / sqrt(N_IN)),
    "small_random": normal(0.01),
    "normal": normal(0.05),
    "uniform": within(0.05),
    "truncated_normal": truncated(0.05),
    "variance_scaling": normal(sqrt(1 / N_IN)),
    **dict.fromkeys(["xavier_normal", "glorot_normal"], normal(sqrt(2 / (N_IN + N_OUT)))),
    **dict.fromkeys(["xavier_uniform", "glorot_uniform"], within(sqrt(6 / (N_IN + N_OUT)))),
    **dict.fromkeys(["he_normal", "kaiming_normal"], normal(sqrt(2 / N_IN))),
    **dict.fromkeys(["he_uniform", "kaiming_uniform"], within(sqrt(6 / N_IN))),
    "lecun_normal": normal(sqrt(1 / N_IN)),
    "lecun_uniform": within(sqrt(3 / N_IN)),
    # The entries of a large random rotation are as good as normal.
    **dict.fromkeys(
        ["orthogonal", "delta_orthogonal", "looks_linear", "lsuv"], normal(sqrt(1 / N_IN))
    ),
    "one": 1,
    "zeros": 0,
    "constant": 0.1,
    "identity": np.eye(N_OUT, N_IN),
}
BIASES = {
    "normal_random": normal(1),
    "uniform_random": uniform(0, 1),
    **dict.fromkeys(["xavier", "he", "lecun"], normal(1 / sqrt(N_BIASES))),
    "normal": normal(0.05),
    "uniform": within(0.05),
    "pytorch": within(1 / sqrt(3)),
    "none": 0,
    "zeros": 0,
    "constant": 0.1,
}


def draw(method, site=SITE):
    return Initializer.parse(method).draw(site, np.random.default_rng(0))


def assert_follows(values, law):
    """Kolmogorov and Smirnov's test at a level of 0.001, or equality for a fixed value."""
    if not callable(law):
        assert np.array_equal(values, np.broadcast_to(law, values.shape))
        return
    ordered = np.sort(values.ravel().astype(np.float64))
    distance = np.abs(law(ordered) - (np.arange(len(ordered)) + 0.5) / len(ordered)).max()
    assert distance < 1.95 / sqrt(len(ordered))


def assert_moments(values, moments):
    if moments:
        assert values.std() == pytest.approx(moments.std, rel=0.03, abs=1e-9)
        assert values.mean() == pytest.approx(moments.mean, abs=0.03 * moments.std + 1e-9)


@pytest.mark.parametrize("name", sorted(Initializer.members().keys() - {"auto"}))
def test_weights_follow_their_formula(name):
    weights = draw(name)
    assert weights.shape == (N_OUT, N_IN)
    assert_moments(weights, Initializer.parse(name).moments(SITE))
    if name == "sparse":
        assert set(np.count_nonzero(weights, axis=1)) == {15}
        assert_follows(weights[weights != 0], normal(1))
        assert_follows(np.nonzero(weights)[1] + 0.5, uniform(0, N_IN))
    else:
        assert_follows(weights, WEIGHTS[name])


@pytest.mark.parametrize("name", sorted(BiasInitializer.members().keys() - {"auto"}))
def test_biases_follow_their_formula(name):
    method, site = BiasInitializer.parse(name), Site(3, N_BIASES, source=SIGMOID)
    weights = draw("normal_random", site)
    biases = method.draw_biases(site, weights, np.random.default_rng(1))
    assert biases.shape == (N_BIASES,)
    assert_moments(biases, method.moments(site))
    if name == "centered":
        assert np.allclose(weights @ np.full(3, 0.5) + biases, 0, atol=1e-6)
    else:
        assert_follows(biases, BIASES[name])


def test_the_test_tells_the_fans_apart():
    with pytest.raises(AssertionError):
        assert_follows(draw("xavier_normal"), normal(sqrt(1 / N_IN)))


@pytest.mark.parametrize(
    ("method", "site", "law"),
    [
        ("he", Site(N_IN, N_OUT, is_output=True), normal(sqrt(2 / N_IN))),
        ({"type": "he_uniform", "gain": 3}, SITE, within(3 * sqrt(6 / N_IN))),
        ({"type": "truncated_normal", "std": 2}, SITE, truncated(2)),
        (
            {"type": "variance_scaling", "mode": "fan_out", "distribution": "truncated_normal"},
            SITE,
            truncated(sqrt(1 / N_OUT)),
        ),
    ],
)
def test_options_and_the_output_layer(method, site, law):
    assert_follows(draw(method, site), law)
    assert_moments(draw(method, site), Initializer.parse(method).moments(site))


def test_sparse_connects_no_more_inputs_than_there_are():
    assert draw("sparse", Site(4, 9)).all()


@pytest.mark.parametrize("site", [Site(7, 20), Site(20, 7)])
def test_orthogonal_has_its_gain_as_every_singular_value(site):
    weights = draw({"type": "orthogonal", "gain": 2}, site)
    assert np.allclose(np.linalg.svd(weights, compute_uv=False), 2)


@pytest.mark.parametrize("carry", [None, 3, 50])
@pytest.mark.parametrize("shape", [(9, 14), (14, 9), (8, 8), (1, 5), (5, 1)])
@pytest.mark.parametrize("mirror", ["none", "units", "inputs", "both"])
def test_looks_linear_knows_its_size(mirror, shape, carry):
    method = Initializer.parse({"type": "looks_linear", "mirror": mirror, "carry": carry})
    weights = method.draw(Site(*shape), np.random.default_rng(0))
    assert sqrt(np.mean(weights**2)) == pytest.approx(method.moments(Site(*shape)).std)


@pytest.mark.parametrize("name", ["relu", "leaky_relu", "gelu", "silu", "softplus"])
def test_looks_linear_makes_rectifiers_a_rotation(name):
    f = Activation.parse(name)
    x = values = np.random.default_rng(0).standard_normal((4, 50))
    for site in (Site(4, 9, False, f), Site(9, 8, False, f, f)):
        values = f(draw("looks_linear", site) @ values)
    values = draw("looks_linear", Site(8, 4, True, f, f)) @ values
    assert np.allclose(values.T @ values, x.T @ x, atol=1e-4)
