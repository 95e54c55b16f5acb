"""The loss, given or chosen, and what a model's outputs are worth under it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from inspect import signature
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

from nncli.base.arrays import Array
from nncli.diagnosis import skill
from nncli.diagnosis.torch.batches import tensors_in
from nncli.diagnosis.torch.copies import Parts
from nncli.diagnosis.torch.tracing import Call, name_of

OF_CLASSES = {"cross_entropy", "nll_loss"}
OF_LABELS = {"binary_cross_entropy", "binary_cross_entropy_with_logits"}
OF_NUMBERS = {"mse_loss", "l1_loss", "smooth_l1_loss", "huber_loss"}
MANY_CLASSES = 50
"""With more, a sample holds too few of each for an accuracy to mean much."""


@dataclass(frozen=True)
class TorchObjective:
    name: str = ""
    """The function of PyTorch's that the loss calls, if any."""
    ending: str = ""
    """The activation that the model ends in."""
    bypassed: frozenset[Call] = frozenset()
    """Mistaken calls, which a sound twin leaves out."""
    reshapes_targets: bool = False

    def outputs(self, parts: Parts, x: Any) -> Any:
        args, kwargs = _arguments(parts.model, x)
        if not self.bypassed:
            return parts.model(*args, **kwargs)
        with _Bypass(self.bypassed):
            return parts.model(*args, **kwargs)

    def loss(self, parts: Parts, outputs: Any, y: Tensor) -> Tensor:
        main, loss = main_output(outputs), parts.loss
        if self.reshapes_targets:
            y = y.reshape(main.shape)
        if loss is None:
            return self._default_loss(main, y)
        if getattr(loss, "__module__", "").startswith("torch.nn"):
            # PyTorch wants the classes second, where a model of sequences gives them last.
            outputs = main.movedim(-1, 1) if _class_axis(main, y, 1) == -1 else main
        value = loss(outputs, y)
        return value.mean() if value.ndim else value

    def _default_loss(self, main: Tensor, y: Tensor) -> Tensor:
        if axis := _class_axis(main, y, -1):
            logits = main.clamp(min=1e-30).log() if self.ending == "softmax" else main
            return functional.cross_entropy(logits.movedim(axis, 1), y.long())
        if main.numel() != y.numel():
            raise ValueError("no default loss fits these shapes, so pass one")
        y = y.reshape(main.shape).to(main.dtype)
        return getattr(functional, self.name or self.default_name(y))(main, y)

    def default_name(self, y: Tensor) -> str:
        if not ((y == 0) | (y == 1)).all():
            return "mse_loss"
        is_probability = self.ending in ("sigmoid", "softmax")
        return f"binary_cross_entropy{'' if is_probability else '_with_logits'}"

    def class_axis(self, main: Tensor, y: Tensor) -> int | None:
        if self.name == "cross_entropy" and main.ndim == 2 and y.shape == main.shape:
            return -1
        # Where both would fit, the output layer's units lie side by side in memory.
        return _class_axis(main, y, -1 if main.ndim < 4 and main.stride(-1) == 1 else 1)

    def chance(self, parts: Parts, outputs: Any, y: Tensor) -> float:
        """The loss of the best constant answer; under an unknown loss, of the mean output."""
        main = main_output(outputs)
        if axis := self.class_axis(main, y):
            labels = _labels(parts, main, y)[0]
            shares = labels.bincount(minlength=main.shape[axis]).clamp(min=1e-6) / len(labels)
            takes_shares = self.ending == "softmax" and not (
                parts.loss and self.name == "cross_entropy"
            )
            row = shares if takes_shares else shares.log()
            guess = row.expand_as(main.movedim(axis, -1)).movedim(-1, axis)
        else:
            like = y.reshape(main.shape).to(main.dtype) if self._compares(main, y) else main
            guess = like.mean(0, keepdim=True).expand_as(main)
            guess = guess.logit(1e-6) if self.name.endswith("with_logits") else guess
        guess = guess.to(main.dtype).contiguous()
        constant = tree_map_only(Tensor, lambda each: guess if each is main else each, outputs)
        return float(self.loss(parts, constant, y).detach())

    def _compares(self, main: Tensor, y: Tensor) -> bool:
        return self.name in OF_LABELS | OF_NUMBERS and main.numel() == y.numel()

    def score(self, parts: Parts, answers: list[tuple[Any, Tensor]]) -> skill.Skill:
        """Of the outputs and targets of some batches."""
        loss = sum(float(self.loss(parts, *each)) for each in answers) / len(answers)
        pairs = [(main_output(outputs), y) for outputs, y in answers]
        (main, y), axis = pairs[0], self.class_axis(*pairs[0])
        if axis and main.shape[axis] <= MANY_CLASSES:
            known = [(_labels(parts, *pair), pair[0].argmax(axis).flatten()) for pair in pairs]
            guesses = torch.cat([guess[mask] for (_, mask), guess in known])
            labels = torch.cat([labels for (labels, _), _ in known])
            value, luck = skill.of_classes(guesses.cpu().numpy(), labels.cpu().numpy())
            return skill.Skill(value, loss, luck)
        if not axis and self._compares(main, y):
            width = main[0].numel() if all(a.shape[1:] == main.shape[1:] for a, _ in pairs) else 1
            outputs, targets = (
                as_array(torch.cat([each.reshape(-1, width) for each in part]))
                for part in zip(*pairs, strict=True)
            )
            if self.name in OF_NUMBERS:
                return skill.Skill(skill.of_numbers(outputs, targets), loss)
            if width <= MANY_CLASSES and ((targets == 0) | (targets == 1)).all():
                middle = 0 if self.name.endswith("with_logits") else 0.5
                value, luck = skill.of_labels(outputs > middle, targets > 0)
                return skill.Skill(value, loss, luck)
        chance = sum(self.chance(parts, *each) for each in answers) / len(answers)
        return skill.Skill(min(1, (chance - loss) / abs(chance)) if chance else 0.0, loss)


