import csv
import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml
from safetensors.numpy import load_file

QUICK = ("--set", "training.epochs=3")


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture
def flowers(tmp_path, write_config):
    """A config for a table with numbers, a category and gaps."""
    rng = np.random.default_rng(0)
    lines = ["length,soil,kind"]
    for kind in rng.integers(2, size=200):
        length = "" if rng.random() < 0.05 else f"{rng.normal(2 * kind):.3f}"
        lines.append(f"{length},{rng.choice(['clay', 'sand'])},{['[red]iris', 'rose'][kind]}")
    (tmp_path / "flowers.csv").write_text("\n".join(lines))
    data = {"path": "flowers.csv", "target": "kind", "test": 0.2}
    return write_config({"data": data, "model": {"layers": [{"units": 8}]}})


def test_the_report_and_the_run_folder(cli, configs):
    result = cli("train", configs / "classifier.yaml", "--json")
    report, run = result.json, Path(result.json["run"])
    assert result.status == 0 and run.parent == Path("runs") and "\x1b" not in result.err
    assert report["rows"] == {"train": 800, "validation": 200, "test": 0}
    assert report["metrics"]["validation"]["accuracy"] > 0.9
    assert report["baseline"]["validation"]["accuracy"] == pytest.approx(1 / 3, abs=0.01)
    tensors = load_file(run / "model.safetensors")
    assert {name: tensor.shape for name, tensor in tensors.items()} == {
        "layers.0.weight": (32, 8),
        "layers.0.bias": (32,),
        "layers.1.weight": (16, 32),
        "layers.1.bias": (16,),
        "output.weight": (3, 16),
        "output.bias": (3,),
    }
    for layer in report["layers"]:
        assert layer["weights"]["std"] == pytest.approx(tensors[f"{layer['name']}.weight"].std())
    history = table((run / "history.csv").read_text())
    losses = [float(row["validation_loss"]) for row in history]
    assert len(history) == report["epochs"] == 50
    assert np.argmin(losses) + 1 == report["best_epoch"]
    assert min(losses) == pytest.approx(report["metrics"]["validation"]["loss"])
    assert json.loads((run / "run.json").read_text())["status"] == "finished"


@pytest.mark.parametrize(
    ("name", "check"),
    [
        ("xor", "train.accuracy==1"),
        ("autoencoder", "train.accuracy==1"),
        ("spirals", "accuracy>=0.97"),
        ("regression", "r2>=0.97"),
        ("zeros", "accuracy<0.4"),
    ],
)
def test_the_examples_do_what_they_say(cli, configs, name, check):
    result = cli("train", configs / f"{name}.yaml", "--require", check)
    assert result.status == 0, result.err
    assert ("Warning" in result.err) == (name == "zeros")
    assert max(map(len, result.out.splitlines())) <= 80


def test_a_failing_start_is_announced_and_then_trained_as_asked(cli, configs):
    result = cli("train", configs / "zeros.yaml", "--json")
    assert result.status == 0 and "will probably not learn" in result.err
    assert (result.json["verdict"], result.json["epochs"]) == ("failing", 20)


def test_the_saved_config_has_no_auto_and_repeats_the_run(cli, flowers):
    cli("train", flowers, "--out", "deep/down/first")
    text = Path("deep/down/first/config.yaml").read_text()
    assert yaml.safe_load(text)["data"]["path"] == "../../../flowers.csv"
    assert "auto" not in text
    cli("train", "deep/down/first/config.yaml", "--out", "second")
    first, second = (
        Path(run, "model.safetensors").read_bytes() for run in ("deep/down/first", "second")
    )
    assert first == second and str(Path.cwd()).encode() not in first


