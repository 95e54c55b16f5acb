"""Copies to experiment on, and a guard for everything of the user's that a copy could reach."""

import random
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from types import CellType, FunctionType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from nncli.errors import InputError


@dataclass(frozen=True)
class Parts:
    model: nn.Module
    optimizer: torch.optim.Optimizer
    loss: Callable[[Any, Tensor], Tensor] | None

    def copy(self) -> "Parts":
        # PyTorch refuses to copy computed tensors, such as a kept hidden state.
        held = (each for module in self.model.modules() for each in _attributes(module))
        memo = {id(each): each.detach().clone() for each in held if _is_computed(each)}
        # An optimiser's own copy forgets its attributes, and a scheduler ties `step` to the first.
        state = {k: v for k, v in vars(self.optimizer).items() if k != "step"}
        optimizer = object.__new__(type(self.optimizer))
        try:
            model, loss, state = deepcopy((self.model, self.loss, state), memo)
        except (TypeError, RuntimeError, ValueError) as error:
            raise InputError(f"The model cannot be copied: {first_line(error)}") from error
        vars(optimizer).update(state)
        for module in model.modules():
            vars(module).update({k: _rebound(v, memo) for k, v in vars(module).items()})
        return Parts(model, optimizer, _rebound(loss, memo))

    def parameters(self) -> dict[str, Tensor]:
        """Also those of modules in a plain list or dict, which PyTorch overlooks."""
        found = {each: name for name, each in self.model.named_parameters()}
        for prefix, module in unregistered(self.model):
            found = {each: name for name, each in module.named_parameters(prefix)} | found
        return {name: each for each, name in found.items()}

    def optimised(self) -> dict[Tensor, dict[str, Any]]:
        """Each parameter of the optimiser, with its group."""
        return {each: group for group in self.optimizer.param_groups for each in group["params"]}


def unregistered(model: nn.Module) -> Iterator[tuple[str, nn.Module]]:
    for prefix, module in model.named_modules():
        for name, value in vars(module).items():
            if isinstance(value, list | tuple | dict) and not name.startswith("_"):
                for key, each in value.items() if isinstance(value, dict) else enumerate(value):
                    if isinstance(each, nn.Module):
                        yield f"{prefix}.{name}.{key}".lstrip("."), each


def _attributes(module: nn.Module) -> Iterator[Any]:
    for value in vars(module).values():
        values = value.values() if isinstance(value, dict) else value
        yield from values if isinstance(value, list | tuple | dict) else [value]


def _is_computed(value: Any) -> bool:
    return isinstance(value, Tensor) and not value.is_leaf


def _rebound(function: Any, memo: dict[int, Any]) -> Any:
    """A function that mentions the model, as a penalty on its weights does, gets the copy."""
    if not isinstance(function, FunctionType):
        return function

    def is_copied(value: Any) -> bool:
        return isinstance(value, nn.Module | nn.Parameter) and id(value) in memo

    cells = tuple(
        CellType(memo[id(cell.cell_contents)])
        if cell != CellType() and is_copied(cell.cell_contents)
        else cell
        for cell in function.__closure__ or ()
    )
    swapped = {k: memo[id(v)] for k, v in function.__globals__.items() if is_copied(v)}
    names = function.__globals__ | swapped if swapped else function.__globals__
    copy = FunctionType(function.__code__, names, None, function.__defaults__, cells)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


@contextmanager
def isolated(model: nn.Module) -> Iterator[None]:
    """Seed every global generator, and afterwards put back their states and the gradients."""
    device = next(model.parameters()).device
    devices, kind = ([], "cuda") if device.type == "cpu" else ([device], device.type)
    states = random.getstate(), np.random.get_state()  # noqa: NPY002
    gradients = {each: each.grad for each in model.parameters()}
    with (
        torch.random.fork_rng(devices, device_type=kind),
        torch.inference_mode(False),
        torch.enable_grad(),
        warnings.catch_warnings(action="ignore"),
        np.errstate(all="ignore"),
    ):
        try:
            for each in gradients:
                each.grad = None
            seed_all(device)
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])  # noqa: NPY002
            for each, gradient in gradients.items():
                each.grad = gradient


def seed_all(device: torch.device | None = None) -> None:
    random.seed(0)
    np.random.seed(0)  # noqa: NPY002
    seed(0, device or torch.device("cpu"))


def seed(value: int, device: torch.device) -> None:
    """Unlike `torch.manual_seed`, it leaves other devices alone."""
    torch.default_generator.manual_seed(value)
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(value)


def first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:300]}"
