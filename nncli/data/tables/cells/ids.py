"""Recognising columns that name rows and say nothing about them."""

import re

import polars as pl

from nncli.base.arrays import Array
from nncli.data.tables.cells.parsed import trimmed

_FEWEST_IDS = 20
"""A column named like an id with fewer values than this, each often repeated, is a category."""
_PERSON = "customer|client|patient|subject|participant|respondent"
_ENTITY = (
    f"{_PERSON}|cust|user|passenger|employee|member|student|person|household|account|policy|loan"
    "|sample|row|record|serial|case|order|invoice|ticket|transaction|item|product|device"
    "|subj|usubj|pat|pt|resp|hh|emp|indiv|individual|animal|obs|visit|session"
)
_ID_NAME = re.compile(
    r"(?i:(^|[^a-z])(id|uuid|guid|uid)($|[^a-z]))|[a-z0-9]I[Dd]$|^[Ii][Dd][A-Z][a-z]"
    rf"|(?i:^({_ENTITY}).?(id|number|num|no\.?|nr\.?|#|key)$)"
    rf"|(?i:^(({_PERSON})(.?(name|code))?|user.?name)$)"
    r"|(?i:^(id.?(num|number|no|nr|code)|row.?names?|subj|mrn|seqn)$)"
)
_MAY_BE_ID = re.compile(r"^id|id$|^(person|individual|animal|mouse|rat|chick|worker|unit)$", re.I)
"""Also `paid` and `idle`, so the values have to show it."""
_PANDAS_INDEX = re.compile(r"Unnamed: 0|__index_level_0__|level_0")
_INDEX_NAME = re.compile(
    r"unnamed: \d+|__index_level_\d+__|level_0|index|idx|key"
    r"|row|#|no\.?|nr\.?|s\.? ?no\.?",
    re.I,
)
_REMARK_NAME = re.compile(r"(^|[^a-z])(comments?|notes?|remarks?|description)$", re.I)


def is_named_like_id(name: str) -> bool:
    return bool(_ID_NAME.search(name) or _INDEX_NAME.fullmatch(name) or _MAY_BE_ID.search(name))


def is_id(name: str, cells: pl.Series) -> bool:
    """By its name, if its values agree."""
    if not is_named_like_id(name) or not len(text := _whole(cells)):
        return False
    distinct = text.n_unique()
    if _PANDAS_INDEX.fullmatch(name) and distinct >= _FEWEST_IDS and text.str.contains("^0$").any():
        return True  # it starts again where frames were joined
    if _INDEX_NAME.fullmatch(name):
        return distinct == len(text) > 2
    if not _ID_NAME.search(name):  # each value's rows stand together
        runs = len(text.rle())
        return _FEWEST_IDS <= runs == distinct <= len(text) / 2
    return distinct >= _FEWEST_IDS or 2 * distinct > len(text) or name.lower() == "id"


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


def unlearnable(name: str, values: list[str], counts: Array, filled: int) -> str | None:
    """`id` or `text` for a column whose values hardly repeat, or `empty`; None for a category.

    `counts` are the cells per value, which leave some of the `filled` out if there were too many.
    """
    if not any(value.strip(",;| ") for value in values):
        return "empty"  # stray separators
    once = filled - int(counts[counts > 1].sum())
    words = sum(len(value.split()) for value in values[:1000]) / max(1, len(values[:1000]))
    if 2 * once > filled and (len(values) > 12 or (once == filled > 4)):
        return "id" if words == 1 and once > 0.95 * filled else "text"
    is_prose = words >= 4 and (words >= 8 or _REMARK_NAME.search(name))
    return "text" if is_prose and 2 * once >= len(values) else None
