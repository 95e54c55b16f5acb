"""From a category's text to its code, with the spellings that `predict` accepts.

The graph brings a cell into three ever looser forms and looks each up in a table. `Lookup` fills
the tables, so it alone decides which spellings are one value.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import DTypeLike
from onnx import numpy_helper

from nncli.data.spelling import MISSING, TRUTH, Lookup, numeric, tidy
from nncli.model.onnx.graph import Graph, Value

_END = "\x1f"
"""Stands for each word past a cell's last. Tidy text never holds it."""
_NUMERAL = r" *[-+]?([0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})([eE][-+]?[0-9]{1,2})? *"
"""Bounded, because a cast of text that is out of range fails the whole batch."""


def codes(graph: Graph, cells: Value, levels: Sequence[str], missing: Sequence[str]) -> Value:
    """Each cell's position in `levels`, or len(levels)."""
    known = ["", *filter(None, levels)]
    lookup, position = Lookup(known, missing), {level: at for at, level in enumerate(levels)}
    by_lookup = [*(position.get(value, len(levels)) for value in known), len(levels)]

    def code(text: str) -> int:
        return by_lookup[lookup(text)]

    spellings = sorted(set(_spellings([*known, *MISSING, *map(tidy, missing), *TRUTH])))
    # The others may as well fall through to the unknown code, unless they look like numbers.
    spellings = [s for s in spellings if code(s) < len(levels) or numeric(s) is not None]
    words = max((len(text.split()) for text in spellings), default=0) + 1
    # A last, empty cell, since the string operations refuse a batch of no rows.
    cells = graph.op("Concat", cells, graph.text([""]), axis=0)
    spaced = _evenly_spaced(graph, cells, words)
    # "C" is the one locale that every machine has. It changes only A to Z.
    lower = graph.op(
        "StringNormalizer", spaced, case_change_action="LOWER", is_case_sensitive=1, locale="C"
    )
    found = graph.ints(len(levels))
    numbers = [n for n in map(numeric, [*known, "0", "1"]) if n is not None]
    by_number = {n: code(f"{n:.17e}") for n in numbers}
    if any(value < len(levels) for value in by_number.values()):
        found = _look_up(graph, _as_numbers(graph, cells), by_number, np.float64, found)
    folded = (text.encode().lower().decode() for text in spellings if len(text) > 1)
    found = _look_up(graph, lower, {_key(s, words): code(s) for s in folded}, object, found)
    exact = [*known, *(text for text in spellings if len(text) == 1)]
    found = _look_up(graph, spaced, {_key(s, words): code(s) for s in exact}, object, found)
    return graph.op("Slice", found, graph.ints([0]), graph.ints([-1]))


def _spellings(values: Sequence[str]) -> Iterator[str]:
    """What the graph cannot work out: case beyond ASCII, split accents and decimal commas."""
    for value in values:
        yield value
        if numeric(value) is not None:
            yield from (value.replace(".", ","), f"{value}.0", f"{value},0", f"{value},00")
        if not value.isascii():
            for change in (str, str.lower, str.upper, str.title, str.capitalize, str.casefold):
                yield from (normalize(form, change(value)) for form in ("NFC", "NFD", "NFKC"))


def _key(text: str, words: int) -> str:
    """What `_evenly_spaced` makes of `text`."""
    return " ".join([*text.split(), *[_END] * words][:words])


def _evenly_spaced(graph: Graph, cells: Value, words: int) -> Value:
    """Each cell's first `words` words, without padding or repeated spaces."""
    padded = graph.op("StringConcat", cells, graph.text(f" {_END}" * words))
    parts = graph.op("StringSplit", padded, maxsplit=words)
    text, space = graph.columns(parts, 0), graph.text(" ")
    for index in range(1, words):
        text = graph.op("StringConcat", text, space)
        text = graph.op("StringConcat", text, graph.columns(parts, index))
    return text


def _as_numbers(graph: Graph, cells: Value) -> Value:
    is_numeral = graph.op("RegexFullMatch", cells, pattern=_NUMERAL)
    return graph.cast(graph.op("Where", is_numeral, cells, graph.text("nan")), np.float64)


def _look_up(
    graph: Graph, keys: Value, table: Mapping[Any, int], dtype: DTypeLike, otherwise: Value
) -> Value:
    if not table:
        return otherwise
    found = graph.op(
        "LabelEncoder",
        keys,
        domain="ai.onnx.ml",
        keys_tensor=numpy_helper.from_array(np.array(list(table), dtype)),
        values_int64s=list(table.values()),
        default_int64=-1,
    )
    return graph.op("Where", graph.op("Less", found, graph.ints(0)), otherwise, found)
