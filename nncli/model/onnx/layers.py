"""Each layer as ONNX operations, on float32 values of (rows, units) or (rows, channels, …)."""

from collections.abc import Iterable
from functools import singledispatch

import numpy as np

from nncli.model.onnx.activations import activate, no_onnx_form
from nncli.model.onnx.graph import Graph, Value
from nncli.model.onnx.preprocessing import EncodedInputs
from nncli.nn.layers.base import Node, Stage
from nncli.nn.layers.conv import Conv
from nncli.nn.layers.dense import Dense
from nncli.nn.layers.dropout import Dropout
from nncli.nn.layers.embeddings import NumberEmbedding
from nncli.nn.layers.entry import InputStage
from nncli.nn.layers.norms import BatchNorm, LayerNorm, RmsNorm
from nncli.nn.layers.pooling import AvgPool, GlobalAvgPool, MaxPool
from nncli.nn.layers.residual import Residual
from nncli.nn.layers.scale import LearntScale
from nncli.nn.layers.windows import Axis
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
    if entry.shape:
        values = graph.columns(parts[0], np.arange(node.n_out)) if entry.layout.flags else parts[0]
        parts = [graph.op("Reshape", values, graph.ints([0, *entry.shape]))]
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
        parts.append(_number_embedding(graph, entry.numbers, node, numbers))
    return activate(entry.activation, graph, graph.side_by_side(parts))


def _number_embedding(
    graph: Graph, embedding: NumberEmbedding, node: Node, numbers: Value
) -> Value:
    """Works on (columns, rows, bins), which takes one matrix product per column."""
    op, constant = graph.op, graph.constant
    x = op("Unsqueeze", op("Transpose", numbers), graph.ints([2]))
    x = op("Sub", x, constant(node.values["centers"][:, None]))
    x = op("Mul", x, constant(node.values["slopes"][:, None]))
    ramps = op("Clip", x, constant(-0.5), constant(0.5))
    if embedding.centered:
        ramps = op("Sub", ramps, constant(node.values["means"][:, None]))
    weight = node.values["numbers"]
    functions = op("MatMul", ramps, constant(embedding.rises(weight, np.empty_like(weight)).mT))
    return op("Flatten", op("Transpose", functions, perm=[1, 0, 2]), axis=1)


def _tensors(graph: Graph, node: Node) -> list[Value]:
    return [graph.constant(tensor) for tensor in node.tensors().values()]


@singledispatch
def onnx_form(layer: Stage, graph: Graph, node: Node, x: Value) -> Value:
    """The layer's values before its activation."""
    raise no_onnx_form("layer", getattr(layer, "type", node.name))


@onnx_form.register
def _dense(layer: Dense, graph: Graph, node: Node, x: Value) -> Value:
    rows = graph.op("Flatten", x, axis=1) if node.in_shape[1:] else x
    return graph.op("Gemm", rows, *_tensors(graph, node), transB=1)


def _window(node: Node, both: tuple[Axis, Axis]) -> dict[str, list[int]]:
    axes = both[1 - len(node.in_shape) :]
    return {
        "kernel_shape": [axis.size for axis in axes],
        "strides": [axis.stride for axis in axes],
        "pads": [axis.before for axis in axes] + [axis.after for axis in axes],
    }


@onnx_form.register
def _conv(layer: Conv, graph: Graph, node: Node, x: Value) -> Value:
    return graph.op("Conv", x, *_tensors(graph, node), **_window(node, layer.axes(node.in_shape)))


@onnx_form.register
def _maxpool(layer: MaxPool, graph: Graph, node: Node, x: Value) -> Value:
    return graph.op("MaxPool", x, **_window(node, layer.axes(node.in_shape)))


@onnx_form.register
def _avgpool(layer: AvgPool, graph: Graph, node: Node, x: Value) -> Value:
    window = _window(node, layer.axes(node.in_shape))
    return graph.op("AveragePool", x, **window, count_include_pad=1)


@onnx_form.register
def _global_avgpool(layer: GlobalAvgPool, graph: Graph, node: Node, x: Value) -> Value:
    return graph.op("Flatten", graph.op("GlobalAveragePool", x), axis=1)


@onnx_form.register
def _dropout(layer: Dropout, graph: Graph, node: Node, x: Value) -> Value:
    return x


@onnx_form.register
def _scale(layer: LearntScale, graph: Graph, node: Node, x: Value) -> Value:
    return graph.op("Mul", x, graph.constant(node.values["weight"] * node.values.get("gate", 1)))


@onnx_form.register
def _batchnorm(layer: BatchNorm, graph: Graph, node: Node, x: Value) -> Value:
    return graph.op("BatchNormalization", x, *_tensors(graph, node), epsilon=layer.eps)


@onnx_form.register
def _layernorm(layer: LayerNorm, graph: Graph, node: Node, x: Value) -> Value:
    return graph.op("LayerNormalization", x, *_tensors(graph, node), epsilon=layer.eps, axis=1)


@onnx_form.register
def _rmsnorm(layer: RmsNorm, graph: Graph, node: Node, x: Value) -> Value:
    op, axes = graph.op, graph.ints(1 + np.arange(len(node.in_shape)))
    square = op("Add", op("ReduceMean", op("Mul", x, x), axes), graph.constant(layer.eps))
    return op("Mul", op("Div", x, op("Sqrt", square)), *_tensors(graph, node))


@onnx_form.register
def _residual(layer: Residual, graph: Graph, node: Node, x: Value) -> Value:
    return graph.op("Add", _through(graph, node.shortcut, x), _through(graph, node.children, x))
