"""ONNX Runtime, fed raw columns, against `predict`."""

import json
import sys
import unicodedata

import numpy as np
import polars as pl
import pytest
from networks import example_layer

import nncli
from nncli.data.encoding.scalers import SCALERS
from nncli.model.file import load_model, save_model
from nncli.model.onnx.model import to_onnx
from nncli.nn.activations import Activation
from nncli.nn.layers import Layer

onnx = pytest.importorskip("onnx")
ort = pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ROWS = 240
SMALL = {"layers": [{"units": 8}]}
OPTIONS = {
    "residual": {"layers": [{"units": 8, "activation": "tanh"}]},
    "leaky_relu": {"slope": 0.3},
    "elu": {"alpha": 0.5},
    "batchnorm": {"eps": 0.1, "activation": "tanh"},
    "layernorm": {"eps": 0.1, "activation": "tanh"},
}


def table(seed=0):
    rng = np.random.default_rng(seed)
    size = rng.normal(size=ROWS)
    seconds = rng.integers(-(10**8), 10**9, ROWS) * 1000
    return pl.DataFrame(
        {
            "size": pl.Series(np.where(rng.random(ROWS) < 0.1, np.nan, size), nan_to_null=True),
            "huge": 1e9 + rng.integers(0, 4, ROWS) + 0.5,
            "when": pl.Series(seconds).cast(pl.Datetime("ms")),
            "colour": rng.choice(["red", "dark blue", "Grün", ""], ROWS),
            "town": [f"town {n}" for n in rng.integers(0, 30, ROWS)],
            "member": rng.choice(["yes", "no"], ROWS),
            "kind": np.array(["007", "b", "c"])[np.digitize(size + rng.normal(size=ROWS), [-1, 1])],
            "flag": (size > rng.normal(size=ROWS)).astype(int),
            "mark": rng.integers(0, 2, ROWS),
            "price": 1e9 + 50 * size + 30 * rng.normal(size=ROWS),
            "cost": rng.normal(size=ROWS),
        }
    )


TARGETS = {"kind", "flag", "mark", "price", "cost"}


def trained(folder, frame, target="kind", model=SMALL, data=None, **training):
    """A model file whose weights are all away from their start, so that each one counts."""
    frame.write_csv(folder / "rows.csv")
    ignored = sorted((TARGETS & set(frame.columns)) - set(np.atleast_1d(target)))
    data = {"path": folder / "rows.csv", "target": target, "ignore": ignored, **(data or {})}
    return stirred(folder, {"data": data, "model": model, "training": {"epochs": 1, **training}})


def stirred(folder, config):
    path = nncli.train(config, folder / "run", force=True).path / "model.safetensors"
    model = load_model(path)
    for member in model.members:
        member.parameters += np.random.default_rng(1).normal(0, 0.05, member.parameters.size)
    save_model(model, path)
    return path


def feed(frame, model):
    def cells(column):
        if column.is_coded:
            return frame[column.name].cast(pl.String).fill_null("").to_numpy()
        if column.type == "date":
            return (frame[column.name].dt.epoch("ms") / 1000).to_numpy()
        return frame[column.name].cast(pl.Float64).to_numpy()

    return [cells(column) for column in model.encoding.columns] or [frame.astype(np.float64)]


def assert_agrees(path, rows, threshold=None):
    model, ours = load_model(path), nncli.load(path)
    exported = to_onnx(model, threshold)
    onnx.checker.check_model(exported, full_check=True)
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = ort.InferenceSession(exported.SerializeToString(), options)
    names = [each.name for each in session.get_inputs()]
    inputs = dict(zip(names, feed(rows, model), strict=True))
    prediction, *shares = session.run(None, inputs)
    expected = ours.predict(rows, threshold=threshold)
    assert prediction.shape == expected.shape
    if shares:
        np.testing.assert_allclose(shares[0], ours.probabilities(rows), rtol=0, atol=1e-4)
        assert prediction.astype(str).tolist() == expected.astype(str).tolist()
    else:
        assert np.abs((prediction - expected) / model.encoding.target_scale).max() < 1e-4
    for count in (0, 1):
        few = session.run(["prediction"], {name: x[:count] for name, x in inputs.items()})
        assert few[0].shape == (count, *expected.shape[1:])
    return names


