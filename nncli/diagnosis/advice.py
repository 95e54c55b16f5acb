"""What to change. It names only settings that differ from the config's, and that take effect."""

from __future__ import annotations

from nncli.auto import left_to_auto
from nncli.diagnosis.probe import Probe
from nncli.planning import Plan


def named_methods(probe: Probe) -> dict[str, set[str]]:
    """By layer, which of `weights` and `biases` are drawn by a method that the config names."""
    free = list(left_to_auto(probe.plan.written.model))
    # The default recipe's layers are not written, and so all are like the output.
    free = free if len(free) == len(probe.layers) else free[-1:] * len(probe.layers)
    return {
        layer.name: set() if layer.is_trained else {"weights", "biases"} - parts
        for layer, parts in zip(probe.layers, free, strict=True)
    }


def use_auto(probe: Probe, *keys: str) -> str:
    """To leave those of `keys` to `auto` that are not yet; by default the weights and the rate."""
    named = set().union(*named_methods(probe).values())
    if probe.plan.written.training.optimizer.lr != "auto":
        named.add("lr")
    if settings := [f"`{key}: auto`" for key in keys or ("weights", "lr") if key in named]:
        return f"Set {' and '.join(settings)}."
    if probe.plan.base:
        return "Start from another model, or leave `model.weights_from` out."
    if "biases" in named:
        return "Set `biases: auto`."
    return "The start is `auto` already. Cure any finding above, or use fewer or wider layers."


def can_standardise(plan: Plan) -> bool:
    data = plan.config.data
    return data is not None and data.preprocess != "standard" and not plan.base


def rescale(plan: Plan) -> str:
    if can_standardise(plan):
        return "Set `data.preprocess: standard`."
    if plan.base:
        return "Give the data the units that the model of `model.weights_from` was trained on."
    return "Check the data for extreme values, and for columns that hardly vary."
