import numpy as np
import pytest
from networks import check_gradients, network
from scipy import special

from nncli.nn.activations import SCRATCH_ARRAYS, Activation

FORMULAS = {
    "none": lambda z: z,
    "linear": lambda z: z,
    "relu": lambda z: np.maximum(z, 0),
    "leaky_relu": lambda z: np.maximum(z, 0.01 * z),
    "sigmoid": special.expit,
    "tanh": np.tanh,
    "softsign": lambda z: z / (1 + np.abs(z)),
    "softmax": lambda z: special.softmax(z, axis=0),
    "elu": lambda z: np.where(z > 0, z, np.expm1(np.minimum(z, 0))),
    "selu": lambda z: 1.05070099 * np.where(z > 0, z, 1.67326324 * np.expm1(np.minimum(z, 0))),
    "gelu": lambda z: z * special.ndtr(z),
    "silu": lambda z: z * special.expit(z),
    "mish": lambda z: z * np.tanh(np.logaddexp(0, z)),
    "exp": lambda z: np.exp(np.clip(z, -30, 30)),
    "softplus": lambda z: np.logaddexp(0, z),
}
every_activation = pytest.mark.parametrize("name", Activation.members())


@every_activation
def test_follows_its_formula_in_float32(name):
    z = np.linspace(-25, 25, 2000, dtype=np.float32).reshape(4, -1)
    result = Activation.parse(name)(z)
    assert result.dtype == np.float32
    np.testing.assert_allclose(result, FORMULAS[name](z.astype(float)), rtol=2e-6, atol=1e-6)


@every_activation
def test_is_stable_and_within_its_bounds_at_extremes(name):
    activation = Activation.parse(name)
    z = np.array([[-1e30, -1e4, -100, 0, 100, 1e4, 1e30]], np.float32).T
    expected = FORMULAS[name](z.astype(float))
    slope, *scratch = np.empty((1 + SCRATCH_ARRAYS, *z.shape), np.float32)
    activation.apply(z, slope, scratch)
    np.testing.assert_allclose(z, expected, rtol=1e-5, atol=1e-6)
    assert np.abs(slope).max() < (2e13 if name == "exp" else 2)
    assert activation.bounds[0] <= z.min() and z.max() <= activation.bounds[1]


@pytest.mark.parametrize(
    "activation",
    [*Activation.members(), {"type": "elu", "alpha": 2}, {"type": "leaky_relu", "slope": 0.3}],
    ids=str,
)
def test_gradient_matches_finite_differences(activation):
    rng = np.random.default_rng(0)
    net = network([{"units": 4, "activation": activation, "repeat": 2}])
    check_gradients(net, rng.normal(size=(6, 5)), rng.integers(3, size=6))
