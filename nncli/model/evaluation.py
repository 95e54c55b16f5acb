"""Scoring a model on rows."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nncli.base.arrays import Array
from nncli.data.rows import Block, in_slices
from nncli.errors import InputError
from nncli.model.model import Answer, Model
from nncli.nn.metrics import (
    ClassTally,
    LabelTally,
    Metrics,
    NumberTally,
    QuantileTally,
    ReconstructionTally,
    Tally,
)
from nncli.nn.network import PREDICT_ROWS

if TYPE_CHECKING:
    from nncli.data.dataset import Dataset


class Score(NamedTuple):
    metrics: Metrics
    tally: Tally
    baseline: Metrics | None


class Scorer:
    """Only the loss heeds row weights. A model that has a `guess` is given a baseline."""

    def __init__(
        self,
        model: Model,
        threshold: float | None = None,
        auc: bool = True,
        confusion: bool = False,
    ) -> None:
        self._model, self._threshold, self._loss = model, threshold, 0.0
        self.tally, self._baseline = _tally(model, auc, confusion), _tally(model, False)

    def add(self, rows: Block) -> None:
        model, objective = self._model, self._model.members[0].objective
        numeric = isinstance(self.tally, NumberTally)
        with np.errstate(all="ignore"):
            for block in in_slices([rows], objective.units, PREDICT_ROWS):
                logits = model.logits(block.x)
                self._loss += len(logits) * objective.mean_loss(logits, block.y, block.weight)
                truth = model.in_target_units(block.y) if numeric else block.y
                self.tally.add(truth, *model.answer(logits, self._threshold))
                if model.guess is not None:
                    self._baseline.add(truth, *_guessed(model, model.guess, len(logits)))

    def result(self) -> Score:
        if not self.tally.rows:
            raise InputError("There are no rows with a target to score. Pass a file that has some.")
        metrics = {"loss": self._loss / self.tally.rows} | self.tally.metrics()
        if self._model.guess is None:
            return Score(metrics, self.tally, None)
        guessed = self._baseline.metrics()
        if math.isfinite(metrics.get("roc_auc", math.nan)):
            guessed["roc_auc"] = 0.5  # one score for all rows is all ties
        return Score(metrics, self.tally, guessed)


def score(model: Model, blocks: Iterable[Block], **options: Any) -> Score:
    scorer = Scorer(model, **options)
    for block in blocks:
        scorer.add(block)
    return scorer.result()


def validated_by(model: Model, dataset: Dataset) -> str:
    return "member 0" if dataset.rotates and len(model.members) > 1 else "model"


def score_part(model: Model, dataset: Dataset, part: str, **options: Any) -> Score:
    if part == "validation" and dataset.rotates:
        model = replace(model, members=model.members[:1])  # the others trained on these rows
    blocks = (block._replace(weight=None) for block in getattr(dataset, part).blocks())
    return score(model, blocks, **options)


def _tally(model: Model, auc: bool, confusion: bool = False) -> Tally:
    encoding, units = model.encoding, model.members[0].objective.units
    if encoding.task == "classification":
        return ClassTally(len(encoding.classes), encoding.positive, auc, confusion)
    if encoding.task == "multilabel":
        return LabelTally(units, auc)
    if quantile := model.members[0].objective.loss.aimed_quantile():
        return QuantileTally(units, quantile)
    return NumberTally(units) if encoding.task == "regression" else ReconstructionTally(units)


def _guessed(model: Model, mean: Array, rows: int) -> Answer:
    """Always the commonest class, or always the mean or the quantile."""
    shares = np.broadcast_to(mean, (rows, len(mean)))
    if model.encoding.task == "classification":
        return Answer(np.full(rows, mean.argmax()), shares)
    if model.encoding.task == "multilabel":
        return Answer(shares >= 0.5, shares)
    return Answer(np.broadcast_to(model.in_target_units(mean), shares.shape), None)
