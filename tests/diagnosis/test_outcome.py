import json
from pathlib import Path

import numpy as np
import pytest

BLOBS = {"builtin": {"type": "blobs", "rows": 600, "classes": 5}}


@pytest.fixture
def outcome(cli, write_config):
    def train(data=BLOBS, layers=(32, 32), **training):
        config = {
            "data": data,
            "model": {"layers": [*layers]},
            "training": {"epochs": 15} | training,
        }
        result = cli("train", write_config(config), "--out", "run", "--json")
        found = result.json["outcome"]
        assert found == json.loads(Path("run/run.json").read_bytes())["outcome"]
        assert all(each["message"] in result.err for each in found["findings"])
        assert not (found["learnt"] and "will probably not learn" in result.err)
        return found["learnt"], [each["kind"] for each in found["findings"]]

    return train


def test_a_sound_run_says_nothing(outcome):
    assert outcome() == (True, [])


@pytest.mark.parametrize(
    ("cause", "settings"),
    [
        ("weight_decay", {"optimizer": {"type": "sgd", "lr": 0.05, "weight_decay": 5}}),
        ("clipping", {"optimizer": {"type": "sgd", "lr": 0.05}, "clip_norm": 1e-5}),
        ("momentum", {"layers": [8] * 4, "optimizer": {"lr": 5, "betas": [0.999, 0.999]}}),
        ("rate_too_low", {"optimizer": {"lr": 1e-8}}),
        ("dead_units", {"layers": [{"units": 9, "biases": {"type": "constant", "value": -50}}]}),
    ],
)
def test_a_failure_is_given_its_cause(outcome, cause, settings):
    learnt, kinds = outcome(**settings)
    assert not learnt and kinds[0] == "not_learnt" and cause in kinds


def test_memorised_noise_is_not_learning(outcome):
    rng = np.random.default_rng(0)
    np.savez("noise.npz", x=rng.normal(size=(200, 50)), y=rng.integers(2, size=200))
    data = {"path": "noise.npz", "validation": 0, "test": 0.3}
    assert outcome(data, epochs=40) == (False, ["not_learnt", "memorised"])


def test_a_rare_class_that_is_ranked_well_is_learnt(outcome):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 1))
    np.savez("rare.npz", x=x, y=(rng.random(4000) < 0.1 * (x[:, 0] > 0.5)) * 1)
    assert outcome({"path": "rare.npz"}, [{"units": 8, "activation": "tanh"}]) == (
        True,
        ["constant"],
    )


def test_a_collapse_is_told_although_an_earlier_epoch_is_kept(outcome):
    warming = {"type": "constant", "warmup": 0.99}
    learnt, kinds = outcome(layers=[8] * 4, optimizer={"lr": 0.7}, schedule=warming, epochs=60)
    assert learnt and kinds[0] == "collapse"


def test_a_straight_line_through_spirals_is_blamed_on_the_layers(outcome):
    assert outcome({"builtin": "spirals"}, []) == (False, ["not_learnt", "unsuited_layers"])
