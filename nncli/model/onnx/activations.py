"""Each activation as ONNX operations, on values with their units or channels second."""

from nncli.errors import InputError
from nncli.model.onnx.graph import Graph, Value
from nncli.nn.activations import Activation, Elu, Exp, Identity, LeakyRelu, Silu, Softmax


def no_onnx_form(family: str, name: str) -> InputError:
    return InputError(
        f"The {family} '{name}' has no ONNX form, so this model cannot be exported. Train it with "
        "one of nncli's own, or use `nncli predict`."
    )


def activate(activation: Activation, graph: Graph, z: Value) -> Value:
    if activation.is_plugin():
        raise no_onnx_form("activation", activation.type)
    match activation:
        case Identity():
            return z
        case LeakyRelu(slope=slope):
            return graph.op("LeakyRelu", z, alpha=slope)
        case Elu(alpha=alpha):
            return graph.op("Elu", z, alpha=alpha)
        case Exp(limit=limit):
            return graph.op("Exp", graph.op("Clip", z, *map(graph.constant, (-limit, limit))))
        case Softmax():
            return graph.op("Softmax", z, axis=1)
        case Silu():
            return graph.op("Mul", z, graph.op("Sigmoid", z))
    # The others are ONNX's operators of the same name.
    return graph.op(activation.type.capitalize(), z)
