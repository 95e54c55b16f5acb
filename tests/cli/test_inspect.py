import json

import pytest
import yaml

from nncli.cli import layer_tables, output, tables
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
DEEP = ["--layers", "16,32,10", "--set", "model.layers.0.repeat=30", "--quick"]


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
    assert "will probably not learn" in printed.err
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
    assert cli("inspect-init", path, "--fix").out == path.read_text("utf-8")


def test_fix_of_flags_prints_a_config(cli):
    fixed = yaml.safe_load(cli("inspect-init", *DEEP, "--weights", "he", "--fix").out)
    assert fixed["model"]["init"]["weights"] == "auto"
    assert fixed["model"]["layers"][0]["repeat"] == 30


def test_a_set_path_is_rebased_to_the_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    new, _ = edited("data: {path: a.csv, target: y}\n", tmp_path / "sub", ["data.path=b.csv"])
    assert yaml.safe_load(new)["data"]["path"] == "../b.csv"


def test_write_refuses_set(cli, write_config):
    path = write_config(BROKEN)
    result = cli("inspect-init", "--fix", "--write", "--set", "training.epochs=1")
    assert (result.status, path.read_text("utf-8")) == (2, BROKEN)
    assert "--set" in result.err


@pytest.mark.parametrize(
    "method",
    [
        " # A\n        # B\n        type: normal # C\n        std: 1 # D",
        " {type: normal, # A\n # B\n # C\n        std: 1} # D",
    ],
)
def test_comments_inside_a_replaced_value_stay(tmp_path, method):
    text = f"model:\n  layers:\n    - units: 4\n      weights:{method}\n"
    new, has_comments = edited(text, tmp_path, ["model.layers.0.weights=auto"])
    assert has_comments
    assert new.endswith("4\n      # A\n      # B\n      # C\n      weights: auto # D\n")


@pytest.mark.parametrize("output", [" 3", "", " {}"])
def test_comments_stay_beside_a_shorthand_that_is_spelled_out(tmp_path, output):
    settings = [f"model.{key}=auto" for key in ("output.weights", "init.weights", "init.biases")]
    new, _ = edited(f"model: # note\n  output:{output}\n", tmp_path, settings)
    assert "# note" in new
    assert yaml.safe_load(new)["model"]["output"]["weights"] == "auto"


def test_json_stays_json(cli, write_config):
    model = {"layers": [{"units": 16, "weights": "zeros"}], "output": {"weights": "zeros"}}
    config = {"data": {"builtin": "blobs"}, "model": model, "training": {"optimizer": {"lr": 1e-8}}}
    path = write_config(json.dumps(config, indent=1), "config.json")
    printed = json.loads(cli("inspect-init", path, "--fix", "--set", "seed=3").out)
    assert (printed["seed"], printed["training"]["optimizer"]) == (3, {"lr": "auto"})
    cli("inspect-init", path, "--fix", "--write")
    assert json.loads(path.read_text("utf-8"))["model"]["layers"] == [
        {"units": 16, "weights": "auto"}
    ]


def test_trained_weights_are_not_put_down_to_a_method(cli, write_config):
    config = {"data": {"builtin": "blobs"}, "model": {"layers": [{"units": 8}]}}
    cli("train", write_config(config), "--set", "training.epochs=1", "--out", "run")
    arguments = ["inspect-init", "--set", "model.weights_from=run"]
    report = cli(*arguments, "--json").json
    drawn = [layer[part] for layer in report["layers"] for part in ("weights", "biases")]
    assert {(each["init"], each["expected_std"]) for each in drawn} == {("trained", None)}
    assert [phrase.split()[0] for phrase in report["auto"]] == ["lr"]
    assert "weights_from" in cli(*arguments, "--compare", "he,one").err


def test_it_says_only_what_applies(cli):
    flags = ["--layers", "4,8,1", "--biases", "constant", "--set", "training.epochs=0"]
    text = " ".join(cli("inspect-init", *flags).out.split())
    assert "auto chose: weights he_normal, xavier_uniform; lr" in text
    assert "only the start is judged" in text
    assert "singular value " in text


def test_sparklines_share_an_axis(capfd):
    grid = tables.table("", "shape")
    bells = [{"min": -end, "max": end, "histogram": [1, 2, 5, 9, 5, 2, 1]} for end in (1e-3, 1)]
    for bell in bells:
        grid.add_row("x", layer_tables.sparklines(bells)(bell))
    output.show(grid)
    first, second = capfd.readouterr().out.splitlines()[-2:]
    assert first.index("█") == second.index("█")
    assert first.split() == ["x", "█"] and len(second.split()[1]) == 7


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
        (["--compare", "he", "--check"], "--check"),
        (["--activation", "rleu"], "--activation: unknown name 'rleu'. Did you mean 'relu'?"),
        (["--biases", "zero"], "--biases: unknown"),
        (["--plot", "a.txt"], ".png"),
        (["a.yaml", "--layers", "4,4"], "--set"),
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
    assert "<svg" in (tmp_path / "a.svg").read_text("utf-8")
    for name in ("b.png", "run/curves.png"):
        assert (tmp_path / name).read_bytes().startswith(b"\x89PNG")
    assert cli("plot", "run", "--out", "b.png").status == 2


def test_curves_name_the_members_and_the_kept_epoch(cli, configs, tmp_path):
    pytest.importorskip("matplotlib")
    settings = ["--set", "training.epochs=2", "--set", "model.ensemble=2"]
    run = cli("train", configs / "classifier.yaml", *settings, "--json").json
    cli("plot", run["run"], "--out", "a.svg")
    drawn = (tmp_path / "a.svg").read_text("utf-8")
    assert "2 members" in drawn
    assert f"kept: epoch {run['best_epoch']} of member 0" in drawn


def test_it_says_how_much_it_rehearsed(cli, configs):
    path = configs / "classifier.yaml"
    report = cli("inspect-init", path, "--json").json
    assert (
        0 < report["rehearsal"]["steps"] <= report["rehearsal"]["of"] == report["training"]["steps"]
    )
    assert "Rehearsed" in cli("inspect-init", path).out
    assert cli("inspect-init", path, "--quick", "--json").json["rehearsal"] is None


def test_flags_change_a_config(cli, write_config):
    layers = [8, {"units": 8, "activation": "none", "weights": "zeros"}]
    path = write_config({"data": {"builtin": "blobs"}, "model": {"layers": layers}})
    flags = ["--weights", "orthogonal", "--activation", "tanh", "--quick"]
    described = cli("inspect-init", path, *flags, "--json").json["layers"]
    assert {layer["weights"]["init"] for layer in described} == {"orthogonal"}
    assert [layer["activation"] for layer in described] == ["tanh", "none", "softmax"]
    assert "--activation" in cli("inspect-init", path, *flags, "--fix", "--write").err
