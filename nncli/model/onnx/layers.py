"""Each layer as ONNX operations, on (rows, units) float32 values."""

from collections.abc import Iterable
from functools import singledispatch

import numpy as np

from nncli.model.onnx.activations import activate
from nncli.model.onnx.graph import Graph, Value
from nncli.model.onnx.preprocessing import EncodedInputs
from nncli.nn.layers.base import Node, Stage
from nncli.nn.layers.dense import Dense
from nncli.nn.layers.dropout import Dropout
from nncli.nn.layers.entry import InputStage
from nncli.nn.layers.norms import BatchNorm, LayerNorm
from nncli.nn.layers.residual import Residual
from nncli.nn.layers.scale import LearntScale
from nncli.nn.network import NeuralNetwork


def logits(graph: Graph, network: NeuralNetwork, rows: EncodedInputs) -> Value:
    return _through(graph, network.nodes[1:], _entry(graph, network.nodes[0], rows))


def _through(graph: Graph, nodes: Iterable[Node], x: Value) -> Value:
    for node in nodes:
        x = onnx_form(node.spec, graph, node, x)
        if (activation := node.spec.own_activation()) and not node.is_output:
            x = activate(activation, graph, x)
    return x


def _entry(graph: Graph, node: Node, rows: EncodedInputs) -> Value:
    entry, parts = node.spec, [rows.plain] if rows.plain else []
    assert isinstance(entry, InputStage)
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


def _tensors(graph: Graph, node: Node) -> list[Value]:
    return [graph.constant(tensor) for tensor in node.tensors().values()]


@singledispatch
def onnx_form(layer: Stage, graph: Graph, node: Node, x: Value) -> Value:
    """The layer's values before its activation."""
    raise NotImplementedError(f"{type(layer).__name__} has no ONNX form")


@onnx_form.register
def _dense(layer: Dense, graph: Graph, node: Node, x: Value) -> Value:
    return graph.op("Gemm", x, *_tensors(graph, node), transB=1)


@onnx_form.register
def _dropout(layer: Dropout, graph: Graph, node: Node, x: Value) -> Value:
    return x


@onnx_form.register
def _scale(layer: LearntScale, graph: Graph, node: Node, x: Value) -> Value:
    return graph.op("Mul", x, *_tensors(graph, node))


@onnx_form.register
def _batchnorm(layer: BatchNorm, graph: Graph, node: Node, x: Value) -> Value:
    return graph.op("BatchNormalization", x, *_tensors(graph, node), epsilon=layer.eps)


@onnx_form.register
def _layernorm(layer: LayerNorm, graph: Graph, node: Node, x: Value) -> Value:
    return graph.op("LayerNormalization", x, *_tensors(graph, node), epsilon=layer.eps)


@onnx_form.register
def _residual(layer: Residual, graph: Graph, node: Node, x: Value) -> Value:
    return graph.op("Add", x, _through(graph, node.children, x))
