"""`layers.csv`: each layer's course through a training."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from nncli.base.arrays import Array

MEASURES = (
    "weight_mean",
    "weight_std",
    "activation_mean",
    "activation_std",
    "dead",
    "saturated",
    "stream_std",
    "gradient_rms",
    "update_ratio",
)
COLUMNS = ("member", "step", "layer", *MEASURES)
WATCHED_ROWS = 96
"""On how many training rows the activations are measured, unless the network is large."""


class LayerLog(NamedTuple):
    names: list[str]
    members: list[list[Array]]
    """Each member's records. One has a row per layer: the step, and then the `MEASURES`."""

    def rows(self, first_member: int = 0) -> list[dict[str, Any]]:
        return [
            dict(zip(COLUMNS, (member, int(step), name, *values), strict=True))
            for member, records in enumerate(self.members, first_member)
            for record in records
            for name, (step, *values) in zip(self.names, record.tolist(), strict=True)
        ]

    def as_csv(self) -> str:
        numbers = ",%.5g" * len(MEASURES)
        lines = (
            f"{member},{step:.0f},{name}{(numbers % tuple(values)).replace('nan', '')}\n"
            for member, records in enumerate(self.members)
            for record in records
            for name, (step, *values) in zip(self.names, record.tolist(), strict=True)
        )
        return f"{','.join(COLUMNS)}\n{''.join(lines)}"


def is_layer_log(path: Path) -> bool:
    """Runs once had no such file, so one of this name may be the user's."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.search(rb"member\W+step\W+layer\W+weight_mean", file.read(64)))
