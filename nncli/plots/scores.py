"""Pictures of how a model does on some rows: a classifier's curves, or a regression's errors."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nncli.base.arrays import Array
from nncli.base.text import quoted
from nncli.nn.roc import Curve
from nncli.plots.sheet import sheet

MOST_CURVES, POINTS = 10, 2000
GUIDE: dict[str, Any] = {"color": "0.6", "linestyle": "--", "linewidth": 1}


def plot_curves(curves: dict[str, Curve], threshold: float | None, title: str, path: Path) -> None:
    """Of many classes, those with the lowest average precision."""
    shown = [name for name, curve in curves.items() if curve.positives.rows]
    if len(shown) > MOST_CURVES:
        shown = sorted(shown, key=lambda name: curves[name].average_precision())[:MOST_CURVES]
        title += f": the {MOST_CURVES} weakest classes"
    with sheet(path, (12, 4.8)) as figure:
        figure.suptitle(title, fontweight="bold")
        roc, retrieval, calibration = figure.subplots(1, 3)
        for name in shown:
            curve = curves[name]
            coarse = Curve(*(side.merged(POINTS) for side in curve))
            scores = np.sort(np.concatenate([side.values for side in coarse]))[::-1]
            alarms, recall, precision = _rates(curve, scores)
            (line,) = roc.plot([0, *alarms, 1], [0, *recall, 1], label=quoted(name))
            retrieval.plot(recall, precision)
            calibration.plot(*_calibration(coarse), marker="o", markersize=4)
            if threshold is not None:
                alarms, recall, precision = _rates(curve, np.array([threshold]))
                roc.plot(alarms, recall, "o", color=line.get_color())
                retrieval.plot(recall, precision, "o", color=line.get_color())
        if threshold is not None:
            roc.plot([], [], "o", color="0.3", label=f"threshold {threshold:.3g}")
        if len(shown) == 1:
            yes, no = curves[shown[0]]
            retrieval.axhline(yes.rows / (yes.rows + no.rows), **GUIDE)
        frame = {"xlim": (-0.02, 1.02), "ylim": (-0.02, 1.02)}
        roc.set(title="ROC", xlabel="False positive rate", ylabel="Recall", **frame)
        retrieval.set(title="Precision and recall", xlabel="Recall", ylabel="Precision", **frame)
        calibration.set(title="Calibration", xlabel="Probability", ylabel="Share that is positive")
        calibration.locator_params(nbins=6)
        for axes in (roc, calibration):
            axes.axline((0, 0), slope=1, **GUIDE)
        if shown:
            figure.legend(loc="outside lower center", ncols=6)


def _rates(curve: Curve, thresholds: Array) -> tuple[Array, Array, Array]:
    hits, alarms = (side.reaching(thresholds) for side in curve)
    return alarms / curve.negatives.rows, hits / curve.positives.rows, hits / (hits + alarms)


def _calibration(curve: Curve) -> tuple[Array, Array]:
    """Bins hold equal shares of the rows' variance, so that each is about as sure as the next."""
    values, counts = (
        np.concatenate([getattr(s, key) for s in curve]) for key in ("values", "counts")
    )
    is_positive, order = np.arange(len(values)) < len(curve.positives.values), values.argsort()
    variance = (counts * (values * (1 - values) + 1e-9))[order].cumsum()
    count = int(np.clip(np.sqrt(variance[-1]), 3, 10))
    edges = values[order][variance.searchsorted(variance[-1] * np.arange(1, count) / count)]
    rows, said, found = (
        np.bincount(edges.searchsorted(values), counts * each) for each in (1, values, is_positive)
    )
    return said[rows > 0] / rows[rows > 0], found[rows > 0] / rows[rows > 0]


def plot_residuals(
    targets: Sequence[str], truth: Array, prediction: Array, title: str, path: Path
) -> None:
    """Both arrays are (rows, the first targets)."""
    shown = targets[: truth.shape[1]]
    title += f": the first {len(shown)} targets" * (len(shown) < len(targets))
    dots = {"s": 10, "alpha": min(0.7, 15 / len(truth) ** 0.5), "linewidths": 0, "rasterized": True}
    with sheet(path, (12, 0.6 + 3.6 * len(shown))) as figure:
        figure.suptitle(title, fontweight="bold")
        panels = figure.subplots(len(shown), 3, squeeze=False)
        for name, y, said, row in zip(shown, truth.T, prediction.T, panels, strict=False):
            fit, residuals, histogram = row
            y, said = y[np.isfinite(said)], said[np.isfinite(said)]
            fit.scatter(said, y, **dots)
            fit.axline((y.mean(), y.mean()), slope=1, **GUIDE)
            fit.set(title=quoted(name), xlabel="Prediction", ylabel="True value")
            residuals.scatter(said, y - said, **dots)
            residuals.axhline(0, **GUIDE)
            residuals.set(title="Residuals", xlabel="Prediction", ylabel="True value − prediction")
            histogram.hist(y - said, min(60, 5 + int(len(y) ** 0.5)))
            histogram.set(
                title="Their distribution", xlabel="True value − prediction", ylabel="Rows"
            )
            for axes in row:
                axes.locator_params("x", nbins=5)
