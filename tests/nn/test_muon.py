import numpy as np
import pytest
from networks import experiment

from nncli.nn.optimizers.muon import orthogonaliser
from nncli.training.ensemble import new_trainer


def by_svd(matrix, iterations):
    """The iteration as a polynomial of the singular values."""
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    values = values / np.sum(values**4) ** 0.25
    for _ in range(iterations):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    return left * values @ right


@pytest.mark.parametrize("size", [1e-9, 1, 1e20])
@pytest.mark.parametrize("iterations", [2, 3])
@pytest.mark.parametrize("shape", [(7, 12), (12, 7), (9, 9), (1, 4)], ids=str)
def test_orthogonalising_matches_the_svd_at_any_scale(shape, iterations, size):
    original = np.random.default_rng(0).normal(size=shape) * size
    matrix = original.astype(np.float32)
    orthogonaliser(matrix, iterations)()
    np.testing.assert_allclose(matrix, by_svd(original, iterations), atol=1e-4)


def test_a_gradient_of_zero_stays_zero():
    matrix = np.zeros((3, 5), np.float32)
    orthogonaliser(matrix, 3)()
    assert not matrix.any()


def test_hidden_weights_follow_the_formula_and_the_rest_follows_adamw():
    layers = ["scale", {"units": 20}, {"units": 6, "lr_scale": 0.5}]
    shared = {"betas": [0.8, 0.9], "weight_decay": 0.3}
    muon, adamw = (
        new_trainer(experiment(layers=layers, optimizer=shared | own, dtype="float64"))
        for own in ({"type": "muon", "gain": 4}, {"type": "adamw"})
    )
    adamw.network.values[...] = muon.network.values
    hidden = {"layers.1": 1.0, "layers.2": 0.5}
    expected = {name: muon.network.tensors()[f"{name}.weight"].copy() for name in hidden}
    velocity, rng = dict.fromkeys(hidden, 0), np.random.default_rng(0)
    for step in range(1, 4):
        gradients = rng.normal(size=muon.network.gradients.shape)
        named = muon.network.with_values(gradients).tensors()
        for name, lr_scale in hidden.items():
            gradient = named[f"{name}.weight"]
            velocity[name] = 0.8 * velocity[name] + gradient
            direction = by_svd(gradient + 0.8 * velocity[name], 3)
            direction *= 4 * max(1, gradient.shape[0] / gradient.shape[1]) ** 0.5
            expected[name] -= 0.01 * lr_scale * (direction + 0.3 * expected[name])
        for trainer in (muon, adamw):
            trainer.network.gradients[...] = gradients
            trainer.updater.step(step, 0.01)
    wanted = adamw.network.tensors() | {f"{name}.weight": w for name, w in expected.items()}
    for name, tensor in muon.network.tensors().items():
        np.testing.assert_allclose(tensor, wanted[name], atol=1e-9, err_msg=name)
