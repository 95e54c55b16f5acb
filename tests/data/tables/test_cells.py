"""A cell is read as what it says or is an error with its line, and each row gets its prediction."""

import datetime

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from nncli.errors import DataError

AS_READ = {"validation": 0, "preprocess": "none", "time": False}


def column(cells):
    return {"a": [f'"{cell}"' for cell in cells], "y": np.arange(len(cells)) % 2}


def seconds(year):
    return datetime.datetime(year, 3, 15, tzinfo=datetime.UTC).timestamp()


@pytest.mark.parametrize("seed", range(6))
def test_predict_reads_each_row_as_it_would_alone(load, reread, tmp_path, small_chunks, seed):
    rng = np.random.default_rng(seed)
    choices = {
        "kind": ["Item", "Total", "Subtotal", "East Total", "Average"],
        "price": ["$1,200", "3.5", "$4", "1,234", "#SPILL!"],
        "born": ["03/15/45", "01/02/99", "12/11/70", "1980-05-06"],
    }
    table = {name: rng.choice(cells, 80).tolist() for name, cells in choices.items()}
    pl.DataFrame(table | {"y": rng.normal(size=80)}).write_csv(tmp_path / "train.csv")
    dataset = load(tmp_path / "train.csv")
    rows = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)][:12]
    rows += [dict.fromkeys(table)] * 2
    alone = np.concatenate([reread(dataset, [row])[0] for row in rows])
    picks = rng.integers(len(rows), size=90)
    frame = pl.DataFrame([rows[at] for at in picks])
    frame.write_csv(tmp_path / "a.csv")
    frame.write_csv(tmp_path / "a.tsv", separator="\t")
    frame.write_parquet(tmp_path / "a.parquet")
    for source in (frame, *(tmp_path / f"a.{suffix}" for suffix in ("csv", "tsv", "parquet"))):
        assert_array_equal(reread(dataset, source)[0], alone[picks])


def test_a_repeated_header_keeps_its_place_at_predict(load, reread):
    dataset = load({"a": [1, 2, 3], "y": [0.5, 1, 2]}, **AS_READ)
    x, _, warnings = reread(dataset, "a,y\n1,0\na,y\n3,0\n")
    assert (len(x), x[2, 0]) == (3, 3)
    assert "1 repeated header" in warnings[0]


def test_a_file_that_overrules_trainings_order_says_so(load, reread):
    dataset = load(column(["13/01/2024", "01/02/2024"]))
    _, _, (warning,) = reread(dataset, "a\n01/02/2024\n01/13/2024\n")
    assert "month first" in warning


