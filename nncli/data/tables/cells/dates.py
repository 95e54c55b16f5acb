"""Dates and times in their common spellings, as Unix seconds. A time with no zone is UTC."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from nncli.data.config import DateOrder
from nncli.data.encoding.schema import DAY, EPOCHS, Column
from nncli.data.tables.cells.parsed import Parsed, trimmed

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: number
    for number, name in enumerate(_MONTHS.split(), start=1)
    for spelling in (name, name[:3], name[:4])
}
_MONTH = f"({'|'.join(_MONTH_NUMBERS)})\\.?"
_QUARTERS = {"q1": 1, "q2": 4, "q3": 7, "q4": 10}
_LONG_YEAR = "((?:19|20)[0-9][0-9])"
LOOKS_LIKE_DATE = (
    rf"[0-9][-/:][0-9]|[0-9]\. ?[0-9]+\. ?[0-9]|(?i:{_MONTH}[- /,]*[0-9])"
    rf"|(?i:^{_LONG_YEAR}[- ]?([mq][0-9]|{_MONTH})|^q[1-4][- /]{_LONG_YEAR})"
)
EITHER_ORDER = r"^\s*([A-Za-z]+,? )?[0-9][0-9]?[-/][0-9][0-9]?[-/]"
_DAYS = r"^(-?[0-9]{1,6}) days?(?:,? \+?|$)"
"""How pandas and Python start a duration."""
CLOCK = rf"^[0-9]{{1,3}}:[0-9]|{_DAYS}"
_SHORT_MONTH = rf"(?i)^{_MONTH}[-/]([0-9][0-9])$"
_DAY, _YEAR = r"([0-9]{1,2})(?:st|nd|rd|th|\.)?", r"([0-9]{4}|[0-9]{2})"
_TIME = (
    r"(?:^|[t ,]+)(?P<hour>[0-9]{1,3}):(?P<minute>[0-5][0-9])"
    r"(?::(?P<second>[0-5][0-9](?:\.[0-9]+)?))? ?"
    r"(?P<half>[ap]m)? ?(?:z|utc|gmt)?"
    r"(?:(?P<sign>[-+])(?P<zone_hour>[0-9][0-9]??):?(?P<zone_minute>[0-9][0-9])?)?$"
)
_COUNT = r"^([1-7][0-9]{4}|[0-9]{9,10}|[0-9]{12,13})(\.[0-9]*)?$"
"""A spreadsheet's serial day, or Unix seconds or milliseconds."""
_SERIAL_OF_1970 = 25_569
_EARLIEST_MIDDLE = 1940
_NO_DATE = ("0000-00-00", "0000-00-00 00:00:00")
"""MySQL's missing date."""
_ISO = ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S")


def _spellings(order: DateOrder | None) -> dict[str, str]:
    """Each pattern of a date, with its rewriting as year|month|day."""
    either = "$3|$1|$2" if order == "month_first" else "$3|$2|$1"
    return {
        r"^([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})$": "$1|$2|$3",
        r"^([0-9]{4})([0-9][0-9])([0-9][0-9])$": "$1|$2|$3",
        r"^([0-9]{4})[-/]([0-9][0-9])$": "$1|$2|1",
        rf"^([0-9]{{1,2}})[-/]([0-9]{{1,2}})[-/]{_YEAR}$": either,
        # Only day-first countries use points. 1.2.10 is left alone, as a version number.
        r"^([0-9]{1,2})\. ?([0-9]{1,2})\. ?([0-9]{4})$": either if order else "$3|$2|$1",
        r"^([0-9][0-9])\.([0-9][0-9])\.([0-9][0-9])$": either if order else "$3|$2|$1",
        rf"^{_DAY}[- /]?{_MONTH}[- /,]*{_YEAR}$": "$3|$2|$1",
        rf"^{_MONTH}[- /]{_DAY}[- /,]+{_YEAR}$": "$3|$1|$2",
        rf"^{_MONTH}[- /,]+([0-9]{{4}})$": "$2|$1|1",
        _SHORT_MONTH: "$2|$1|1",
        rf"^([0-9]{{1,2}})[-/]{_LONG_YEAR}$": "$2|$1|1",
        rf"^{_LONG_YEAR}[- ]?(?:m([0-9]{{1,2}})|(q[1-4])|{_MONTH})$": "$1|$2$3$4|1",
        rf"^(q[1-4])[- /]{_LONG_YEAR}$": "$2|$1|1",
        r"^$": "1970|1|1",
    }


