"""From `--vary` and the `sweep` section to one validated config per setting."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nncli.base.arrays import stream
from nncli.config.loading import parse_config, read_text
from nncli.config.search import MAX_TRIALS, Range, Search
from nncli.config.sections import Config
from nncli.config.writing import inline
from nncli.errors import ConfigError
from nncli.workflows.sweep.values import Values, assignments, parse_vary, typed

DEFAULT_SAMPLES = 20
PATH_KEYS = ("data.path", "data.validation", "data.test", "model.weights_from")
FIXED = {
    "sweep": "it describes the sweep itself",
    "data.split_seed": "all trials share one split",
    "data.folds": "all trials share one split",
    "training.threads": "every trial has one thread",
}


class Variant(NamedTuple):
    values: Values
    config: Config


class Space:
    """The settings and seeds of a sweep. Making one reads no data."""

    def __init__(self, path: Path, vary: Sequence[str] = (), settings: Sequence[str] = ()) -> None:
        self.path, self._text, self._settings = path, read_text(path), settings
        self.config = parse_config(self._text, str(path), path.parent, settings)
        self.search = self.config.sweep or Search()
        self._grid = parse_vary(vary)
        self._section = {
            key: self._anchored(key, values)
            for key, values in self.search.vary.items()
            if key not in self._grid
        }
        self.seeds = self._seeds()
        if not (self._grid or self._section or "seeds" in self.search.model_fields_set or vary):
            raise ConfigError(
                "There is nothing to compare. Add --vary KEY=A,B or --seeds N, or a `sweep` "
                "section."
            )
        for key, (fixed, reason) in itertools.product(self._grid | self._section, FIXED.items()):
            if key == fixed or key.startswith(f"{fixed}."):
                raise ConfigError(f"{key} cannot be varied: {reason}. Leave it out.")
        self._check()
        self.variants = [Variant(typed(each), self._with(each)) for each in self._combinations()]

    def _seeds(self) -> list[int]:
        listed = self._grid.pop("seed", None) or self._section.pop("seed", None)
        if listed is None:
            return [(self.config.seed + step) % 2**64 for step in range(self.search.seeds)]
        if isinstance(listed, Range) or "seeds" in self.search.model_fields_set:
            raise ConfigError("Either list the values of `seed`, or give their number in --seeds.")
        return list(dict.fromkeys(self._with({"seed": seed}).seed for seed in listed))

    def _anchored(self, key: str, values: list[Any] | Range) -> list[Any] | Range:
        """A path in the section is relative to the config, like the file's other paths."""
        if key not in PATH_KEYS or isinstance(values, Range):
            return values
        return [
            str(self.path.parent / value) if isinstance(typed(value), str) else value
            for value in values
        ]

    def _check(self) -> None:
        for key, values in (self._grid | self._section).items():
            if key.partition(".")[0] not in Config.model_fields:
                paths = _keys(self.config.plain())
                if whole := next((path for path in paths if path.endswith(f".{key}")), None):
                    raise ConfigError(f"{key} is not a whole key. Did you mean '{whole}'?")
            if isinstance(values, list) and len({inline(typed(v)) for v in values}) < len(values):
                raise ConfigError(f"{key} has the same value twice. Remove one.")

    def _combinations(self) -> list[Values]:
        is_random = any(isinstance(values, Range) for values in self._section.values())
        samples = self.search.samples or (DEFAULT_SAMPLES if is_random else None)
        lists = {key: values for key, values in self._section.items() if isinstance(values, list)}
        if not is_random and (samples or math.inf) >= math.prod(map(len, lists.values())):
            samples = None
        grid = self._grid if samples else lists | self._grid
        trials = (samples or 1) * math.prod(map(len, grid.values())) * len(self.seeds)
        if trials > MAX_TRIALS:
            raise ConfigError(
                f"That makes {trials:,} trials, over the limit of {MAX_TRIALS:,}. Vary less, or "
                "draw some settings at random with sweep.samples."
            )
        return [
            drawn | dict(zip(grid, point, strict=True))
            for drawn in (self._draws(samples) if samples else [{}])
            for point in itertools.product(*grid.values())
        ]

    def _draws(self, samples: int) -> list[Values]:
        """Different settings. Each key has its own stream, so more samples extend fewer."""
        whole = {key: self._takes_whole_numbers(key) for key in self._section}
        streams = {key: stream(self.config.seed, "sweep", key) for key in self._section}
        found: dict[str, Values] = {}
        for _ in range(20 * samples):  # a small space runs out of new settings
            drawn = {k: _draw(v, whole[k], streams[k]) for k, v in self._section.items()}
            found[repr(drawn)] = drawn
            if len(found) == samples:
                break
        return list(found.values())

    def _takes_whole_numbers(self, key: str) -> bool:
        """This also tries the key's every value, so a typo shows even if it is never drawn."""
        values = self._section[key]
        others = {
            name: each[0] if isinstance(each, list) else _number(each.min)
            for name, each in (self._grid | self._section).items()
        }
        for value in values if isinstance(values, list) else map(_number, (values.min, values.max)):
            self._with(others | {key: value})
        if isinstance(values, list) or values.min % 1 or values.max % 1:
            return False
        try:
            self._with(others | {key: values.min + 0.5})
        except ConfigError:
            return True
        return False

    def _with(self, values: Values) -> Config:
        """The config with `values`. A key wins over a section around it, whoever set either."""
        inside = [s for s in self._settings if s.startswith(tuple(f"{key}." for key in values))]
        varied = [f"{key}={inline(value)}" for key, value in values.items()]
        changes = sorted([*inside, *varied], key=lambda text: text.partition("=")[0].count("."))
        try:
            return parse_config(
                self._text, str(self.path), self.path.parent, [*self._settings, *changes]
            )
        except ConfigError as error:
            raise refused(typed(values), str(error).replace("--set", "varied")) from None


def refused(values: Values, message: str) -> ConfigError:
    message = message.replace("varied: ", "").replace("varied ", "")
    return ConfigError(f"With {assignments(values)}:\n{message}" if values else message)


def _keys(value: Any, prefix: str = "") -> Iterator[str]:
    """Every dotted key in a plain value."""
    if isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield f"{prefix}{name}"
            yield from _keys(item, f"{prefix}{name}.")


def _draw(values: list[Any] | Range, whole: bool, rng: np.random.Generator) -> Any:
    share = rng.random()
    if isinstance(values, list):
        return values[int(share * len(values))]
    low, high = values.min, values.max + whole
    is_log = values.max >= 10 * low > 0 if values.log == "auto" else values.log
    value = low * (high / low) ** share if is_log else low + share * (high - low)
    if whole:
        return min(math.floor(value), int(values.max))
    # Short enough to read and retype, yet fine enough for a narrow range such as 0.99 to 0.999.
    decimals = 2 - math.floor(math.log10(min(abs(value) or 1, high - low)))
    return min(max(round(value, decimals), low), high)


def _number(value: float) -> float:
    return int(value) if value.is_integer() else value
