import json
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors import safe_open
from scipy import stats

import nncli
from nncli.data.summary.distribution import rough_ends
from nncli.data.summary.shares import Shares
from nncli.runs.stored import open_run

STORED = Path(__file__).parents[1] / "stored"
QUICK = {"model": {"layers": [{"units": 8}]}, "training": {"epochs": 10, "watch": False}}


def customers(rows, seed):
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 90, rows)
    return pl.DataFrame(
        {
            "age": age,
            "wealth": rng.pareto(1, rows),
            "claims": rng.poisson(0.05, rows),
            "score": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)),
            "plan": rng.choice(["basic", "plus", "pro"], rows, p=[0.6, 0.3, 0.1]),
            "town": [f"town {n}" for n in rng.zipf(1.5, rows)],
            "joined": np.datetime64("2020-01-01") + rng.integers(0, 700, rows),
            "left": np.where(age + rng.normal(0, 15, rows) > 55, "yes", "no"),
        }
    )


def trained(folder, frame, target, **sections):
    frame.write_csv(folder / "rows.csv")
    data = {"path": folder / "rows.csv", "target": target} | sections.pop("data", {})
    with warnings.catch_warnings(action="ignore"):
        return nncli.train({"data": data} | QUICK | sections, folder / "run")


def range_warnings(model, rows):
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.predict(rows)
    return [str(each.message) for each in caught if "training range" in str(each.message)]


def moved(report):
    return {each["column"]: each for each in report["columns"] if each["drifted"]}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("drift"), customers(600, 0), "left")


@pytest.mark.parametrize(("before", "of", "now", "among"), [(0, 240, 9, 200), (30, 60, 9, 100)])
def test_the_chance_of_a_change_is_the_likelihood_ratio(before, of, now, among):
    table = [[before, of - before], [now, among - now]]
    g = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
    (chance,) = Shares.of(before, of, now, among).p_values
    assert chance == pytest.approx(np.exp(-g / 2))


@pytest.mark.parametrize("rows", [1, 200, 50_000])
def test_fresh_rows_raise_no_alarm(run, rows):
    for seed in range(1, 3 if rows > 200 else 9):
        assert not run.drift(fresh := customers(rows, seed))["drifted"]
        assert range_warnings(run, fresh) == []


def test_predict_counts_ages_sent_in_months(run, cli):
    customers(40, 1).with_columns(pl.col("age") * 12).write_csv("new.csv")
    result = cli("predict", run.path, "new.csv")
    assert (result.status, len(result.out.splitlines())) == (0, 41)
    assert "40 in 'age'" in result.err and "about 18 to 9" in result.err


def test_one_wild_value_among_many_is_enough(run):
    rows = customers(5000, 1)
    rows[17, "age"] = 999
    (warning,) = range_warnings(run, rows)
    assert "1 in 'age', such as 999" in warning and "wealth" not in warning


@pytest.mark.parametrize(
    ("column", "cells", "kind", "words"),
    [
        ("age", pl.col("age") * 12, "unit", "about 12 times"),
        ("age", pl.col("age") - 18, "lower", "the median went from"),
        ("score", pl.col("score") * 0.2, "unit", "times what they were"),
        ("age", pl.col("age") / 5 + 43, "narrower", "most values were"),
        ("score", pl.when(pl.col("claims") + pl.col("age") % 2 == 0).then("score"), "missing", "%"),
        ("wealth", pl.when(pl.col("age") % 2 == 0).then("wealth"), "missing", "against 0%"),
        ("plan", pl.col("plan").replace("basic", "pro"), "share", "'basic' is in 0% of rows"),
        ("plan", pl.col("plan").replace("pro", "max"), "new", "such as 'max'"),
        ("plan", pl.col("plan").replace("pro", None), "missing", "never before"),
        ("joined", pl.col("joined").dt.offset_by("3y"), "later", "202"),
    ],
)
def test_drift_names_the_column_and_the_change(run, column, cells, kind, words):
    found = moved(run.drift(customers(400, 1).with_columns(cells.alias(column))))
    assert list(found) == [column]
    assert kind in found[column]["changes"] and words in found[column]["message"]


