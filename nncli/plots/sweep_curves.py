"""The learning curves of several settings, overlaid."""

import itertools
import textwrap
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from nncli.base.arrays import Array
from nncli.plots.sheet import frame_score, sheet

COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#7b3294", "#8c510a", "#222222", "#a6a400", "#e7298a", "#888888"),
)
DASHES = ("-", "-", "-", "--", "-.", ":")
"""Networks that learn nothing share one line, which dashes let each show through."""
HEADROOM = 4
"""How far an axis of errors reaches above the leader's worst."""
STATISTICS = (np.min, np.mean, np.max)
MOST_POINTS = 1000
LEGEND_POINTS = 330
"""The height that the legend's lines share."""


def plot_curves(overlay: dict[str, Any], path: Path) -> None:
    columns, curves = overlay["columns"], overlay["curves"]
    against = overlay["against"]
    with sheet(path, (12.8, 10 if against else 6.4)) as figure, warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # of epochs that no seed has a score for
        upper = figure
        if against:
            upper, lower = figure.subfigures(2, height_ratios=(6.2, 3.8))
            _scores(lower.subplots(), against)
        panels = upper.subplots(1, len(columns), squeeze=False)[0]
        for axes, column in zip(panels, columns, strict=True):
            lines = _panel(axes, column, [curve["values"][column] for curve in curves])
        top = panels[0].get_ylim()[1]
        labels = [_label(curve, columns[0], top) for curve in curves]
        size = min(12, LEGEND_POINTS / sum(label.count("\n") + 1.5 for label in labels))
        upper.legend(lines, labels, loc="outside right center", fontsize=size, handlelength=2.6)
        figure.suptitle(overlay["title"], fontsize=17, wrap=True)


def _scores(axes: Any, against: dict[str, Any]) -> None:
    """Each value's mean and range. A value that no trial finished is marked on the axis."""
    lines, column = [*against["lines"].items()][: len(COLOURS)], against["column"]
    values = sorted({value for _, scores in lines for value in scores})
    for (name, scores), colour in zip(lines, COLOURS, strict=False):
        x = np.array(sorted(scores))
        low, mean, high = np.array([[f(scores[v] or [np.nan]) for v in x] for f in STATISTICS])
        colour = colour if name else "0.2"
        axes.errorbar(x, mean, np.abs([mean - low, high - mean]), fmt="o-", c=colour, label=name)
        for value in x[np.isnan(mean)]:
            place = {"transform": axes.get_xaxis_transform(), "ha": "center", "color": colour}
            axes.text(value, 0.03, "no\nscore", **place)
    if values[0] > 0 and values[-1] >= 8 * values[0]:
        axes.set_xscale("log")
    elif values[0] == 0 and values[-1] >= 8 * min(values[1:], default=1):
        axes.set_xscale("symlog", linthresh=values[1])
    axes.update_datalim([(value, 1) for value in values], updatey=False)
    axes.autoscale_view()
    if len(values) <= 12:
        axes.set_xticks(values, [f"{value:g}" for value in values])
        axes.set_xticks([], minor=True)
    axes.set_xlabel(against["name"])
    axes.set_title(f"{column.replace('_', ' ')} of the saved model", fontsize=14)
    axes.grid(alpha=0.25)
    every = [np.array(each) for _, scores in lines for each in scores.values()]
    _frame(axes, column, every, headroom=1e3)
    if len(lines) > 1:
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))


def _panel(axes: Any, column: str, settings: list[Array]) -> list[Any]:
    lines = []
    for place, (values, colour, dashes) in enumerate(
        zip(settings, COLOURS, itertools.cycle(DASHES))
    ):
        epochs = np.unique(np.linspace(0, values.shape[1] - 1, MOST_POINTS).round().astype(int))
        epochs = epochs if values.size else epochs[:0]
        values = values[:, epochs]
        style = {"color": colour, "zorder": 3 + len(settings) - place if place < 3 else 2}
        marker = "o" if len(epochs) == 1 else None
        mean = np.nanmean(values, axis=0)
        lines += axes.plot(epochs, mean, linestyle=dashes, linewidth=2.2, marker=marker, **style)
        if len(values) > 1:
            low, high = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
            axes.fill_between(epochs, low, high, color=colour, alpha=0.15, linewidth=0)
    axes.set_xlabel("epoch")
    axes.set_title(column.replace("_", " "), fontsize=14)
    axes.xaxis.get_major_locator().set_params(integer=True, nbins=6)
    axes.grid(alpha=0.25)
    _frame(axes, column, settings)
    return lines


def _frame(axes: Any, column: str, settings: list[Array], headroom: float = HEADROOM) -> None:
    """One network that explodes must not flatten all the others."""
    finite = [values[np.isfinite(values)] for values in settings]
    if not (finite := [values for values in finite if values.size]):
        return
    low, high = min(v.min() for v in finite), max(v.max() for v in finite)
    if column.endswith(("loss", "rmse", "mae")) and low > 0:
        high = min(high, headroom * finite[0].max())
        if high > 10 * low:
            axes.set_yscale("log")
            if high < 300 * low:
                axes.yaxis.get_major_locator().set_params(subs=(1, 2, 5))
        axes.set_ylim(low / 1.1, high * 1.1)
    elif column.endswith("r2") and low < 0 < high:
        axes.set_ylim(max(low, -1) - 0.05, high + 0.05)
    frame_score(axes, column)


def _label(curve: dict[str, Any], column: str, top: float) -> str:
    values, formula = curve["values"][column], curve["formula"].partition(";")[0]
    remark = curve["remark"]
    if not remark and values.size and not (np.nanmean(values[:, 1:], axis=0) <= top).any():
        remark = f"{column.partition('_')[2]} off the chart"
    name = f"{curve['name']} = {formula}" if formula else curve["name"]
    lines = textwrap.wrap(name, 34, max_lines=2 if remark else 3, placeholder="…")
    return "\n".join([*lines, f"({remark})"] if remark else lines)
