"""From a column of text to its numbers, by the steps of `data/text/`.

Standard ONNX cannot part a string into characters, so that one step is ONNX Runtime's `Tokenizer`.
The graph then holds all cells' characters in one flat tensor, as `Tokenizer` in `data/text/` does.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from nncli.base.arrays import Array
from nncli.data.spelling import MISSING, tidy
from nncli.data.text import tokens
from nncli.data.text.schema import TextEncoding
from nncli.model.onnx.graph import RUNTIME, Graph, Value

_NOTHING = 1
"""Pads the codes of a character that folds to fewer than the most."""
_END = 1 << 62


def is_filled(graph: Graph, cells: Value, missing: Sequence[str]) -> Value:
    markers = "|".join(rf"\Q{marker}\E" for marker in sorted({*MISSING, *map(tidy, missing)}))
    pattern = rf"(?i)[\s\pZ]*({markers})[\s\pZ]*"
    return graph.op("Not", graph.op("RegexFullMatch", cells, pattern=pattern))


def measures(graph: Graph, cells: Value, text: TextEncoding) -> Value:
    """(rows, text.width)"""
    op, ints, (buckets, idf, table, centers) = graph.op, graph.ints, text.arrays()
    # A last cell of one word, since operators refuse tensors with nothing in them.
    cells = op("Concat", cells, graph.text(["."]), axis=0)
    rows, hashes = _tokens(graph, *_characters(graph, cells, text.alphabet), text.subwords)
    positions = graph.look_up(_masked(graph, hashes, tokens.BUCKETS - 1), buckets.tolist())
    keys = op("Add", op("Mul", rows, ints(len(buckets))), positions)
    keys = op("Unique", op("Compress", keys, op("GreaterOrEqual", positions, ints(0))))
    rows, positions = op("Div", keys, ints(len(buckets))), op("Mod", keys, ints(len(buckets)))

    def summed(values: Value, width: int, dtype: type = np.float32) -> Value:
        """Each cell's sum of its tokens' (tokens, width) values."""
        shape = op("Concat", op("Shape", cells), ints([width]), axis=0)
        zeros = op("Expand", graph.constant(0, dtype), shape)
        index = op("Expand", graph.as_column(rows), op("Shape", values))
        return op("ScatterElements", zeros, index, values, reduction="add")

    fold = op("Mod", summed(graph.as_column(positions), 1, np.int64), ints(text.folds))
    fold = graph.columns(fold, 0)
    shared = np.column_stack([np.ones_like(idf), np.square(idf), table[:, : text.components]])
    sums = summed(op("Gather", graph.constant(shared), positions), shared.shape[1])
    both = graph.columns(sums, range(2, shared.shape[1]))
    if text.scores:
        in_fold = op("Add", op("Mul", positions, ints(text.folds)), op("Gather", fold, rows))
        scores = graph.constant(table[:, text.components :].reshape(-1, text.scores))
        both = graph.side_by_side([both, summed(op("Gather", scores, in_fold), text.scores)])
    both = op("Div", both, op("Sqrt", op("Max", graph.columns(sums, [1]), graph.constant(1))))
    length = op("Log", op("Add", graph.columns(sums, [0]), graph.constant(1)))
    length = op("Mul", length, graph.constant(text.length_factor))
    found = op(
        "Sub", graph.side_by_side([both, length]), op("Gather", graph.constant(centers), fold)
    )
    return _sliced(graph, found, 0, -1)


def _characters(graph: Graph, cells: Value, alphabet: str) -> tuple[Value, Value]:
    """The code of each folded character, with spaces after every cell, and the cell it is of."""
    op, ints, known = graph.op, graph.ints, _codes(alphabet)
    options = {"mark": 0, "mincharnum": 1, "pad_value": " ", "separators": [""]}
    split = op("Tokenizer", cells, domain=RUNTIME, **options)
    split = op("Slice", split, ints([0]), ints([tokens.LONGEST_CELL]), ints([1]))
    table = [*known.values(), _padded([tokens.UNKNOWN])]  # -1 takes the last
    codes = op("Flatten", op("Gather", ints(table), graph.look_up(split, list(known))), axis=1)
    codes = op("Pad", codes, ints([0, 0, 0, 1]))
    rows = op("Range", ints(0), op("Size", cells), ints(1))
    rows = op("Expand", graph.as_column(rows), op("Shape", codes))
    # Of the spaces that pad a short cell, one is enough.
    is_kept = op("Reshape", op("Not", op("Equal", codes, ints(_NOTHING))), ints([-1]))
    codes, rows = op("Compress", codes, is_kept), op("Compress", rows, is_kept)
    before = _sliced(graph, op("Pad", codes, ints([1, 0])), 0, -1)
    is_kept = op("Or", graph.cast(codes, bool), graph.cast(before, bool))
    return op("Compress", codes, is_kept), op("Compress", rows, is_kept)


def _codes(alphabet: str) -> dict[str, Array]:
    """For each character that is not just one unknown character."""
    known = {each: tokens.character_code(each) for each in alphabet} | {" ": tokens.SPACE}
    return {
        character: _padded([known.get(each, tokens.UNKNOWN) for each in fold])
        for character, fold in ({each: each for each in known} | _folds()).items()
        if len(fold) != 1 or fold in known
    }


@cache
def _folds() -> dict[str, str]:
    """The characters that folding changes."""
    characters = map(chr, [*range(0xD800), *range(0xE000, 0x30000)])
    return {each: fold for each in characters if (fold := tokens.fold(each)) != each}


def _padded(codes: list[int]) -> Array:
    return np.array(codes + [_NOTHING] * (tokens.LONGEST_FOLD - len(codes)))


def _tokens(graph: Graph, codes: Value, rows: Value, subwords: bool) -> tuple[Value, Value]:
    """Each token's cell and hash, as in `Tokenizer._keys`."""
    op, zero = graph.op, graph.ints(tokens.SPACE)
    padded = op("Pad", codes, graph.ints([1, 3]))
    before, _, *after = (_sliced(graph, padded, at, at - 4 or _END) for at in range(5))
    is_alone, is_filled = op("Less", codes, zero), graph.cast(codes, bool)
    inside = op("Where", op("Or", is_alone, op("Less", before, zero)), zero, before)
    pairs = op("Where", is_filled, _mix(graph, inside, codes), zero)
    is_end = op("And", is_filled, op("Or", is_alone, op("LessOrEqual", after[0], zero)))
    sums, owners = op("Compress", op("CumSum", pairs, zero), is_end), op("Compress", rows, is_end)

    def previous(values: Value, first: int) -> Value:
        return _sliced(graph, op("Concat", graph.ints([first]), values, axis=0), 0, -1)

    words = _masked(graph, op("Sub", sums, previous(sums, 0)), tokens.MASK)
    follows = op("Equal", owners, previous(owners, -1))
    kinds = [(owners, _mix(graph, previous(words, 0), words), follows)]
    runs = _mix(graph, before, codes)
    for following in after if subwords else ():
        kinds.append((rows, runs := _mix(graph, runs, following), is_filled))
        is_filled = op("And", is_filled, graph.cast(following, bool))
    return (
        op("Concat", owners, *(op("Compress", cell, kept) for cell, _, kept in kinds), axis=0),
        op("Concat", words, *(op("Compress", hashes, kept) for _, hashes, kept in kinds), axis=0),
    )


def _mix(graph: Graph, first: Value, second: Value) -> Value:
    op, factors = graph.op, map(graph.ints, tokens.FACTORS)
    terms = (op("Mul", *pair) for pair in zip((first, second), factors, strict=True))
    both = _masked(graph, op("Add", *terms), tokens.MASK)
    middle = op("Div", op("Mul", both, both), graph.ints(1 << tokens.SHIFT))
    return _masked(graph, middle, tokens.MASK)


def _masked(graph: Graph, values: Value, mask: int) -> Value:
    return graph.op("BitwiseAnd", values, graph.ints(mask))


def _sliced(graph: Graph, values: Value, start: int, stop: int) -> Value:
    return graph.op("Slice", values, graph.ints([start]), graph.ints([stop]))
