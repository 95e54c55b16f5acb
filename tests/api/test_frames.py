import pickle
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from safetensors.numpy import load_file

import nncli
from nncli.data.frame import Frame
from nncli.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:This network", "ignore:.*(training file|refit)")

CONFIG = {
    "data": {"target": "kind", "test": 0.2},
    "model": {"layers": [{"units": 8}]},
    "training": {"epochs": 3},
}


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    gaps = rng.random(120) < 0.1
    columns = {
        7: rng.normal(size=120),
        "colour": pd.Categorical(rng.choice(["red", "blue", None], 120)),
        "count": pd.Series(rng.integers(0, 50, 120), dtype="Int64").mask(gaps),
        "member": pd.Series(rng.random(120) < 0.5, dtype="boolean").mask(gaps[::-1]),
        "city": pd.Series(rng.choice(["Oslo", "Rome"], 120), dtype="string"),
        "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 400, 120), "D"),
        "kind": rng.choice(["a", "b"], 120),
    }
    return pd.DataFrame(columns).set_axis(rng.permutation(120) + 1000)


def weights(run):
    return {name: t.tolist() for name, t in load_file(run.path / "model.safetensors").items()}


def from_file(path):
    return nncli.train(CONFIG, path.with_suffix(""), settings={"data.path": path})


def test_a_pandas_frame_gives_the_model_of_its_file(frame, tmp_path):
    frame.to_csv(tmp_path / "rows.csv", index=False)
    run, other = nncli.train(CONFIG, tmp_path / "a", data=frame), from_file(tmp_path / "rows.csv")
    assert run.features == ("7", "colour", "count", "member", "city", "seen")
    assert weights(run) == weights(other)
    assert run.evaluate()["metrics"] == other.evaluate()["metrics"]
    assert list(run.held_out(keep="city")["city"]) == list(other.held_out(keep="city")["city"])
    assert run.evaluate(tmp_path / "rows.csv")["part"] == "test"


def test_a_polars_frame_takes_the_place_of_the_configs_file(tmp_path):
    rng = np.random.default_rng(0)
    rows = pl.DataFrame(
        {
            "day": [date(2024, 1, 1) + timedelta(day) for day in range(90)],
            "size": pl.Series(rng.choice(["S", "L"], 90), dtype=pl.Enum(["S", "L"])),
            "kind": rng.random(90) < 0.4,
        }
    )
    rows.write_parquet(tmp_path / "rows.parquet")
    run = nncli.train(CONFIG, tmp_path / "a", data=rows.lazy(), settings={"data.path": "gone.csv"})
    assert weights(run) == weights(from_file(tmp_path / "rows.parquet"))


def test_later_commands_work_or_say_what_they_need(frame, cli):
    run = nncli.train(CONFIG, "run", data=frame)
    frame.to_csv("rows.csv", index=False)
    for command in ("predict", "evaluate", "explain", "drift"):
        assert cli(command, "run", "rows.csv").status == 0
    for command in (["evaluate", "run"], ["predict", "run"], ["train", "run/config.yaml"]):
        result = cli(*command)
        assert result.status == 2 and "came from a data frame" in result.err
    assert cli("train", "run/config.yaml", "--set", "data.path=rows.csv", "--out", "b").status == 0
    assert weights(nncli.load("b")) == weights(run)


def test_resuming_needs_the_same_rows(frame, tmp_path):
    nncli.train(CONFIG, tmp_path, data=frame)
    longer = {"settings": {"training.epochs": 5}, "resume": True}
    with pytest.raises(InputError, match="have changed"):
        nncli.train(CONFIG, tmp_path, data=frame.assign(city=frame["city"][::-1].array), **longer)
    assert len(nncli.train(CONFIG, tmp_path, data=frame.copy(), **longer).history()) == 5


def test_an_index_is_a_column_if_it_has_a_name(frame, tmp_path):
    dated = frame.set_index("seen")
    assert "seen" in nncli.train(CONFIG, tmp_path / "a", data=dated).features
    run = nncli.train(CONFIG, tmp_path / "b", data=dated.rename_axis(None))
    assert "Left out the index of dates" in run.notes[0]


@pytest.mark.parametrize("dtype", [bool, "boolean", object])
def test_a_boolean_target_gives_booleans(frame, tmp_path, dtype):
    nncli.train(CONFIG, tmp_path, data=frame.assign(kind=(frame["kind"] == "a").astype(dtype)))
    model = nncli.load(tmp_path)
    assert model.predict(frame).dtype == bool and model.classes.tolist() == [False, True]


def test_a_category_of_numbers_is_no_amount(frame, tmp_path):
    shop = pd.Categorical(np.random.default_rng(0).integers(100, 105, 120))
    rows = frame.assign(shop=shop, grade=shop.as_ordered(), floor=shop, unused=shop)
    settings = {"data.types": {"floor": "number"}, "data.ignore": ["unused"]}
    found = nncli.train(CONFIG, tmp_path, data=rows, settings=settings).drift(rows)["columns"]
    assert [each["type"] for each in found[-3:]] == ["category", "number", "number"]


def test_workers_are_not_sent_the_frame(frame):
    assert len(pickle.dumps(Frame.of(frame))) < 100


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (np.ones((5, 2)), "pandas or polars data frame"),
        (pd.DataFrame({"size": [1.0, 2.0]}), "no column 'kind'"),
        (pd.DataFrame({"size": [], "kind": []}), "no rows"),
    ],
)
def test_unusable_data_is_refused_and_nothing_is_written(data, words, tmp_path):
    with pytest.raises(InputError, match=words):
        nncli.train(CONFIG, tmp_path / "run", data=data)
    assert not list(tmp_path.iterdir())


def test_pillow_images_and_lists_of_files_are_rows(tmp_path):
    from PIL import Image

    pixels = np.random.default_rng(0).integers(0, 256, (30, 6, 6, 3), np.uint8)
    files = [
        tmp_path / ("new" if at > 25 else f"photos/{at % 2}") / f"{at}.png" for at in range(30)
    ]
    for file, each in zip(files, pixels, strict=True):
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(each).resize((12, 12) if file.parent.name == "new" else (6, 6)).save(file)
    run = nncli.train(CONFIG | {"data": {"path": tmp_path / "photos"}}, tmp_path / "run")
    files, y = files[26:], [0, 1, 1, 0]
    images = [Image.open(file) for file in files]
    shares = run.probabilities(files)
    np.testing.assert_array_equal(run.probabilities(images), shares)
    np.testing.assert_allclose(run.probabilities(images[0]), shares[:1], rtol=1e-5)
    for rows in (files, images):
        loss = run.evaluate(rows, y)["metrics"]["log_loss"]
        assert loss == pytest.approx(-np.log(shares[range(4), y]).mean(), rel=1e-5)
