"""What reading numbers, dates and labels from cells have in common."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from nncli.data.spelling import MISSING_NUMBER, TRUTH_VALUES, identity, tidy


class Parsed(NamedTuple):
    values: pl.Series
    """Float64; null or NaN where the cell is missing or a misfit."""
    misfits: pl.Series | None
    """True for the cells that are neither missing nor readable; None if there are none."""

    @classmethod
    def of(cls, values: pl.Series, text: pl.Series) -> Parsed:
        misfits = values.is_null() & text.is_not_null()
        return cls(values, misfits if misfits.any() else None)


def as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.String:
        return cells
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary, pl.Duration):
        texts = [None if cell is None else str(cell) for cell in cells.to_list()]
        return pl.Series(texts, dtype=pl.String)
    return cells.cast(pl.String)


def trimmed(cells: pl.Series, missing: Iterable[str] = ()) -> pl.Series:
    """The text of numbers or dates without padding, and null where it marks a missing value."""
    markers = [*MISSING_NUMBER, *(tidy(marker).lower() for marker in missing)]
    text = pl.first().str.strip_chars()
    is_value = ~text.str.to_lowercase().is_in(markers)
    return as_text(cells).to_frame().select(pl.when(is_value).then(text)).to_series()


def read_truths(cells: pl.Series, missing: Iterable[str]) -> Parsed:
    """Yes and no, true and false, or 1 and 0."""
    text = trimmed(cells, missing)
    distinct = text.drop_nulls().unique().to_list()
    truths = [TRUTH_VALUES.get(identity(word).lower()) for word in distinct]
    values = text.replace_strict(distinct, truths, default=None, return_dtype=pl.Float64)
    return Parsed.of(values, text)
