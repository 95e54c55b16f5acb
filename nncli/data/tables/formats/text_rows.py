"""Rows of text cells as frames, for the formats that are split in Python."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
import polars as pl

from nncli.base.arrays import Array
from nncli.data.tables.table import BATCH_CELLS

Frames = Iterator[tuple[pl.DataFrame, Array]]
"""Blocks of rows, each with their line numbers."""
TextRow = tuple[int, Sequence[str | None]]
"""A row's line number and its cells."""


def text_frames(rows: Iterable[TextRow], width: int) -> Frames:
    rows = iter(rows)
    while some := list(islice(rows, max(1, BATCH_CELLS // 4 // width))):
        columns = zip(*(cells for _, cells in some), strict=True)
        frame = pl.DataFrame([pl.Series(str(at), c, pl.String) for at, c in enumerate(columns)])
        yield frame, np.array([line for line, _ in some])


def without_empty_end(frames: Frames) -> Frames:
    """Leaves out the empty rows after the last filled one, which spreadsheets pad files with."""
    held: list[tuple[pl.DataFrame, Array]] = []
    for frame, lines in frames:
        end = frame.height
        if end and all(cell is None or not str(cell).strip() for cell in frame.row(-1)):
            is_filled = pl.any_horizontal(pl.all().cast(pl.String).str.strip_chars() != "")
            filled = frame.select(is_filled.arg_true()).to_series()
            end = filled[-1] + 1 if len(filled) else 0
        if end:
            yield from held
            held.clear()
            yield frame[:end], lines[:end]
        if end < frame.height:
            held.append((frame[end:], lines[end:]))
