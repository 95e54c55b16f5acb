"""Turning the text of categories and classes into codes."""

import re
import zlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from nncli.base.arrays import Array
from nncli.data.spelling import (
    MISSING,
    MISSING_NUMBER,
    NUMERAL,
    TRUTH,
    WORDS,
    Lookup,
    folded,
    identity,
    tidy,
)
from nncli.data.tables.cells.parsed import as_text, trimmed

MOST_SPELLINGS = 150_000
OTHER = -1
"""The code of a value that is not in the list."""
BLANK = 0
"""The code of a missing value."""
_FORMULA = re.compile(
    r"((A[cglmrstu]|B[aehikr]?|C[adeflmnorsu]?|D[bsy]|E[rsu]|F[elmr]?|G[ade]|H[efgos]?|I[nr]?|Kr?"
    r"|L[airuv]|M[cdgnot]|N[abdehiop]?|O[gs]?|P[abdmortu]?|R[abefghnu]|S[bcegimnr]?|T[abcehilms]"
    r"|[UVW]|Xe|Yb?|Z[nr])[0-9]*)+"
)
"""Symbols of the elements, in which case matters."""


class Coder(ABC):
    """Judges each spelling once, in Python, and looks up the cells in polars."""

    def __init__(self) -> None:
        self._spellings = pl.Enum([""])
        self._codes = np.array([self._code("")], np.int32)
        self._counts = np.zeros(1, np.int64)

    @abstractmethod
    def _code(self, spelling: str) -> int: ...

    @abstractmethod
    def values(self) -> list[str]:
        """The value of each code."""

    def codes(self, cells: pl.Series) -> Array:
        text = as_text(cells).fill_null("") if cells.null_count() else as_text(cells)
        found = text.cast(self._spellings, strict=False)
        if found.null_count() and len(self._codes) < MOST_SPELLINGS:
            new = text.filter(found.is_null()).unique(maintain_order=True)
            self._codes = np.append(self._codes, np.fromiter(map(self._code, new), np.int32))
            self._spellings = pl.Enum(pl.concat([self._spellings.categories, new]))
            found = text.cast(self._spellings)
        found = found.to_physical()
        index = (found.fill_null(len(self._codes)) if found.null_count() else found).to_numpy()
        counts = np.bincount(index, minlength=len(self._codes) + 1)[:-1]
        counts[: len(self._counts)] += self._counts
        self._counts = counts
        return np.append(self._codes, np.int32(OTHER)).take(index)


class LearningCoder(Coder):
    """Learns a column's values, merging those that differ only in case, padding or a final .0."""

    def __init__(self, sample: pl.Series, missing: Iterable[str], ignores_case: bool) -> None:
        self._missing = MISSING | set(map(identity, missing))
        texts = set(map(tidy, as_text(sample).drop_nulls().unique().to_list()))
        others = [text for text in texts if text.lower() not in MISSING_NUMBER]
        self._words = {word for word in WORDS if word.lower() not in map(str.lower, missing)}
        self._ignores_case = ignores_case or _is_case_noise(texts)
        self._words |= set() if self._ignores_case else _clashing_formulas(texts)
        self._words = set() if ignores_case else self._words
        if others and all(map(NUMERAL.fullmatch, others)):
            self._words = set()
            self._missing |= {marker for marker in MISSING_NUMBER if not marker.isalpha()}
        self._keeps_na = "na" not in map(str.lower, missing) and _are_codes(others)
        self._by_identity: dict[str, int] = {"": BLANK}
        super().__init__()

    def _code(self, spelling: str) -> int:
        key = folded(text := tidy(spelling))
        if text in self._words:
            key = text
        elif key in self._missing and not (key == "na" and self._keeps_na):
            return BLANK
        elif len(key) == 2 and key.isalpha() and key not in ("no", "ok"):
            key = key if self._ignores_case else text  # CO is not Co, but ny and ca are NY and CA
        return self._by_identity.setdefault(key, len(self._by_identity))

    def counts(self) -> Array:
        """The number of cells per code."""
        return np.bincount(self._codes, self._counts).astype(np.int64)

    def values(self) -> list[str]:
        """The commonest spelling per code."""
        spellings = self._spellings.categories.to_list()
        order = np.lexsort((-self._counts, self._codes))
        commonest = order[np.unique(self._codes[order], return_index=True)[1]]
        return ["", *(tidy(spellings[at]) for at in commonest[1:].tolist())]

    def merged(self) -> list[list[str]]:
        """The spellings of each value that has several."""
        spellings, groups = self._spellings.categories, dict[int, list[str]]()
        is_shared = (np.bincount(self._codes)[self._codes] > 1) & (self._codes != BLANK)
        for at in np.flatnonzero(is_shared).tolist():
            groups.setdefault(self._codes[at], []).append(spellings[at])
        return list(groups.values())


class KnownCoder(Coder):
    """Finds cells among known values, of which the first is the missing value."""

    def __init__(self, values: Sequence[str], missing: Iterable[str], grows: bool = False) -> None:
        self._values, self._lookup, self._grows = list(values), Lookup(values, missing), grows
        self._added: dict[str, int] = {}
        super().__init__()

    def values(self) -> list[str]:
        return self._values

    def codes(self, cells: pl.Series) -> Array:
        if len(self._codes) >= MOST_SPELLINGS:  # start afresh, so that memory stays flat
            super().__init__()
        return super().codes(cells)

    def _code(self, spelling: str) -> int:
        if (code := self._lookup(spelling)) != self._lookup.unknown:
            return code
        if not self._grows:
            return OTHER
        if (key := identity(spelling)) not in self._added:
            self._added[key] = len(self._values)
            self._values.append(tidy(spelling))
        return self._added[key]


def _is_case_noise(texts: set[str]) -> bool:
    return sum(text.upper() in texts for text in texts if len(text) == 2 and text.islower()) > 1


def _clashing_formulas(texts: set[str]) -> set[str]:
    """In a column that is mostly chemical, those that only case tells apart, as COS and CoS."""
    formulas = set(filter(_FORMULA.fullmatch, texts))
    telling = {text for text in texts if text.lower() not in (*TRUTH, "si", "nan", "")}
    if 2 * len(formulas & telling) <= len(telling):
        return set()
    keys = Counter(map(str.lower, formulas))
    return {text for text in formulas if keys[text.lower()] > 1}


def _are_codes(others: list[str]) -> bool:
    """Whether NA would be one more code among these, as Namibia's or North America's is."""
    codes = [text for text in others if re.fullmatch("[A-Z]{2,5}", text)]
    codes = [text for text in codes if text.lower() not in TRUTH]
    return 2 * len(codes) > len(others) or sum(len(text) == 2 for text in codes) > 1


def key_numbers(cells: pl.Series, missing: Sequence[str], portable: bool) -> Array:
    """A number per id, and NaN for a missing one. polars' own hash may change with its version."""
    text = trimmed(cells, missing).str.to_lowercase().str.strip_suffix(".0")
    if portable:
        ids = text.fill_null("").cast(pl.Binary).to_list()
        keys = np.array([zlib.crc32(key) << 20 ^ zlib.adler32(key) for key in ids], np.float64)
    else:
        keys = (text.hash().to_numpy() >> np.uint64(11)).astype(np.float64)
    keys[text.is_null().to_numpy()] = np.nan
    return keys
