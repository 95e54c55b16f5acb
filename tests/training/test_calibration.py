import numpy as np
import pytest
from networks import experiment

from nncli.model.model import Model
from nncli.training.finishing import finish


def model_with_slope(tmp_path, x, y, slope, members=1, **data):
    """A model whose logit for class 1 is slope·x, and its data."""
    np.savez(tmp_path / "rows.npz", x=x[:, None], y=y)
    data = {"path": tmp_path / "rows.npz", "preprocess": "none", **data}
    model = {"output": {"units": 1, "activation": "sigmoid"}, "calibrate": True}
    planned = experiment(data, layers=[], model=model)
    networks = [planned.new_network().with_values(np.array([slope, 0])) for _ in range(members)]
    return Model(planned.dataset.encoding, networks), planned.dataset


@pytest.mark.parametrize("members", [1, 5])
@pytest.mark.parametrize("slope", [0.5, 6.0])
def test_the_true_odds_are_recovered(tmp_path, slope, members):
    rng = np.random.default_rng(0)
    x = rng.normal(size=20_000)
    y = (rng.random(len(x)) < 1 / (1 + np.exp(-2 * x))).astype(int)
    model, dataset = model_with_slope(tmp_path, x, y, slope, members)
    assert finish(model, dataset)["temperature"] == pytest.approx(slope / 2, rel=0.07)
    assert model.logits(np.ones((1, 1), np.float32)).item() == pytest.approx(2, rel=0.07)


def test_a_few_right_answers_do_not_make_it_certain(tmp_path):
    x = np.linspace(1, 1.01, 50) * np.tile([-1, 1], 25)
    model, dataset = model_with_slope(tmp_path, x, (x > 0).astype(int), 3.0)
    finish(model, dataset)
    sure = model.answer(model.logits(np.ones((1, 1), np.float32))).probabilities[0, 1]
    assert sure == pytest.approx(1 - 0.5 / (len(dataset.validation) + 1), abs=0.005)
