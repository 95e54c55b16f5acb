import csv
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from nncli.data.inputs import read_inputs
from nncli.data.spelling import Lookup, spreadsheet_safe
from nncli.data.writing import prediction_frames, write_frames
from nncli.errors import DataError


def written(dataset, path, predict, keep=()):
    file = io.BytesIO()
    chunks = read_inputs(dataset.encoding, path, labelled=False, keep=keep, warn=print)
    write_frames(
        file, prediction_frames(dataset.encoding, ((c, *predict(len(c.x))) for c in chunks))
    )
    return list(csv.reader(io.StringIO(file.getvalue().decode())))


def test_every_kind_of_input_gives_trainings_rows(load, write, whole, reread, people, small_chunks):
    pandas = pytest.importorskip("pandas")
    people["income"][3], people["city"][4] = "NA", "NA"
    dataset = load(path := write(people), validation=0)
    records = [dict(zip(people, row, strict=True)) for row in zip(*people.values(), strict=True)]
    frames = [
        pandas.read_csv(path, parse_dates=["joined"]),
        pl.read_csv(path, try_parse_dates=True),
    ]
    for source in (path, records, *frames):
        x, y, warnings = reread(dataset, source, labelled=True)
        assert_array_equal(x, whole(dataset.train)[0])
        assert_array_equal(y, whole(dataset.train)[1])
        assert not warnings
    assert_array_equal(reread(dataset, [list(records[5].values())[:3]])[0], x[5:6])


def test_a_model_of_arrays_takes_arrays_and_tables(load, reread):
    dataset = load(builtin="xor", preprocess="none")
    for source in (np.array([[0, 1]]), [0, 1], "x2,x1\n1,0\n", "0,1\n", "a,b\n0,1\n"):
        assert reread(dataset, source)[0].tolist() == [[0, 1]]
    with pytest.raises(DataError, match="3 features per row, and the model takes 2"):
        reread(dataset, np.zeros((1, 3)))


def test_scoring_drops_unlabelled_rows_and_refuses_new_classes(load, reread, people):
    dataset = load(people)
    people["y"][:2] = ["", "?"]
    x, y, (warning,) = reread(dataset, people, labelled=True)
    assert (len(x), len(y), "2 rows" in warning) == (58, 58, True)
    people["y"][5] = "cat"
    with pytest.raises(DataError, match="line 7: 'cat' in column 'y'"):
        reread(dataset, people, labelled=True)


def test_predictions_carry_ids_as_spelled_and_stay_text(load, write, small_chunks):
    ids = ["=1+1", *(f"{n:05}" for n in range(99))]
    table = {"id": ids, "prediction": [f"{n}.50" for n in range(100)], "y": ["-1", "@x"] * 50}
    dataset = load(path := write(table))

    def predict(rows):
        return np.arange(rows) % 2, np.full((rows, 2), 0.5, np.float32)

    header, *rows = written(dataset, path, predict, keep=["prediction"])
    assert header == ["id", "input_prediction", "prediction", "probability_-1", "probability_@x"]
    assert rows[:2] == [
        ["'=1+1", "0.50", "-1", "0.5", "0.5"],
        ["00000", "1.50", "'@x", "0.5", "0.5"],
    ]
    assert [row[0] for row in rows[1:]] == ids[1:]
    assert written(dataset, write("id,prediction\n"), predict) == [header[:1] + header[2:]]


def test_several_targets_are_named(load, write):
    dataset = load(path := write({"a": [1.5, 2], "y": [1.5, 2], "z": [3, 4]}), target=["y", "z"])
    rows = written(dataset, path, lambda count: (np.full((count, 2), 1e9 + 0.25), None))
    assert rows[:2] == [["prediction_y", "prediction_z"], ["1000000000.25"] * 2]


@pytest.mark.parametrize(
    ("text", "is_safe"),
    [
        ("-1", True),
        ("+1.5e3", True),
        ("<=50K", True),
        ("-", True),
        ("-1+1", False),
        (" =A1", False),
    ],
)
def test_spreadsheet_safety(text, is_safe):
    assert spreadsheet_safe(text) == (text if is_safe else "'" + text)


def test_levels_that_format_1_spelled_as_bytes_still_match():
    assert list(map(Lookup(["b'no'", "b'yes'"]), ["yes", "no", "maybe"])) == [1, 0, 2]


def test_a_named_index_does_not_shift_the_columns_of_arrays(load, reread, tmp_path):
    x = np.random.default_rng(0).normal(size=(20, 2))
    np.savez(tmp_path / "rows.npz", x=x, y=x[:, 0])
    dataset, index = load(tmp_path / "rows.npz"), pd.Index(map(str, range(20)), name="id")
    assert np.array_equal(reread(dataset, pd.DataFrame(x, index))[0], reread(dataset, x)[0])


def test_a_declared_category_of_many_numbers_is_a_classification(load, write):
    labels = ",".join(map(str, range(30)))
    rows = "".join(f"{n / 7},{n % 30}\n" for n in range(300))
    text = f"@relation r\n@attribute a numeric\n@attribute y {{{labels}}}\n@data\n{rows}"
    assert len(load(write(text, "rows.arff"), target="y").encoding.classes) == 30
