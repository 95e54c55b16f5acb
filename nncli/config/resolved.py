"""Whether a stored config still holds every choice that its training made."""

from collections.abc import Iterator
from typing import Any

_CHOICES = {
    "": ("seed", "data", "model", "training"),
    "model": ("input", "layers", "output", "loss", "ensemble", "calibrate"),
    "input": ("units", "activation"),
    "dense": ("units", "activation", "weights", "biases"),
    "output": ("units", "activation", "weights", "biases"),
    "training": ("optimizer", "epochs", "batch_size", "schedule", "shuffle", "threads", "dtype"),
    "optimizer": ("type", "lr"),
    "schedule": ("type",),
    "layers": ("type",),
}
"""By the key or the type of a section. Keys that format 1 lacks may be absent."""


def open_choices(section: Any, name: str = "", place: str = "config") -> Iterator[str]:
    """The dotted keys that are missing or `auto`."""
    if isinstance(section, list):
        for index, item in enumerate(section):
            yield from open_choices(item, name, f"{place}.{index}")
    elif name == "layers" and not isinstance(section, dict):
        yield f"{place}.type"
    elif isinstance(section, dict):
        needed = _CHOICES.get("dense" if section.get("type") == "dense" else name, ())
        yield from (f"{place}.{key}" for key in needed if section.get(key) in (None, "auto"))
        for key, value in section.items() if name != "data" else ():
            yield from open_choices(value, key, f"{place}.{key}")
