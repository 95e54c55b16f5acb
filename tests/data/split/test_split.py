import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nncli.errors import DataError


@pytest.fixture
def numbered(load, whole):
    """Loads rows whose first feature is their position; `ids` gives a part's positions."""

    def numbered(rows, columns=None, **config):
        table = {"a": np.arange(rows) + 0.5, "y": np.arange(rows) % 4 // 3} | (columns or {})
        return load(table, preprocess="none", **config)

    numbered.ids = lambda part: [] if part is None else whole(part)[0][:, 0].astype(int).tolist()
    return numbered


def test_parts_partition_the_rows_by_seed(numbered):
    first, again, other = (numbered(100, test=0.1, seed=seed) for seed in (1, 1, 2))
    parts = [numbered.ids(part) for part in (first.train, first.validation, first.test)]
    assert list(map(len, parts)) == [70, 20, 10]
    assert sorted(np.concatenate(parts)) == list(range(100))
    assert numbered.ids(again.test) == parts[2] != numbered.ids(other.test)


@pytest.mark.parametrize("rows", range(4, 9))
@pytest.mark.parametrize("shares", [(0.2, 0.2), (0.01, 0), (0.5, 0.49)])
def test_tiny_data_trains_every_class(numbered, whole, rows, shares):
    dataset = numbered(rows, validation=shares[0], test=shares[1])
    for member in range(4):
        train, validation = dataset.rotation(member)
        ids = [n for part in (train, validation, dataset.test) for n in numbered.ids(part)]
        assert sorted(ids) == list(range(rows))
    assert set(whole(dataset.train)[1]) == {0, 1}


@pytest.mark.parametrize("rows", [100, 103])
def test_five_rotations_are_five_stratified_folds(numbered, whole, rows):
    dataset = numbered(rows)
    windows = [dataset.rotation(member)[1] for member in range(5)]
    assert sorted(n for window in windows for n in numbered.ids(window)) == list(range(rows))
    assert all(4 <= whole(window)[1].sum() <= 6 for window in windows)


def test_folds_partition_the_rows_outside_the_test_part(numbered):
    test = numbered.ids(numbered(100, test=0.1, folds=3).test)
    folds = [numbered(100, test=0.1, folds=3, options={"fold": k}) for k in range(3)]
    assert sorted(test + [n for fold in folds for n in numbered.ids(fold.test)]) == list(range(100))
    for fold in folds:
        assert (len(fold.train), len(fold.validation), len(fold.test)) == (48, 12, 30)
        assert not {*test, *numbered.ids(fold.test)} & set(numbered.ids(fold.train))
    with pytest.raises(DataError, match=r"data\.folds"):
        numbered(4, folds=5, options={"fold": 0})


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("size", [5, 50])
def test_a_group_stays_together(numbered, stream, size):
    dataset = numbered(200, {"Site": np.arange(200) // size}, group="site", test=0.2, stream=stream)
    assert dataset.encoding.features == ("a",)
    for member in range(3):
        parts = (*dataset.rotation(member), dataset.test)
        sites = [{n // size for n in numbered.ids(part)} for part in parts]
        assert all(sites)
        assert sum(map(len, sites)) == 200 // size


@pytest.mark.parametrize("stream", [False, True])
def test_the_latest_rows_are_held_out(numbered, stream):
    days = np.random.default_rng(0).permutation(100) // 2
    dataset = numbered(
        100, {"day": np.datetime64("2024-01-01") + days}, time="day", test=0.1, stream=stream
    )
    ranges = [
        days[numbered.ids(part)] for part in (dataset.train, dataset.validation, dataset.test)
    ]
    assert [(part.min(), part.max()) for part in ranges] == [(0, 34), (35, 44), (45, 49)]
    assert not dataset.rotates


def test_rows_that_repeat_by_chance_are_split(load, whole):
    bits = np.random.default_rng(0).integers(2, size=(2, 400))
    x, _ = whole(load({"a": bits[0], "b": bits[1], "y": bits[0] ^ bits[1]}).validation)
    assert (len(x), len(np.unique(x, axis=0))) == (80, 4)


def test_files_as_validation_and_test_rows(load, write, whole, reread, people):
    other = {name: people[name][:9] for name in reversed(people)}
    other["city"][0], other["y"] = "Oslo", [label.upper() for label in other["y"]]
    other["income"] = [income + 1 for income in other["income"]]
    path = write(other, "other.csv")
    dataset = load(people, validation=path, test=path)
    assert (len(dataset.train), dataset.rotates) == (60, False)
    assert dataset.fingerprint["test"] != dataset.fingerprint["path"]
    x, y, _ = reread(dataset, path, labelled=True)
    for part in (dataset.validation, pickle.loads(pickle.dumps(dataset)).test):
        assert_array_equal(whole(part)[0], x)
        assert_array_equal(whole(part)[1], y)


@pytest.mark.parametrize("stream", [False, True])
def test_an_id_within_an_id_keeps_the_wider_one_together(numbered, stream):
    ids = {"visit_id": np.arange(600) // 3 + 1000, "patient_id": np.arange(600) // 12 + 100}
    dataset = numbered(600, ids, test=0.2, stream=stream)
    patients = [{n // 12 for n in numbered.ids(part)} for part in dataset.parts().values()]
    assert len(patients) == 3 and sum(map(len, patients)) == 50


def test_features_that_repeat_by_chance_do_not_chain_the_ids(load):
    rng = np.random.default_rng(0)
    table = {"subject_id": np.arange(480) // 8 + 100, "x": rng.normal(size=480).round(2)}
    dataset = load(table | {"y": rng.normal(size=480)}, test=0.2)
    assert [len(part) // 8 for part in dataset.parts().values()] == [36, 12, 12]


def test_copies_that_would_chain_the_groups_are_left_out_of_the_scores(load, whole):
    rows = np.random.default_rng(0).normal(size=(3, 100))
    rows[:, ::20] = rows[:, :1]
    table = {"site": np.arange(100) // 20, "a": rows[0], "b": rows[1], "y": rows[2]}
    dataset = load(table, group="site")
    assert (len(dataset.train), len(dataset.validation)) == (80, 19)


@pytest.mark.parametrize("preprocess", ["standard", "robust"])
def test_a_column_that_differs_by_rounding_is_a_constant(load, reread, preprocess):
    table = {"a": np.arange(40) / 7, "b": [0.3, 0.1 + 0.2] * 20, "y": np.arange(40) / 3}
    x, *_ = reread(load(table, preprocess=preprocess), {"a": [1], "b": [0.31]})
    assert np.abs(x).max() < 3
