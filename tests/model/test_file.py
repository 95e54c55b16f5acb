import contextlib
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from nncli.config.loading import config_from
from nncli.errors import InputError, ModelFileError
from nncli.model.file import load_model
from nncli.workflows import predict
from nncli.workflows.train import TrainRequest, train

ROWS = {"size": [1.0, None], "colour": ["red", "blue"]}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    rows = [f"{n / 7},{['red', 'green'][n % 2]},{'abc'[n % 3]}" for n in range(60)]
    (folder / "rows.csv").write_text("\n".join(["size,colour,kind", *rows]))
    layers = [{"units": 4}, {"type": "residual", "layers": ["batchnorm"]}]
    data = {"path": folder / "rows.csv", "target": "kind"}
    config = config_from({"data": data, "model": {"layers": layers}, "training": {"epochs": 1}})
    train(TrainRequest(config, out=folder))
    return folder / "model.safetensors"


def header_of(path):
    with safe_open(path, "numpy") as file:
        return json.loads(file.metadata()["nncli"])


def rewritten(original, header, tensors=None):
    path = original.with_name("edited.safetensors")
    save_file(tensors or load_file(original), path, {"nncli": json.dumps(header)})
    return path


def test_a_newer_format_says_to_upgrade(original):
    with pytest.raises(ModelFileError, match=r"newer format 9.*Upgrade"):
        load_model(rewritten(original, header_of(original) | {"format": 9}))


def test_a_foreign_file_is_refused_and_runs_no_code(cli):
    class Trap:
        def __reduce__(self):
            return open, ("sprung", "w")

    Path("pickled").write_bytes(pickle.dumps(Trap()))
    save_file({"weight": np.ones(3, np.float32)}, "other")
    for name, reason in (("pickled", "is no model file"), ("other", "not nncli's")):
        result = cli("predict", name, "rows.csv")
        assert result.status == 2 and reason in result.err
    assert not Path("sprung").exists()


def test_stated_sizes_are_checked_before_they_are_allocated(original):
    header = header_of(original)
    header["crc32"] = None
    header["architecture"]["layers"][0]["units"] = 10**9
    with pytest.raises(ModelFileError, match=r"its layers have [\d,]{14,} numbers"):
        load_model(rewritten(original, header))


def test_edited_weights_open_once_the_checksum_is_waived(original):
    header, tensors = header_of(original), load_file(original)
    tensors["output.bias"] += 1
    with pytest.raises(ModelFileError, match="checksum"):
        load_model(rewritten(original, header, tensors))
    header["crc32"] = None
    found = load_model(rewritten(original, header, tensors)).members[0].tensors()
    assert np.array_equal(found["output.bias"], tensors["output.bias"])
    tensors["output.bias"][0] = np.nan
    with pytest.raises(ModelFileError, match="not finite"):
        load_model(rewritten(original, header, tensors))


@given(st.data())
def test_any_cut_or_changed_byte_is_noticed(original, data):
    raw = original.read_bytes()
    place = data.draw(st.integers(0, len(raw) - 1))
    flipped = raw[:place] + bytes([raw[place] ^ data.draw(st.integers(1, 255))]) + raw[place + 1 :]
    path = original.with_name("broken.safetensors")
    path.write_bytes(data.draw(st.sampled_from([raw[:place], flipped])))
    with pytest.raises(ModelFileError, match="broken"):
        load_model(path)


def places(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list) and key != "histogram":
            yield from places(child)


@settings(max_examples=400)
@given(st.data())
def test_any_header_gives_predictions_or_a_clear_error(original, data):
    header = header_of(original)
    header["crc32"] = None
    options = list(places(header))
    node, key = options[data.draw(st.integers(0, len(options) - 1))]
    values = [None, 0, -1, 2, 10**12, 1e308, "", "auto", "softmax", [], [[]], {}, {"type": "zeros"}]
    node[key] = data.draw(st.sampled_from(values))
    with contextlib.suppress(InputError):
        model = load_model(rewritten(original, header))
        assert len(model.layers()) == 2
        ((_, prediction, _),) = predict.predictions(model, ROWS, lambda warning: None)
        assert len(prediction) == 2


@pytest.mark.parametrize("task", ["regression", "reconstruction"])
def test_the_header_does_not_grow_with_the_features(tmp_path, task):
    x = np.random.default_rng(0).normal(5, 2, (6, 150, 150)).astype(np.float32)
    np.savez(tmp_path / "rows.npz", x=x, y=np.arange(6) / 7)
    data = {"path": tmp_path / "rows.npz", "task": task, "validation": 0}
    config = config_from({"data": data, "model": {"layers": [1]}, "training": {"epochs": 0}})
    train(TrainRequest(config, out=tmp_path / "run"))
    path = tmp_path / "run" / "model.safetensors"
    assert len(json.dumps(header_of(path))) < 10_000
    encoding = load_model(path).encoding
    np.testing.assert_allclose(encoding.scaling.center, x.mean(axis=0).ravel(), rtol=1e-5)
    assert len(encoding.targets) == (1 if task == "regression" else 150 * 150)
