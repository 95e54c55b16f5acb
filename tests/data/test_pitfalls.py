"""Faults that users of other tools have met in reading and splitting data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nncli.errors import DataError


def test_reordered_extra_or_absent_target_columns_give_the_same_input(load, reread, people):
    dataset = load(people)
    shuffled = {"extra": range(60), **{name: people[name] for name in ("joined", "city", "income")}}
    assert_array_equal(reread(dataset, shuffled)[0], reread(dataset, people)[0])


def test_a_missing_feature_is_refused_by_name(load, reread, people):
    dataset = load(people)
    people["cty"] = people.pop("city")
    with pytest.raises(DataError, match=r"no column 'city'.*Did you mean 'cty'"):
        reread(dataset, people)


def test_a_new_category_gets_one_warning_with_a_count(load, reread, people):
    dataset = load(people)
    people["city"][:3] = ["Oslo", "Oslo", "Lima"]
    x, _, (warning,) = reread(dataset, people)
    assert (x[:3, -1] == 3).all()
    assert (x[3:, -1] < 3).all()
    assert "3 values" in warning
    assert "'city'" in warning


def test_case_and_padding_make_one_value(load, reread):
    table = {"a": ["Yes", "yes ", "YES", "Yes", "No"] * 4, "b": list("aAab") * 5, "y": range(20)}
    dataset = load(table, validation=0)
    assert [column.levels for column in dataset.encoding.columns] == [
        ("Yes", "No"),
        ("a", "A", "b"),
    ]
    assert any("'yes '" in note for note in dataset.notes)
    x, _, warnings = reread(dataset, "a,b\n yEs,A\nno,a\n")
    assert x.tolist() == [[0, 1], [1, 0]]
    assert not warnings


@pytest.mark.parametrize("word", ["high", "12 apples", "1.2.3"])
def test_words_among_numbers_at_predict_are_refused_by_name_and_line(load, reread, people, word):
    dataset = load(people)
    people["income"][7] = word
    with pytest.raises(DataError, match=f"line 9: '{word}' in column 'income'"):
        reread(dataset, people)


def test_repeated_rows_stay_on_one_side(load, whole):
    x = np.tile(np.random.default_rng(0).normal(size=50), 4)
    dataset = load({"a": x, "b": x**2, "y": [0, 1] * 100}, test=0.2)
    sides = [
        set(whole(part)[0][:, 0]) for part in (dataset.train, dataset.validation, dataset.test)
    ]
    assert list(map(len, sides)) == [30, 10, 10]


@pytest.mark.parametrize("name", ["id", "patient_id", "CustomerID"])
def test_rows_with_one_id_stay_on_one_side(load, whole, name):
    ids = np.random.default_rng(0).permutation(np.repeat(range(40), 5))
    table = {name: [f"p{n}" for n in ids], "a": ids + np.linspace(0, 0.5, 200), "y": ids % 2}
    dataset = load(table, preprocess="none")
    train, validation = (
        set(whole(p)[0][:, 0].astype(int)) for p in (dataset.train, dataset.validation)
    )
    assert (len(train), len(validation)) == (32, 8)
    assert dataset.encoding.ids == (name,)


@pytest.mark.parametrize(
    ("trained", "later"),
    [(["1", "2", "10"], ["1.0", "2.0", "10.0"]), (["0.0", "1.0"], ["0", "1"]),
     (["bot", "human"], ["Bot", "HUMAN"]), (["007", "042"], ["7", "042"])],
)  # fmt: skip
def test_labels_are_the_same_classes_in_another_spelling(load, reread, trained, later):
    dataset = load({"a": np.arange(30) / 7, "y": trained * (30 // len(trained))})
    assert dataset.encoding.classes == tuple(trained)
    _, y, _ = reread(dataset, {"a": range(len(later)), "y": later}, labelled=True)
    assert y.tolist() == list(range(len(later)))


def test_na_is_a_country_among_codes_and_missing_among_numbers(load):
    table = {
        "country": ["NA", "US", "DE", ""] * 3,
        "a": ["NA", "?", "", 1, 2, 6] * 2,
        "y": range(12),
    }
    encoding = load(table, validation=0).encoding
    assert set(encoding.columns[0].levels) == {"NA", "US", "DE", ""}
    assert encoding.scaling.flagged == (0,)
    assert encoding.scaling.fill == (3,)
    assert load(table, target="country").encoding.classes == ("DE", "NA", "US")


@pytest.mark.parametrize("labels", [["a", "b"], [1.5, 2.5]])
def test_rows_without_a_target_are_left_out_with_a_count(load, labels):
    dataset = load({"a": np.arange(23) / 7, "y": labels * 10 + ["", "NA", " "]})
    assert len(dataset.train) + len(dataset.validation) == 20
    assert any("3 rows" in note for note in dataset.notes)


@pytest.mark.parametrize("seed", range(5))
def test_a_sorted_file_is_stratified_and_a_lone_class_trains(load, whole, seed):
    dataset = load({"a": np.arange(151) / 7, "y": ["a"] * 100 + ["b"] * 50 + ["c"]}, seed)
    x, y = whole(dataset.validation)
    assert np.bincount(y, minlength=3).tolist() == [20, 10, 0]
    assert np.ptp(x[y == 0]) > 1
    assert 2 in whole(dataset.train)[1]


@pytest.mark.parametrize("preprocess", ["standard", "robust"])
def test_constants_and_large_offsets_scale_well(load, whole, preprocess):
    table = {"flat": [0.1] * 20, "big": [10**9, 10**9 + 1] * 10, "y": np.arange(20) + 1e9}
    x, y = whole(load(table, validation=0, types={"flat": "number"}, preprocess=preprocess).train)
    assert not x[:, 0].any()
    assert_allclose(x[:2, 1], [-1, 1] if preprocess == "standard" else [-0.4932, 0.4932], atol=1e-4)
    assert_allclose(y[:, 0], (np.arange(20) - 9.5) / np.arange(20).std(), rtol=1e-6)


def test_statistics_come_from_the_training_rows_only(load, whole):
    rng = np.random.default_rng(0)
    table = {"a": rng.exponential(size=50), "y": rng.exponential(size=50)}
    x, y = whole(load(table, test=0.3, preprocess="none").train)
    encoding = load(table, test=0.3).encoding
    fitted = [
        encoding.scaling.center,
        encoding.scaling.scale,
        encoding.target_center,
        encoding.target_scale,
    ]
    assert_allclose(np.ravel(fitted), [x.mean(), x.std(), y.mean(), y.std()], rtol=1e-5)


@pytest.mark.parametrize(("late", "value"), [("0.5", 0.5), ('"1,234.5"', 1234.5), ("$3", 3)])
def test_a_late_decimal_is_read(raw, late, value):
    x = raw({"a": [*np.arange(10_050) % 97, late], "y": np.arange(10_051) % 2})
    assert x[-2:, 0].tolist() == [10_049 % 97, value]


@pytest.mark.parametrize("row", ["1,2", "1,2,3,4", "1", '1,"a,b"', "1,2,3,"])
@pytest.mark.parametrize("before", [0, 3, 400])
@pytest.mark.parametrize("filler", ["1,2,3", '1,"x,z",'])
def test_a_ragged_row_is_refused_with_its_line(load, small_chunks, row, before, filler):
    text = "a,y,b\n" + f"{filler}\n" * before + row + "\n" + f"{filler}\n" * 9
    with pytest.raises(DataError, match=rf"line {before + 2} has \d cells?, but the table has 3"):
        load(text)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_path_is_no_glob_and_no_partition(load, write, people, suffix):
    import polars as pl

    write("other,y\n1,2\n", f"year=2020/data1.{suffix}")
    path = write(people, f"year=2020/data[1].{suffix}")
    if suffix == "parquet":
        pl.DataFrame(people).write_parquet(path)
    assert load(path).encoding.features == ("income", "city", "joined")
