"""One setting on one seed, and how far it has come."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from nncli.workflows.sweep.settings import Setting

Leg = dict[str, Any]
"""How a trial stood at a pause or at its end: `status`, `reason`, `metrics`, `epochs`…"""


@dataclass(eq=False)
class Trial:
    setting: Setting
    seed: int
    now: Leg = field(default_factory=lambda: {"status": "waiting", "metrics": {}})
    legs: list[Leg] = field(default_factory=list)
    """All that its folder knows of, which after a resume is ahead of `now`."""

    @property
    def status(self) -> str:
        return str(self.now["status"])