@pytest.mark.parametrize("factor", [100, 0.01])
def test_a_column_that_is_nearly_always_zero_shows_its_unit(tmp_path, factor):
    def refunds(rows, seed):
        rng = np.random.default_rng(seed)
        amount = (rng.random(rows) < 0.005) * rng.lognormal(4, 0.5, rows)
        return pl.DataFrame({"refund": amount, "x": rng.normal(size=rows), "y": rng.random(rows)})

    run = trained(tmp_path, refunds(8000, 0), "y", training={"epochs": 1})
    fresh = refunds(8000, 1)
    assert not run.drift(fresh)["drifted"]
    message = moved(run.drift(fresh.with_columns(pl.col("refund") * factor)))["refund"]["message"]
    assert "another unit" in message and "not counting 0" in message


@given(st.lists(st.floats(-1e15, 1e15), min_size=1, max_size=4))
def test_a_range_holds_all_values_and_little_more(values):
    low, high = rough_ends(np.sort(values), min(values), max(values))
    slack = ((max(values) - min(values)) or abs(values[0])) / 10 + 1e-299
    rounding = 1e-15 * np.abs(values).max()
    assert -rounding <= min(values) - low <= slack + rounding
    assert -rounding <= high - max(values) <= slack + rounding


def test_an_end_is_kept_only_if_several_rows_share_it():
    ages = np.array([18.0] * 5 + [40, 71, 104])
    assert rough_ends(ages, 18, 104) == (18, 105)


def test_of_single_rows_values_a_model_file_holds_only_the_medians(tmp_path):
    rng = np.random.default_rng(0)
    a, b = rng.lognormal(10, 0.5, (2, 501))
    rare = np.where(np.arange(501) % 100, 0, a / 7)
    frame = pl.DataFrame({"a": a, "b": b, "rare": rare, "y": a + b * rng.normal(size=501)})
    run = trained(tmp_path, frame, "y", data={"preprocess": "none", "validation": 0.5})
    with safe_open(run.path / "model.safetensors", "numpy") as file:
        json.loads(file.metadata()["nncli"], parse_float=(stored := []).append)
    assert open_run(run.path).model.intervals[0].ramps.starts
    values = frame.to_numpy()[frame.to_numpy() != 0]
    shown = values[np.isclose(values[:, None], np.array(stored, float), 1e-7, 0).any(axis=1)]
    assert len(shown) <= 2 and (np.abs(np.log(shown) - 10) < 0.1).all()


def test_totals_and_empty_rows_are_no_drift(run, cli):
    fresh = customers(60, 1).select("plan", pl.exclude("plan"))
    total = f"Total,{fresh['age'].sum()},{fresh['wealth'].sum()},{fresh['claims'].sum()},,,,\n"
    Path("report.csv").write_text(fresh.write_csv() + ",,,,,,,\n" * 9 + total, "utf-8")
    report = cli("drift", run.path, "report.csv", "--json").json
    assert (report["drifted"], report["rows"]) == (False, 60)


def test_a_few_rows_are_said_to_show_little(run):
    assert "only gross changes" in run.drift(customers(3, 1))["notes"][-1]


def test_check_exits_by_the_verdict_and_needs_only_the_model_file(run, cli):
    fresh, model = customers(300, 1).drop("left"), run.path / "model.safetensors"
    fresh.write_csv("same.csv")
    fresh.with_columns(pl.col("age") + 30).write_csv("older.csv")
    assert cli("drift", model, "same.csv", "--check").status == 0
    assert cli("drift", model, "older.csv").status == 0
    assert "Higher" in cli("drift", model, "older.csv").out
    result = cli("drift", model, "older.csv", "--check", "--json")
    assert (result.status, result.json["columns"][0]["column"]) == (1, "age")
    assert result.json["predictions"]["message"].startswith("The probability of 'no' is lower")


def test_bad_input_gets_the_errors_of_predict(run, cli):
    customers(30, 1).drop("age").write_csv("lacking.csv")
    for name in ("lacking.csv", "absent.csv"):
        drift, predict = (cli(command, run.path, name) for command in ("drift", "predict"))
        assert (drift.status, drift.err) == (2, predict.err)
    customers(30, 1).clear().write_csv("empty.csv")
    assert "has a header but no rows" in cli("drift", run.path, "empty.csv").err


@pytest.mark.parametrize("folder", ["format-1", "format-2"])
def test_an_earlier_model_is_to_be_trained_again(cli, folder):
    result = cli("drift", min((STORED / folder).rglob("model.safetensors")), "new.csv")
    assert result.status == 2 and "Train it again" in result.err


