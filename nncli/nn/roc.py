"""The area under the ROC curve: the chance that a positive row outscores a negative one."""

import math

import numpy as np

from nncli.base.arrays import Array

EXACT_SCORES = 2**20
LOGIT_RANGE = 20.0
MOST_BINS = 2**16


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

    def areas(self) -> list[float]:
        """One per class, with ties counting half; NaN unless it has rows of both kinds."""
        if self._histograms is not None:
            return [_binned_area(*histograms) for histograms in self._histograms]
        truths, scores = map(np.hstack, zip(*self._blocks, strict=True))
        return [_exact_area(*pair) for pair in zip(truths, scores, strict=True)]


def _exact_area(truth: Array, scores: Array) -> float:
    positives, negatives = np.sort(scores[truth]), np.sort(scores[~truth])
    beaten = negatives.searchsorted(positives) + negatives.searchsorted(positives, "right")
    return _share(int(beaten.sum()) / 2, positives.size * negatives.size)


def _binned_area(negatives: Array, positives: Array) -> float:
    beaten = negatives.cumsum() - negatives / 2
    return _share(float(positives @ beaten), int(positives.sum()) * int(negatives.sum()))


def _share(wins: float, pairs: int) -> float:
    return wins / pairs if pairs else math.nan
