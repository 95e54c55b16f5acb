"""From a column of text to its characters and tokens, as in `data/text/tokens.py`.

Standard ONNX cannot part a string into characters, so that one step is ONNX Runtime's `Tokenizer`.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from nncli.base.arrays import Array
from nncli.data.spelling import MISSING, tidy
from nncli.data.text import tokens
from nncli.model.onnx.graph import RUNTIME, Graph, Value

_NOTHING = 1
"""Pads the codes of a character that becomes fewer than the most."""
_PIECE = 100
_END = 1 << 62


def is_filled(graph: Graph, cells: Value, missing: Sequence[str]) -> Value:
    markers = "|".join(rf"\Q{marker}\E" for marker in sorted({*MISSING, *map(tidy, missing)}))
    pattern = rf"(?i)[\s\pZ]*({markers})[\s\pZ]*"
    return graph.op("Not", graph.op("RegexFullMatch", cells, pattern=pattern))


class Characters(NamedTuple):
    """All cells' normalised characters in one run, with one space after each word and cell."""

    codes: Value
    rows: Value
    cells: Value
    """(1,): the cells, with a last one added, since operators refuse tensors that hold nothing."""

    @classmethod
    def of(cls, graph: Graph, cells: Value, alphabet: str) -> Characters:
        cells = graph.op("Concat", cells, graph.text(["."]), axis=0)
        return cls(*_characters(graph, cells, alphabet), graph.op("Shape", cells))


def _characters(graph: Graph, cells: Value, alphabet: str) -> tuple[Value, Value]:
    op, ints, known = graph.op, graph.ints, _codes(alphabet)
    options = {"domain": RUNTIME, "mark": 0, "mincharnum": 1, "pad_value": " "}
    # Cut first, or one huge cell would pad all the others. One long regex exhausts RE2's memory.
    pieces = op("Tokenizer", cells, tokenexp=f"(?s).{{1,{_PIECE}}}", **options)
    pieces = op("Slice", pieces, ints([0]), ints([tokens.LONGEST_CELL // _PIECE]), ints([1]))
    split = op("Tokenizer", pieces, separators=[""], **options)
    table = [*known.values(), _padded([tokens.UNKNOWN])]  # -1 takes the last
    codes = op("Flatten", op("Gather", ints(table), graph.look_up(split, list(known))), axis=1)
    codes = op("Pad", codes, ints([0, 0, 0, 1]))
    rows = op("Range", ints(0), op("Size", cells), ints(1))
    rows = op("Expand", graph.as_column(rows), op("Shape", codes))
    # Of the spaces that pad a short cell, one is enough.
    is_kept = op("Reshape", op("Not", op("Equal", codes, ints(_NOTHING))), ints([-1]))
    codes, rows = op("Compress", codes, is_kept), op("Compress", rows, is_kept)
    before = shifted(graph, codes, -1)
    is_kept = op("Or", graph.cast(codes, bool), graph.cast(before, bool))
    return op("Compress", codes, is_kept), op("Compress", rows, is_kept)


def _codes(alphabet: str) -> dict[str, Array]:
    """For each character that is not just one unknown character."""
    known = {each: tokens.character_code(each) for each in alphabet} | {" ": tokens.SPACE}
    return {
        character: _padded([known.get(each, tokens.UNKNOWN) for each in form])
        for character, form in ({each: each for each in known} | _forms()).items()
        if len(form) != 1 or form in known
    }


@cache
def _forms() -> dict[str, str]:
    """The characters that normalising changes."""
    characters = map(chr, [*range(0xD800), *range(0xE000, 0x30000)])
    return {each: form for each in characters if (form := tokens.normal_form(each)) != each}


def _padded(codes: list[int]) -> Array:
    return np.array(codes + [_NOTHING] * (tokens.LONGEST_FORM - len(codes)))


def hashed(graph: Graph, characters: Characters, subwords: bool) -> tuple[Value, Value]:
    """Each token's cell and hash, as in `Tokenizer._keys`."""
    op, zero, (codes, rows, _) = graph.op, graph.ints(tokens.SPACE), characters
    before, *after = (shifted(graph, codes, by) for by in (-1, 1, 2, 3))
    is_alone, is_filled = op("Less", codes, zero), graph.cast(codes, bool)
    inside = op("Where", op("Or", is_alone, op("Less", before, zero)), zero, before)
    pairs = op("Where", is_filled, mix(graph, inside, codes), zero)
    is_end = op("And", is_filled, op("Or", is_alone, op("LessOrEqual", after[0], zero)))
    sums, owners = op("Compress", op("CumSum", pairs, zero), is_end), op("Compress", rows, is_end)
    words = masked(graph, op("Sub", sums, shifted(graph, sums, -1)), tokens.MASK)
    follows = op("Equal", owners, shifted(graph, owners, -1, fill=-1))
    kinds = [(owners, mix(graph, shifted(graph, words, -1), words), follows)]
    runs = mix(graph, before, codes)
    for following in after if subwords else ():
        kinds.append((rows, runs := mix(graph, runs, following), is_filled))
        is_filled = op("And", is_filled, graph.cast(following, bool))
    return (
        op("Concat", owners, *(op("Compress", cell, kept) for cell, _, kept in kinds), axis=0),
        op("Concat", words, *(op("Compress", hashes, kept) for _, hashes, kept in kinds), axis=0),
    )


def mix(graph: Graph, first: Value, second: Value) -> Value:
    op, factors = graph.op, map(graph.ints, tokens.FACTORS)
    terms = (op("Mul", *pair) for pair in zip((first, second), factors, strict=True))
    both = masked(graph, op("Add", *terms), tokens.MASK)
    middle = op("Div", op("Mul", both, both), graph.ints(1 << tokens.SHIFT))
    return masked(graph, middle, tokens.MASK)


def masked(graph: Graph, values: Value, mask: int) -> Value:
    return graph.op("BitwiseAnd", values, graph.ints(mask))


def shifted(graph: Graph, values: Value, by: int, fill: int = 0) -> Value:
    """values[i + by] for each i, and `fill` beyond the ends."""
    padded = graph.op("Pad", values, graph.ints([max(0, -by), max(0, by)]), graph.ints(fill))
    return sliced(graph, padded, max(0, by), min(0, by) or _END)


def sliced(graph: Graph, values: Value, start: int, stop: int) -> Value:
    return graph.op("Slice", values, graph.ints([start]), graph.ints([stop]))
