"""Finding the rows of a report that add up other rows. A label only says where to look."""

import re
import string
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
import polars as pl

from nncli.base.arrays import Array
from nncli.data.encoding.schema import Column
from nncli.data.tables.cells.numbers import LOOKS_LIKE_NUMBER, read_numbers
from nncli.data.tables.formats.table import Batch

_TOTAL = "total[se]?|sum|summe|gesamt|totaal|ergebnis"
TOTAL_LABEL = rf"(?i)^\s*(grand |sub[- ]?|zwischen)?({_TOTAL})\b|\b(sub)?({_TOTAL})[:\s]*$"
SUMMARY_LABEL = r"(?i)^\s*(average|avg|mean|median|count|min(imum)?|max(imum)?)[:\s]*$"
_LABEL_COLUMNS = 3
_CLOSING_ROWS = 50
_MOST_LABELLED_CELLS = 1 << 22


def labelled(batch: Batch) -> Array:
    """The rows with a label such as `Subtotal` or `East Total`."""
    found = np.zeros(len(batch.lines), bool)
    for cells in islice(batch.cells.values(), _LABEL_COLUMNS):
        if cells.dtype == pl.String and cells.str.contains(f"(?i){_TOTAL}").any():
            found |= cells.str.contains(TOTAL_LABEL).fill_null(False).to_numpy()
    return found


def closing_lines(last_batches: Sequence[Batch]) -> list[int]:
    """The last row of data if it may be a total, then the averages and remarks next to it."""
    ends = [batch.tail(_CLOSING_ROWS) for batch in last_batches]
    rows = [(end, row) for end in ends for row in range(len(end.lines))]
    asides = (at for at in reversed(range(len(rows))) if not _is_aside(*rows[at]))
    last, above = next(asides, 0), next(asides, 0)
    numbers = np.abs(np.vstack([_numbers(end) for end in ends]))
    has_label = np.concatenate([labelled(end) for end in ends])
    recent = numbers[: above + 1][~has_label[: above + 1]]
    # A sum stands out, which spares other tables a pass over all rows.
    stands_out = numbers[last] > np.fmax(2 * recent.max(axis=0, initial=0), recent.sum(axis=0) / 4)
    if not (has_label[last] or (stands_out & (np.count_nonzero(recent, axis=0) > 3)).any()):
        return []
    lines = np.concatenate([end.lines for end in ends]).tolist()
    return [lines[last], *lines[above + 1 : last], *lines[last + 1 :]]


def total_lines(batches: Iterable[Batch], closing: list[int]) -> list[int]:
    """Those of the labelled and closing rows that hold the sums of the rows above them."""
    parts, running, cells = [], np.zeros(1), 0
    for batch in batches:
        numbers, is_aside = _numbers(batch), np.isin(batch.lines, closing[1:])
        suspect = (labelled(batch) | np.isin(batch.lines, closing[:1])) & ~is_aside
        terms = _moments(numbers * ~(suspect | is_aside)[:, None])
        sums = running + terms.cumsum(axis=0)
        running, cells = sums[-1], cells + numbers[suspect].size
        if cells > _MOST_LABELLED_CELLS:
            return []
        parts.append((batch.lines[suspect], numbers[suspect], sums[suspect]))
    lines, numbers, sums = map(np.concatenate, zip(*parts, strict=True))
    is_total = np.zeros(len(lines), bool)
    # Subtotals first, then each level above. Where a label is data, few of its rows add up.
    while len(rest := np.flatnonzero(~is_total)):
        adds_up = _are_sums(numbers[rest], np.diff(sums[rest], axis=0, prepend=0))
        if 2 * adds_up.sum() < len(rest):
            break
        is_total[rest[adds_up]] = True
    if closing and not is_total[-1]:
        data = _moments(numbers[:-1][~is_total[:-1]]).sum(axis=0)
        is_total[-1] = _are_sums(numbers[[-1, -1]], np.stack([sums[-1], sums[-1] + data])).any()
    return [*lines[is_total].tolist(), *(closing[1:] if is_total[-1] else ())]


def _moments(numbers: Array) -> Array:
    return np.stack([numbers, numbers != 0, numbers**2], axis=1)


def _are_sums(numbers: Array, above: Array) -> Array:
    """A total's numbers are sums, or else means and rates, which lie amid the rows above."""
    sums, terms, squares = above.swapaxes(0, 1)
    equal = np.isclose(sums, numbers, rtol=1e-3, atol=0) & (numbers != 0)
    share = equal.sum(axis=1) / np.maximum(1, np.count_nonzero(numbers, axis=1))
    most_terms = (terms * equal).max(axis=1)
    rows = np.maximum(1, terms.max(axis=1, keepdims=True))
    mean = sums / rows
    leeway = 0.4 * np.sqrt(np.abs(squares / rows - mean**2)) + 1e-3 * np.abs(mean)
    fits = (equal | (numbers == 0) | (np.abs(numbers - mean) <= leeway)).all(axis=1)
    # An odd number is forgiven beside two sums, or one so long that it is no chance, nor a count.
    fits |= (equal & (terms > 1)).sum(axis=1) > 1
    fits |= (equal & (terms > 20) & (sums != terms)).any(axis=1)
    return np.asarray((share == 1) | (fits & (most_terms > np.where(share >= 0.5, 1, 3))))


def _is_aside(batch: Batch, row: int) -> bool:
    filled = list(islice((c[row] for c in batch.cells.values() if c[row] not in (None, "")), 2))
    label = filled[0] if filled and isinstance(filled[0], str) else "0"
    is_remark = len(filled) == 1 and any(map(str.isalpha, label))
    return is_remark or bool(re.match(SUMMARY_LABEL, label))


def _numbers(batch: Batch) -> Array:
    """Every cell as a number, or else 0. The columns have no types yet."""
    columns = list(batch.cells.values())
    numbers = np.zeros((len(columns), len(batch.lines)))
    for at, cells in enumerate(columns):
        if cells.dtype.is_numeric():
            numbers[at] = cells.cast(pl.Float64).to_numpy()
    if texts := [at for at, cells in enumerate(columns) if cells.dtype == pl.String]:
        text = pl.concat([columns[at] for at in texts]).str.strip_chars()
        text = text.set(~text.str.contains(LOOKS_LIKE_NUMBER), None)
        text = text.str.strip_chars_end(string.ascii_letters + " %")
        tries = [
            read_numbers(text, Column(name="", type="number", decimal=mark)).values
            for mark in ("point", "comma")
            if mark == "point" or text.str.contains(",", literal=True).any()
        ]
        numbers[texts] = min(tries, key=pl.Series.null_count).to_numpy().reshape(len(texts), -1)
    return np.where(np.abs(numbers) < 1e100, numbers, 0).T