@pytest.mark.parametrize("seed", range(12))
def test_an_odd_cell_is_refused_by_line_or_counted(load, raw, reread, small_chunks, seed):
    rng = np.random.default_rng(seed)
    odd = ["{} - 2400", "{} b", "<{}", "unknown", "{}-2400", "{} (est)"][seed % 6]
    values = rng.integers(100, 2000, 300)
    is_odd = rng.random(300) < (0.02, 0.3)[seed // 6]
    cells = [odd.format(v) if flag else v for v, flag in zip(values, is_odd, strict=True)]
    first, count = is_odd.argmax(), is_odd.sum()
    clean = load(column(values))
    for read in (load, lambda table: reread(clean, table)):
        with pytest.raises(DataError, match=rf"line {first + 2}: .* {count} such.*data.unreadable"):
            read(column(cells))
    x = raw(column(cells), unreadable="missing")
    assert_array_equal(x[:, 1], is_odd)
    assert_array_equal(x[~is_odd, 0], values[~is_odd])
    dataset = load(column(cells), unreadable="missing")
    for notes in (dataset.notes, reread(dataset, column(cells))[2]):
        assert any(f"Read {count} unreadable cells" in note for note in notes)


def test_a_clean_cell_is_not_blamed_for_many_flags(load):
    with pytest.raises(DataError, match=r"line 3: '1\.5 b'"):
        load(column([f"{n}.5{' b' * bool(n % 3)}" for n in range(90)]))


def test_an_unreadable_weight_is_always_refused(load):
    table = column(range(40)) | {"w": [*np.arange(39) / 7, "heavy"]}
    with pytest.raises(DataError, match="line 41: 'heavy'"):
        load(table, weight="w", unreadable="missing")


@pytest.mark.parametrize("other", ["¥15000", "15 EUR", "R$ 15", "15 SEK"])
def test_another_currency_is_refused_anywhere(load, reread, small_chunks, other):
    prices = [*range(200), *(f"${n}" for n in range(200))]
    with pytest.raises(DataError, match="line 402"):
        load(column([*prices, other]))
    dataset = load(column(prices), **AS_READ)
    assert reread(dataset, "a\n$3\n4 USD\n5\n")[0][:, 0].tolist() == [3, 4, 5]
    with pytest.raises(DataError, match="line 2"):
        reread(dataset, column([other]))


@pytest.mark.parametrize(
    "years", [range(1940, 2000), range(1995, 2030), range(2020, 2046), range(1925, 2015)]
)
def test_two_digit_years_are_one_span(load, raw, reread, small_chunks, years):
    years = np.repeat(years, 5).tolist()
    table = column([f"03/15/{year % 100:02}" for year in years])
    assert raw(table)[:, 0].tolist() == list(map(seconds, years))
    for trained in (table, column([f"{year}-03-15" for year in years])):
        x = reread(load(trained, **AS_READ), column([f"03/15/{years[0] % 100:02}"]))[0]
        assert x[0, 0] == np.float32(seconds(years[0]))


def test_times_and_dates_do_not_mix(load, reread):
    dates = [f"2021/04/{day:02}" for day in range(1, 31)]
    with pytest.raises(DataError, match="line 2: '10:15'"):
        load(column(["10:15", *dates]))
    with pytest.raises(DataError, match="line 2: '10:15'"):
        reread(load(column(dates)), "a\n10:15\n")
    with pytest.raises(DataError, match="not a time of day"):
        reread(load(column(["10:15", "11:00"])), "a\n2021-04-01\n")


@pytest.mark.parametrize("values", [("Ca", "K", "Na"), ("CO", "Co"), ("AA", "Aa", "aa")])
def test_short_values_stay_distinct(load, reread, values):
    dataset = load({"a": values * 9, "y": values * 9}, validation=0)
    assert dataset.encoding.classes == dataset.encoding.columns[0].levels == values
    x, y, _ = reread(dataset, {"a": [f"{v} " for v in values], "y": values}, labelled=True)
    assert x[:, 0].tolist() == y.tolist() == list(range(len(values)))


def test_na_beside_sodium_is_missing_and_careless_case_merges(load, reread):
    table = {"a": ["Na", "K", "NA", "Na"] * 3, "b": ["NY", "ny", "CA", "ca"] * 3, "y": range(12)}
    dataset = load(table, validation=0)
    assert [len(column.levels) for column in dataset.encoding.columns] == [3, 2]
    assert dataset.encoding.columns[0].levels[int(reread(dataset, table)[0][2, 0])] == ""


@pytest.mark.parametrize(
    "cells", [[f"some words on {n}" for n in range(30)], [*"abcdef"], [""] * 9]
)
def test_any_column_can_be_text(load, cells):
    assert load(column(cells), types={"a": "text"}).encoding.columns[0].type == "text"


@pytest.mark.parametrize("saved_as", ["utf-8", "utf-16", "cp1251"])
def test_a_later_file_may_have_trainings_encoding_or_not(load, reread, small_chunks, saved_as):
    dataset = load(("a,y\n" + "да,1\nнет,2\nx,3\n" * 3).encode("cp1251"), encoding="cp1251")
    x, _, warnings = reread(dataset, ("a\n" + "x\n" * 500 + "да\n").encode(saved_as))
    assert dataset.encoding.columns[0].levels[int(x[-1, 0])] == "да"
    assert not warnings
