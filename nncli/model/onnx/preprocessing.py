"""From raw columns to a network's input, by the steps that `data.encoding` lists."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nncli.data.encoding.encoder import LARGEST_INPUT, LARGEST_NUMBER
from nncli.data.encoding.schema import Encoding, Scaling
from nncli.data.spelling import numeric
from nncli.model.onnx.categories import codes
from nncli.model.onnx.graph import Graph, Value
from nncli.model.onnx.text import measures, mended
from nncli.model.onnx.tokens import Characters, is_filled


class EncodedInputs(NamedTuple):
    plain: Value | None
    """(rows, numbers and flags), if there are any."""
    codes: list[Value]
    """(rows,) for each category."""


def encode(graph: Graph, encoding: Encoding, names: Sequence[str]) -> EncodedInputs:
    """Declare the inputs, one of `names` for each column or one for a whole array."""
    if encoding.shape or encoding.grid:
        raw = graph.input(names[0], np.float64, encoding.shape or (encoding.raw_numbers,))
        x = _scaled(graph, graph.op("Flatten", raw, axis=1), encoding.scaling)
        if (grid := encoding.grid) and grid.channels_last:
            x = graph.columns(x, [*grid.order(), *range(grid.size, encoding.layout.columns)])
        return EncodedInputs(x, [])
    missing = encoding.dialect.missing if encoding.dialect else ()
    numbers, coded, texts = [], [], []
    for name, column in zip(names, encoding.columns, strict=True):
        cells = graph.input(name, object if column.is_coded else np.float64)
        if column.is_coded:
            if column.type == "text":
                other, blank = graph.ints(len(column.levels)), graph.ints(0)
                coded.append(graph.op("Where", is_filled(graph, cells, missing), other, blank))
            else:
                coded.append(codes(graph, cells, column.levels, missing))
            if column.text and column.text.width:
                cells = graph.op("Where", is_filled(graph, cells, missing), cells, graph.text(" "))
                characters = Characters.of(graph, cells, column.text.alphabet)
                texts.append(measures(graph, characters, column.text))
                if column.type == "category":
                    coded[-1] = mended(graph, characters, coded[-1], column)
            continue
        for marker in map(numeric, missing if column.type == "number" else ()):
            if marker is not None:
                is_marker = graph.op("Equal", cells, graph.doubles(marker))
                cells = graph.op("Where", is_marker, graph.doubles(math.nan), cells)
        numbers.append(graph.as_column(cells))
    plain = [_scaled(graph, graph.side_by_side(numbers), encoding.scaling)] if numbers else []
    return EncodedInputs(graph.side_by_side(plain + texts) if plain or texts else None, coded)


def _scaled(graph: Graph, raw: Value, scaling: Scaling) -> Value:
    """The same operations as `Encoder.x`, since an embedding's narrow bins magnify a last bit."""
    op, doubles = graph.op, graph.doubles
    raw = op("Where", _is_present(graph, raw), raw, doubles(math.nan))
    waves = []
    for index, period in scaling.cycles:
        phase = op("Mod", graph.columns(raw, [index]), doubles(period), fmod=1)
        phase = op("Where", op("Less", phase, doubles(0)), op("Add", phase, doubles(period)), phase)
        angle = op("Mul", phase, doubles(math.tau / period))
        # Runtimes have Sin for float64 more often than Cos.
        wave = op("Sin", op("Add", angle, doubles([0, math.pi / 2])))
        waves.append(op("Div", op("Round", op("Mul", wave, doubles(1e12))), doubles(1e12)))
    values = graph.side_by_side([raw, *waves])
    is_present = _is_present(graph, values)
    x = op("Sub", op("Where", is_present, values, doubles(scaling.fill)), doubles(scaling.center))
    x = op("Mul", x, doubles(1 / np.array(scaling.scale)))
    x = graph.cast(op("Clip", x, doubles(-LARGEST_INPUT), doubles(LARGEST_INPUT)), np.float32)
    if scaling.clip:
        ratio = op("Div", x, graph.constant(scaling.clip))
        x = op("Div", x, op("Sqrt", op("Add", op("Mul", ratio, ratio), graph.constant(1))))
    if not scaling.flagged:
        return x
    flags = graph.cast(op("Not", graph.columns(is_present, scaling.flagged)), np.float32)
    return graph.side_by_side([x, flags])


def _is_present(graph: Graph, values: Value) -> Value:
    return graph.op("Less", graph.op("Abs", values), graph.doubles(LARGEST_NUMBER))
