"""Finding the rows of a report that are no data: totals, subtotals and repeated headers."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import islice

import numpy as np
import polars as pl

from nncli.arrays import Array
from nncli.data.matrix import Matrix, spans

_TOTAL = "totals?|sum|summe|gesamt|totale|totaal|ergebnis"
_CLOSING = re.compile(rf"(grand )?({_TOTAL})\s*:?", re.I)
_SUMMARY = re.compile(r"(average|avg|mean|median|count|min(imum)?|max(imum)?)\s*:?", re.I)
_LABEL_COLUMNS = 3
_CLOSING_ROWS = 10

Cells = Mapping[str, pl.Series]


def repeated_headers(cells: Cells) -> Array:
    """The rows that spell the column names, as where files were joined."""
    is_header = np.ones(len(next(iter(cells.values()))), bool)
    for name, column in cells.items():
        if column.dtype != pl.String or len(cells) < 2 or not is_header.any():
            return np.zeros_like(is_header)
        is_header &= (column == name).fill_null(False).to_numpy()
    return is_header


def subtotals(cells: Cells) -> Array:
    """The rows labelled `Subtotal`, or `East Total` or `Total East` below rows labelled `East`."""
    found = np.zeros(len(next(iter(cells.values()))), bool)
    for column in islice(cells.values(), _LABEL_COLUMNS):
        if column.dtype != pl.String or not column.str.contains(f"(?i){_TOTAL}").any():
            continue
        group = column.str.replace(f"(?i)^({_TOTAL}) | ({_TOTAL}):?$", "")
        above = column.replace("", None).forward_fill().shift()
        closes = (group != column) & (group == above) & column.is_unique()
        # One such row may be a brand, as in Colgate and Colgate Total.
        is_subtotal = column.str.contains(r"(?i)^sub[- ]?total:?$") | (closes & (closes.sum() > 1))
        found |= is_subtotal.fill_null(False).to_numpy()
    return found


def closing_totals(cells: Cells) -> Array:
    """A last row labelled as the total, with any other summaries and notes around it."""
    rows = len(next(iter(cells.values())))
    found, has_total = np.zeros(rows, bool), False
    for row in range(rows - 1, max(1, rows - 1 - _CLOSING_ROWS), -1):
        filled = list(islice((c for c in cells.values() if c[row] not in (None, "")), 2))
        if not filled or filled[0].dtype != pl.String or (filled[0] == filled[0][row]).sum() > 1:
            break
        label = filled[0][row].strip()
        is_note = len(filled) == 1 and not has_total
        if _CLOSING.fullmatch(label):
            has_total = True
        elif not (is_note or _SUMMARY.fullmatch(label)):
            break
        found[row] = True
    return found & has_total


def ends_in_sum(numbers: Matrix | None) -> bool:
    """Whether some column's last number is the sum of those above it, whatever its label."""
    if numbers is None or numbers.dtype.kind != "f" or numbers.shape[0] < 5:
        return False
    rows, width = numbers.shape
    recent = numbers[max(0, rows - 50) : rows]
    # A sum stands out, which spares other tables the pass over all rows.
    stands_out = np.abs(recent[-1]) > 2 * np.fmax.reduce(np.abs(recent[:-1]))
    stands_out &= np.isfinite(recent[-1]) & (np.count_nonzero(recent, axis=0) > 3)
    if not stands_out.any():
        return False
    total = sum(np.nansum(numbers[span][:, stands_out], axis=0) for span in spans(rows - 1, width))
    return bool(np.isclose(total, recent[-1, stands_out], rtol=1e-3, atol=0).any())
