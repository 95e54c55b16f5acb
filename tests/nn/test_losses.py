import numpy as np
import pytest
from networks import check_gradients, network

from nncli.nn.activations import Activation
from nncli.nn.losses import Loss
from nncli.nn.objective import Objective

PAIRS = [
    (name, activation)
    for name, loss in Loss.members().items()
    for activation in (
        [loss.fused_with]
        if loss.fused_with
        else ["exp", "softplus"]
        if loss.is_for_amounts
        else ["none", "sigmoid", "softmax"]
    )
]


def objective(loss, activation, units=3):
    return Objective(units, Activation.parse(activation), Loss.parse(loss))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("loss", "activation"), PAIRS)
def test_gradient_matches_finite_differences(loss, activation, weighted):
    rng = np.random.default_rng(0)
    net = network([{"units": 4}], output={"units": 3, "activation": activation}, loss=loss)
    y = rng.dirichlet(np.ones(3), size=6)
    check_gradients(net, 2 * rng.normal(size=(6, 5)), y, rng.random(6) if weighted else None)


@pytest.mark.parametrize(
    ("loss", "activation", "reference"),
    [
        ("crossentropy", "softmax", "cross_entropy"),
        ("bincrossentropy", "sigmoid", "binary_cross_entropy_with_logits"),
        ("mse", "none", "mse_loss"),
        ("mae", "none", "l1_loss"),
        ("huber", "none", "huber_loss"),
    ],
)
def test_value_matches_pytorch(loss, activation, reference):
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(0)
    logits, y = 3 * rng.normal(size=(7, 3)), rng.dirichlet(np.ones(3), size=7)
    expected = getattr(torch.nn.functional, reference)(torch.tensor(logits), torch.tensor(y))
    assert objective(loss, activation).mean_loss(logits, y) == pytest.approx(expected.item())


@pytest.mark.parametrize(
    ("loss", "reference", "options"),
    [
        ("poisson", "mean_poisson_deviance", {}),
        ("tweedie", "mean_tweedie_deviance", {"power": 1.5}),
        ({"type": "tweedie", "power": 1.9}, "mean_tweedie_deviance", {"power": 1.9}),
        ("quantile", "mean_pinball_loss", {"alpha": 0.5}),
        ({"type": "quantile", "quantile": 0.9}, "mean_pinball_loss", {"alpha": 0.9}),
    ],
)
def test_value_matches_scikit_learn(loss, reference, options):
    metrics, rng = pytest.importorskip("sklearn.metrics"), np.random.default_rng(0)
    logits, y, weights = 2 * rng.normal(size=30), rng.poisson(1, 30) * 1.7, rng.random(30)
    weights /= weights.mean()
    expected = getattr(metrics, reference)(y, np.exp(logits), sample_weight=weights, **options)
    ours = objective(loss, "exp", 1).mean_loss(logits[:, None], y, weights)
    assert ours == pytest.approx(expected)


def test_the_poisson_gradient_is_twice_pytorchs():
    torch, rng = pytest.importorskip("torch"), np.random.default_rng(0)
    logits, y = rng.normal(size=(3, 7)), rng.poisson(2, (3, 7)) * 1.0
    theirs, grad = torch.tensor(logits, requires_grad=True), np.empty_like(logits)
    torch.nn.functional.poisson_nll_loss(theirs, torch.tensor(y)).backward()
    objective("poisson", "exp").bind(logits.copy(), grad)(y.T, None)
    np.testing.assert_allclose(grad, 2 * theirs.grad.numpy())


@pytest.mark.parametrize("activation", ["exp", "softplus"])
@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_deviances_stay_finite_for_huge_logits(loss, activation):
    logits = np.array([[1e4, -1e4, 1e4, -1e4]], np.float32)
    y, grad = np.array([[0], [0], [50], [50]], np.float32), np.empty_like(logits)
    assert np.isfinite(objective(loss, activation, 1).bind(logits, grad)(y, None))
    assert np.isfinite(grad).all()


def test_label_smoothing_matches_pytorch():
    torch = pytest.importorskip("torch")
    logits, y = np.random.default_rng(0).normal(size=(4, 3)), np.array([0, 2, 1, 1])
    ours = objective("crossentropy", "softmax")
    expected = torch.nn.functional.cross_entropy(
        torch.tensor(logits), torch.tensor(y), label_smoothing=0.2
    )
    assert ours.mean_loss(logits, ours.targets(y, 0.2)) == pytest.approx(expected.item())


def test_cross_entropies_are_exact_for_huge_logits():
    logits = np.array([[1e4, -1e4]], np.float32)
    softmax, sigmoid = (
        objective("crossentropy", "softmax", 2),
        objective("bincrossentropy", "sigmoid", 2),
    )
    assert softmax.mean_loss(logits, np.array([1])) == 2e4
    assert softmax.mean_loss(logits, np.array([0])) == 0
    assert sigmoid.mean_loss(logits, np.array([[0.0, 1.0]])) == 1e4


def test_flat_targets_do_not_broadcast_against_one_output():
    y = np.array([1.0, 2.0, 3.0])
    assert objective("mse", "none", 1).mean_loss(y[:, None] + 1, y) == pytest.approx(1)


@pytest.mark.parametrize("activation", ["none", "sigmoid", "tanh", "softmax"])
def test_probabilities_sum_to_one_and_keep_the_order(activation):
    logits = np.random.default_rng(0).normal(size=(50, 3))
    shares = objective("mse", activation).probabilities(logits)
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert (shares >= 0).all()
    assert (shares.argmax(axis=1) == logits.argmax(axis=1)).all()
