"""Recognising columns that name rows and say nothing about them."""

import re
from collections import Counter

import numpy as np
import polars as pl

from nncli.base.arrays import Array
from nncli.data.tables.cells.parsed import trimmed

_FEWEST_IDS = 20
"""A column named like an id with fewer values than this, each often repeated, is a category."""
_PERSON = "customer|client|patient|subject|participant|respondent"
_ENTITY = (
    f"{_PERSON}|cust|user|passenger|employee|member|student|person|household|account|policy|loan"
    "|sample|row|record|serial|case|order|invoice|ticket|transaction|item|product|device"
    "|subj|usubj|pat|pt|resp|hh|emp|indiv|individual|animal|obs|visit|session|study"
)
_ID_NAME = re.compile(
    r"(?i:(^|[^a-z])(id|uuid|guid|uid)($|[^a-z]))|[a-z0-9]I[Dd]$|^[Ii][Dd][A-Z][a-z]"
    rf"|(?i:^({_ENTITY}).?(id|number|num|no\.?|nr\.?|#|key)$)"
    rf"|(?i:^(({_PERSON})(.?(name|code))?|user.?name)$)"
    r"|(?i:^(id.?(num|number|no|nr|code)|row.?names?|subj|mrn|seqn)$)"
    r"|(?i:^([cefghijnoprstuv]|[b-df-hj-np-tv-z][b-df-hjmnp-qs-tv-z])id$)"  # not bid, mid or grid
)
_MAY_BE_ID = re.compile(r"^id|id$|^(person|individual|animal|mouse|rat|chick|worker|unit)$", re.I)
"""Also `valid` and `idle`, so the values have to show it."""
_NUMBERED = re.compile(r"(?i:[a-z][ _.-](no|nr|num|number)\.?$)|[a-z](No|Nr|Num|Number)$")
_MEASURE_NAME = re.compile(
    r"(?i)(year|month|week|day|hour|minute|period|cycle|step|round|lap|floor).?n|(pa|hum|ac|lip)id$"
)
_PANDAS_INDEX = re.compile(r"Unnamed: 0|__index_level_0__|level_0")
_INDEX_NAME = re.compile(
    r"unnamed: \d+|__index_level_\d+__|level_0|index|idx|key"
    r"|row|#|no\.?|nr\.?|s\.? ?no\.?",
    re.I,
)
_REMARK_NAME = re.compile(r"(^|[^a-z])(comments?|notes?|remarks?|description)$", re.I)


def is_named_like_id(name: str) -> bool:
    may_be = (_MAY_BE_ID.search(name) or _NUMBERED.search(name)) and not _MEASURE_NAME.search(name)
    return bool(may_be or _ID_NAME.search(name) or _INDEX_NAME.fullmatch(name))


def is_id(name: str, cells: pl.Series) -> bool:
    """By its name, if its values agree."""
    if not is_named_like_id(name) or not len(text := _whole(cells)):
        return False
    distinct = text.n_unique()
    if _PANDAS_INDEX.fullmatch(name) and distinct >= _FEWEST_IDS and text.str.contains("^0$").any():
        return True  # it starts again where frames were joined
    if _INDEX_NAME.fullmatch(name):
        return distinct == len(text) > 2 or (distinct >= _FEWEST_IDS and _restarts(text))
    if not _ID_NAME.search(name):
        # Each value's rows stand together, or their numbers are more even than chance makes them.
        counts = text.unique_counts().to_numpy()
        is_panel = len(text.rle()) == distinct or counts.var() < counts.mean() / 4
        return is_panel and _FEWEST_IDS <= distinct <= len(text) / 2
    return distinct >= _FEWEST_IDS or 2 * distinct > len(text) or name.lower() == "id"


def _restarts(text: pl.Series) -> bool:
    """Whether these are row numbers of joined tables: in order, all shuffled, or some of those."""
    values = text.cast(pl.Float64, strict=False).to_numpy()
    numbers, counts = np.unique(values, return_counts=True)
    is_in_order = np.mean(values[1:] == values[:-1] + 1) > 0.5
    is_whole_set = counts_rows(numbers) and (np.diff(counts) <= 0).all()
    is_sample = 2 * len(numbers) > len(values) and 0 <= numbers[0] <= numbers[-1] / 100
    return bool(is_in_order or is_whole_set or is_sample)


def holds_codes(name: str, cells: pl.Series) -> bool:
    """Whether its numbers name things, as those of `store_id` do, and measure nothing."""
    return bool(_ID_NAME.search(name) and len(_whole(cells)))


def _whole(cells: pl.Series) -> pl.Series:
    """The filled cells, or none of them if one has decimals."""
    text = trimmed(cells).drop_nulls()
    return text.clear() if text.str.contains(r"^-?\d*[.,]\d*[1-9]\d*$").any() else text


def counts_rows(values: Array) -> bool:
    """Whether these numbers run 0, 1, 2, … or 1, 2, 3, …"""
    return len(values) >= 10 and values[0] in (0, 1) and bool((values[1:] - values[:-1] == 1).all())


def kind_of_values(name: str, values: list[str], counts: Array, filled: int) -> str | None:
    """`id` or `text` for a column whose values hardly repeat, or `empty`; None for a category.

    `counts` are the cells per value, which leave some of the `filled` out if there were too many.
    """
    if not any(value.strip(",;| ") for value in values):
        return "empty"  # stray separators
    once = filled - int(counts[counts > 1].sum())
    words = sum(len(value.split()) for value in values[:1000]) / max(1, len(values[:1000]))
    if 2 * once > filled and (len(values) > 12 or (once == filled > 4)):
        return "id" if once > 0.95 * filled and _are_keys(values[:1000]) else "text"
    is_prose = words >= 4 and (words >= 8 or _REMARK_NAME.search(name))
    return "text" if is_prose and 2 * once >= len(values) else None


def _are_keys(values: list[str]) -> bool:
    """Keys, hashes, e-mail addresses or URLs, unlike names or sentences without spaces."""
    short = (value for value in values if len(re.findall(r"[^\W\d]+", value)) <= 2)
    patterns = Counter(re.sub(r"\d+", "0", value) for value in short)
    if 2 * sum(count for _, count in patterns.most_common(3)) > max(len(values), _FEWEST_IDS):
        return True  # only their numbers differ, as in Order #17 or +1 (555) 0199
    words = [value for value in values if re.fullmatch("[!-~]+", value)]
    if len(set(map(len, words))) > 1:
        words = [word for word in words if re.search("[0-9@/_]", word)]
    return 2 * len(words) > len(values)
