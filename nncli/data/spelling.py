"""When two spellings mean the same name or value, and how text is shown safely."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "null", "?", "<na>", "nat", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
    | {"#spill!", "#calc!", "#error!", "#field!", "#blocked!", "#connect!", "#busy!", "#unknown!"}
    | {"#external!", "#python!", "#timeout!", "#getting_data"}
    | {"#nv", "#wert!", "#bezug!", "#zahl!", "#valeur!", "#n/d", "#¡valor!", "#¡div/0!", "#¡ref!"}
)
"""What marks a missing value in any column, in lower case."""
WORDS = frozenset({"Na", "Nan", "Nat", "NAT"})
"""Spelled just so, these are sodium, names and an acronym, and mark nothing in a category."""
MISSING_NUMBER = MISSING | {"none", "nil", "missing", "-", "--", "–", "—", ".", "..", "...", ":"}
"""Among numbers and dates, these cannot be values either."""
TRUTH = {"true": 1, "yes": 1, "y": 1, "t": 1, "false": 0, "no": 0, "n": 0, "f": 0}
TRUTH_VALUES = TRUTH | {"1": 1, "0": 0}

NUMERAL = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
_POINT_ZERO = re.compile(r"^([-+]?\d+)(\.0*|,00?)$")
_BYTES = re.compile(r"^b'(.*)'$")
"""How a model of format 1 spells the text that a Parquet file stored as bytes."""
FORMULA = re.compile(r"^ *[-=+@\t\r\n＝＋－＠]")


def tidy(text: str) -> str:
    """`text` without padding, and with accents composed."""
    return unicodedata.normalize("NFC", " ".join(text.replace("\0", "").split())).strip("\ufeff")


def identity(text: str) -> str:
    """What all spellings of one value share."""
    return folded(tidy(text))


def folded(text: str) -> str:
    """The `identity` of text that is already tidy. One-letter codes keep their case."""
    text = unicodedata.normalize("NFKC", text)
    if text[-1:] in ("0", "."):
        text = _POINT_ZERO.sub(r"\1", text)
    return text.casefold() if len(text) > 1 else text


def numeric(text: str) -> float | None:
    """The value of a label that is a plain number."""
    return float(text.replace(",", ".")) if NUMERAL.fullmatch(text) else None


def in_class_order(labels: Iterable[str]) -> list[str]:
    """By value if all are numbers, else by code point."""
    ordered = sorted(labels)
    if all(numeric(label) is not None for label in ordered):
        ordered.sort(key=lambda label: numeric(label) or 0.0)
    return ordered


class Lookup:
    """Finds a value among those a model knows, however another file spells it."""

    def __init__(self, known: Sequence[str], missing: Iterable[str] = ()) -> None:
        self.unknown = len(known)
        self._known = known
        self._exact = {text: code for code, text in enumerate(known)}
        self._missing = MISSING | set(map(identity, missing))
        self._loose: dict[str | float, int] = {}

    def __call__(self, text: str) -> int:
        """The position of `text`, or `unknown`."""
        if text in self._exact:
            return self._exact[text]
        key = folded(tidied := tidy(text))
        for spelling in (tidied, key):  # CO and Co may both be known
            if spelling in self._exact:
                return self._exact[spelling]
        if not self._loose:
            for code, known in enumerate(self._known):
                for each in () if known in WORDS else _keys(known, identity(known)):
                    self._loose[each] = self.unknown if each in self._loose else code
        keys = [*_keys(text, key), ""] if key in self._missing else _keys(text, key)
        return next((self._loose[each] for each in keys if each in self._loose), self.unknown)


def _keys(text: str, key: str) -> list[str | float]:
    """A value's identity `key`, and the number it means: 007 may come back as 7, true as 1."""
    if text.startswith("b'"):
        key = identity(_BYTES.sub(r"\1", text))
    number = TRUTH[key] if key in TRUTH and len(key) > 1 else numeric(key)
    # A float cannot tell long codes apart.
    return [key] if number is None or abs(number) > 2**53 else [key, number]


@lru_cache(1 << 16)
def name_key(name: str) -> str:
    """What all spellings of one column's name share."""
    return tidy(name.replace("_", " ")).casefold()


def match_name(name: str, names: Sequence[str]) -> str | None:
    """The one of `names` that is `name`, exactly or else but for case, padding and underscores."""
    if name in names:
        return name
    key = name_key(name)
    matches = [other for other in names if name_key(other) == key]
    return matches[0] if len(matches) == 1 else None


def spreadsheet_safe(text: str) -> str:
    """`text` so that a spreadsheet shows it and does not run it. Numbers stay as they are."""
    is_formula = FORMULA.match(text) and len(text.strip()) > 1
    return f"'{text}" if is_formula and not NUMERAL.fullmatch(text.strip()) else text


def escaped_bytes(name: str) -> str:
    """A file's name, with any bytes that are not UTF-8 spelled out."""
    return name.encode(errors="backslashreplace").decode()


def spelled(value: object) -> str:
    """An array's value as a label."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
