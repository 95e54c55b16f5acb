"""`--require`: a bound that a score has to meet."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, get_args

from nncli.data.rows import PARTS
from nncli.errors import InputError, metric_hint, suggestion
from nncli.nn.losses import Loss
from nncli.nn.metrics import LOWER_IS_BETTER, MetricName, metric_names

_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_COMPARISONS["=="] = operator.eq
_REQUIREMENT = re.compile(
    r"(?:(\w+)\.)?([\w@-]+)(>=|<=|==|>|<)([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)"
)


class Requirement(NamedTuple):
    """`[part.]metric >= bound`. Without a part it means the test rows, else the validation rows."""

    part: str | None
    metric: str
    comparison: str
    bound: str

    @classmethod
    def parse(cls, text: str) -> Requirement:
        match = _REQUIREMENT.fullmatch("".join(text.lower().split()))
        if not match:
            raise InputError(
                f"--require '{text}' should compare a metric with a number, in quotes, as in "
                "'accuracy>=0.9' or 'train.loss<0.1'."
            )
        part, metric, comparison, bound = match.groups()
        for name, valid, hint in (
            (part or "test", PARTS, suggestion),
            (metric, (*get_args(MetricName), "coverage"), metric_hint),
        ):
            if name not in valid:
                raise InputError(f"--require '{text}': unknown '{name}'. {hint(name, valid)}")
        if metric not in LOWER_IS_BETTER and float(bound) > 1:
            raise InputError(f"--require '{text}': {metric} is at most 1. Write 90% as 0.9.")
        return cls(part, metric, comparison, bound)

    def __str__(self) -> str:
        return f"{f'{self.part}.' if self.part else ''}{self.metric}{self.comparison}{self.bound}"

    def on(self, task: str, loss: Loss, parts: Iterable[str]) -> Requirement:
        """This requirement with its rows named, or a refusal if it can never be checked."""
        quantile = loss.aimed_quantile()
        valid = metric_names(task, quantile) + (("coverage",) if quantile else ())
        if self.metric not in valid:
            raise InputError(
                f"--require '{self}': this {task} has no {self.metric}. "
                f"Choose from: {', '.join(valid)}."
            )
        parts = set(parts)
        part = self.part or next((p for p in ("data", "test", "validation") if p in parts), None)
        if part is None:
            raise InputError(
                f"--require '{self}': no rows are held out. Set data.validation or data.test, "
                f"or ask for the training rows: 'train.{self}'."
            )
        if part not in parts:
            raise InputError(
                f"--require '{self}': there are no {part} rows here. Leave out '{part}.'."
            )
        return self._replace(part=part)

    def check(self, metrics: Mapping[str, Mapping[str, float | None]]) -> dict[str, Any]:
        value = metrics.get(self.part or "", {}).get(self.metric)
        value = math.nan if value is None else value
        return {
            "requirement": str(self._replace(part=None)),
            "rows": self.part,
            "value": value,
            "passed": math.isfinite(value)
            and bool(_COMPARISONS[self.comparison](value, float(self.bound))),
        }
