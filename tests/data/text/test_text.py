"""Columns of text and of names, from the file to a prediction."""

import uuid

import numpy as np
import polars as pl
import pytest

import nncli
from nncli.data.config import DataConfig
from nncli.data.dataset import load_dataset, read_source
from nncli.data.inputs import read_inputs
from nncli.data.text.tokens import LONGEST_CELL
from nncli.model.file import load_model
from nncli.model.onnx.model import to_onnx

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SCRIPTS = {
    "latin": ("abcdefghéöß", " "),
    "arabic": ("ابتثجحخدذرز", " "),
    "chinese": ("".join(map(chr, range(0x4E00, 0x4F00))), ""),
    "thai": ("".join(map(chr, range(0xE01, 0xE2F))), ""),
    "emoji": ("".join(map(chr, range(0x1F600, 0x1F640))), ""),
}
SMALL = {"model": {"layers": [{"units": 8}]}, "training": {"epochs": 30, "batch_size": 32}}


def reviews(rows=600, script="latin", length=10, seed=0):
    """One word of each text tells its class."""
    (letters, space), rng = SCRIPTS[script], np.random.default_rng(0)
    words = np.array(["".join(rng.choice(list(letters), 5 if space else 3)) for _ in range(300)])
    rng = np.random.default_rng(seed)
    y, chosen = rng.integers(2, size=rows), rng.integers(8, 300, (rows, length))
    chosen[np.arange(rows), rng.integers(length, size=rows)] = 4 * y + rng.integers(4, size=rows)
    return pl.DataFrame({"body": [space.join(row) for row in words[chosen]], "y": y})


def config(folder, frame, name="a.csv", **keys):
    frame.write_csv(folder / name)
    return {"path": str(folder / name), "target": "y"} | keys


def load(folder, frame, **keys):
    return load_dataset(DataConfig.model_validate(config(folder, frame, **keys)), 0)


def linear_fit(data):
    """The validation R² of least squares on the encoded rows."""
    (x, y, _), (new_x, new_y, _) = (next(part.blocks()) for part in (data.train, data.validation))
    weights = np.linalg.lstsq(np.c_[x, np.ones(len(x))], y.astype(float))[0]
    return 1 - np.square(np.c_[new_x, np.ones(len(new_x))] @ weights - new_y).mean() / new_y.var()


@pytest.mark.parametrize("script", SCRIPTS)
def test_any_script_is_learnt(tmp_path, script):
    assert linear_fit(load(tmp_path, reviews(script=script))) > 0.7


def test_one_word_counts_among_a_hundred(tmp_path):
    assert linear_fit(load(tmp_path, reviews(800, length=100))) > 0.7


def test_text_is_found_beside_a_far_stronger_number(tmp_path):
    frame = reviews().with_columns(x=np.random.default_rng(1).integers(10, size=600))
    data = load(tmp_path, frame.with_columns(y=pl.col("y") + 1.5 * pl.col("x")))
    assert linear_fit(data) > 0.994  # the number alone gives 0.987


def test_useless_text_gives_no_numbers_and_leaks_nothing_if_insisted_on(tmp_path):
    frame = reviews().with_columns(pl.col("y").shuffle(0), x=np.arange(600) % 7)
    data = load(tmp_path, frame)
    assert data.encoding.layout.flags == 0 and "tells nothing" in data.notes[-1]
    x, y, _ = next(load(tmp_path, frame, types={"body": "text"}).train.blocks())
    assert x.shape[1] > 10
    assert max(abs(np.corrcoef(column, y)[0, 1]) for column in x.T[:-1]) < 0.2


