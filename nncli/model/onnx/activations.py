"""Each activation as ONNX operations, on values with their units or channels second."""

from nncli.model.onnx.graph import Graph, Value
from nncli.nn.activations import Activation, Elu, Identity, LeakyRelu, Silu, Softmax


def activate(activation: Activation, graph: Graph, z: Value) -> Value:
    match activation:
        case Identity():
            return z
        case LeakyRelu(slope=slope):
            return graph.op("LeakyRelu", z, alpha=slope)
        case Elu(alpha=alpha):
            return graph.op("Elu", z, alpha=alpha)
        case Softmax():
            return graph.op("Softmax", z, axis=1)
        case Silu():
            return graph.op("Mul", z, graph.op("Sigmoid", z))
    # The others are ONNX's operators of the same name.
    return graph.op(activation.type.capitalize(), z)
