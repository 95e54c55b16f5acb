"""The whole graph: preprocessing, the members, and the answer that `predict` gives."""

import numpy as np
import onnx

from nncli.base.files import to_json
from nncli.base.machine import in_bytes
from nncli.data.encoding.schema import Encoding
from nncli.errors import InputError
from nncli.model.model import Model
from nncli.model.onnx.activations import activate
from nncli.model.onnx.graph import Graph, Value
from nncli.model.onnx.intervals import interval
from nncli.model.onnx.layers import logits
from nncli.model.onnx.preprocessing import encode
from nncli.nn.activations import Activation, Sigmoid

OUTPUTS = ("prediction", "probabilities")
BOUNDS = ("lower", "upper")
MAX_BYTES = 2_000_000_000
"""An ONNX file is one protobuf message, which must stay under 2 GiB."""


def to_onnx(
    model: Model, threshold: float | None = None, level: float | None = None
) -> onnx.ModelProto:
    model.check_threshold(threshold)
    model.check_interval(level)
    threshold = model.threshold if threshold is None else threshold
    if (size := 4 * sum(member.values.size for member in model.members)) > MAX_BYTES:
        raise InputError(
            f"The weights take {in_bytes(size)}, over the limit of {in_bytes(MAX_BYTES)} for an "
            "ONNX file. Train a smaller network or ensemble."
        )
    encoding, names = model.encoding, input_names(model.encoding, level)
    graph = Graph([*names, *OUTPUTS, *BOUNDS])
    rows = encode(graph, encoding, names)
    z = graph.op("Mean", *(logits(graph, member, rows) for member in model.members))
    objective = model.members[0].objective
    outputs = _outputs(graph, objective.activation, z)
    if encoding.task == "classification":
        probabilities = _probabilities(graph, outputs, objective.activation, objective.units)
        chosen = _chosen_class(graph, probabilities, encoding.positive, threshold)
        labels = graph.op("Gather", graph.text(encoding.classes), chosen)
        graph.output("prediction", labels, object, ())
        graph.output("probabilities", probabilities, np.float64, [len(encoding.classes)])
    elif encoding.task == "multilabel":
        probabilities = graph.op("Clip", outputs, graph.doubles(0), graph.doubles(1))
        cutoff = graph.doubles(0.5 if threshold is None else threshold)
        said = graph.cast(graph.op("GreaterOrEqual", probabilities, cutoff), np.int64)
        _predict(graph, said, np.int64, objective.units)
        graph.output("probabilities", probabilities, np.float64, [objective.units])
    else:
        scaled = graph.op("Mul", outputs, graph.doubles(encoding.target_scale))
        values = graph.op("Add", scaled, graph.doubles(encoding.target_center))
        if bounds := model.bounds():
            low, high = map(graph.doubles, bounds)
            values = graph.op("Min", graph.op("Max", values, low), high)
        _predict(graph, values, np.float64, objective.units)
        sides = interval(graph, model, rows, values, level) if level else ()
        for name, bound in zip(BOUNDS, sides, strict=False):
            _predict(graph, bound, np.float64, objective.units, name)
    described = {"classes": to_json(encoding.classes), "targets": to_json(encoding.targets)}
    asked = {"threshold": threshold, "interval": level}
    described |= {key: str(value) for key, value in asked.items() if value is not None}
    return graph.model({"task": encoding.task, **described})


def input_names(encoding: Encoding, level: float | None = None) -> list[str]:
    """The columns' names, with `input_` before one that an output has: ONNX allows no two alike."""
    taken: tuple[str, ...] = (
        OUTPUTS if encoding.task in ("classification", "multilabel") else OUTPUTS[:1]
    )
    taken += BOUNDS if level else ()
    columns = [] if encoding.grid else [column.name for column in encoding.columns]

    def apart(name: str) -> str:
        return apart(f"input_{name}") if name in taken or name in columns else name

    return [apart(name) if name in taken else name for name in columns] or ["x"]


def _outputs(graph: Graph, activation: Activation, z: Value) -> Value:
    """The activated outputs, in float64."""
    if not isinstance(activation, Sigmoid):
        return graph.cast(activate(activation, graph, z), np.float64)
    # A runtime's own Sigmoid rounds its tails away, and they decide between unlikely classes.
    z = graph.op("Clip", graph.cast(z, np.float64), graph.doubles(-60), graph.doubles(60))
    divisor = graph.op("Add", graph.op("Exp", graph.op("Neg", z)), graph.doubles(1))
    return graph.op("Div", graph.doubles(1), divisor)


def _probabilities(graph: Graph, outputs: Value, activation: Activation, units: int) -> Value:
    """As `Objective.probabilities`."""
    op, zero, one, by_row = graph.op, graph.doubles(0), graph.doubles(1), graph.ints([1])
    if activation.type == "softmax":
        return outputs
    if units == 1:
        return op("Clip", graph.side_by_side([op("Sub", one, outputs), outputs]), zero, one)
    lowest = op("Min", op("ReduceMin", outputs, by_row), zero)
    lifted = op("Sub", outputs, op("Sub", lowest, graph.doubles(np.finfo(np.float32).tiny)))
    return op("Div", lifted, op("ReduceSum", lifted, by_row))


def _chosen_class(
    graph: Graph, probabilities: Value, positive: int | None, threshold: float | None
) -> Value:
    if threshold is None or positive is None:
        return graph.op("ArgMax", probabilities, axis=1, keepdims=0)
    of_positive = graph.columns(probabilities, positive)
    said = graph.op("GreaterOrEqual", of_positive, graph.doubles(threshold))
    return graph.op("Where", said, graph.ints(positive), graph.ints(1 - positive))


def _predict(
    graph: Graph, values: Value, dtype: type, targets: int, name: str = "prediction"
) -> None:
    """One number per row, or a row of them for several targets."""
    if targets == 1:
        graph.output(name, graph.columns(values, 0), dtype, ())
    else:
        graph.output(name, values, dtype, [targets])


def signature(exported: onnx.ModelProto) -> dict[str, list[dict[str, object]]]:
    """The name, type and shape of each input and output."""

    def described(value: onnx.ValueInfoProto) -> dict[str, object]:
        tensor = value.type.tensor_type
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name
        shape = [dim.dim_param or dim.dim_value for dim in tensor.shape.dim]
        return {"name": value.name, "type": dtype.replace("object", "string"), "shape": shape}

    graph = exported.graph
    return {"inputs": [*map(described, graph.input)], "outputs": [*map(described, graph.output)]}