@pytest.mark.parametrize("stream", [False, True])
def test_a_score_has_not_seen_its_groups_targets(tmp_path, stream):
    patient = np.arange(600) // 4
    y = np.random.default_rng(1).normal(size=150)[patient]
    notes = reviews(150, length=20)["body"].gather(patient) + " " + reviews(length=2)["body"]
    frame = pl.DataFrame({"body": notes, "y": y, "patient_id": patient, "x": np.arange(600) % 7})
    assert load(tmp_path, frame, stream=stream).encoding.layout.flags == 0
    data = load(tmp_path, frame, types={"body": "text"}, stream=stream)
    x, y, _ = next(data.train.blocks())
    assert np.corrcoef(x[:, -3], y[:, 0])[0, 1] < 0.3
    again = load_dataset(data.config, 0, encoding=data.encoding)
    assert np.array_equal(next(again.train.blocks()).x, x)
    # What the words really tell is still learnt.
    assert linear_fit(load(tmp_path, reviews().with_columns(patient_id=patient // 5 + 7))) > 0.7


@pytest.mark.parametrize("stream", [False, True])
def test_sentences_that_repeat_are_text_and_stay_together(tmp_path, stream):
    frame = reviews(200, length=20).with_columns(pl.col("y").shuffle(0))[np.arange(600) % 200]
    data = load(tmp_path, frame.with_columns(x=np.arange(600) / 7), stream=stream)
    assert data.encoding.columns[0].type == "text"
    trained, held_out = (np.flatnonzero(part.marks()) for part in data.parts().values())
    assert not set(trained % 200) & set(held_out % 200)


def test_predict_does_without_text_that_is_not_used(cli, tmp_path):
    frame = reviews(300).with_columns(
        useless=reviews(300, seed=1)["body"],
        gaps=pl.when(pl.int_range(300) % 3 > 0).then(reviews(300, seed=2)["body"]),
        kind=pl.Series(["a", "b"] * 150),
    )
    frame = frame.select("useless", pl.exclude("useless"))
    nncli.train({"data": config(tmp_path, frame), **SMALL}, tmp_path / "run")
    run = nncli.load(tmp_path / "run")
    for rows in (frame.drop("useless"), frame.with_columns(useless=pl.lit(""))):
        assert np.array_equal(run.probabilities(rows), run.probabilities(frame))
    assert not len(run.predict(frame.drop("useless")[:0]))
    for needed in ("body", "gaps"):  # whether a text is blank may matter
        path = config(tmp_path, frame.drop(needed), "b.csv")["path"]
        assert f"no column '{needed}'" in cli("predict", "run", path).err
    session = pytest.importorskip("onnxruntime").InferenceSession(
        to_onnx(load_model(tmp_path / "run" / "model.safetensors")).SerializeToString()
    )
    inputs = {column.name: column.fill_null("").to_numpy() for column in frame.drop("y")}
    (found,) = session.run(["probabilities"], inputs)
    np.testing.assert_allclose(found, run.probabilities(frame), atol=1e-5)


def test_a_word_that_gives_the_target_away_is_named(cli, tmp_path):
    frame = reviews(200).with_columns(x=np.arange(200) % 7)
    assert not load(tmp_path, frame).leaks
    frame = frame.with_columns(pl.col("body") + pl.col("y").replace_strict({0: "", 1: " Refunded"}))
    (leak,) = cli("new", config(tmp_path, frame)["path"], "--target", "y", "--json").json["leaks"]
    assert "the word 'refunded'" in leak and "ignore" not in (tmp_path / "config.yaml").read_text()


def test_held_out_rows_shape_nothing(tmp_path):
    def columns(seed):
        held_out = config(tmp_path, reviews(100, seed=seed), "b.csv")["path"]
        return load(tmp_path, reviews(), validation=held_out).encoding.columns

    assert columns(1) == columns(2)


def test_keys_and_addresses_are_ids_and_names_are_text(tmp_path):
    keys = [uuid.UUID(bytes=np.random.default_rng(n).bytes(16)) for n in range(200)]
    frame = reviews(200).with_columns(
        a=pl.Series([str(key) for key in keys]),
        b=pl.Series([f"{key.hex[:6]}@mail.example" for key in keys]),
        c=pl.Series([f"https://shop.example/item/{key.hex}{key.hex}" for key in keys]),
        d=pl.col("body")
        .str.replace_all(" ", "")
        .str.replace_all("[^a-c]", "X")
        .str.strip_chars("X"),
        e=pl.Series([f"Order #{n}" for n in range(200)]),
        f=pl.Series([f"+1 ({key.int % 900}) 555 {key.int % 9973}" for key in keys]),
        g=pl.Series([f"{n} " for n in range(200)]) + pl.col("body").str.head(5) + " Street",
    )
    source = read_source(DataConfig.model_validate(config(tmp_path, frame)))
    types = {profile.name: profile.type for profile in source.profiles}
    assert [types[name] for name in "abcdefg"] == ["id", "id", "id", "text", "id", "id", "text"]


def test_streamed_rows_and_later_rows_are_encoded_alike(tmp_path):
    frame = reviews(300)
    data = load(tmp_path, frame, stream=True, validation=0)
    (chunk,) = read_inputs(data.encoding, frame, labelled=False, warn=print)
    assert np.array_equal(np.vstack([block.x for block in data.train.blocks()]), chunk.x)
    assert data.encoding.origins == (0,) * chunk.x.shape[1]


def test_a_misspelt_name_gets_its_level(tmp_path):
    rng = np.random.default_rng(0)
    names = np.array(["".join(rng.choice(list("abcdefghijklmnop"), 9)) + " 1" for _ in range(60)])
    chosen = np.arange(600) % 60
    y = rng.normal(size=60)[chosen] + rng.normal(0, 0.1, 600)
    encoding = load(tmp_path, pl.DataFrame({"town": names[chosen], "y": y, "x": y % 1e-3})).encoding

    def codes(change, warn=print):
        rows = {"town": list(map(change, names)), "x": [0] * 60}
        (chunk,) = read_inputs(encoding, rows, labelled=False, warn=warn)
        return chunk.x[:, -1].tolist()

    assert codes(str) == codes(lambda n: n[1:]) == codes(lambda n: n[:4] + "z" + n[5:].upper())
    assert codes(str) == codes(lambda n: n[:2] + n[3] + n[2] + n[4:]) == codes(lambda n: n + "x")
    assert set(codes(lambda n: n[:-1] + "2", (said := []).append)) == {60}
    assert "Read 60 values by spelling alone" in said[0]


@pytest.mark.parametrize("types", [{}, {"body": "text"}])
def test_a_stock_phrase_counts_among_free_remarks(tmp_path, types):
    is_stock = np.arange(600) % 4 == 0
    remarks = np.where(is_stock, "no worry", reviews()["body"])
    remarks[[1, 2]] = "zebediah"
    frame = pl.DataFrame({"body": remarks.tolist(), "y": is_stock, "x": np.arange(600) / 7})
    data = load(tmp_path, frame, types=types)
    assert linear_fit(data) > 0.8 and "zebediah" not in data.encoding.columns[0].levels


@pytest.mark.parametrize("odd", [[], ["shop"], ["kiosk 1", "kiosk 2"]])
def test_names_that_hardly_differ_give_small_numbers(tmp_path, odd):
    rng, names = np.random.default_rng(0), np.array([f"shop {n}" for n in range(40)] + odd)
    chosen = np.arange(800) % len(names)
    y = rng.normal(size=len(names))[chosen] + rng.normal(0, 0.1, 800)
    encoding = load(tmp_path, pl.DataFrame({"name": names[chosen], "y": y})).encoding
    rows = {"name": [*names, "", "sho", "kiosk shop"]}
    (chunk,) = read_inputs(encoding, rows, labelled=False, warn=print)
    assert np.abs(chunk.x[:, :-1]).max(initial=0) < 20


def test_many_classes(tmp_path):
    y = np.arange(900) % 60
    names = pl.Series([f"{chr(0x4E00 + n)} " for n in y])
    data = load(tmp_path, reviews(900, length=3).select(body=names + pl.col("body"), y=names))
    (x, y, _), (new_x, new_y, _) = (next(part.blocks()) for part in (data.train, data.validation))
    assert np.mean((new_x @ np.linalg.lstsq(x, np.eye(60)[y])[0]).argmax(axis=1) == new_y) > 0.9


def test_text_can_be_turned_off(tmp_path):
    data = load(tmp_path, reviews(100).with_columns(x=np.arange(100) % 7), text=False)
    assert data.encoding.features == ("x",) and "Left out as free text: 'body'." in data.notes


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    frame = pl.concat([reviews(200, script) for script in SCRIPTS])
    frame = frame.with_columns(
        pl.when(pl.int_range(1000) % 50 > 0).then(pl.col("body")),
        long=reviews(1000, length=60)["body"] + " " + frame["body"],
        name=(frame["y"] * (np.arange(1000) % 3 > 0)).replace_strict({0: "Inn ", 1: "Shop 1"})
        + reviews(1000, length=9)["body"].str.head(2),
    )
    frame[1, "body"] = "call zebediah on 5550199"
    nncli.train({"data": config(folder, frame, types={"long": "text"}), **SMALL}, folder / "run")
    return folder / "run", frame


def test_onnx_runtime_agrees(run, capfd):
    onnx, ort = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    model, frame = load_model(run[0] / "model.safetensors"), run[1][::9].drop("y").fill_null("")
    assert all(column.text.width for column in model.encoding.columns)
    assert model.encoding.columns[2].type == "category"
    odd = [
        "",
        "  ",
        "N/A",
        "?!",
        "\u0301",
        "ﷺ ½ 한국어",
        "a\nb\xa0c\u200bd",
        frame["body"][1].upper(),
    ]
    names = model.encoding.columns[2].levels[:6]
    odd += [
        name[:at] + new + name[at + 1 :] for name in names for at in (0, 3, 99) for new in ("", "z")
    ]
    odd.append("ab " * (LONGEST_CELL // 3) + frame["long"][0])
    frame = pl.concat([frame, pl.DataFrame(dict.fromkeys(frame.columns, odd))])
    onnx.checker.check_model(exported := to_onnx(model), full_check=True)
    session = ort.InferenceSession(exported.SerializeToString())
    for rows in (frame, frame[:1].select(pl.all().str.head(0)), frame[:0]):
        (found,) = session.run(["probabilities"], {c.name: c.to_numpy() for c in rows})
        np.testing.assert_allclose(found, nncli.load(run[0]).probabilities(rows), atol=1e-5)
    assert not capfd.readouterr().err


def test_the_model_holds_no_rare_words(run):
    stored = (run[0] / "model.safetensors").read_bytes()
    assert not any(word in stored for word in (b"zebediah", b"5550199", run[1]["body"][2].encode()))
    assert "z" not in load_model(run[0] / "model.safetensors").encoding.columns[0].text.alphabet


def test_trained_rows_are_known_by_their_text(tmp_path):
    frame = reviews(300)
    nncli.train({"data": config(tmp_path, frame, validation=0), **SMALL}, tmp_path / "run")
    both = config(tmp_path, pl.concat([frame[:100], reviews(50, seed=5)]), "b.csv")["path"]
    data = config(tmp_path, frame, validation=both)
    (said,) = load_dataset(DataConfig.model_validate(data), 0).left_out
    assert "Left out 100 of the 150" in said
    tuned = {"data": {"path": both, "validation": 0}, "training": {"epochs": 1}}
    nncli.train(tuned | {"model": {"weights_from": str(tmp_path / "run")}}, tmp_path / "tuned")
    new = reviews(100, seed=6)
    assert (
        np.mean(nncli.load(tmp_path / "tuned").predict(new).astype(int) == new["y"].to_numpy())
        > 0.85
    )
