"""Following one forward pass call by call, since hooks on modules miss all that is functional."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from nncli.diagnosis.torch.batches import tensors_in

CONVOLUTIONS = {f"conv{kind}{n}d" for kind in ("", "_transpose") for n in (1, 2, 3)}
PRODUCTS = {"matmul", "rmatmul", "mm", "bmm", "addmm", "einsum", "tensordot", "bilinear"}
RECURRENT = {
    f"{kind}{cell}" for kind in ("lstm", "gru", "rnn_tanh", "rnn_relu") for cell in ("", "_cell")
}
LOOKUPS, ATTENTION = {"embedding", "embedding_bag"}, "multi_head_attention_forward"
LAYERS = {"linear", ATTENTION} | CONVOLUTIONS | RECURRENT | LOOKUPS
ACTIVATIONS = {
    **{name: name for name in ("relu", "leaky_relu", "elu", "selu", "gelu", "silu", "mish")},
    **{name: name for name in ("softplus", "sigmoid", "tanh", "softmax")},
    **{"relu6": "relu", "prelu": "leaky_relu", "rrelu": "leaky_relu", "celu": "elu"},
    **{"hardswish": "silu", "hardsigmoid": "sigmoid", "hardtanh": "tanh"},
}
"""The nearest of nncli's own."""
RESHAPES = {"view", "reshape", "flatten", "squeeze", "unsqueeze", "transpose", "permute"}
RESHAPES |= {"contiguous", "clone", "to", "float", "getitem", "movedim", "view_as"}
STEPS = {"round", "sign", "floor", "ceil", "trunc"}
"""They have a gradient, but it is 0."""
ESCAPES = {"numpy", "item", "tolist"}


class Call(NamedTuple):
    name: str
    number: int
    """How many calls of that name came before it in the pass."""


NO_CALL = Call("", 0)


@dataclass(eq=False)
class TracedLayer:
    """The first use of a matrix of weights."""

    weights: Tensor
    biases: Tensor | None
    kind: str
    inputs: Tensor | None
    values: Tensor
    """With the units last, and before the activation."""
    is_transposed: bool
    activation: str = "none"
    activated: Tensor | None = None


@dataclass(frozen=True)
class Flow:
    """Where a tensor came from."""

    is_data: bool = False
    parameters: frozenset[Tensor] = frozenset()
    trunk: frozenset[TracedLayer] = frozenset()
    """The layers that every path from the inputs passes through."""
    cuts: frozenset[tuple[Call, frozenset[Tensor]]] = frozenset()
    """The calls that stop the gradient, each with the parameters before it."""
    latest: TracedLayer | None = None
    is_linear: bool = False
    """Whether an activation here would still be that of `latest`."""
    maker: Call = NO_CALL
    """The last call that changed its values."""

    @property
    def ending(self) -> str:
        """The activation that it has just been through, if any."""
        return self.maker.name if self.maker.name in {*ACTIVATIONS, "log_softmax"} else ""


