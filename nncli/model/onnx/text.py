"""From the characters of a column to its numbers and mended levels, as in `data/text/`."""

import numpy as np

from nncli.data.encoding.schema import Column
from nncli.data.text.schema import TextEncoding
from nncli.data.text.tokens import BUCKETS
from nncli.data.text.typos import DIGITS, Typos
from nncli.model.onnx.graph import Graph, Value
from nncli.model.onnx.tokens import Characters, hashed, masked, mix, shifted, sliced


def measures(graph: Graph, characters: Characters, text: TextEncoding) -> Value:
    """(rows, text.width)"""
    op, ints, (buckets, idf, table, centers) = graph.op, graph.ints, text.arrays()
    rows, hashes = hashed(graph, characters, text.subwords)
    positions = graph.look_up(masked(graph, hashes, BUCKETS - 1), buckets.tolist())
    keys = op("Add", op("Mul", rows, ints(len(buckets))), positions)
    keys = op("Unique", op("Compress", keys, op("GreaterOrEqual", positions, ints(0))))
    rows, positions = op("Div", keys, ints(len(buckets))), op("Mod", keys, ints(len(buckets)))

    def summed(values: Value, width: int, dtype: type = np.float32) -> Value:
        """Each cell's sum of its tokens' (tokens, width) values."""
        shape = op("Concat", characters.cells, ints([width]), axis=0)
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
    return sliced(graph, found, 0, -1)


def mended(graph: Graph, characters: Characters, found: Value, column: Column) -> Value:
    """The codes `found`, with each unknown name that is one typo from a level as that level."""
    assert column.text
    typos, unknown = Typos(column.levels, column.text.alphabet), graph.ints(len(column.levels))
    if not len(typos.hashes):
        return found
    op, zero, (codes, rows, count) = graph.op, graph.ints(0), characters
    codes, rows = (op("Compress", each, graph.cast(codes, bool)) for each in (codes, rows))
    before, after = (
        op("Where", op("Equal", shifted(graph, rows, by), rows), shifted(graph, codes, by), zero)
        for by in (-1, 1)
    )
    pairs = mix(graph, before, codes)
    wholes = op("ScatterElements", op("Expand", zero, count), rows, pairs, reduction="add")
    change = op("Sub", mix(graph, before, after), mix(graph, codes, after))
    change = op("Sub", op("Where", graph.cast(after, bool), change, zero), pairs)
    is_digit = op("Equal", op("Clip", codes, *map(graph.ints, DIGITS)), codes)
    variants = op("Add", op("Gather", wholes, rows), op("Where", is_digit, zero, change))
    levels = graph.ints([*typos.levels, len(column.levels)])  # -1 takes the last
    by_whole, by_variant = (
        op("Gather", levels, graph.look_up(each, typos.hashes.tolist()))
        for each in (wholes, variants)
    )
    meant = op("ScatterElements", by_whole, rows, by_variant, reduction="min")
    return op("Where", op("Equal", found, unknown), sliced(graph, meant, 0, -1), found)
