import numpy as np
import pytest

DAYS = np.datetime64("2020-01-01") + np.arange(200)
LEVEL = np.arange(200) + 0.5
NOISE = np.random.default_rng(0).normal(size=200)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("config", [{}, {"stream": True}, {"ignore": "day"}])
def test_a_series_holds_out_its_latest_rows(load, whole, small_chunks, step, config):
    table = {"day": DAYS[::step], "a": NOISE, "y": LEVEL[::step]}
    dataset = load(table, preprocess="none", **config)
    assert dataset.config.time == "day"
    assert sorted(whole(dataset.validation)[1][:, 0]) == LEVEL[160:].tolist()
    assert any("data.time: false" in note for note in dataset.notes)


@pytest.mark.parametrize(
    ("columns", "config"),
    [
        ({}, {"time": False}),
        ({}, {"folds": 3}),
        ({"shop": np.arange(200) % 9}, {"group": "shop"}),
        ({"patient_id": np.arange(200) // 4}, {}),
        ({"day": np.random.default_rng(0).permutation(DAYS)}, {}),
        ({"day": DAYS[:100].repeat(2)}, {}),
        ({"day": [*DAYS[:100], *DAYS[:100][::-1]]}, {}),
        ({"day": [f"{n // 60}:{n % 60:02}" for n in range(200)]}, {}),
    ],
)
def test_other_tables_are_split_at_random(load, small_chunks, columns, config):
    dataset = load({"day": DAYS, "a": NOISE, "y": LEVEL} | columns, **config)
    assert dataset.config.time is False


def test_an_older_model_finds_its_rows_again(load):
    table = {"day": DAYS, "idnum": np.arange(200) // 4, "y": LEVEL}
    encoding = load(table, types={"idnum": "number"}, time=False).encoding
    columns = [column.replace(is_clock=None, first_year=None) for column in encoding.columns]
    dataset = load(table, options={"encoding": encoding.replace(columns=columns)})
    assert (dataset.config.time, dataset.encoding.features) == (False, ("day", "idnum"))
    assert not any("idnum" in note for note in dataset.notes)