def read_dates(cells: pl.Series, column: Column, missing: Sequence[str] = ()) -> Parsed:
    if cells.dtype == pl.Time and column.is_clock is not False:
        return Parsed(_from_epoch(cells.cast(pl.Int64) / 1e9, column), None)
    if cells.dtype == pl.Duration and column.is_clock is not False:
        return Parsed(_from_epoch(cells.dt.total_microseconds() / 1e6, column), None)
    if cells.dtype in (pl.Date, pl.Datetime) and not column.is_clock:
        return Parsed(cells.dt.epoch("ms") / 1000, None)
    text = trimmed(cells, [*missing, *_NO_DATE])
    if not column.is_clock and text.str.contains(r"^[0-9]{4}-").all():
        for pattern in _ISO:
            if text.drop_nulls().head(1).str.to_datetime(pattern, strict=False).null_count():
                continue
            stamps = text.str.to_datetime(pattern, strict=False, time_unit="ms")
            if stamps.null_count() == text.null_count():
                return Parsed(stamps.dt.epoch("ms") / 1000, None)
    distinct = text.drop_nulls().unique()
    if 2 * distinct.str.contains(_COUNT).sum() > len(distinct):
        seconds = _counted_seconds(distinct.str.extract(_COUNT, 0))
    else:
        seconds = _seconds(distinct, column.date_order, column.first_year or 1969)
    is_clock = distinct.str.normalize("NFKC").str.contains(CLOCK)
    if column.is_clock is None:
        seconds = _from_epoch(seconds, column).zip_with(is_clock, seconds)
    else:
        seconds = seconds.set(is_clock != column.is_clock, None)
    return Parsed.of(text.replace_strict(distinct, seconds, return_dtype=pl.Float64), text)


def _from_epoch(seconds: pl.Series, column: Column) -> pl.Series:
    if column.clock_epoch != 1900:
        return seconds + EPOCHS[1904] if column.clock_epoch else seconds
    dates = seconds + EPOCHS[1900] - DAY * (seconds >= 60 * DAY)  # it counts a 29 February 1900
    return dates.zip_with(seconds >= DAY, seconds)


def lacks_years(text: pl.Series) -> bool:
    """Whether the likes of Jan-10 run through the days of a month, and so are not of 2010."""
    numbers = text.str.extract(_SHORT_MONTH, 2).drop_nulls().unique().cast(pl.Int8)
    return len(numbers) >= 28 and bool(numbers.is_between(1, 31).all())


def years_of(seconds: pl.Series) -> pl.Series:
    return pl.from_epoch(seconds.cast(pl.Int64, strict=False), "s").dt.year()


def first_year(cells: pl.Series, column: Column) -> int | None:
    """The start of the hundred years around the shortest span that holds the two-digit years."""
    if cells.dtype != pl.String or column.is_clock or cells.str.contains("^[0-9]{4}").all():
        return None
    early, late = (read_dates(cells, column.replace(first_year=y)).values for y in (2000, 2400))
    years = (years_of(early.filter(early != late)) % 100).unique().sort().to_numpy()
    if not len(years):
        return None
    gaps = np.diff(years, prepend=years[-1] - 100)
    middle = int(years[gaps.argmax()] + (101 - gaps.max()) // 2)
    return _EARLIEST_MIDDLE + (middle - _EARLIEST_MIDDLE) % 100 - 50


def _counted_seconds(text: pl.Series) -> pl.Series:
    count = text.cast(pl.Float64)
    seconds = count.zip_with(count < 1e10, count / 1000)
    return ((count - _SERIAL_OF_1970) * 86_400).round().zip_with(count < 100_000, seconds)


def _seconds(text: pl.Series, order: DateOrder | None, start: int) -> pl.Series:
    text = text.str.normalize("NFKC").str.to_lowercase()
    days = text.str.extract(_DAYS).cast(pl.Float64).fill_null(0)
    text = text.str.replace(_DAYS, "")
    date = text.str.replace(_TIME, "").str.replace(
        r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", ""
    )
    for pattern, rewriting in _spellings(order).items():
        date = date.str.replace(pattern, rewriting)
    parts = date.str.extract_groups(
        r"^(?P<year>[0-9]+)\|(?P<month>[a-z0-9]+)\|(?P<day>[0-9]+)$"
    ).struct.unnest()
    parts = parts.hstack(text.str.extract_groups(_TIME).struct.unnest())

    def part(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64, strict=False).fill_null(0)

    is_short = part("year") < 100
    year = pl.when(is_short).then(start + (part("year") - start) % 100).otherwise(part("year"))
    months = _MONTH_NUMBERS | _QUARTERS
    month = pl.col("month").replace({name: str(at) for name, at in months.items()})
    iso = pl.format("{}-{}-{}", year.cast(pl.Int32), month, "day")
    midnight = iso.str.to_date("%Y-%m-%d", strict=False).dt.epoch("s")
    half = pl.col("half")
    hour = (
        pl.when(half.is_null())
        .then(part("hour"))
        .otherwise(part("hour") % 12 + 12 * (half == "pm"))
    )
    zone = (3600 * part("zone_hour") + 60 * part("zone_minute")) * pl.when(
        pl.col("sign") == "-"
    ).then(-1).otherwise(1)
    seconds = midnight + 3600 * hour + 60 * part("minute") + part("second") - zone
    return parts.select(seconds).to_series() + DAY * days
