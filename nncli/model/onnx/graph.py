"""Writing an ONNX graph one operation at a time."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

from nncli import __version__

OPSETS = {"": 20, "ai.onnx.ml": 4}
"""The oldest with Gelu, the string operations and a LabelEncoder for float64."""
RUNTIME = "com.microsoft"
"""The domain of ONNX Runtime's own operators."""

Value = str
"""The name of a tensor in the graph."""


class Graph:
    def __init__(self, taken: Iterable[str]) -> None:
        """No inner tensor gets a name that is `taken` by an input or an output."""
        self.inputs: list[onnx.ValueInfoProto] = []
        self.outputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._names = itertools.filterfalse(
            set(taken).__contains__, (f"t{number}" for number in itertools.count())
        )

    def input(self, name: str, dtype: DTypeLike, row_shape: Sequence[int] = ()) -> Value:
        self.inputs.append(_declared(name, dtype, row_shape))
        return name

    def output(self, name: str, value: Value, dtype: DTypeLike, row_shape: Sequence[int]) -> None:
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self.outputs.append(_declared(name, dtype, row_shape))

    def op(self, kind: str, *inputs: Value, **attributes: Any) -> Value:
        outputs = [next(self._names) for _ in range(2 if kind == "StringSplit" else 1)]
        # Some optimisers name their nodes after ours, and fail if two names come out alike.
        self._nodes.append(helper.make_node(kind, inputs, outputs, outputs[0], **attributes))
        return outputs[0]

    def constant(self, values: ArrayLike, dtype: DTypeLike = np.float32) -> Value:
        self._constants.append(numpy_helper.from_array(np.array(values, dtype), next(self._names)))
        return self._constants[-1].name

    def ints(self, values: ArrayLike) -> Value:
        return self.constant(values, np.int64)

    def doubles(self, values: ArrayLike) -> Value:
        return self.constant(values, np.float64)

    def text(self, values: ArrayLike) -> Value:
        return self.constant(values, object)

    def cast(self, value: Value, dtype: DTypeLike) -> Value:
        return self.op("Cast", value, to=_type(dtype))

    def columns(self, value: Value, positions: ArrayLike) -> Value:
        """value[:, positions]"""
        return self.op("Gather", value, self.ints(positions), axis=1)

    def as_column(self, value: Value) -> Value:
        """value[:, None]"""
        return self.op("Unsqueeze", value, self.ints([1]))

    def side_by_side(self, values: Sequence[Value]) -> Value:
        return values[0] if len(values) == 1 else self.op("Concat", *values, axis=1)

    def look_up(self, values: Value, keys: Sequence[int] | Sequence[str]) -> Value:
        """Each value's position among `keys`, or -1."""
        table = {"keys_strings" if isinstance(keys[0], str) else "keys_int64s": keys}
        table["values_int64s"] = range(len(keys))
        return self.op("LabelEncoder", values, domain="ai.onnx.ml", default_int64=-1, **table)

    def model(self, metadata: dict[str, str]) -> onnx.ModelProto:
        opsets = [helper.make_opsetid(*entry) for entry in OPSETS.items()]
        used = {name for node in self._nodes for name in node.input}
        constants = [each for each in self._constants if each.name in used]  # or runtimes warn
        oldest = helper.find_min_ir_version_for(opsets)
        graph = helper.make_graph(self._nodes, "nncli", self.inputs, self.outputs, constants)
        if tokens := [node.output[0] for node in self._nodes if node.domain == RUNTIME]:
            opsets.append(helper.make_opsetid(RUNTIME, 1))
            # onnx's checker cannot infer the type of another domain's output.
            text = _type(object)
            graph.value_info.extend(helper.make_tensor_value_info(n, text, None) for n in tokens)
        model = helper.make_model(
            graph,
            opset_imports=opsets,
            ir_version=oldest,
            producer_name="nncli",
            producer_version=__version__,
        )
        helper.set_model_props(model, metadata)
        return model


def _type(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _declared(name: str, dtype: DTypeLike, row_shape: Sequence[int]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, _type(dtype), ["N", *row_shape])
