import datetime

import numpy as np
import pytest
from numpy.testing import assert_allclose

from nncli.data.config import DataConfig
from nncli.data.dataset import read_source
from nncli.errors import DataError


def table(cells, separator=","):
    rows = "".join(f'"{cell}"{separator}{at % 2}\n' for at, cell in enumerate(cells))
    return f"a{separator}y\n{rows}"


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "12", "-1,000,000"], [1234.5, 12, -1e6]),
        (["1.234,5", "12", "0,5"], [1234.5, 12, 0.5]),
        (["1\u00a0234,5", "1 000", "7"], [1234.5, 1000, 7]),
        (["1'234.5", "1,00,000", "7"], [1234.5, 1e5, 7]),
        (["25,649     ", "718  ", "1,352"], [25649, 718, 1352]),
        (["$1,200", "-$3", "$-4", "($5.50)", "US$ 6", "7"], [1200, -3, -4, -5.5, 6, 7]),
        ([" $-   ", " $1,200.00 ", " $(3.50)", "$ -"], [0, 1200, -3.5, 0]),
        (["1,5 €", "2 €", "3 EUR"], [1.5, 2, 3]),
        (["12%", "7.5 %", "0", "(3%)"], [12, 7.5, 0, -3]),
        (["12 kg", "7.5kg", "1,000 kg"], [12, 7.5, 1000]),
        (["12 m²", "7.5 m²"], [12, 7.5]),
        (["−3", "4-", "(5)", "－１２", "1.5E+3", "+.5"], [-3, -4, -5, -12, 1500, 0.5]),
    ],
)
def test_numbers(raw, cells, values):
    assert raw(table(cells))[:, 0].tolist() == values


def test_missing_and_infinite_numbers_are_filled_and_flagged(raw):
    x = raw(
        table(["1", "3", "#DIV/0!", "-", "nan", "inf", "-999.0", "gone"]), missing=["-999", "Gone"]
    )
    assert x.tolist() == [[1, 0], [3, 0]] + [[2, 1]] * 6


@pytest.mark.parametrize("mark", ",.")
def test_a_mark_in_doubt_is_settled_by_a_key_another_column_or_a_later_row(raw, small_chunks, mark):
    cells, decimal = [f"1{mark}234", f"22{mark}500"], "point" if mark == "." else "comma"
    with pytest.raises(DataError, match=r"line 2: '1.234'.*data\.decimal"):
        raw(table(cells, ";"))
    assert raw(table(cells, ";"), decimal=decimal)[0, 0] == 1.234
    assert raw(table([*cells * 200, f"0{mark}5"], ";"))[0, 0] == 1.234
    other = "0.5" if mark == "," else "0,5"
    assert raw(f"a;b;y\n{cells[0]};{other};0\n{cells[1]};1;1\n")[0].tolist() == [1234, 0.5]


@pytest.mark.parametrize(
    "pattern",
    ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%m-%Y", "%d %b %Y", "%d-%b-%y",
     "%B %d, %Y", "%a, %d %b %Y %H:%M:%S GMT", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%fZ",
     "%m/%d/%Y %I:%M %p", "%Y-%m-%d %H:%M%z"],
)  # fmt: skip
def test_dates(raw, pattern):
    zone = datetime.timezone(datetime.timedelta(hours=-5.5 if "%z" in pattern else 0))
    days = [(1999, 12, 31, 0, 5), (2024, 2, 1, 12, 30), (2024, 2, 29, 23, 59)]
    times = [datetime.datetime(*day[: 5 if "%M" in pattern else 3], tzinfo=zone) for day in days]
    x = raw(table([time.strftime(pattern) for time in times]))
    assert x[:, 0].tolist() == [time.timestamp() for time in times]


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [
        ("1970/01/02 1:00:00 PM GMT+2", 86_400 + 11 * 3600),
        ("1970-01-02 13:00 +530", 86_400 + 7.5 * 3600),
        ("110:41:11", 110 * 3600 + 41 * 60 + 11),
        ("0000-00-00", 30),
    ],
)
def test_short_zones_long_durations_and_no_date(raw, cell, seconds):
    others = ["1970-01-01 00:00", "1970-01-01 00:01"] if "70" in cell else ["00:00", "00:01"]
    assert raw(table([cell, *others]))[0, 0] == seconds


