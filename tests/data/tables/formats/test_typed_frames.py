"""Parquet files and data frames, with a stored index or the rarer types."""

import json
from base64 import b64decode, b64encode
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from table_cells import cells_of, columns_of, opened

from nncli.data.tables.formats.typed_frames import frame_table


@pytest.fixture
def parquet(tmp_path):
    """Saves columns with the metadata in which pandas names its index."""

    def parquet(columns, *index):
        metadata = {"pandas": json.dumps({"index_columns": index})}
        pl.DataFrame(columns).write_parquet(tmp_path / "a.parquet", metadata=metadata)
        return tmp_path / "a.parquet"

    return parquet


def table_with(name, values):
    return {"a": np.arange(40) % 7 / 2, "y": [0] * 30 + [1] * 10, name: values}


JOINED = [*range(30), *range(10)]
DAYS = np.datetime64("2020-01-01") + np.array(JOINED)


@pytest.mark.parametrize(
    ("name", "values"),
    [("__index_level_0__", JOINED), ("__index_level_0__", DAYS), ("n", JOINED), ("index", JOINED)],
)
def test_a_stored_index_is_no_feature(load, parquet, name, values):
    path = parquet(table_with(name, values), name)
    assert load(path).encoding.features == ("a",)
    assert opened(path).notes == [f"Left out {name!r}, a stored pandas index."]
    assert load(path, group=name).encoding.features == ("a",)


def test_a_model_that_learnt_from_the_index_still_gets_it(load, reread, parquet):
    table = table_with("__index_level_0__", np.array(JOINED) / 2)
    path = parquet(table, "__index_level_0__")
    dataset = load(path, types={"__index_level_0__": "number"})
    assert_array_equal(reread(dataset, path)[0], reread(dataset, table)[0])
    assert load(path, options={"encoding": dataset.encoding}).encoding == dataset.encoding


def test_a_named_index_is_a_column(load, reread, parquet):
    assert "user_id" in opened(parquet(table_with("user_id", JOINED), "user_id")).names
    years = {"kind": "range", "name": "year", "start": 2000, "stop": 2004, "step": 2}
    assert cells_of(parquet({"y": [0, 1]}, years), "year")["year"] == ["2000", "2002"]
    path = parquet(table := table_with("day", DAYS), "day")
    dataset, frame = load(path), pd.DataFrame(table).set_index("day")
    assert dataset.encoding.features == ("a", "day")
    assert_array_equal(reread(dataset, frame)[0], reread(dataset, path)[0])


def test_bytes_are_text(load, parquet):
    table = {"a": [1.5, 2.5] * 5, "y": [b"no", "sí".encode()] * 5}
    assert load(parquet(table)).encoding.classes == ("no", "sí")
    table = {"a": [b"no", b"\xff", None]}
    for cells in (cells_of(parquet(table)), columns_of(frame_table(pd.DataFrame(table)))):
        assert cells == {"a": ["no", "\\xff", None]}


def extension(name, storage, **details):
    return storage.ext.to(pl.Extension(name, storage.dtype, json.dumps(details)))


@pytest.mark.parametrize("frequency", ["Y-DEC", "Q-MAR", "M", "W-SUN", "W-WED", "D", "s"])
def test_periods_are_spelled_as_pandas_spells_them(parquet, frequency):
    ordinals = [-3, 0, 50, 601]
    periods = [str(pd.Period(ordinal=ordinal, freq=frequency)) for ordinal in ordinals]
    path = parquet({"a": extension("pandas.period", pl.Series([*ordinals, None]), freq=frequency)})
    assert cells_of(path)["a"] == [*periods, None]


def test_rare_types_are_read_or_left_out(load, reread, parquet):
    ends = pl.Series([{"left": 0.5, "right": 1.0}, {"left": 1.0, "right": 2.5}] * 20)
    table = table_with("band", extension("pandas.interval", ends, closed="right"))
    table |= {
        "json": extension("arrow.json", pl.Series([f'{{"n": {n % 4}}}' for n in range(40)])),
        "list": [[n % 4, 1] for n in range(40)],
        "record": [{"at": datetime(2020, 1, 1, 0, n % 4, tzinfo=UTC)} for n in range(40)],
        "nothing": [None] * 40,
    }
    path = parquet(table)
    assert cells_of(path)["band"][:2] == ["(0.5, 1.0]", "(1.0, 2.5]"]
    dataset = load(path)
    assert dataset.encoding.features == ("a", "band", "json", "list", "record")
    assert_array_equal(reread(dataset, pl.DataFrame(table))[0], reread(dataset, path)[0])


def test_a_zone_that_is_an_offset(parquet):
    path = parquet({"at": pl.Series([0]).cast(pl.Datetime("us", "Israel"))})
    schema = pl.read_parquet_metadata(path)["ARROW:schema"].encode()
    with_offset = b64encode(b64decode(schema).replace(b"Israel", b"+05:30"))  # polars writes none
    assert with_offset != schema
    path.write_bytes(path.read_bytes().replace(schema, with_offset))
    assert cells_of(path) == {"at": ["1970-01-01 00:00:00+00:00"]}


def test_rare_pandas_types():
    frame = pd.DataFrame(
        {
            "month": pd.PeriodIndex(["2020-01", None], freq="M"),
            "band": pd.cut([1, np.nan], [0.5, 2.5]),
            "at": pd.DatetimeIndex(["2020-01-01 05:30+05:30", None]),
            "count": pd.array([3, None], "Int64"),
            "list": [[1, 2], None],
        }
    )
    firsts = ["2020-01", "(0.5, 2.5]", "2020-01-01 00:00:00", "3", "[1, 2]"]
    assert list(columns_of(frame_table(frame)).values()) == [[cell, None] for cell in firsts]