def test_predictions_follow_from_the_stored_tensors(cli, write_config):
    x = np.random.default_rng(0).normal(size=(50, 3))
    np.savez("rows.npz", x=x, y=x[:, :2] * 3)
    model = {"layers": [{"units": 4, "activation": "tanh"}, "dropout", {"units": 5}]}
    cli(
        "train",
        write_config({"data": {"path": "rows.npz", "preprocess": "none"}, "model": model}),
        "--out",
        "run",
        *QUICK,
    )
    tensors = load_file("run/model.safetensors")
    for name, activation in (
        ("layers.0", np.tanh),
        ("layers.2", lambda z: z.clip(0)),
        ("output", np.array),
    ):
        x = activation(x @ tensors[f"{name}.weight"].T + tensors[f"{name}.bias"])
    rows = table(cli("predict", "run", "rows.npz").out)
    np.testing.assert_allclose([[float(v) for v in row.values()] for row in rows], x, atol=1e-5)


def test_evaluate_agrees_with_train_however_the_rows_are_named(cli, flowers):
    trained = cli("train", flowers, "--out", "run", "--json").json
    Path("again.csv").write_text(Path("flowers.csv").read_text().replace(",", ";"), newline="\r\n")
    Path("alone.safetensors").write_bytes(Path("run/model.safetensors").read_bytes())
    for arguments in (
        ["run"],
        ["run", "flowers.csv"],
        ["alone.safetensors", "flowers.csv"],
        ["run", "again.csv"],
    ):
        report = cli("evaluate", *arguments, "--json").json
        assert (report["part"], report["rows"]) == ("test", trained["rows"]["test"])
        assert report["metrics"] == pytest.approx(trained["metrics"]["test"])
    assert "[red]iris" in cli("evaluate", "run").out


@pytest.mark.parametrize("threshold", [[], ["--threshold", "0.9"]])
def test_evaluate_agrees_with_predict(cli, flowers, threshold):
    cli("train", flowers, "--out", "run")
    other = pl.read_csv("flowers.csv").drop_nulls().with_columns(pl.col("length") + 1e-4)
    other.write_csv("other.csv")
    rows = table(cli("predict", "run", "other.csv", "--keep", "kind", *threshold).out)
    report = cli("evaluate", "run", "other.csv", "--json", *threshold).json
    assert report["metrics"]["accuracy"] == np.mean([r["kind"] == r["prediction"] for r in rows])
    for row in rows:
        is_positive = float(row[f"probability_{report['positive']}"]) >= (0.9 if threshold else 0.5)
        assert (row["prediction"] == report["positive"]) == is_positive


def test_a_bare_evaluate_refuses_changed_data(cli, flowers):
    cli("train", flowers, "--out", "run", *QUICK)
    with Path("flowers.csv").open("a") as file:
        file.write("\n1.5,clay,rose")
    result = cli("evaluate", "run")
    assert result.status == 2 and "data has changed" in result.err


def test_an_output_that_cannot_go_negative_learns_large_targets(cli, write_config):
    x = np.random.default_rng(0).random((300, 2))
    np.savez("rows.npz", x=x, y=1e5 * (1 + x[:, 0]))
    model = {"layers": [8], "output": {"activation": "softplus"}}
    config = write_config({"data": {"path": "rows.npz"}, "model": model})
    assert cli("train", config, "--require", "r2>0.9").status == 0


def test_a_multilabel_task_learns(cli, write_config):
    x = np.random.default_rng(0).normal(size=(400, 3))
    np.savez("rows.npz", x=x, y=(x[:, :2] > 0).astype(int))
    config = write_config(
        {"data": {"path": "rows.npz", "task": "multilabel"}, "model": {"layers": [{"units": 16}]}}
    )
    assert cli("train", config, "--require", "exact_match>0.85").status == 0


@pytest.mark.parametrize(
    ("check", "status", "message"),
    [
        ("accuracy >= 0.1", 0, "on the test rows"),
        ("validation.accuracy>=0.1", 0, "also chose the epoch"),
        ("accuracy>1", 1, "Not met"),
        ("acuracy>=0.9", 2, "Did you mean 'accuracy'?"),
        ("tets.accuracy>=0.9", 2, "Did you mean 'test'?"),
        ("accuracy>=90", 2, "at most 1"),
        ("accuracy", 2, "in quotes"),
        ("r2>0", 2, "classification has no r2"),
    ],
)
def test_require(cli, flowers, check, status, message):
    result = cli("train", flowers, "--out", "run", "--require", check, *QUICK)
    assert (result.status, Path("run").exists()) == (status, status < 2)
    assert message in result.err


