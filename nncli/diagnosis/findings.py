"""What a finding is, and how it names its layers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from nncli.diagnosis.probe import LayerProbe


@dataclass(frozen=True)
class Finding:
    kind: str
    layers: list[str]
    message: str
    fix: str


def finding(kind: str, layers: Sequence[LayerProbe], text: str, fix: str) -> Finding:
    """`{where}` in the text stands for the layers."""
    names = [layer.name for layer in layers]
    return Finding(kind, names, text.replace("{where}", _where(names)), fix)


def _where(names: list[str]) -> str:
    hidden = [name.replace("layers.", "") for name in names if name != "output"]
    parts = []
    if len(hidden) > 2:
        parts.append(f"{len(hidden):,} layers from {hidden[0]} to {hidden[-1]}")
    elif hidden:
        parts.append(f"layer{'s' * (len(hidden) - 1)} {' and '.join(hidden)}")
    if "output" in names:
        parts.append("the output layer")
    return " and ".join(parts)
