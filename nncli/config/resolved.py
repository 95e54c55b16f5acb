"""Whether a stored config still holds every choice that its training made."""

from collections.abc import Iterator
from typing import Any

from nncli.nn.layers import Layer

_CHOICES = {
    "": ("seed", "data", "model", "training"),
    "model": ("input", "layers", "output", "loss", "ensemble", "calibrate"),
    "input": ("units", "activation"),
    "output": ("units", "activation", "weights", "biases"),
    "training": ("optimizer", "epochs", "batch_size", "schedule", "shuffle", "threads", "dtype"),
    "optimizer": ("type", "lr"),
    "schedule": ("type",),
    "layers": ("type",),
}
"""By the key of a section. Keys that format 1 lacks may be absent."""


def open_choices(section: Any, name: str = "", place: str = "config") -> Iterator[str]:
    """The dotted keys that are missing or `auto`."""
    if isinstance(section, list):
        for index, item in enumerate(section):
            yield from open_choices(item, name, f"{place}.{index}")
    elif name == "layers" and not isinstance(section, dict):
        yield f"{place}.type"
    elif isinstance(section, dict):
        needed = _CHOICES.get(name, ())
        if name == "layers" and (kind := Layer.members().get(str(section.get("type")))):
            needed = tuple(key for key in _CHOICES["output"] if key in kind.model_fields)
            needed = () if "layers" in kind.model_fields else needed  # a block leaves none open
        yield from (f"{place}.{key}" for key in needed if section.get(key) in (None, "auto"))
        for key, value in section.items() if name != "data" else ():
            yield from open_choices(value, key, f"{place}.{key}")