def test_require_never_falls_back_on_training_rows(cli, configs):
    result = cli("train", configs / "xor.yaml", "--require", "accuracy>=0.9")
    assert result.status == 2 and "'train.accuracy>=0.9'" in result.err


def test_an_undefined_metric_is_null_and_fails_require(cli, flowers):
    cli("train", flowers, "--out", "run", *QUICK)
    Path("roses.csv").write_text("length,soil,kind\n1,clay,rose\n2,sand,rose\n")
    result = cli("evaluate", "run", "roses.csv", "--json", "--require", "roc_auc>=0")
    assert result.status == 1 and result.json["metrics"]["roc_auc"] is None


def test_zero_epochs_save_the_untrained_network(cli, configs):
    report = cli("train", configs / "classifier.yaml", "--set", "training.epochs=0", "--json").json
    assert (report["epochs"], report["best_epoch"]) == (0, 0)
    assert [layer["moved"] for layer in report["layers"]] == [0, 0, 0]


def test_divergence_names_epoch_layer_and_cure_and_keeps_a_model(cli, configs):
    too_fast = "training.optimizer={type: sgd, lr: 50}"
    result = cli("train", configs / "regression.yaml", "--set", too_fast, "--out", "run", "--json")
    assert result.status == 1 and result.json["error"]["kind"] == "diverged"
    for part in ("epoch 1", "the layer layers.", "optimizer.lr=0.01", "last good model"):
        assert part in result.json["error"]["message"] and part in result.err
    scored = cli("evaluate", "run", "--json", "--require", "rmse>0")
    assert scored.status == 1 and scored.json["metrics"]["rmse"] > 0


def test_an_ensemble_is_validated_by_the_member_that_did_not_see_the_rows(cli, flowers):
    single = cli("train", flowers, "--json").json
    report = cli("train", flowers, "--set", "model.ensemble=3", "--out", "run", "--json").json
    assert report["metrics"]["validation"] == single["metrics"]["validation"]
    assert report["metrics"]["test"] != single["metrics"]["test"]
    assert "members.2.output.bias" in load_file("run/model.safetensors")
    assert {row["member"] for row in table(Path("run/history.csv").read_text())} == {"0", "1", "2"}


def test_cross_validation_does_not_flatter_a_network_that_memorises(cli, write_config):
    rng = np.random.default_rng(0)
    np.savez("noise.npz", x=rng.normal(size=(200, 30)), y=rng.integers(2, size=200))
    data = {"path": "noise.npz", "folds": 4, "validation": 0}
    config = {
        "data": data,
        "model": {"layers": [{"units": 64}]},
        "training": {"optimizer": {"lr": 0.01}, "epochs": 30},
    }
    report = cli("train", write_config(config), "--json").json
    folds = [fold["accuracy"] for fold in report["cross_validation"]["folds"]]
    assert report["metrics"]["train"]["accuracy"] == 1 and len(folds) == 4
    assert report["cross_validation"]["mean"]["accuracy"] == pytest.approx(np.mean(folds))
    assert np.mean(folds) < 0.62


def test_folds_and_members_side_by_side_give_the_same_run(cli, flowers):
    both = (
        "train",
        flowers,
        "--set",
        "data.folds=2",
        "--set",
        "model.ensemble=2",
        "--json",
        *QUICK,
    )
    alone, together = cli(*both, "--out", "a").json, cli(*both, "--out", "b", "--jobs", 2).json
    assert alone["cross_validation"] == together["cross_validation"]
    assert Path("a/model.safetensors").read_bytes() == Path("b/model.safetensors").read_bytes()


def test_weights_from_starts_where_a_run_ended(cli, flowers, write_config):
    first = cli("train", flowers, "--out", "first", "--json").json
    config = yaml.safe_load(flowers.read_text()) | {"model": {"weights_from": "first"}}
    tuned = write_config(config | {"training": {"epochs": 0}}, "tuned.yaml")
    assert cli("train", tuned, "--json").json["metrics"] == first["metrics"]
    refused = cli("train", tuned, "--set", "model.layers=[{units: 9}]")
    assert refused.status == 2 and "(8, 4) in that model and (9, 4) in this one" in refused.err


