"""The rarer column types of Parquet and data frames, as the same cells are in a CSV."""

import json

import polars as pl

_WEEK_ENDS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_MICROSECONDS = {"h": 3600e6, "min": 60e6, "t": 60e6, "s": 1e6, "ms": 1e3, "us": 1, "ns": 1e-3}
_BRACKETS = {"left": "[)", "right": "(]", "both": "[]", "neither": "()"}


def is_plain(dtype: pl.DataType) -> bool:
    if isinstance(dtype, pl.Datetime):
        return dtype.time_zone in (None, "UTC")
    return not (isinstance(dtype, pl.BaseExtension | pl.Binary | pl.Object) or dtype.is_nested())


def as_plain(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, pl.BaseExtension):
        column, details = column.ext.storage(), dtype.ext_metadata() or ""
        if dtype.ext_name() == "pandas.period":
            return _periods(column, json.loads(details)["freq"])
        if dtype.ext_name() == "pandas.interval":
            return _intervals(column, json.loads(details)["closed"])
        return column if is_plain(column.dtype) else as_plain(column)
    if isinstance(dtype, pl.Datetime):
        return column.to_physical().cast(pl.Datetime(dtype.time_unit, "UTC"))
    if dtype == pl.Binary:
        try:
            return column.cast(pl.String)
        except pl.exceptions.PolarsError:
            pass  # not all of it is text
    # Python cannot hold every date and zone that a list or a record can.
    cells = column.to_physical() if "Datetime" in repr(dtype) else column
    return pl.Series(
        [None if c is None else cell_text(c) for c in cells.to_list()], dtype=pl.String
    )


def cell_text(cell: object) -> str:
    return cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell)


def _periods(ordinals: pl.Series, frequency: str) -> pl.Series:
    """pandas stores the number of periods since 1970."""
    unit, _, anchor = frequency.lstrip("0123456789").partition("-")
    count = pl.first()
    if unit in ("Y", "A"):
        period = count + 1970
    elif unit == "Q":
        period = pl.format("{}Q{}", count // 4 + 1970, count % 4 + 1)
    elif unit == "M":
        month = (count % 12 + 1).cast(pl.String).str.zfill(2)
        period = pl.format("{}-{}", count // 12 + 1970, month)
    elif unit == "W":
        start = 7 * count - 10 + _WEEK_ENDS.index(anchor or "SUN")
        period = pl.format("{}/{}", start.cast(pl.Date), (start + 6).cast(pl.Date))
    elif unit in ("D", "B"):  # 1970 began on a Thursday
        period = (count if unit == "D" else count + 2 * ((count + 3) // 5)).cast(pl.Date)
    elif unit.lower() in _MICROSECONDS:
        period = (count * _MICROSECONDS[unit.lower()]).cast(pl.Int64).cast(pl.Datetime("us"))
    else:
        period = count
    return ordinals.to_frame().select(period).to_series()


def _intervals(ends: pl.Series, closed: str) -> pl.Series:
    opening, closing = list(_BRACKETS[closed])
    left, right = (end if is_plain(end.dtype) else as_plain(end) for end in ends.struct.unnest())
    return opening + left.cast(pl.String) + ", " + right.cast(pl.String) + closing
