"""Varied values as they are typed, and as they are shown."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from nncli.config.document import parse
from nncli.config.writing import inline
from nncli.errors import ConfigError

Values = dict[str, Any]
"""A value for each varied key."""


def parse_vary(vary: Sequence[str]) -> dict[str, list[Any]]:
    grid = {}
    for text in vary:
        key, _, listed = (part.strip() for part in text.partition("="))
        if not (listed and all(key.split("."))):
            raise ConfigError(f"--vary {text}: should be KEY=A,B, as in training.epochs=5,10.")
        if key in grid:
            raise ConfigError(f"--vary {key} is given twice. Put all its values in one list.")
        grid[key] = parse(f"[{listed}]", f"--vary {key}").value
        if not (isinstance(grid[key], list) and grid[key]):
            raise ConfigError(f"--vary {text}: the values are no list. Check the brackets.")
    return grid


def typed(value: Any) -> Any:
    """Typed text as the number or switch that it spells, for reports."""
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    if not isinstance(value, str):
        return value
    with suppress(ValueError):
        return int(value) if str(int(value)) == value else value  # 007 is a name
    with suppress(ValueError):
        return float(value) if math.isfinite(float(value)) else value
    return {"true": True, "false": False}.get(value.lower(), value)


def spelled(value: Any) -> str:
    return value if isinstance(value, str) else inline(value).replace(".0e", "e")


def assignments(values: Values) -> str:
    return ", ".join(f"{key}={spelled(value)}" for key, value in values.items())