def test_weights_from_finds_its_columns_by_name(cli, write_config):
    a, b = np.random.default_rng(0).normal(size=(2, 200))
    for name, columns in (("ab", (a, b)), ("ba", (b, a))):
        np.savetxt(
            name,
            np.c_[*columns, a > b],
            delimiter=",",
            header=f"{name[0]},{name[1]},y",
            comments="",
        )
    config = write_config({"data": {"path": "ab", "target": "y"}, "model": {"layers": [8]}})
    first = cli("train", config, "--out", "first", "--json").json
    swapped = ("data.path=ba", "model.weights_from=first", "training.epochs=0")
    second = cli("train", config, "--json", *(f"--set={each}" for each in swapped)).json
    assert second["metrics"] == first["metrics"]


def test_predict_never_writes_over_what_it_reads(cli, write_config):
    Path("arrays").mkdir()
    np.save("arrays/x.npy", np.eye(9))
    np.save("arrays/y.npy", np.arange(9) / 7)
    cli(
        "train",
        write_config({"data": {"path": "arrays"}, "model": {"layers": []}}),
        "--out",
        "run",
        *QUICK,
    )
    for out in ("arrays/x.npy", "run/model.safetensors"):
        assert "is an input" in cli("predict", "run", "arrays", "--out", out, "--force").err


def test_weights_from_keeps_the_hidden_layers_for_other_classes(cli, configs):
    cli("train", configs / "spirals.yaml", "--out", "two", *QUICK)
    settings = ("data.builtin.classes=3", "model={weights_from: two}", "training.epochs=0")
    cli("train", configs / "spirals.yaml", "--out", "three", *(f"--set={s}" for s in settings))
    two, three = load_file("two/model.safetensors"), load_file("three/model.safetensors")
    assert np.array_equal(two["layers.2.weight"], three["layers.2.weight"])
    assert three["output.weight"].shape == (3, 64)


@pytest.mark.parametrize(
    "arguments",
    [
        ["train", "absent.yaml"],
        ["train"],
        ["train", "--bogus"],
        ["evaluate", "."],
        ["validate", "."],
    ],
    ids=" ".join,
)
def test_bad_input_is_one_json_error_and_exit_2(cli, arguments):
    result = cli(*arguments, "--json")
    assert result.status == 2 and set(result.json["error"]) == {"kind", "message"}
    assert result.json["error"]["message"] in result.err


def test_validate_checks_columns_unless_told_not_to(cli, flowers, configs):
    typo = ("--set", "data.target=knid")
    assert cli("validate", flowers, configs / "xor.yaml").status == 0
    assert "Did you mean 'kind'?" in cli("validate", flowers, *typo).err
    assert cli("validate", flowers, "--set", "data.folds=900").status == 2
    assert cli("validate", flowers, *typo, "--no-data").status == 0
    assert (
        cli("validate", flowers, "--no-data", "--set", "model.layers.0.units=999999999").status == 2
    )


def test_control_characters_in_a_message_are_shown_not_obeyed(cli, write_config):
    result = cli("validate", write_config('"\\e[2J\\x9b": 1'), "--json")
    assert "\\x1b[2J\\x9b" in result.err and result.out.isascii() and "\x1b" not in result.out


@pytest.mark.parametrize(
    ("data", "check"),
    [
        ({"path": "wild/penguins.csv", "target": "species"}, "accuracy>=0.97"),
        (
            {
                "path": "tables/concrete.train.csv.gz",
                "test": "tables/concrete.test.csv.gz",
                "target": "strength",
            },
            "r2>=0.88",
        ),
    ],
)
def test_real_tables(cli, write_config, shared, data, check):
    data = {key: value if key == "target" else str(shared / value) for key, value in data.items()}
    assert (
        cli("train", write_config({"data": data}), "--out", "run", "--require", check).status == 0
    )
    assert cli("evaluate", "run", "--require", check).status == 0