def unseen():
    """New rows, with gaps and values that training never had."""
    at = pl.int_range(pl.len())
    return table(1).with_columns(
        pl.when(at % 7 > 0).then("when"),
        pl.when(at % 5 > 0).then("member"),
        pl.when(at % 9 > 0).then("huge").when(at % 2 > 0).then(float("inf")),
        pl.when(at % 6 > 0).then("town").otherwise(pl.lit("a town of many words")),
        pl.when(at % 8 > 0).then("colour").otherwise(pl.lit("violet")),
    )


@pytest.mark.parametrize("shape", [(9, 7), (2, 9, 7), (3, 11)], ids=str)
def test_every_layer_on_images_and_signals(tmp_path, shape):
    conv = {"type": "conv", "channels": 4}
    layers = [
        conv | {"kernel": 4, "activation": "softmax", "biases": "none"},
        {"type": "residual", "layers": [conv | {"channels": 6, "stride": 2}], "activation": "tanh"},
        {"type": "maxpool", "size": 3, "stride": 1, "padding": 1},
        {"type": "avgpool", "size": 3, "stride": 1, "padding": 1},
        *(
            example_layer(name)
            for name in ("batchnorm", "layernorm", "rmsnorm", "scale", "dropout")
        ),
        *(["maxpool"] if shape[0] == 9 else [conv | {"padding": 0}, "global_avgpool"]),
    ]
    x = np.random.default_rng(0).normal(size=(60, *shape))
    x[::7, 0, 0] = np.nan
    model = {"layers": layers}
    if shape == (3, 11):
        x, model = x.reshape(60, -1), model | {"input": shape}
    np.savez(tmp_path / "rows.npz", x=x, y=np.arange(60) % 3)
    config = {"data": {"path": tmp_path / "rows.npz"}, "model": model, "training": {"epochs": 1}}
    assert assert_agrees(stirred(tmp_path, config), x) == ["x"]


@pytest.mark.parametrize("name", [n for n, kind in Layer.members().items() if not kind.needs_shape])
def test_every_layer(tmp_path, name):
    layers = [{"units": 8}, example_layer(name) | OPTIONS.get(name, {})]
    assert_agrees(trained(tmp_path, table(), model={"layers": layers}), unseen())


@pytest.mark.parametrize("name", Activation.members())
def test_every_activation_at_the_input_inside_and_at_the_output(tmp_path, name):
    activation = {"activation": {"type": name, **OPTIONS.get(name, {})}}
    hidden = {"units": 8, "weights": "normal_random", **activation}
    output = {"weights": "xavier", **activation}
    model = {"input": activation, "layers": [hidden], "output": output, "loss": "mse"}
    assert_agrees(trained(tmp_path, table(), model=model), unseen())


@pytest.mark.parametrize("name", [name for name in SCALERS if name != "channels"])
def test_every_scaler_of_tables(tmp_path, name):
    frame = table().drop("huge", "when") if name == "none" else table()
    assert_agrees(trained(tmp_path, frame, data={"preprocess": name}), unseen())


@pytest.mark.parametrize("model", [SMALL, {}], ids=["written", "default"])
@pytest.mark.parametrize("target", ["kind", "flag", ["flag", "mark"], "price", ["price", "cost"]])
def test_every_task_on_a_table(tmp_path, target, model):
    assert_agrees(trained(tmp_path, table(), target, model), unseen())


@pytest.mark.parametrize(
    "model",
    [
        {"ensemble": 3, "calibrate": True},
        {"embeddings": {"numbers": True, "categories": {"above": 3}}, "ensemble": 2},
        {"output": {"activation": "sigmoid"}},
        {"output": {"activation": "none", "units": 1}},
    ],
)
@pytest.mark.parametrize("threshold", [None, 0.4])
def test_two_classes(tmp_path, model, threshold):
    assert_agrees(trained(tmp_path, table(), "flag", SMALL | model), unseen(), threshold)


@pytest.mark.parametrize("features", [["size"], ["colour"]])
def test_a_single_feature(tmp_path, features):
    frame = table().select(*features, "kind")
    assert_agrees(trained(tmp_path, frame, model={}, dtype="float64"), unseen())


