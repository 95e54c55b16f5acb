"""The cells that a column's type is guessed from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl

from nncli.data.tables.cells.parsed import as_text
from nncli.data.tables.formats.table import Batch

_SAMPLE_ROWS = 2000
THOUSANDS = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"
"""A point that may as well mark thousands."""


class ColumnSample(NamedTuple):
    """A sample of a column, plus the cells that did not fit an earlier guess."""

    cells: pl.Series
    lines: Sequence[int]

    def plus(self, cells: pl.Series, lines: Sequence[int]) -> ColumnSample:
        """Each line counts once. Line 0 stands for cells from anywhere."""
        known = set(self.lines) - {0}
        new = [at for at, line in enumerate(lines) if line not in known]
        cells = pl.concat([as_text(self.cells), as_text(cells).gather(new)])
        return ColumnSample(cells, [*self.lines, *(lines[at] for at in new)])


def sample_of(batch: Batch) -> dict[str, ColumnSample]:
    rows = len(batch.lines)
    if rows > _SAMPLE_ROWS:  # in runs, so that neighbouring rows show their repeated ids
        batch = batch.where(np.arange(rows) // 20 % -(-rows // _SAMPLE_ROWS) == 0)
    lines = batch.lines.tolist()
    return {name: ColumnSample(cells, lines) for name, cells in batch.cells.items()}


def number_traits(samples: Mapping[str, ColumnSample]) -> tuple[set[str], ...]:
    """The columns of plain numbers; those of them that are codes such as 007; those with a
    point; and those with a point that cannot mark thousands. All at once, for wide tables."""
    texts = {name: cells for name, (cells, _) in samples.items() if cells.dtype == pl.String}
    typed = {
        name
        for name, (cells, _) in samples.items()
        if cells.dtype.is_numeric() or cells.dtype in (pl.Duration, pl.Null)
    }
    if not texts:
        return typed, set(), set(), set()
    text, starts = pl.first(), np.cumsum([0, *map(len, texts.values())])[:-1]
    has_point = text.str.contains(".", literal=True)
    flags = (
        pl.concat(texts.values())
        .fill_null("0")
        .to_frame()
        .select(
            odd=text.cast(pl.Float64, strict=False).is_null(),
            padded=text.str.contains(r"^0[0-9]+$"),
            dotted=has_point,
            pointed=has_point & ~text.str.contains(THOUSANDS),
        )
    )
    odd, padded, dotted, pointed = (
        set(compress(texts, np.logical_or.reduceat(flag.to_numpy(), starts))) for flag in flags
    )
    return typed | (texts.keys() - odd), padded - dotted, dotted, pointed
