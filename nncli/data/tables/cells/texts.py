"""Telling text and names from ids and plain categories, and reading their cells."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from nncli.base.arrays import Array
from nncli.data.spelling import MISSING, tidy
from nncli.data.tables.cells.labels import BLANK, OTHER, KnownCoder
from nncli.data.tables.cells.parsed import as_text
from nncli.data.text.tokens import LONGEST_CELL

_FEWEST_NAMES = 30
_PROSE_BYTES = 50


def are_names(sample: pl.Series) -> bool:
    """Whether a category has so many values in words that their spelling may tell something."""
    values = as_text(sample).drop_nulls().unique()
    in_words = values.str.contains(r"\p{L}{3}|[^\x00-\u0dff]").sum()
    return len(values) > _FEWEST_NAMES and 2 * in_words > len(values)


def is_prose(sample: pl.Series) -> bool:
    """Whether the cells are plainly sentences, so that listing their values would be wasted."""
    text = as_text(sample).drop_nulls()
    is_long = (text.str.len_bytes() > _PROSE_BYTES) & text.str.contains(r" .+ .+ |[^\x00-\u0dff]")
    return text.filter(is_long).n_unique() > max(_FEWEST_NAMES, 0.95 * len(text))


def read_text(cells: pl.Series, codes: Array) -> Array:
    """Strings of a bounded length, and empty where the column's `codes` say missing."""
    text = as_text(cells).fill_null("").scatter(np.flatnonzero(codes == BLANK), "")
    distinct = text.unique()  # equal cells share one string, which spares most of the memory
    strings = distinct.str.head(LONGEST_CELL).str.replace_all("\0", " ", literal=True).to_numpy()
    return strings.take(text.cast(pl.Enum(distinct)).to_physical().to_numpy())


class BlankCoder(KnownCoder):
    """For text, whose only listed value is the missing one."""

    def __init__(self, missing: Iterable[str]) -> None:
        super().__init__([""], missing)
        self._markers = [*MISSING, *(tidy(marker).lower() for marker in missing)]
        self.blanks = 0

    def codes(self, cells: pl.Series) -> Array:
        starts = as_text(cells).fill_null("").str.strip_chars().str.head(100)
        is_blank = starts.str.to_lowercase().is_in(self._markers).to_numpy()
        self.blanks += int(is_blank.sum())
        return np.where(is_blank, BLANK, OTHER).astype(np.int32)
