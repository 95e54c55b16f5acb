import shlex
from pathlib import Path

import numpy as np
import pytest


@pytest.mark.parametrize("scale", [0.1, 10])
def test_the_rate_suits_a_quadratic_loss_of_known_curvature(cli, write_config, scale):
    """Gradient descent on a linear model converges only below 2 / the greatest curvature."""
    x = np.random.default_rng(0).normal(0, scale, (200, 3))
    np.savez("rows.npz", x=x, y=x @ [1.0, -2.0, 0.5] / scale)
    config = {
        "data": {"path": "rows.npz", "validation": 0, "preprocess": "none"},
        "model": {"layers": []},
        "training": {"optimizer": "sgd", "batch_size": "full", "schedule": "constant"},
    }
    report = cli("find-lr", write_config(config), "--json").json
    design = np.column_stack([x, np.ones(len(x))])
    limit = 2 / np.linalg.eigvalsh(2 * design.T @ design / len(x)).max()
    assert limit / 100 < report["lr"] < limit
    assert limit < report["curve"][-1]["lr"] < 10 * limit


@pytest.mark.parametrize("settings", [[], ["--set", "model={}", "--set", "training={epochs: 5}"]])
def test_the_suggestion_trains_with_the_optimiser_that_was_tested(cli, configs, settings):
    arguments = [configs / "classifier.yaml", *settings]
    result = cli("find-lr", *arguments, "--steps", 60)
    assert "▲" in result.out
    assert max(map(len, result.out.splitlines())) <= 80
    advice = shlex.split(result.out.rpartition("Suggested:")[2])
    report = cli("train", *arguments, *advice, "--json").json
    assert report["metrics"]["validation"]["accuracy"] > 0.9
    optimizer = result.out.partition(" rises")[0].split()[-1]
    assert f"type: {optimizer}" in Path(report["run"], "config.yaml").read_text()


@pytest.mark.parametrize("weights", ["zeros", "{type: normal, std: 1e30}"])
def test_a_network_that_cannot_learn_gets_no_rate(cli, configs, weights):
    arguments = ["find-lr", configs / "zeros.yaml", "--set", f"model.init.weights={weights}"]
    result = cli(*arguments, "--json")
    assert (result.status, result.json["error"]["kind"]) == (1, "run")
    assert "inspect-init" in cli(*arguments).err


def test_auto_is_kept_where_no_single_rate_matches_its_rates_by_layer(cli, write_config):
    path = write_config("data: {builtin: blobs}\nmodel: {layers: [{units: 16, repeat: 60}]}\n")
    options = ["find-lr", path, "--steps", 30, "--max-lr", 1e-5]
    report = cli(*options, "--json").json
    assert report["lr"] == "auto"
    assert min(report["tried"], key=lambda each: each["loss"])["lr"] == "auto"
    assert "keep `lr: auto`" in cli(*options).out


def test_a_falling_range_is_refused(cli, configs):
    assert cli("find-lr", configs / "xor.yaml", "--min-lr", 1, "--max-lr", 0.1).status == 2


def test_the_picture_is_drawn_and_not_replaced(cli, configs):
    pytest.importorskip("matplotlib")
    arguments = ["find-lr", configs / "xor.yaml", "--plot", "rates.png"]
    assert cli(*arguments).status == 0
    assert Path("rates.png").read_bytes().startswith(b"\x89PNG")
    assert cli(*arguments).status == 2