@pytest.mark.parametrize("task", ["classification", "reconstruction"])
def test_a_model_of_arrays_takes_one_input(tmp_path, task):
    x = np.random.default_rng(0).integers(0, 256, (60, 4, 5), np.uint8)
    np.savez(tmp_path / "images.npz", x=x, y=np.arange(60) % 3)
    data = {"path": tmp_path / "images.npz", "task": task}
    path = stirred(tmp_path, {"data": data, "model": SMALL, "training": {"epochs": 1}})
    assert assert_agrees(path, x) == ["x"]


def test_dates_whose_time_of_day_barely_varies(tmp_path):
    midnights = pl.col("when").dt.truncate("1d")
    frame = table().with_columns(midnights + pl.duration(seconds=pl.int_range(pl.len()) % 3))
    assert_agrees(trained(tmp_path, frame), frame)


def test_other_spellings_and_missing_markers(tmp_path):
    columns = {
        "word": ["New York", "a", "A", "b", "Grün", "Straße", "日本 m²", ""],
        "code": ["007", "12", "1.5", "-3", "x1", "NA", "9007199254740993", "7e0"],
        "truth": ["True", "False"] * 4,
        "region": ["NA", "EU", "AS", "AF"] * 2,
        "amount": [1.5, 2.5, 3.5, -999] * 2,
    }
    frame = pl.DataFrame({name: cells * 30 for name, cells in columns.items()})
    frame = frame.with_columns(table()["size", "kind"])
    data = {"missing": ["-999", "not known"], "types": {"code": "category"}}
    texts = [cell for cells in columns.values() for cell in map(str, cells)]
    texts += ["7", "7.0", "+12.00", "12,0", "1,5", "1.50", "-3e0", "1e999", "0", "1", "1.0", "yes"]
    texts += ["NO", "y", "n/a", "NULL", "?", "Not Known", "-999", "New", "New York City", "York"]
    texts += ["日本 M2"]
    changes = [
        str,
        str.lower,
        str.upper,
        str.title,
        lambda text: unicodedata.normalize("NFD", text),
    ]
    texts = [change(text) for text in texts for change in changes]
    texts += [f"  {text.replace(' ', '   ')} " for text in texts]
    rows = pl.DataFrame(dict.fromkeys(["word", "code", "truth", "region"], texts))
    rows = rows.with_columns(amount=-999 + pl.int_range(pl.len()) % 2 * 1001, size=0.5)
    assert_agrees(trained(tmp_path, frame, data=data), rows)


def test_odd_column_names(cli, tmp_path):
    odd = ["prediction", "input_prediction", "t0", "probabilities", "Größe (m²)/[b]", "a:0"]
    frame = table().rename(dict(zip(table().columns, odd, strict=False)))
    path = trained(tmp_path, frame)
    names = ["input_input_prediction", odd[1], "t0", "input_probabilities", *odd[4:]]
    assert assert_agrees(path, frame) == names
    result = cli("export", path)
    assert "feed that column as 'input_probabilities'" in result.err
    assert "Größe (m²)/[b]" in result.out


def test_the_command_writes_a_file_once(cli, tmp_path, capfd):
    run = trained(tmp_path, table()).parent
    report = cli("export", run, "--out", "m.onnx", "--json").json
    assert report["inputs"][2:4] == [
        {"name": "when", "type": "float64", "shape": ["N"]},
        {"name": "colour", "type": "string", "shape": ["N"]},
    ]
    assert [each["name"] for each in report["outputs"]] == ["prediction", "probabilities"]
    metadata = ort.InferenceSession("m.onnx").get_modelmeta().custom_metadata_map
    assert not capfd.readouterr().err
    assert json.loads(metadata["classes"]) == report["classes"] == ["007", "b", "c"]
    first = (tmp_path / "m.onnx").read_bytes()
    assert cli("export", run, "--out", "m.onnx").status == 2
    assert cli("export", run, "--out", run / "model.safetensors", "--force").status == 2
    assert cli("export", run, "--out", "m.onnx", "--force").status == 0
    assert (tmp_path / "m.onnx").read_bytes() == first


def test_without_the_extra_it_says_what_to_install(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    result = cli("export", "run")
    assert result.status == 2
    assert "pip install '.[onnx]'" in result.err