@pytest.mark.parametrize(
    "cells",
    [
        (20240201, 20240202),
        (45323, 45324),
        (1706745600, 1706832000),
        (1706745600000, 1706832000000),
    ],
)
def test_numbers_in_a_column_named_date(raw, cells):
    assert raw({"Order Date": cells, "y": [0, 1]})[:, 0].tolist() == [1706745600, 1706832000]


def test_dates_come_with_their_cycles(raw):
    x = raw(table(np.datetime64("2020-01-01") + np.arange(800)))
    assert x.shape[1] == 5
    assert_allclose(x[7:, 1:3], x[:-7, 1:3], atol=1e-9)
    assert_allclose(x[365:, 3:], x[:-365, 3:], atol=0.01)


def test_a_date_order_in_doubt(load, raw, reread, small_chunks):
    cells, february = ["01/02/2024", "03/04/2024"], 1706745600
    with pytest.raises(DataError, match=r"line 2: '01/02/2024'.*data\.date_order"):
        raw(table(cells))
    assert raw(table(cells), date_order="day_first")[0, 0] == february
    settled = load(table([*cells * 200, "13/01/2024"]), preprocess="none")
    assert reread(settled, "a\n01/02/2024\n")[0][0, 0] == february
    iso = load(table(["2024-01-01", "2024-05-01"]), preprocess="none")
    assert reread(iso, "a\n2/1/2024\n2/13/2024\n")[0][0, 0] == february
    with pytest.raises(DataError, match="day or the month"):
        reread(iso, "a\n01/02/2024\n")


@pytest.mark.parametrize(
    ("usual", "odd", "kind"),
    [("{}.5", "about 3", "number"), ("{} kg", "3 lb", "number"), ("{}%", "0.5", "number"),
     ("2024-01-{}", "soon", "date"), ("2024-01-{}", "2024-02-31", "date")],
)  # fmt: skip
def test_an_odd_cell_is_a_slip_and_no_category(load, small_chunks, usual, odd, kind):
    cells = [usual.format(10 + n % 20) for n in range(300)]
    with pytest.raises(DataError, match=f"line 302: '{odd}' in column 'a' is not a {kind}"):
        load(table([*cells, odd]))
    assert load(table([*cells, odd]), types={"a": "category"}).encoding.layout.levels


def test_a_percent_sign_at_predict(load, reread):
    assert reread(load(table([10, 50.5]), preprocess="none"), "a\n12%\n")[0][0, 0] == 12
    with pytest.raises(DataError, match="'12%'"):
        reread(load(table([0.1, 0.5])), "a\n12%\n")


def test_a_share_at_predict_is_not_taken_for_a_percentage(load, reread):
    dataset = load(table(["10%", "50.5%"]), preprocess="none")
    assert reread(dataset, "a\n12\n0.5\n")[0][:, 0].tolist() == [12, 0.5]
    with pytest.raises(DataError, match=r"line 3.*0\.12% or 12%"):
        reread(dataset, "a\n0\n0.12\n")


@pytest.mark.parametrize("config", [{"time": "a"}, {"types": {"a": "number"}}])
def test_a_key_that_names_the_wrong_column(load, config):
    with pytest.raises(DataError, match=r"'a' holds no (date|number)s.*'red'"):
        load(table(["red", "blue"] * 5), **config)


@pytest.mark.parametrize("cells", [["$1", "€2"], ["1 USD", "2 EUR"]])
def test_currencies_are_not_mixed_unasked(raw, cells):
    with pytest.raises(DataError, match=r"line 3: .* not in the column's currency"):
        raw(table(cells))
    assert raw(table(cells), types={"a": "number"})[:, 0].tolist() == [1, 2]


