"""The look of every table."""

import math
from collections.abc import Iterator, Sequence
from typing import TypeVar

from rich import box
from rich.table import Table

from nncli.base.text import printable

T = TypeVar("T")
BARS = " ▁▂▃▄▅▆▇█"
"""From none to eight eighths of a line's height."""


def table(*headers: str, left: int = 1) -> Table:
    """A table whose first `left` columns hold words, and the others numbers."""
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for index, header in enumerate(headers):
        result.add_column(header, justify="left" if index < left else "right", overflow="fold")
    return result


def label(name: str, width: int = 24) -> str:
    """A name from the data, safe and short enough for a cell."""
    name = printable(name).replace("\n", "\\n")
    return name if len(name) <= width else f"{name[: width - 1]}…"


def number(value: float | None, digits: int = 3) -> str:
    if value is None or not math.isfinite(value):
        return "–"
    if value == 0:
        return "0"
    if not 1e-3 <= abs(value) < 1e6:
        mantissa, exponent = f"{value:.{digits - 2}e}".split("e")
        return f"{mantissa}e{int(exponent)}"
    whole_digits = len(f"{abs(value):.0f}") if abs(value) >= 1 else int(abs(value) < 0.01) * -1
    return f"{value:.{max(0, digits - whole_digits)}f}"


def folded(rows: Sequence[T], most: int = 16) -> Iterator[T | int]:
    """All rows, or the first and the last with the number left out between them."""
    if len(rows) <= most:
        yield from rows
        return
    kept = most // 3
    yield from rows[:kept]
    yield len(rows) - 2 * kept
    yield from rows[-kept:]
