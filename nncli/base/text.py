"""Users' text and counts, as messages show them."""

import re
from collections.abc import Iterable

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Text whose control characters are shown, not obeyed. So are a path's stray bytes."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def quoted(text: str) -> str:
    """A user's text for a message: short, and with control characters spelled out."""
    return repr(text if len(text) <= 60 else text[:59] + "…")


def listed(texts: Iterable[str], most: int = 5) -> str:
    texts = list(texts)
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(map(quoted, texts[:most])) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def short_name(name: str, width: int = 18) -> str:
    """A long dotted name as its numbers and its last part, which tell a model's layers apart."""
    if len(name) <= width:
        return name
    *path, last = name.split(".")
    return "…" + ".".join([*filter(str.isdecimal, path), last])[1 - width :]