def test_what_each_column_is(write):
    n = np.arange(100)
    columns = {
        "": (n, "id", "left out"),
        "OrderID": (n * 7, "id", "left out"),
        "code": ([f"c{k}" for k in n], "id", "left out"),
        "about": ([f"some words on row {k}" for k in n], "text", "feature"),
        "same": (["x"] * 100, "category", "left out"),
        "blank": ([""] * 100, "number", "left out"),
        "shop_id": (n % 4, "category", "feature"),
        "Customer": ([f"c{k % 30}" for k in n], "id", "left out"),
        "policy_no": (n % 40, "id", "left out"),
        "idnum": (n // 4, "id", "left out"),
        "row.names": (n % 25, "id", "left out"),
        "mouseid": (n // 4 * 13 % 101, "id", "left out"),
        "humid": (n % 30, "number", "feature"),
        "result": (
            [f"{1990 + k % 15}{'PASS' if k % 11 else 'FAIL'}" for k in n],
            "category",
            "feature",
        ),
        "seat": ([f"{10 + k % 12}{'ABC'[k % 3]}" for k in n], "category", "feature"),
        "stray": (['","', '",,"'] * 50, "category", "left out"),
        "paid": (n * 3, "number", "feature"),
        "zip": ([f"0{k % 5}10" for k in n], "category", "feature"),
        "doors": (["2", "3", "4", "5more"] * 25, "category", "feature"),
        "band": (["1-5", "6-10", "11-20", "21-50"] * 25, "category", "feature"),
        "version": (["1.2.10", "1.3.11"] * 50, "category", "feature"),
        "active": (["TRUE", "false"] * 50, "boolean", "feature"),
        "clock": (["09:30", "17:05"] * 50, "date", "feature"),
        "y": (n % 3, "category", "target"),
    }
    path = write({name: cells for name, (cells, _, _) in columns.items()})
    profiles = read_source(DataConfig(path=path, target="y")).profiles
    assert [(f.type, f.role) for f in profiles] == [found[1:] for found in columns.values()]


@pytest.mark.parametrize(
    ("targets", "task"),
    [
        ({"y": [0, 1, 2] * 100}, "classification"),
        ({"claim_count": [0, 1, 2] * 100}, "regression"),
        ({"Number of visits": [0, 1, 2] * 100}, "regression"),
        ({"discount": [0, 1, 2] * 100}, "classification"),
        ({"class": list(range(1, 31)) * 10}, "classification"),
        ({"Product Category ID": list(range(100, 700, 20)) * 10}, "classification"),
        ({"label": list(range(30)) * 10}, "classification"),
        ({"label": list(range(18, 48)) * 10}, "regression"),
        ({"age": list(range(1, 31)) * 10}, "regression"),
        ({"y": [0.5, 1.5] * 150}, "regression"),
        ({"y": [0, 1] * 135 + list(range(30))}, "regression"),
        ({"y": [0, 1] * 149 + [0.5, 1]}, "regression"),
        ({"y": [0, 1] * 150, "z": ["yes", "no", "no"] * 100}, "multilabel"),
        ({"y": [0, 1] * 150, "z": range(300)}, "regression"),
    ],
)
def test_the_task_goes_by_the_whole_target(load, small_chunks, targets, task):
    assert load({"a": np.arange(300) / 7} | targets, target=list(targets)).config.task == task


def test_more_values_than_are_listed(load, reread, small_chunks, monkeypatch):
    monkeypatch.setattr("nncli.data.tables.cells.labels.MOST_SPELLINGS", 50)
    table = {"a": [f"v{n}" if n % 4 == 3 else "usual" for n in range(900)], "y": [0, 1] * 450}
    dataset = load(table)
    assert dataset.encoding.columns[0].levels == ("usual",)
    assert reread(dataset, table)[0][:, 0].tolist() == [0, 0, 0, 1] * 225


def test_many_levels_are_capped(load):
    dataset = load(
        {"a": [f"v{n % 6000}" for n in range(18_000)], "b": range(18_000), "y": [0, 1] * 9000}
    )
    assert dataset.encoding.layout.levels == (4096,)


@pytest.mark.parametrize(
    ("name", "target", "rows", "found"),
    [
        ("penguins.csv", "species", 344, {"body_mass_g": "number", "sex": "category"}),
        (
            "penguins_raw.csv",
            "Species",
            344,
            {"Individual ID": "id", "Date Egg": "date", "Comments": "text"},
        ),
        ("bank.csv", "y", 4521, {"balance": "number", "loan": "boolean"}),
        ("auto-mpg.data", "column_1", 398, {"column_4": "number", "column_9": "text"}),
        (
            "SeoulBikeData.csv",
            "Rented_Bike_Count",
            8760,
            {"Date": "date", "Dew point temperature(°C)": "number"},
        ),
        (
            "laucnty16.csv",
            "Unemployment Rate (%)",
            3219,
            {"LAUS Code": "id", "Labor Force": "number"},
        ),
        ("ENB2012_data.xlsx", ["Y1", "Y2"], 768, {"X1": "number"}),
    ],
)
def test_public_files_as_published(shared, load, name, target, rows, found):
    dataset = load(path := shared / "wild" / name, target=target)
    assert len(dataset.train) + len(dataset.validation) == rows
    assert not dataset.leaks
    profiles = read_source(DataConfig(path=path, target=target)).profiles
    assert {f.name: f.type for f in profiles}.items() >= found.items()
