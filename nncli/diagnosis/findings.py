"""What a finding is, how it names its layers, and the fixes that several share."""

from collections.abc import Sequence
from dataclasses import dataclass

from nncli.diagnosis.measurements import LayerMeasurements, Measurements, Setup

STANDARDISE = "Set `data.preprocess: standard`."


@dataclass(frozen=True)
class Finding:
    kind: str
    layers: list[str]
    message: str
    fix: str


def finding(kind: str, layers: Sequence[LayerMeasurements], text: str, fix: str) -> Finding:
    """`{where}` in the text stands for the layers."""
    names = [layer.name for layer in layers]
    hidden = [layer.name for layer in layers if not layer.is_output]
    return Finding(
        kind, names, text.replace("{where}", where(hidden, len(hidden) < len(layers))), fix
    )


def where(hidden: Sequence[str], with_output: bool) -> str:
    hidden = [name.replace("layers.", "") for name in hidden]
    parts = []
    if len(hidden) > 2:
        parts.append(f"{len(hidden):,} layers from {hidden[0]} to {hidden[-1]}")
    elif hidden:
        parts.append(f"layer{'s' * (len(hidden) - 1)} {' and '.join(hidden)}")
    if with_output:
        parts.append("the output layer")
    return " and ".join(parts)


def use_auto(measured: Measurements, *keys: str) -> str:
    """To leave those of `keys` to `auto` that are not yet; by default the weights and the rate."""
    named = {key for layer in measured.layers for key in layer.methods}
    if "weights" in named and not measured.setup.is_lr_auto:
        named.add("lr")
    if settings := [f"`{key}: auto`" for key in keys or ("weights", "lr") if key in named]:
        return f"Set {' and '.join(settings)}."
    if measured.setup.is_fine_tuning:
        return "Start from another model, or leave `model.weights_from` out."
    if "biases" in named:
        return "Set `biases: auto`."
    return "The start is `auto` already. Fix any finding above, or use fewer or wider layers."


def rescale(setup: Setup) -> str:
    if setup.can_standardise:
        return STANDARDISE
    if setup.is_fine_tuning:
        return "Give the data the units that the model of `model.weights_from` was trained on."
    return "Check the data for extreme values, and for columns that hardly vary."
