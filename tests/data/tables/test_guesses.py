"""Guesses that drop or change data, each with the cases that it must leave alone."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from nncli.data.config import DataConfig
from nncli.data.dataset import read_source
from nncli.data.tables.sentinels import sentinels
from nncli.errors import DataError

RNG = np.random.default_rng(0)
NOISE = {"a": RNG.normal(size=120).round(3), "y": RNG.normal(size=120).round(3)}
JOINED, PANEL = np.r_[:100, :20], np.repeat(RNG.choice(900, 30, replace=False), 4)
UNEVEN = RNG.integers(0, 40, 120)


@pytest.mark.parametrize(
    ("name", "values", "is_id"),
    [
        ("index", JOINED, True),
        ("index", RNG.permutation(np.r_[:40, :40, :40]), True),
        ("index", UNEVEN, False),
        ("pid", UNEVEN, True),
        ("RID", UNEVEN, True),
        ("study_no", UNEVEN, True),
        ("cage_no", RNG.permutation(PANEL), True),
        ("mouseid", RNG.permutation(PANEL), True),
        ("week_no", PANEL, False),
        *((name, UNEVEN, False) for name in ("paid", "bid", "grid", "rooms_num")),
    ],
)
def test_ids(load, name, values, is_id):
    assert (name not in load(NOISE | {name: values}).encoding.features) == is_id


def test_an_index_that_restarts_is_no_feature_in_parquet(load, tmp_path):
    pl.DataFrame({"index": JOINED} | NOISE).write_parquet(tmp_path / "a.parquet")
    assert load(tmp_path / "a.parquet").encoding.features == ("a",)


@pytest.mark.parametrize("spelling", ["%b-%y", "%m/%Y", "%YM%m", "%Y-%b", "%YQ%q", "Q%q %Y"])
def test_months_and_quarters_are_dates(load, raw, spelling):
    periods = pd.period_range("1995", periods=120, freq="Q" if "q" in spelling else "M")
    table = NOISE | {"when": periods.strftime(spelling)}
    assert load(table).config.time == "when"
    assert raw(table)[:, 1].tolist() == [each.start_time.timestamp() for each in periods]


def test_days_without_a_year_are_no_months(load):
    days = pd.date_range("2021", periods=120).strftime("%b-%d")
    assert load(NOISE | {"when": days}).encoding.features == ("a",)


@pytest.mark.parametrize(
    ("values", "is_feature"),
    [
        ([0, 0.1 + 0.2 - 0.3], False),
        ([0, -5.55112e-17, 1.11022e-16], False),
        ([0.3, float(np.float32(0.3))], False),
        ([0, 1e-15], True),
        ([1.6e-19, 3.2e-19], True),
        ([1e9, 1e9 + 1], True),
        (0.3 + 1e-8 * RNG.random(120), True),
    ],
)
def test_rounding_alone_makes_no_feature(load, values, is_feature):
    assert ("b" in load(NOISE | {"b": np.resize(values, 120)}).encoding.features) == is_feature


@pytest.mark.parametrize(
    ("code", "other", "found"),
    [
        (99, np.r_[60:101], []),
        (99, [49, 99], []),
        (99, [0, 1, 99], ["99"]),
        (-999.25, np.r_[60:101], ["-999.25"]),
        (-200, [*range(0, 1000, 10), -200], ["-200"]),
    ],
)
def test_a_marker_is_no_ordinary_value_elsewhere(write, code, other, found):
    table = NOISE | {"kids": [0, 1, 2, 3, 4, code] * 20, "b": np.resize(other, 120)}
    assert sentinels(read_source(DataConfig(path=write(table), target=("y",)))) == found


@pytest.mark.parametrize(
    ("labels", "classes"),
    [("CO Co NO No K", 5), ("COS CoS HCl", 3), ("YES NO No", 2), ("PhD PHD BSc", 2)],
)
def test_case_tells_only_formulas_apart(load, labels, classes):
    assert len(load(NOISE | {"y": np.resize(labels.split(), 120)}).encoding.classes) == classes


@pytest.mark.parametrize(("trained", "given"), [("${}", "15%"), ("{}%", "$15")])
def test_shares_and_money_do_not_mix(load, reread, trained, given):
    dataset = load(NOISE | {"p": list(map(trained.format, UNEVEN))})
    with pytest.raises(DataError, match="line 3"):
        reread(dataset, {"a": [1, 1], "p": [trained.format(15), given]})


def test_durations_in_the_spellings_of_pandas(load, reread, write):
    spans = pd.to_timedelta([85, 2160, 4610] * 40, "min")
    table = NOISE | {"took": ["01:25:00", "36:00:00", "76:50:00"] * 40}
    dataset, frame = load(table), pd.DataFrame(NOISE | {"took": spans})
    for rows in (frame, frame.to_csv(index=False)):
        np.testing.assert_array_equal(reread(dataset, rows)[0], reread(dataset, table)[0])
    source = read_source(DataConfig(path=write(frame.to_csv(index=False)), target=("y",)))
    assert source.profiles[-1].detail == "01:25:00 to 76:50:00"


@pytest.mark.parametrize(
    ("text", "rows"), [("a,b\n1,2\n,\n", 2), ("a,b\n1,2\n,\n\n,\n\n", 3), ('a\n1\n""\n\n', 2)]
)
def test_a_written_empty_row_is_predicted_even_at_the_end(load, reread, text, rows):
    x, _, warnings = reread(load(NOISE | ({"b": UNEVEN} if "b" in text else {})), text)
    assert len(x) == rows
    assert "missing number" in warnings[0]
