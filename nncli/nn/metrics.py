"""Metrics, gathered block by block so that no data set has to be in memory whole."""

import math
from typing import Literal

import numpy as np

from nncli.base.arrays import Array
from nncli.nn.roc import Ranking

MetricName = Literal[
    "loss",
    "accuracy",
    "balanced_accuracy",
    "exact_match",
    "precision",
    "recall",
    "f1",
    "roc_auc",
    "average_precision",
    "log_loss",
    "rmse",
    "mae",
    "r2",
    "pinball",
]
"""Those that can rank models. A quantile's `coverage` cannot, since neither end of it is best."""
Metrics = dict[str, float]
"""An undefined metric is NaN."""

LOWER_IS_BETTER = ("loss", "log_loss", "rmse", "mae", "pinball")
OF_RANKING = ("roc_auc", "average_precision")
"""These take a sort, so an epoch's validation leaves them out unless it watches one."""
_OF_LABELS = ("precision", "recall", "f1", *OF_RANKING, "log_loss")
_BY_TASK = {
    "classification": ("loss", "accuracy", "balanced_accuracy", *_OF_LABELS),
    "multilabel": ("loss", "accuracy", "exact_match", *_OF_LABELS),
    "regression": ("loss", "rmse", "mae", "r2"),
    "reconstruction": ("loss", "rmse", "mae", "r2", "accuracy"),
}
SMALLEST_PROBABILITY = 1e-15
MOST_CONFUSED_CLASSES = 1000


def metric_names(task: str, quantile: float | None) -> tuple[str, ...]:
    """`quantile` is the one that the loss aims at, if any."""
    return _BY_TASK[task] + (("pinball",) if quantile else ())


class Tally:
    """Sums over the rows seen so far. `add` takes the truth and the model's answer to it."""

    rows = 0
    ranking: Ranking | None = None

    def add(self, y: Array, prediction: Array, probabilities: Array | None) -> None:
        raise NotImplementedError

    def metrics(self) -> Metrics:
        raise NotImplementedError

    def prevalence(self) -> float:
        """The share of positive rows, which is the average precision of a guess."""
        return math.nan

    def never_predicted(self) -> list[int]:
        """The classes or labels that occur here, and that no row was given."""
        return []


class ClassTally(Tally):
    """Precision, recall, F1 and AUC are the positive class's, or else the mean over classes."""

    def __init__(
        self, classes: int, positive: int | None, auc: bool = True, confusion: bool = False
    ) -> None:
        self.counts = np.zeros((3, classes), np.int64)
        wants_matrix = confusion and classes <= MOST_CONFUSED_CLASSES
        self.confusion = np.zeros((classes, classes), np.int64) if wants_matrix else None
        self.scored = slice(None) if positive is None else slice(positive, positive + 1)
        self.ranking, self.log_loss = Ranking() if auc else None, 0.0

    def add(self, y: Array, prediction: Array, probabilities: Array | None) -> None:
        assert probabilities is not None
        self.rows += len(y)
        for counts, classes in zip(self.counts, (y[y == prediction], y, prediction), strict=True):
            counts += np.bincount(classes, minlength=len(counts))
        if self.confusion is not None:
            np.add.at(self.confusion, (y, prediction), 1)
        self.log_loss += _log_loss(probabilities[np.arange(len(y)), y])
        if self.ranking:
            classes = np.arange(probabilities.shape[1])[self.scored, None]
            self.ranking.add(y == classes, probabilities.T[self.scored])

    def metrics(self) -> Metrics:
        hits, actual, predicted = self.counts
        return {
            "accuracy": int(hits.sum()) / self.rows,
            "balanced_accuracy": float((hits[actual > 0] / actual[actual > 0]).mean()),
            **_retrieval(hits[self.scored], actual[self.scored], predicted[self.scored]),
            **_areas(self.ranking),
            "log_loss": self.log_loss / self.rows,
        }

    def prevalence(self) -> float:
        return _mean([count / self.rows for count in self.counts[1, self.scored].tolist() if count])

    def never_predicted(self) -> list[int]:
        return _never_predicted(*self.counts[1:])


class LabelTally(Tally):
    """Every metric but `exact_match` is the mean over labels."""

    def __init__(self, labels: int, auc: bool = True) -> None:
        self.counts = np.zeros((3, labels), np.int64)
        self.ranking, self.log_loss, self.exact = Ranking() if auc else None, 0.0, 0

    def add(self, y: Array, prediction: Array, probabilities: Array | None) -> None:
        assert probabilities is not None
        truth, said = y > 0.5, prediction > 0.5
        self.rows += len(y)
        self.counts += [(truth & said).sum(axis=0), truth.sum(axis=0), said.sum(axis=0)]
        self.exact += int((truth == said).all(axis=1).sum())
        self.log_loss += _log_loss(np.where(truth, probabilities, 1 - probabilities))
        if self.ranking:
            self.ranking.add(truth.T, probabilities.T)

    def metrics(self) -> Metrics:
        hits, actual, predicted = self.counts
        cells = self.rows * len(hits)
        return {
            "accuracy": 1 - int((actual + predicted - 2 * hits).sum()) / cells,
            "exact_match": self.exact / self.rows,
            **_retrieval(hits, actual, predicted),
            **_areas(self.ranking),
            "log_loss": self.log_loss / cells,
        }

    def prevalence(self) -> float:
        return _mean([count / self.rows for count in self.counts[1].tolist() if count])

    def never_predicted(self) -> list[int]:
        return _never_predicted(*self.counts[1:])


