"""How well scores rank the positive rows first: the counts at any threshold, and two areas."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nncli.base.arrays import Array

EXACT_SCORES = 2**20
LOGIT_RANGE = 20.0
MOST_BINS = 2**16


class Scores:
    """Ascending values, each standing for one row or for `counts` of them."""

    def __init__(self, values: Array, counts: Array | None = None) -> None:
        self.values = values if counts is None else values[counts > 0]
        self.counts = np.broadcast_to(1, len(values)) if counts is None else counts[counts > 0]
        self.rows = int(self.counts.sum())

    def reaching(self, thresholds: Array) -> Array:
        """How many rows score at least each threshold."""
        below = self.values.searchsorted(thresholds)
        if self.rows > len(self.values):
            below = np.append(0, self.counts.cumsum())[below]
        return self.rows - below

    def mean(self, of_values: Array) -> float:
        return float(of_values @ self.counts) / self.rows if self.rows else math.nan

    def merged(self, most: int) -> "Scores":
        """With neighbours joined at the lowest of them, so that there are no more values."""
        firsts = np.arange(0, len(self.values), 1 + len(self.values) // most)
        return Scores(self.values[firsts], np.add.reduceat(self.counts, firsts))


class Curve(NamedTuple):
    """The scores for one class, of its own rows and of the others."""

    positives: Scores
    negatives: Scores

    def area(self) -> float:
        """The chance that a positive row outscores a negative one, with ties counting half."""
        positives, negatives = self
        above = np.nextafter(positives.values, np.inf)
        lost = negatives.reaching(positives.values) + negatives.reaching(above)
        won = positives.mean(2 * negatives.rows - lost)
        return won / (2 * negatives.rows) if negatives.rows else math.nan

    def average_precision(self) -> float:
        """The mean, over the positive rows, of the precision with that row's score as threshold."""
        hits, false_alarms = (side.reaching(self.positives.values) for side in self)
        return self.positives.mean(hits / (hits + false_alarms))


class Ranking:
    """Gathers each class's scores; past `EXACT_SCORES`, as histograms, so memory stays flat."""

    def __init__(self) -> None:
        self._blocks: list[tuple[Array, Array]] = []
        self._count = 0
        self._histograms: Array | None = None

    def add(self, truth: Array, probabilities: Array) -> None:
        """Both are (classes, rows)."""
        self._blocks.append((truth, probabilities.copy()))
        self._count += truth.size
        if self._count > EXACT_SCORES:
            while self._blocks:
                self._bin(*self._blocks.pop())

    def _bin(self, truth: Array, probabilities: Array) -> None:
        classes = len(truth)
        bins = min(MOST_BINS, max(1024, EXACT_SCORES // classes))
        if self._histograms is None:
            self._histograms = np.zeros((classes, 2, bins), np.int64)
        # Equal bins of the logit are as fine near 0 and 1, where scores crowd, as in between.
        with np.errstate(divide="ignore"):
            logits = np.nan_to_num(np.log(probabilities / (1 - probabilities)))
        position = (logits.clip(-LOGIT_RANGE, LOGIT_RANGE) / LOGIT_RANGE + 1) * ((bins - 1) / 2)
        histogram = 2 * np.arange(classes)[:, None] + truth
        np.add.at(
            self._histograms.reshape(-1), (histogram * bins + position.astype(int)).ravel(), 1
        )

    def curves(self) -> Iterator[Curve]:
        """One per class."""
        if self._histograms is not None:
            logits = np.linspace(-LOGIT_RANGE, LOGIT_RANGE, self._histograms.shape[-1])
            edges = 1 / (1 + np.exp(-logits))
            for no, yes in self._histograms:
                yield Curve(Scores(edges, yes), Scores(edges, no))
            return
        for truth, scores in zip(*map(np.hstack, zip(*self._blocks, strict=True)), strict=True):
            yield Curve(Scores(np.sort(scores[truth])), Scores(np.sort(scores[~truth])))
