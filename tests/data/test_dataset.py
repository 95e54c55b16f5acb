import gzip
import hashlib
import pickle
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pydantic import ValidationError

from nncli.data.arrays.builtins import Builtin
from nncli.data.config import DataConfig
from nncli.data.dataset import load_dataset, read_source
from nncli.data.encoding.schema import Encoding
from nncli.data.fingerprint import fingerprint_of
from nncli.errors import DataError


@pytest.fixture
def npz(tmp_path):
    def npz(**arrays):
        np.savez(tmp_path / "data.npz", **arrays)
        return tmp_path / "data.npz"

    return npz


@pytest.fixture
def idx(write):
    """A folder of 6000 training and 10 test images, and the training pixels."""
    pixels = np.random.default_rng(0).integers(0, np.arange(784) % 256 + 1, (6010, 784), np.uint8)
    for part, images in (("train", pixels[:6000]), ("t10k", pixels[6000:])):
        count = len(images).to_bytes(4)
        write(
            b"\0\0\10\3" + count + (28).to_bytes(4) * 2 + images.tobytes(),
            f"idx/{part}-images-idx3-ubyte",
        )
        labels = b"\0\0\10\1" + count + (images[:, 200] % 3).tobytes()
        path = write(gzip.compress(labels), f"idx/{part}-labels-idx1-ubyte.gz")
    return path.parent, pixels[:6000]


@pytest.mark.parametrize("name", Builtin.members())
def test_every_builtin_loads_and_repeats_from_its_resolved_config(load, whole, name):
    dataset = load(builtin=name)
    assert (dataset.validation is None) == dataset.config.builtin.truth_table
    assert DataConfig.model_validate(dataset.config.plain()) == dataset.config
    assert Encoding.model_validate(dataset.encoding.plain()) == dataset.encoding
    again = load_dataset(dataset.config, 0, auto_preprocess="robust")
    assert_array_equal(whole(again.train)[0], whole(dataset.train)[0])


def test_xor_is_its_truth_table(load, whole):
    x, y = whole(load(builtin="xor", preprocess="none").train)
    assert (x.tolist(), y.tolist()) == ([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])


@pytest.mark.parametrize(
    "keys",
    [{"validation": "1.5"}, {"validation": "nan"}, {"test": "true"}, {"test": "0.8"},
     {"path": "a.csv"}, {"separator": "ab"}, {"encoding": "klingon"}, {"time": "t", "folds": "3"}],
)  # fmt: skip
def test_bad_configs_are_refused(keys):
    with pytest.raises(ValidationError):
        DataConfig.model_validate({"builtin": "blobs"} | keys)


def test_images_are_centred_and_share_one_spread(load, whole, idx):
    folder, pixels = idx
    dataset = load(path=folder, validation=0)
    assert (dataset.config.preprocess, len(dataset.test)) == ("pixels", 10)
    expected = (pixels - pixels.mean(axis=0)) / np.sqrt(pixels.var(axis=0).mean())
    x, y = whole(dataset.train)
    assert_allclose(x, expected, atol=0.15)
    assert_array_equal(y, pixels[:, 200] % 3)
    assert len(pickle.dumps(dataset)) < 1.2 * pixels.size
    rebuilt = load(path=folder, validation=0, task="reconstruction")
    assert_allclose(whole(rebuilt.train)[1], pixels / 255, atol=1e-7)


def test_robust_scaling_follows_its_formula(load, whole, npz):
    x = np.random.default_rng(0).standard_cauchy((101, 3))
    low, median, high = np.quantile(x, [0.25, 0.5, 0.75], axis=0)
    z = (x - median) / (high - low)
    dataset = load(npz(x=x, y=x[:, 0]), validation=0, options={"auto_preprocess": "robust"})
    assert_allclose(whole(dataset.train)[0], z / np.sqrt(1 + (z / 3) ** 2), atol=1e-6)


def test_an_unscaled_target_and_its_summary(load, npz):
    dataset = load(
        npz(x=np.arange(4.0), y=[0.1, 0.2, 0.3, 0.8]),
        validation=0,
        options={"scale_target": "none"},
    )
    assert dataset.target_range == (0.1, 0.8)
    assert_allclose(dataset.target_mean, [0.35])


@pytest.mark.parametrize(
    ("y", "task", "classes"),
    [
        (np.tile([10, 9, -1], 10), "classification", ("-1", "9", "10")),
        (np.tile(["b", "a"], 15), "classification", ("a", "b")),
        (np.tile(np.eye(2), (15, 1)), "classification", ("0", "1")),
        (np.tile([[1, 1], [0, 1]], (15, 1)), "multilabel", ()),
        (np.append(np.arange(29) / 3, np.nan), "regression", ()),
    ],
)
def test_the_task_of_arrays(load, npz, y, task, classes):
    encoding = load(npz(x=np.arange(120.0).reshape(30, 2, 2), y=y)).encoding
    assert (encoding.task, encoding.classes, encoding.layout.columns) == (task, classes, 4)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": [1]}, "no array named x"),
        ({"x": [1, 2]}, "no targets"),
        ({"x": [1, 2], "y": [1]}, "for each row"),
        ({"x": np.array([{}, {}]), "y": [1, 2]}, "Python objects"),
        ({"x": np.zeros((0, 2)), "y": []}, "no rows"),
    ],
)
def test_bad_arrays_are_refused(load, npz, arrays, message):
    with pytest.raises(DataError, match=message):
        load(npz(**arrays))


