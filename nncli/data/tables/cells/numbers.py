"""Numbers as people write them: 1,234.5 or 1.234,5, $12, 12 %, (12) and 12 kg."""

from collections.abc import Sequence

import polars as pl

from nncli.data.config import DecimalMark
from nncli.data.encoding.schema import ANY_CURRENCY, Column
from nncli.data.spelling import numeric
from nncli.data.tables.cells.parsed import Parsed, as_text, trimmed

_CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD"
_CURRENCY = rf"(?:[A-Z]{{0,2}}\p{{Sc}}|{_CODES}|Rs\.?|kr\.?)"
_UNIT = r"(?:%|[A-Za-z[^[:ascii:]]][A-Za-z/.23[^[:ascii:]]]{0,9})"
_DIGITS = {
    mark: rf"(?:(?:[1-9][0-9]{{0,2}}(?:[{group} '’][0-9]{{2}})*(?:[{group} '’][0-9]{{3}})+|[0-9]+)"
    rf"(?:[{point}][0-9]*)?|[{point}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    for mark, point, group in (("point", ".", ","), ("comma", ",", "."))
}
_ENDING = rf"(?: ?{_CURRENCY}| ?{_UNIT})?"
_SIGNED = (
    r"(?:[-+]? ?(?:{c} ?)?{d}{e}|{c} ?[-+]{d}{e}|(?:{c} ?)?(?:{d}-{e}|\((?:{c} ?)?{d}{e}\){e}))"
)
_PATTERNS = {
    mark: "^" + _SIGNED.format(c=_CURRENCY, d=digits, e=_ENDING) + "$"
    for mark, digits in _DIGITS.items()
}
_DASH = f"^{_CURRENCY} *-$|^- *{_CURRENCY}$"
"""Zero, in a spreadsheet's accounting format."""
LOOKS_LIKE_NUMBER = rf"^(?i:[-+]?inf)|^[-+−–(. ]*{_CURRENCY}?[-+−–(., ]*[0-9]|{_DASH}"
_SYNONYMS = {
    **{"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹", "Rs": "₹"},
    **{"C$": "CAD", "CA$": "CAD", "A$": "AUD", "AU$": "AUD", "CN¥": "CNY", "JP¥": "¥"},
}
_SWAPS = {"−": "-", "–": "-"}


def read_numbers(
    cells: pl.Series, column: Column, missing: Sequence[str] = (), strict: bool = False
) -> Parsed:
    """Numbers as written, so 12% is 12. Each may have the column's unit and currency.

    With `strict` it must have that unit, and a column without a currency takes none.
    """
    if cells.dtype == pl.Duration:
        cells = cells.dt.total_microseconds() / 1e6
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        parsed = Parsed(cells.cast(pl.Float64), None)
    else:
        parsed = _from_text(as_text(cells), column, missing, strict)
    if markers := [value for marker in missing if (value := numeric(marker)) is not None]:
        return parsed._replace(values=parsed.values.replace(markers, None))
    return parsed


def units_of(cells: pl.Series) -> pl.Series:
    """What follows each number, other than a currency; null if nothing does."""
    unit = _normalised(trimmed(cells)).str.extract(
        r"^[^0-9]*[0-9](?:[-+0-9.,'’ ]|[eE][-+]?[0-9])*(.*?)\)?$"
    )
    return unit.set(unit.str.contains(f"^(?:\\)? ?{_CURRENCY})?$"), None)


def currencies_of(text: pl.Series) -> pl.Series:
    """Each amount's currency, in one spelling; null if it has none."""
    return text.str.extract(_CURRENCY, 0).str.strip_suffix(".").replace(_SYNONYMS)


def _from_text(text: pl.Series, column: Column, missing: Sequence[str], strict: bool) -> Parsed:
    # In a later file 12% may stand for 12, unless training's numbers were shares or money.
    unit = column.unit or (None if strict or column.is_share or column.currency else "%")
    decimal = column.decimal or "point"
    values = _plain(text, decimal)
    if values.null_count() > text.null_count():
        if not (strict and unit) and not trimmed(text.filter(values.is_null()), missing).count():
            return Parsed(values, None)
        text = trimmed(text, missing)
        values = _plain(text, decimal)
    units = None
    if values.null_count() > text.null_count():
        dressed = (values.is_null() & text.is_not_null()).arg_true()
        written = _normalised(text.gather(dressed))
        found, found_units = _dressed(written, decimal)
        is_other = found_units != (unit or "")
        if column.currency != ANY_CURRENCY and (strict or column.currency or column.unit == "%"):
            is_other |= currencies_of(written) != (column.currency or "")
        values = values.scatter(dressed, found.set(is_other.fill_null(False), None))
        units = pl.repeat(None, len(text), dtype=pl.String, eager=True).scatter(
            dressed, found_units
        )
    if strict and unit:  # 500 beside 2k, or 0.5 beside 50%
        is_bare = values.is_not_null() if units is None else units.is_null()
        values = values.set(is_bare & (values != 0) & values.is_finite(), None)
    return Parsed.of(values, text)


def _plain(text: pl.Series, decimal: DecimalMark) -> pl.Series:
    if decimal == "comma":
        text = text.str.replace_many([".", ","], ["_", "."])
    return text.cast(pl.Float64, strict=False)


def _normalised(text: pl.Series) -> pl.Series:
    return text.str.normalize("NFKC").str.replace_many(_SWAPS)


def _dressed(text: pl.Series, decimal: DecimalMark) -> tuple[pl.Series, pl.Series]:
    """The values and units of numbers with signs or thousands marks; null for other text."""
    text = text.str.replace(_DASH, "0")
    digits = text.str.extract(_DIGITS[decimal], 0)
    digits = digits.str.replace_many([" ", "'", "’", "," if decimal == "point" else "."], [""])
    size = _plain(digits, decimal).set(~text.str.contains(_PATTERNS[decimal]), None)
    values = (-size).zip_with(text.str.contains(r"^[^0-9]*[-(]|[0-9.,]-"), size)
    has_unit = text.str.contains(r"[^0-9.,]$|[A-Za-z][.23]$").any()
    return values, units_of(text) if has_unit else text.clear(len(text))