class NumberTally(Tally):
    """RMSE and MAE are over all cells, and R² is the mean over targets."""

    def __init__(self, targets: int) -> None:
        self.squared, self.absolute, self.total, self.spread = np.zeros((4, targets))
        self.origin: Array | None = None

    def add(self, y: Array, prediction: Array, probabilities: Array | None) -> None:
        if self.origin is None:
            self.origin = y[0].copy()  # sums of squares about a typical value do not cancel
        error, centred, ones = prediction - y, y - self.origin, np.ones(len(y), y.dtype)
        self.rows += len(y)
        self.squared += np.einsum("rt,rt->t", error, error)
        self.absolute += ones @ np.abs(error, error)
        self.total += ones @ centred
        self.spread += np.einsum("rt,rt->t", centred, centred)

    def variation(self) -> Array:
        return self.spread - self.total**2 / self.rows

    def by_target(self) -> list[Metrics]:
        sums = np.column_stack([self.squared, self.absolute, self.variation()])
        return [
            {
                "rmse": math.sqrt(squared / self.rows),
                "mae": absolute / self.rows,
                "r2": 1 - squared / variation if variation > 0 else math.nan,
            }
            for squared, absolute, variation in sums.tolist()
        ]

    def metrics(self) -> Metrics:
        return {
            "rmse": math.sqrt(self.squared.mean() / self.rows),
            "mae": float(self.absolute.mean() / self.rows),
            "r2": _mean([target["r2"] for target in self.by_target()]),
        }


class QuantileTally(NumberTally):
    """`pinball` is the quantile loss, and `coverage` the share of targets up to the prediction."""

    def __init__(self, targets: int, quantile: float) -> None:
        super().__init__(targets)
        self.quantile, self.pinball, self.covered = quantile, 0.0, 0.0

    def add(self, y: Array, prediction: Array, probabilities: Array | None) -> None:
        super().add(y, prediction, probabilities)
        is_covered = y <= prediction
        self.pinball += float(np.vdot(prediction - y, is_covered - self.quantile))
        self.covered += int(is_covered.sum())

    def metrics(self) -> Metrics:
        cells = self.rows * len(self.squared)
        own = {"pinball": self.pinball / cells, "coverage": self.covered / cells}
        return own | super().metrics()


class ReconstructionTally(NumberTally):
    """R² is over all cells, since some hardly vary. Cells that are all 0 or 1 get an accuracy."""

    right: float = 0

    def add(self, y: Array, prediction: Array, probabilities: Array | None) -> None:
        super().add(y, prediction, probabilities)
        binary = not math.isnan(self.right) and ((y == 0) | (y == 1)).all()
        self.right += int(((prediction > 0.5) == y).sum()) if binary else math.nan

    def metrics(self) -> Metrics:
        variation = float(self.variation().sum())
        return super().metrics() | {
            "r2": 1 - float(self.squared.sum()) / variation if variation > 0 else math.nan,
            "accuracy": self.right / (self.rows * len(self.squared)),
        }


def _retrieval(hits: Array, actual: Array, predicted: Array) -> Metrics:
    """Means over the classes that occur. One that is never predicted has a precision of 0."""
    occurs = actual + predicted > 0
    hits, actual, predicted = hits[occurs], actual[occurs], predicted[occurs]
    return {
        "precision": _mean((hits / np.maximum(predicted, 1)).tolist()),
        "recall": _mean((hits / np.maximum(actual, 1)).tolist()) if actual.any() else math.nan,
        "f1": _mean((2 * hits / (actual + predicted)).tolist()),
    }


def _areas(ranking: Ranking | None) -> Metrics:
    curves = ranking.curves() if ranking else ()
    areas = [(curve.area(), curve.average_precision()) for curve in curves]
    return {name: _mean([each[at] for each in areas]) for at, name in enumerate(OF_RANKING)}


def _never_predicted(actual: Array, predicted: Array) -> list[int]:
    """Among many classes, some with a row or two are always missed."""
    return np.flatnonzero((actual >= (5 if len(actual) > 2 else 1)) & (predicted == 0)).tolist()


def _log_loss(probabilities: Array) -> float:
    return -float(np.log(np.maximum(probabilities, SMALLEST_PROBABILITY)).sum(dtype=np.float64))


def _mean(values: list[float]) -> float:
    defined = [value for value in values if not math.isnan(value)]
    return sum(defined) / len(defined) if defined else math.nan
