"""Scoring a model on rows, and checking scores against requirements."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

import numpy as np

from nncli.arrays import Array
from nncli.data.rows import Block
from nncli.errors import InputError, suggestion
from nncli.metrics import (
    BY_TASK,
    ClassTally,
    LabelTally,
    MetricName,
    Metrics,
    NumberTally,
    ReconstructionTally,
    Tally,
)
from nncli.model import Answer, Model
from nncli.network import PREDICT_ROWS

if TYPE_CHECKING:
    from nncli.data.dataset import Dataset

PARTS = ("train", "validation", "test")
SLICE_OUTPUTS = 131_072


class Score(NamedTuple):
    metrics: Metrics
    tally: Tally
    baseline: Metrics | None


def score(
    model: Model,
    blocks: Iterable[Block],
    *,
    threshold: float | None = None,
    auc: bool = True,
) -> Score:
    """Only the loss heeds row weights. A model that has a `guess` is given a baseline."""
    objective, guess = model.members[0].objective, model.guess
    tally, baseline, loss = _tally(model, auc), _tally(model, False), 0.0
    numeric = isinstance(tally, NumberTally)
    with np.errstate(all="ignore"):
        for block in in_slices(blocks, objective.units, PREDICT_ROWS):
            logits = model.logits(block.x)
            loss += len(logits) * objective.mean_loss(logits, block.y, block.weight)
            truth = model.in_target_units(block.y) if numeric else block.y
            tally.add(truth, *model.answer(logits, threshold))
            if guess is not None:
                baseline.add(truth, *_guessed(model, guess, len(logits)))
    if not tally.rows:
        raise InputError("There are no rows with a target to score. Pass a file that has some.")
    metrics = {"loss": loss / tally.rows} | tally.metrics()
    if guess is None:
        return Score(metrics, tally, None)
    guessed = baseline.metrics()
    if math.isfinite(metrics.get("roc_auc", math.nan)):
        guessed["roc_auc"] = 0.5  # one score for all rows is all ties
    return Score(metrics, tally, guessed)


def score_part(model: Model, dataset: Dataset, part: str, threshold: float | None = None) -> Score:
    if part == "validation" and dataset.rotates:
        model = replace(model, members=model.members[:1])  # the others trained on these rows
    blocks = (block._replace(weight=None) for block in getattr(dataset, part).blocks())
    return score(model, blocks, threshold=threshold)


def in_slices(blocks: Iterable[Block], units: int, multiple: int, skip: int = 0) -> Iterator[Block]:
    """The rows after the first `skip`, in slices whose outputs stay small however many units."""
    size = multiple * max(1, SLICE_OUTPUTS // (units * multiple))
    for x, y, weight in blocks:
        for start in range(skip, len(x), size):
            rows = slice(start, start + size)
            yield Block(x[rows], y[rows], None if weight is None else weight[rows])
        skip = max(0, skip - len(x))


def _tally(model: Model, auc: bool) -> Tally:
    encoding, units = model.encoding, model.members[0].objective.units
    if encoding.task == "classification":
        return ClassTally(len(encoding.classes), encoding.positive, auc)
    if encoding.task == "multilabel":
        return LabelTally(units, auc)
    return NumberTally(units) if encoding.task == "regression" else ReconstructionTally(units)


def _guessed(model: Model, mean: Array, rows: int) -> Answer:
    """Always the commonest class, or always the mean."""
    shares = np.broadcast_to(mean, (rows, len(mean)))
    if model.encoding.task == "classification":
        return Answer(np.full(rows, mean.argmax()), shares)
    if model.encoding.task == "multilabel":
        return Answer(shares >= 0.5, shares)
    return Answer(np.broadcast_to(model.in_target_units(mean), shares.shape), None)


_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_COMPARISONS["=="] = operator.eq
_REQUIREMENT = re.compile(
    r"(?:(\w+)\.)?(\w+)(>=|<=|==|>|<)([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)"
)


class Requirement(NamedTuple):
    """`[part.]metric >= bound`. Without a part it means the test rows, else the validation rows."""

    part: str | None
    metric: str
    comparison: str
    bound: float

    @classmethod
    def parse(cls, text: str) -> Requirement:
        match = _REQUIREMENT.fullmatch("".join(text.lower().split()))
        if not match:
            raise InputError(
                f"--require '{text}' should compare a metric with a number, in quotes, as in "
                "'accuracy>=0.9' or 'train.loss<0.1'."
            )
        part, metric, comparison, bound = match.groups()
        for name, valid in ((part or "test", PARTS), (metric, get_args(MetricName))):
            if name not in valid:
                raise InputError(f"--require '{text}': unknown '{name}'. {suggestion(name, valid)}")
        return cls(part, metric, comparison, float(bound))

    def __str__(self) -> str:
        return f"{f'{self.part}.' if self.part else ''}{self.metric}{self.comparison}{self.bound:g}"

    def on(self, task: str, parts: Iterable[str]) -> Requirement:
        """This requirement with its rows named, or a refusal if it can never be checked."""
        if self.metric not in BY_TASK[task]:
            raise InputError(
                f"--require '{self}': a {task} has no {self.metric}. "
                f"Choose from: {', '.join(BY_TASK[task])}."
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
            and bool(_COMPARISONS[self.comparison](value, self.bound)),
        }
