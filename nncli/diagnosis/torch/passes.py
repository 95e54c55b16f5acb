"""One batch through a model: traced, or as a training step, and what such a step costs."""

from dataclasses import dataclass, field
from inspect import Parameter, signature
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only
from torch.utils.flop_counter import flop_registry

from nncli.diagnosis.torch.batches import Batch, tensors_in
from nncli.diagnosis.torch.copies import Parts, first_line
from nncli.diagnosis.torch.objective import (
    OF_CLASSES,
    OF_LABELS,
    OF_NUMBERS,
    TorchObjective,
    main_output,
)
from nncli.diagnosis.torch.tracing import Flow, Trace
from nncli.errors import InputError

CALL_COST, VALUE_COST = 1.5e5, 20
"""The multiply-adds that take as long as calling an operator, and as writing one value."""


@dataclass
class TracedPass:
    trace: Trace
    inputs: list[Tensor]
    outputs: Any
    loss: Tensor = None
    loss_name: str = ""
    is_loss_direct: bool = False
    """Whether that function gets the outputs as they are."""
    broadcast: list[tuple[int, ...]] = field(default_factory=list)
    """The shapes of outputs and targets, if the loss compares each row with every other."""

    @property
    def main(self) -> Tensor:
        return main_output(self.outputs)

    @property
    def flow(self) -> Flow:
        return self.trace.flow(self.main)


def trace_model(parts: Parts, batch: Batch, trace: Trace | None = None) -> TracedPass:
    trace = trace or Trace()
    sources = tree_map_only(
        Tensor, lambda each: each.clone().requires_grad_(each.is_floating_point()), batch.x
    )
    x = tree_map_only(Tensor, Tensor.clone, sources)  # a model may write to its input
    for each in tensors_in(x):
        trace.mark(each, Flow(is_data=True))
    try:
        with trace:
            outputs = TorchObjective().outputs(parts, x)
        if not main_output(outputs).ndim:
            raise TypeError("it gives one number. Return a row of outputs per row, and pass `loss`")
    except Exception as error:
        raise InputError(
            f"The model fails on inputs of {_shapes(batch.x)}. {first_line(error)}"
        ) from error
    return TracedPass(trace, tensors_in(sources), outputs)


def trace_loss(parts: Parts, objective: TorchObjective, run: TracedPass, y: Tensor) -> None:
    def watch(name: str, given: list[Tensor]) -> None:
        if name in OF_CLASSES | OF_LABELS | OF_NUMBERS and not run.loss_name:
            run.loss_name = name
            run.is_loss_direct = run.trace.flow(given[0]).maker == run.flow.maker
        if name in {"sub", *OF_NUMBERS} and len(given) > 1:
            a, b = given[:2]
            if a.numel() == b.numel() < torch.broadcast_shapes(a.shape, b.shape).numel():
                run.broadcast = [tuple(run.main.shape), tuple(y.shape)]

    run.trace.watch = watch
    try:
        with run.trace:
            run.loss = objective.loss(parts, run.outputs, y)
        if run.loss.requires_grad:
            run.loss.backward(retain_graph=True)
    except Exception as error:
        raise InputError(
            f"The loss or its gradient fails on outputs of {_shapes(run.main)} and targets of "
            f"{_shapes(y)}. {first_line(error)}"
        ) from error


def _shapes(tree: Any) -> str:
    described = (f"{tuple(each.shape)} {str(each.dtype)[6:]}" for each in tensors_in(tree))
    return ", ".join(described)


class Stepper:
    """Takes the steps of an ordinary training loop."""

    def __init__(self, parts: Parts, objective: TorchObjective) -> None:
        self.parts, self.objective = parts, objective
        self.parameters = [*{*parts.parameters().values(), *parts.optimised()}]
        closure = signature(parts.optimizer.step).parameters.get("closure")
        self.needs_closure = closure is not None and closure.default is Parameter.empty

    def step(self, batch: Batch) -> bool:
        """Whether the loss was finite."""

        def closure() -> Tensor:
            for each in self.parameters:
                each.grad = None
            outputs = self.objective.outputs(self.parts, _fresh(batch.x))
            if main_output(outputs).isnan().any():  # on which some losses raise
                return torch.tensor(torch.nan)
            if (loss := self.objective.loss(self.parts, outputs, batch.y)).requires_grad:
                loss.backward()
            return loss

        if self.needs_closure:
            return bool(self.parts.optimizer.step(closure).isfinite())
        is_finite = bool(closure().isfinite())
        self.parts.optimizer.step()
        return is_finite

    def answers(self, batches: list[Batch]) -> list[tuple[Any, Tensor]]:
        """In evaluation mode."""
        modes = {module: module.training for module in self.parts.model.modules()}
        self.parts.model.eval()
        with torch.no_grad():
            found = [(self.objective.outputs(self.parts, _fresh(x)), y) for x, y in batches]
        for module, mode in modes.items():
            module.training = mode
        return found


def _fresh(x: Any) -> Any:
    return x.clone() if isinstance(x, Tensor) else tree_map_only(Tensor, Tensor.clone, x)


class CostCounter(TorchDispatchMode):
    """Multiply-adds, with overheads counted as those that would take as long."""

    cost = 0.0

    def __torch_dispatch__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs := kwargs or {}))
        self.cost += CALL_COST
        if not func.is_view:
            self.cost += VALUE_COST * sum(each.numel() for each in tensors_in(result))
        if count := flop_registry.get(func.overloadpacket):
            self.cost += count(*args, **kwargs, out_val=result) / 2
        elif "rnn_layer" in func.__name__:  # which PyTorch's counter does not know
            steps, rows = args[0].shape[:2]
            self.cost += steps * (1.5 * rows * (args[1].numel() + args[2].numel()) + 3 * CALL_COST)
        return result
