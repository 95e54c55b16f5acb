"""Each layer as ONNX operations, on (rows, units) float32 values."""

from __future__ import annotations

from collections.abc import Iterable
from functools import singledispatch

import numpy as np

from nncli.export.activations import activate
from nncli.export.graph import Graph, Value
from nncli.export.preprocessing import Encoded
from nncli.layers import BatchNorm, Dense, Dropout, LayerNorm, Node, Residual
from nncli.layers.base import Stage
from nncli.layers.entry import Entry
from nncli.layers.scale import Scale
from nncli.network import Network


def logits(graph: Graph, network: Network, rows: Encoded) -> Value:
    return _through(graph, network.nodes[1:], _entry(graph, network.nodes[0], rows))


def _through(graph: Graph, nodes: Iterable[Node], x: Value) -> Value:
    for node in nodes:
        x = _layer(node.spec, graph, node, x)
    return x


def _entry(graph: Graph, node: Node, rows: Encoded) -> Value:
    entry, parts = node.spec, [rows.plain] if rows.plain else []
    assert isinstance(entry, Entry)
    for codes, width in zip(rows.codes, entry.one_hot, strict=True):
        if width:
            is_level = graph.op("Equal", graph.as_column(codes), graph.ints(np.arange(width)))
            parts.append(graph.cast(is_level, np.float32))
    first = 0
    for column, levels in entry.embedded.items():
        vectors = node.values["categories"][first : (first := first + levels + 1)]
        parts.append(graph.op("Gather", graph.constant(vectors), rows.codes[column]))
    if entry.numbers and rows.plain:
        numbers = graph.columns(rows.plain, np.arange(entry.layout.numbers))
        parts.append(_number_embedding(graph, node, numbers))
    return activate(entry.activation, graph, graph.side_by_side(parts))


def _number_embedding(graph: Graph, node: Node, numbers: Value) -> Value:
    """Works on (columns, rows, bins), which takes one matrix product per column."""
    op, constant = graph.op, graph.constant
    x = op("Unsqueeze", op("Transpose", numbers), graph.ints([2]))
    x = op("Sub", x, constant(node.values["centers"][:, None]))
    x = op("Mul", x, constant(node.values["slopes"][:, None]))
    ramps = op("Clip", x, constant(-0.5), constant(0.5))
    functions = op("MatMul", ramps, constant(node.values["numbers"].mT))
    return op("Flatten", op("Transpose", functions, perm=[1, 0, 2]), axis=1)


@singledispatch
def _layer(layer: Stage, graph: Graph, node: Node, x: Value) -> Value:
    raise NotImplementedError(f"{type(layer).__name__} has no ONNX form")


@_layer.register
def _dense(layer: Dense, graph: Graph, node: Node, x: Value) -> Value:
    z = graph.op("Gemm", x, *map(graph.constant, layer.tensors(node).values()), transB=1)
    return z if node.is_output else activate(layer.activation, graph, z)


@_layer.register
def _dropout(layer: Dropout, graph: Graph, node: Node, x: Value) -> Value:
    return x


@_layer.register
def _scale(layer: Scale, graph: Graph, node: Node, x: Value) -> Value:
    return graph.op("Mul", x, graph.constant(node.values["weight"]))


@_layer.register
def _batchnorm(layer: BatchNorm, graph: Graph, node: Node, x: Value) -> Value:
    names = ("weight", "bias", "running_mean", "running_var")
    tensors = (graph.constant(node.values[name]) for name in names)
    z = graph.op("BatchNormalization", x, *tensors, epsilon=layer.eps)
    return activate(layer.activation, graph, z)


@_layer.register
def _layernorm(layer: LayerNorm, graph: Graph, node: Node, x: Value) -> Value:
    tensors = (graph.constant(node.values[name]) for name in ("weight", "bias"))
    z = graph.op("LayerNormalization", x, *tensors, epsilon=layer.eps)
    return activate(layer.activation, graph, z)


@_layer.register
def _residual(layer: Residual, graph: Graph, node: Node, x: Value) -> Value:
    return graph.op("Add", x, _through(graph, node.children, x))
