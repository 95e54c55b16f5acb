"""Scoring a model on rows."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nncli.base.arrays import Array
from nncli.base.text import listed
from nncli.data.encoding.schema import Encoding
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

DRAWN_ROWS, DRAWN_TARGETS = 10_000, 4


class Score(NamedTuple):
    metrics: Metrics
    tally: Tally
    baseline: Metrics | None
    pairs: Array | None = None
    """(rows, 2, targets): some of a regression's true values and predictions, to draw."""


class Scorer:
    """Only the loss heeds row weights. A model that has a `guess` is given a baseline."""

    def __init__(
        self,
        model: Model,
        threshold: float | None = None,
        auc: bool = True,
        detailed: bool = False,
    ) -> None:
        self._model, self._threshold, self._loss = model, threshold, 0.0
        self.tally, self._baseline = _tally(model, auc, detailed), _tally(model, False)
        self._pairs: Array | None = None
        self._stride = 1
        if detailed and model.encoding.task in ("regression", "reconstruction"):
            self._pairs = np.empty((0, 2, min(DRAWN_TARGETS, len(model.encoding.targets))))

    def add(self, rows: Block) -> None:
        model, objective = self._model, self._model.members[0].objective
        numeric = isinstance(self.tally, NumberTally)
        with np.errstate(all="ignore"):
            for block in in_slices([rows], objective.units, PREDICT_ROWS):
                logits = model.logits(block.x)
                self._loss += len(logits) * objective.mean_loss(logits, block.y, block.weight)
                truth = model.in_target_units(block.y) if numeric else block.y
                answer = model.answer(logits, self._threshold)
                self._keep(truth, answer.prediction)
                self.tally.add(truth, *answer)
                if model.guess is not None:
                    self._baseline.add(truth, *_guessed(model, model.guess, len(logits)))

    def _keep(self, truth: Array, prediction: Array) -> None:
        """Evenly spaced rows, of which every other goes when they are too many."""
        if self._pairs is None:
            return
        part = np.s_[-self.tally.rows % self._stride :: self._stride, :DRAWN_TARGETS]
        self._pairs = np.concatenate([self._pairs, np.stack([truth[part], prediction[part]], 1)])
        while len(self._pairs) > DRAWN_ROWS:
            self._pairs, self._stride = self._pairs[::2], 2 * self._stride

    def result(self) -> Score:
        if not self.tally.rows:
            raise InputError("There are no rows with a target to score. Pass a file that has some.")
        metrics = {"loss": self._loss / self.tally.rows} | self.tally.metrics()
        if self._model.guess is None:
            return Score(metrics, self.tally, None, self._pairs)
        guessed = self._baseline.metrics()
        if math.isfinite(metrics.get("roc_auc", math.nan)):
            guessed["roc_auc"] = 0.5  # one score for all rows is all ties
        if math.isfinite(metrics.get("average_precision", math.nan)):
            guessed["average_precision"] = self.tally.prevalence()
        return Score(metrics, self.tally, guessed, self._pairs)


def score(model: Model, blocks: Iterable[Block], **options: Any) -> Score:
    scorer = Scorer(model, **options)
    for block in blocks:
        scorer.add(block)
    return scorer.result()


def validated_by(model: Model, dataset: Dataset) -> str:
    return "member 0" if dataset.rotates and len(model.members) > 1 else "model"


def scored_by(model: Model, dataset: Dataset, part: str) -> Model:
    """The model, less any members that trained on this held-out part."""
    return model.member(0) if dataset.is_shared(part) else model


def score_part(model: Model, dataset: Dataset, part: str, **options: Any) -> Score:
    blocks = (block._replace(weight=None) for block in getattr(dataset, part).blocks())
    return score(scored_by(model, dataset, part), blocks, **options)


def never_predicted(model: Model, scored: Score) -> list[str]:
    names = model.encoding.classes or model.encoding.targets
    return [names[at] for at in scored.tally.never_predicted()]


def never_predicted_advice(encoding: Encoding, names: Sequence[str], rows: str) -> tuple[str, str]:
    """What is amiss, and what to do."""
    fix = "Train with `training.class_weights: balanced`, or with more such rows."
    if encoding.has_threshold:
        way = "lower" if encoding.positive_class in (None, *names) else "higher"
        fix = (
            f"Predict with a {way} `--threshold`, or have one chosen: set `model.threshold: "
            "{maximize: f1}` and run `train` with --resume, which trains nothing again."
        )
    return f"The model never predicts {listed(names)} on {rows} rows.", fix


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
