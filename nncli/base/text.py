"""Users' text and counts, as messages show them."""

from collections.abc import Iterable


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