def test_the_positive_class_is_the_rarer_unless_named(load):
    table = {"a": np.arange(40) / 3, "y": ["no", "yes", "yes", "yes"] * 10}
    assert load(table).config.positive == "no"
    assert load(table, positive="YES").encoding.positive == 1
    with pytest.raises(DataError, match=r"data\.positive"):
        load(table, positive="maybe")


def test_weights_have_a_mean_of_one_and_are_no_feature(load):
    table = {"a": [1.5, 2, 3], "w": [2, 4, 6], "y": [0, 1, 0]}
    (block,) = load(table, weight="w", validation=0).train.blocks()
    assert (block.weight.tolist(), block.x.shape) == ([0.5, 1, 1.5], (3, 1))
    with pytest.raises(DataError, match="line 3: the weight"):
        load(table | {"w": [1, -1, 1]}, weight="w")


def test_a_source_is_read_once_and_an_encoding_is_reused(load, write, whole, people):
    dataset = load(people, test=0.2)
    source = pickle.loads(pickle.dumps(read_source(dataset.config)))
    for options in ({"source": source}, {"encoding": dataset.encoding}):
        again = load_dataset(dataset.config, 0, **options)
        assert_array_equal(whole(again.test)[0], whole(dataset.test)[0])
    tuned = load(people | {"y": np.arange(60) / 7}, seed=1, options={"encoding": dataset.encoding})
    assert (tuned.encoding.task, tuned.encoding.scaling) == ("regression", dataset.encoding.scaling)


def test_a_fingerprint_is_the_files_sha256(write):
    assert fingerprint_of(write("a,y\n")) == hashlib.sha256(b"a,y\n").hexdigest()


@pytest.mark.parametrize(
    "damage",
    [{"classes": ["a"]}, {"positive": 2}, {"columns": []}, {"target_scale": [1]},
     {"scaling": {"fill": [0], "center": [0], "scale": [1]}}],
)  # fmt: skip
def test_a_damaged_encoding_is_refused(load, people, damage):
    with pytest.raises(ValidationError, match="disagree"):
        Encoding.model_validate(load(people).encoding.plain() | damage)


@pytest.mark.parametrize("kind", ["npy", "parquet", "csv"])
@pytest.mark.parametrize("stream", [False, True])
def test_blocks_hold_every_row_once_and_mix_a_sorted_file(
    load, tmp_path, monkeypatch, kind, stream
):
    monkeypatch.setattr("nncli.data.parts._BLOCK_CELLS", 2000)
    monkeypatch.setattr("nncli.data.parts._DISK_BLOCK_CELLS", 8000)
    n = np.arange(6000)
    np.save(tmp_path / "x.npy", np.column_stack([n + 0.5, n % 7]))
    np.save(tmp_path / "y.npy", n // 3000)
    frame = pl.DataFrame({"a": n + 0.5, "b": (n % 7).astype(str), "y": n // 3000})
    frame.write_parquet(tmp_path / "x.parquet")
    frame.write_csv(tmp_path / "x.csv")
    dataset = load(tmp_path / f"x.{kind}", stream=stream, preprocess="none")
    *full, last = dataset.train.blocks(32, np.random.default_rng(0))
    assert all(len(block.x) % 32 == 0 and 0.4 < block.y.mean() < 0.6 for block in full)
    blocks = [*full, last, *dataset.validation.blocks()]
    rows = np.concatenate([np.column_stack([block.x, block.y]) for block in blocks])
    assert_array_equal(rows[np.argsort(rows[:, 0])], np.column_stack([n + 0.5, n % 7, n // 3000]))
    assert abs(len(dataset.validation) - 1200) < 5
    sample = dataset.validation.sample(100, np.random.default_rng(0)).x[:, 0]
    assert len(set(sample) & set(rows[len(dataset.train) :, 0])) == 100


def test_data_too_large_for_memory_goes_to_disk_and_is_cleaned_up(
    load, people, tmp_path, monkeypatch
):
    monkeypatch.setattr("nncli.data.tables.source.exceeds_memory", lambda size: True)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    dataset = load(people)
    assert dataset.config.stream is True
    assert list(tmp_path.glob("nncli-*"))
    del dataset
    assert not list(tmp_path.glob("nncli-*"))


def test_arrays_need_no_table_library():
    code = "import sys, nncli.data.dataset, nncli.data.inputs\n"
    code += "print({'polars', 'bs4'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