@dataclass(eq=False)
class Trace(TorchFunctionMode):
    adjust: Callable[[TracedLayer], bool] | None = None
    """May change a new layer's weights, and says whether to run it again."""
    layers: dict[Any, TracedLayer] = field(default_factory=dict)
    calls: Counter[str] = field(default_factory=Counter)
    escaped: set[Tensor] = field(default_factory=set)
    """The parameters behind values that left PyTorch."""
    dropout: float = 0.0
    flows: dict[int, tuple[Tensor, Flow]] = field(default_factory=dict)
    watch: Callable[[str, list[Tensor]], None] | None = None

    def mark(self, tensor: Tensor, flow: Flow) -> None:
        self.flows[id(tensor)] = tensor, flow  # held, so that no other tensor gets its id

    def flow(self, tensor: Tensor) -> Flow:
        if id(tensor) in self.flows:
            return self.flows[id(tensor)][1]
        return Flow(parameters=frozenset([tensor] if isinstance(tensor, nn.Parameter) else []))

    def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = name_of(func), kwargs or {}
        call, given = Call(name, self.calls[name]), tensors_in((args, kwargs))
        self.calls[name] += 1
        if self.watch:
            self.watch(name, given)
        flow = self._merged(given)
        before = given[0].detach().clone() if name in ACTIVATIONS and flow.is_linear else None
        had_gradient = any(each.requires_grad for each in given)
        result = func(*args, **kwargs)
        if name in ESCAPES:
            self.escaped |= flow.parameters
        outputs = tensors_in(args[0] if name == "setitem" else result)
        if not outputs or name.endswith("_like") or name.startswith("new_"):
            return result
        if name in LAYERS or (name in PRODUCTS and flow.is_data):
            new = self._new_layers(name, given, outputs[0])
            if self.adjust and any([self.adjust(layer) for layer in new]):  # noqa: C419
                outputs = tensors_in(result := func(*args, **kwargs))
            known = [self.layers[key] for key in self._matrices(given).values()]
            latest, is_linear = (
                known[-1] if known else flow.latest,
                bool(new) and name not in RECURRENT,
            )
            # A recurrent layer's state, and attention's projections, are no stage of their own.
            trunk = flow.trunk | set(known[:1] if name in RECURRENT else known[-1:])
            flow = replace(flow, latest=latest, is_linear=is_linear, trunk=trunk)
        elif before is not None and flow.latest:
            _activate(flow.latest, name, args, before, outputs[0])
        if not (name in LAYERS or name in PRODUCTS or _keeps_units(name)):
            flow = replace(flow, is_linear=False)
        if name not in RESHAPES:
            flow = replace(flow, maker=call)
        if "dropout" in name and kwargs.get("training", True):
            self.dropout = max(self.dropout, kwargs.get("p", 0))
        if had_gradient and (name in STEPS or not outputs[0].requires_grad):
            cut = call if torch.is_grad_enabled() else Call("no_grad", 0)
            flow = replace(flow, cuts=flow.cuts | {(cut, flow.parameters)})
        for each in outputs:
            if not isinstance(each, nn.Parameter):
                self.mark(each, flow)
        return result

    def _merged(self, given: list[Tensor]) -> Flow:
        flows = [self.flow(each) for each in given]
        # A mask made from the inputs is no way round a layer.
        data = [flow for flow in flows if flow.is_data]
        data = [
            flow
            for each, flow in zip(given, flows, strict=True)
            if flow.is_data and each.requires_grad
        ] or data
        order = list(self.layers.values())
        main = max(
            data or flows or [Flow()], key=lambda f: order.index(f.latest) if f.latest else -1
        )
        return replace(
            main,
            parameters=frozenset().union(*(flow.parameters for flow in flows)),
            trunk=frozenset.intersection(*(flow.trunk for flow in data)) if data else frozenset(),
            cuts=frozenset().union(*(flow.cuts for flow in flows)),
        )

    def _matrices(self, given: list[Tensor]) -> dict[Tensor, Any]:
        """The arguments that are weights or made of weights alone, each with its layer's key."""
        matrices = {}
        for each in given:
            flow = self.flow(each)
            sources = [source for source in flow.parameters if source.ndim > 1]
            if each.ndim > 1 and sources and not flow.is_data and not flow.latest:
                # An embedding that is tied to the output is two layers.
                is_lookup = not given[0].is_floating_point()
                matrices[each] = max(sources, key=Tensor.numel), is_lookup
        return matrices

    def _new_layers(self, name: str, given: list[Tensor], output: Tensor) -> list[TracedLayer]:
        matrices, new = self._matrices(given), []
        inputs = next((each for each in given if self.flow(each).is_data), None)
        vectors = [each for each in given if isinstance(each, nn.Parameter) and each.ndim == 1]
        for index, (matrix, key) in enumerate(matrices.items()):
            if key in self.layers:
                continue
            biases, values = vectors[index] if len(vectors) == len(matrices) else None, output
            if name == ATTENTION and index < len(matrices) - 1:
                values = nn.functional.linear(given[index], matrix, biases)
            is_transposed = name in LOOKUPS or "transpose" in name
            is_transposed |= name in PRODUCTS and key[0].shape[0] != output.shape[-1]
            values = _units_last(name, values.detach().clone())
            layer = TracedLayer(key[0], biases, name, inputs, values, is_transposed)
            self.layers[key] = layer
            new.append(layer)
        return new


def name_of(func: Any) -> str:
    """`relu_` and `__add__` as `relu` and `add`, and a property by its own name."""
    name = getattr(func, "__name__", "")
    return str(func.__self__.__name__ if name == "__get__" else name).strip("_")


def _keeps_units(name: str) -> bool:
    return name in {"add", "iadd", *RESHAPES} or any(
        part in name for part in ("_norm", "dropout", "pool")
    )


def _units_last(kind: str, values: Tensor) -> Tensor:
    return values.movedim(1, -1) if kind in CONVOLUTIONS and values.ndim > 1 else values


def _activate(layer: TracedLayer, name: str, args: Any, before: Tensor, after: Tensor) -> None:
    before, after = (_units_last(layer.kind, each) for each in (before, after.detach().clone()))
    if layer.activated is None and before.shape[-1:] == layer.values.shape[-1:]:
        is_relu6 = name == "hardtanh" and len(args) > 1 and args[1] == 0
        layer.activation = "relu" if is_relu6 else ACTIVATIONS[name]
        layer.values, layer.activated = before, after