def test_a_model_that_learnt_its_rows_by_heart_finds_fresh_ones_alike(tmp_path):
    def noise(rows, seed):
        values = np.random.default_rng(seed).normal(size=(rows, 21))
        return pl.DataFrame(values).with_columns(column_20=pl.col("column_20") > 0)

    run = trained(tmp_path, noise(300, 0), "column_20", model={"ensemble": 3}, training={})
    predictions = run.drift(noise(5000, 1))["predictions"]
    assert predictions["compared"] and not predictions["drifted"]


def test_a_forecast_expects_later_dates(tmp_path):
    day = np.arange(-1500, 1500)
    heat = np.random.default_rng(0).normal(size=len(day))
    dates = np.datetime64("2020-01-01") + day
    days = pl.DataFrame({"date": dates, "day": day, "heat": heat, "sold": heat + day / 99})
    run = trained(tmp_path, days[1500:2000], "sold")
    assert not run.drift(days[2000:])["drifted"] and not range_warnings(run, days[2000:])
    assert set(moved(run.drift(days[:500]))) == {"date", "day"}


def test_rows_of_one_subject_count_as_few(tmp_path):
    def visits(seed):
        rng = np.random.default_rng(seed)
        subject, pulse = np.repeat(np.arange(30), 40), rng.normal(size=1200)
        height = rng.normal(170, 10, 30)[subject]
        return pl.DataFrame({"subject": subject, "height": height, "pulse": pulse, "y": pulse})

    run = trained(tmp_path, visits(0), "y", data={"group": "subject"})
    assert not any(run.drift(visits(seed))["drifted"] for seed in range(1, 6))
    assert list(moved(run.drift(visits(1).with_columns(pl.col("height") / 100)))) == ["height"]
    assert range_warnings(run, visits(1)[:1].with_columns(pl.col("height") * 10))


@pytest.mark.filterwarnings("ignore:This network")
def test_an_image_counts_as_its_mean(tmp_path):
    x = np.random.default_rng(0).integers(0, 128, (400, 6, 6), np.uint8)
    np.savez(tmp_path / "x.npz", x=x[:200], y=x[:200, 0, 0] // 64)
    run = nncli.train({"data": {"path": tmp_path / "x.npz"}} | QUICK, tmp_path / "run")
    assert not run.drift(x[200:])["drifted"]
    assert list(moved(run.drift(x[200:] + 100))) == ["mean value"]


def test_text_is_compared_by_its_words_length_and_blanks(tmp_path):
    def reviews(rows, seed):
        rng = np.random.default_rng(seed)
        texts = [" ".join(f"w{n}" for n in rng.zipf(1.3, rng.integers(8, 30))) for _ in range(rows)]
        return pl.DataFrame({"review": texts, "stars": rng.normal(size=rows)})

    run, review = trained(tmp_path, reviews(400, 0), "stars"), pl.col("review")
    assert not any(run.drift(reviews(rows, rows))["drifted"] for rows in (1, 200, 201, 5000))
    is_odd = pl.int_range(pl.len()) % 2 == 1
    for words, cells in {
        "Shorter": review.str.head(20),
        "'refund' is in 50% of texts, and was rare": pl.when(is_odd)
        .then(review + " Refund")
        .otherwise(review),
        "'w1' is in 0% of texts": review.str.replace_all("w1 ", "").str.strip_suffix("w1"),
        "Missing in 50% of rows": pl.when(is_odd).then(review),
        "Missing in 100% of rows": pl.lit(None, pl.String),
    }.items():
        assert (
            words
            in moved(run.drift(reviews(200, 1).with_columns(review=cells)))["review"]["message"]
        )


def test_text_that_the_model_does_not_use_may_be_absent(tmp_path):
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{n}" for n in rng.zipf(1.3, 12)) for _ in range(600)]
    rows = pl.DataFrame({"note": texts, "x": rng.normal(size=600), "y": rng.normal(size=600)})
    report = trained(tmp_path, rows[:400], "y").drift(rows[400:].drop("note"))
    assert not report["drifted"] and [each["column"] for each in report["columns"]] == ["x"]
    assert "'note' is absent" in report["notes"][0]
