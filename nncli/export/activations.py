"""Each activation as ONNX operations, on (rows, units) values."""

from functools import singledispatch

from nncli import activations
from nncli.activations import Activation
from nncli.export.graph import Graph, Value

_OPERATORS: dict[type[Activation], str] = {
    activations.Relu: "Relu",
    activations.Sigmoid: "Sigmoid",
    activations.Tanh: "Tanh",
    activations.Softmax: "Softmax",
    activations.Selu: "Selu",
    activations.Gelu: "Gelu",
    activations.Mish: "Mish",
    activations.Softplus: "Softplus",
}


@singledispatch
def activate(activation: Activation, graph: Graph, z: Value) -> Value:
    return graph.op(_OPERATORS[type(activation)], z)


@activate.register
def _identity(activation: activations.Identity, graph: Graph, z: Value) -> Value:
    return z


@activate.register
def _leaky_relu(activation: activations.LeakyRelu, graph: Graph, z: Value) -> Value:
    return graph.op("LeakyRelu", z, alpha=activation.slope)


@activate.register
def _elu(activation: activations.Elu, graph: Graph, z: Value) -> Value:
    return graph.op("Elu", z, alpha=activation.alpha)


@activate.register
def _silu(activation: activations.Silu, graph: Graph, z: Value) -> Value:
    return graph.op("Mul", z, graph.op("Sigmoid", z))
