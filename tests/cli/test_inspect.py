import pytest
import yaml

from nncli.config.editing import edited
from nncli.config.loading import load_config, parse_config

BROKEN = """\
# Très profond
data: {builtin: blobs}
model:
  layers:
    - units: 16   # narrow
      repeat: 12
      weights:
        type: normal
        std: 0.001
    # the last one
    - {units: 16, weights: &method zeros, biases: zeros}
  output: {weights: *method}
training:
  optimizer: {type: sgd, lr: 1e-6}  # cautious
  epochs: 3
"""
DEEP = ["--layers", "16,32,10", "--set", "model.layers.0.repeat=30"]


def test_the_example_has_the_promised_json(cli):
    result = cli("inspect-init", "--json")
    assert "example" in result.err
    layers = result.json["layers"]
    assert (result.json["verdict"], result.json["findings"]) == ("healthy", [])
    assert [layer["shape"] for layer in layers] == [[32, 8], [16, 32], [3, 16]]
    assert layers[0]["weights"]["expected_std"] == pytest.approx((2 / (8 * 32)) ** 0.5)
    assert layers[0]["activations"]["std"] > 0
    assert layers[0]["gradients"]["rms"] > 0


def test_it_describes_the_weights_that_train_starts_from(cli, configs):
    before = cli("inspect-init", configs / "classifier.yaml", "--json").json["layers"]
    cli("train", configs / "classifier.yaml", "--set", "training.epochs=2", "--out", "run")
    after = cli("inspect", "run/model.safetensors", "--json").json["layers"]
    for start, now in zip(before, after, strict=True):
        assert now["initial"]["weights"]["std"] == start["weights"]["std"]
        assert now["moved"] > 0
    assert "moved" in cli("inspect", "run").out


@pytest.mark.parametrize("weights", ["auto", "zeros", "one", "normal_random", "truncated_normal"])
def test_any_start_gives_strict_json_and_unbroken_rows(cli, weights):
    arguments = ["inspect-init", *DEEP, "--weights", weights, "--biases", "uniform_random"]
    assert len(cli(*arguments, "--json").json["layers"]) == 31
    lines = cli(*arguments).out.splitlines()
    assert max(map(len, lines)) <= 80
    rows = [index for index, line in enumerate(lines) if line.startswith("0 ")]
    assert [lines[index + 8].split()[0] for index in rows] == ["output"] * 3


def test_check_exits_1_only_on_failing(cli, configs):
    assert cli("inspect-init", configs / "zeros.yaml").status == 0
    assert cli("inspect-init", configs / "zeros.yaml", "--check").status == 1
    assert cli("inspect-init", "--check").status == 0


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_fix_keeps_comments_and_the_architecture(cli, tmp_path, newline):
    path = tmp_path / "config.yaml"
    path.write_text(BROKEN, "utf-8", newline=newline)
    printed = cli("inspect-init", "--fix")
    assert path.read_text("utf-8") == BROKEN
    assert "will not learn" in printed.err
    assert all(text in printed.out for text in ("# Très", "# narrow", "# the last", "# cautious"))
    before = load_config(path)
    assert cli("inspect-init", "--fix", "--write", "--check").status == 0
    after = load_config(path)
    assert after == parse_config(printed.out, "printed", tmp_path)
    assert [(each.units, each.repeat) for each in after.model.layers] == [(16, 12), (16, 1)]
    assert (after.training.epochs, after.data) == (3, before.data)
    assert cli("train", path, "--require", "accuracy>=0.8").status == 0


def test_fix_leaves_a_healthy_config_alone(cli, configs):
    path = configs / "classifier.yaml"
    assert cli("inspect-init", path, "--fix").out == path.read_text()


def test_fix_of_flags_prints_a_config(cli):
    fixed = yaml.safe_load(cli("inspect-init", *DEEP, "--weights", "he", "--fix").out)
    assert fixed["model"]["init"]["weights"] == "auto"
    assert fixed["model"]["layers"][0]["repeat"] == 30


def test_an_edit_that_an_alias_would_spread_rewrites_the_text(tmp_path):
    text = "model:\n  layers:\n    - &a {units: 4, weights: he}  # note\n    - *a\n"
    new, has_comments = edited(text, tmp_path, ["model.layers.0.weights=auto"])
    layers = yaml.safe_load(new)["model"]["layers"]
    assert layers == [{"units": 4, "weights": "auto"}, {"units": 4, "weights": "he"}]
    assert not has_comments


def test_a_set_path_is_rebased_to_the_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    new, _ = edited("data: {path: a.csv, target: y}\n", tmp_path / "sub", ["data.path=b.csv"])
    assert yaml.safe_load(new)["data"]["path"] == "../b.csv"


def test_compare(cli):
    arguments = ["inspect-init", *DEEP, "--compare", "he,auto,{type: normal, std: 9}"]
    compared = cli(*arguments, "--json").json["comparison"]
    assert [each["verdict"] for each in compared] == ["failing", "healthy", "failing"]
    assert "N(√(2/(n_in·n_out)))" in cli(*arguments).out


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--layers", "8"], "784,256,10"),
        (["--layers", "8,0,3"], "784,256,10"),
        (["--weights", "xavir"], "xavier"),
        (["--compare", "he,xavir"], "xavier"),
        (["--compare", ""], "--compare"),
        (["--write"], "--fix"),
        (["--plot", "a.txt"], ".png"),
        (["a.yaml", "--weights", "he"], "--set"),
    ],
)
def test_bad_input(cli, arguments, named):
    result = cli("inspect-init", *arguments)
    assert result.status == 2
    assert named in result.err


def test_pictures(cli, configs, tmp_path):
    pytest.importorskip("matplotlib")
    cli("train", configs / "zeros.yaml", "--set", "training.epochs=2", "--out", "run")
    assert cli("inspect-init", *DEEP, "--compare", "one,zeros", "--plot", "a.svg").status == 0
    assert cli("inspect", "run", "--plot", "b.png").status == 0
    assert cli("plot", "run").status == 0
    assert "<svg" in (tmp_path / "a.svg").read_text()
    for name in ("b.png", "run/curves.png"):
        assert (tmp_path / name).read_bytes().startswith(b"\x89PNG")
    assert cli("plot", "run", "--out", "b.png").status == 2