def _arguments(model: nn.Module, x: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Several inputs are spread, unless `forward` takes them as one. One may go by its keyword."""
    spread = ((), x) if isinstance(x, dict) else (x if isinstance(x, tuple) else (x,), {})
    wanted = signature(model.forward)
    for args, kwargs in (spread, ((x,), {}), ((), dict.fromkeys([*wanted.parameters][:1], x))):
        with suppress(TypeError):
            wanted.bind(*args, **kwargs)
            return args, kwargs
    return spread


def main_output(outputs: Any) -> Tensor:
    """A model may give more beside it, such as an LSTM's state."""
    if isinstance(outputs, Mapping) and "logits" in outputs:
        return outputs["logits"]
    if isinstance(logits := getattr(outputs, "logits", None), Tensor):
        return logits
    if not (found := tensors_in(outputs)):
        raise TypeError(f"it gives a {type(outputs).__name__}, where a tensor is needed")
    return found[0]


def as_array(values: Tensor) -> Array:
    values = values.detach().cpu()
    array: Array = (values if values.dtype == torch.float64 else values.float()).numpy()
    return array


def _class_axis(main: Tensor, y: Tensor, preferred: int) -> int | None:
    """The axis of the outputs that integer targets choose from."""
    if y.is_floating_point() or main.ndim != y.ndim + 1:
        return None
    fits = (axis for axis in (preferred, -preferred) if main.select(axis, 0).shape == y.shape)
    return next((axis for axis in fits if main.shape[axis] > 1), None)


def _labels(parts: Parts, main: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """The targets' classes, flat and without padding, and the mask that chose them."""
    labels = (y.argmax(-1) if y.shape == main.shape else y.long()).flatten()
    mask = labels >= 0
    if isinstance(parts.loss, nn.CrossEntropyLoss | nn.NLLLoss):
        mask &= labels != parts.loss.ignore_index
    return labels[mask], mask


class _Bypass(TorchFunctionMode):
    def __init__(self, calls: frozenset[Call]) -> None:
        self.bypassed, self.counts = calls, Counter[str]()
        self.forces_gradient = torch.is_grad_enabled() and Call("no_grad", 0) in calls

    def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = name_of(func)
        self.counts[name] += 1
        if Call(name, self.counts[name] - 1) in self.bypassed:
            return args[0]
        if self.forces_gradient and name == "set_grad_enabled":
            return None
        return func(*args, **(kwargs or {}))
