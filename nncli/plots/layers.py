"""What the per-layer pictures share."""

from typing import Any, TypeVar

import numpy as np

from nncli.base.arrays import Array
from nncli.model.statistics import Report, shared_range
from nncli.plots.sheet import keep_flat

T = TypeVar("T")
COLUMNS = 6


def spaced(layers: list[T], most: int = COLUMNS) -> list[T]:
    """A few layers, from the first to the last hidden one, and the output."""
    picked = np.linspace(0, len(layers) - 2, min(most, len(layers)) - 1).round()
    return [*(layers[int(index)] for index in picked), layers[-1]]


def histograms(
    panels: Any, summaries: list[Report], others: list[Report] | None = None, **style: Any
) -> None:
    """One to a panel, all on one axis, so that a layer that has collapsed is a thin line.

    The axis also has room for `others`.
    """
    low, high = shared_range([*summaries, *(others or ())])
    for axes, summary in zip(panels, summaries, strict=True):
        counts, ends = np.array(summary["histogram"]), (summary["min"], summary["max"])
        if not np.isfinite(ends[1] - ends[0]):
            axes.text(0.5, 0.5, "overflow", ha="center", transform=axes.transAxes)
        elif ends[1] - ends[0] < (high - low) / 25:
            axes.vlines(summary["mean"], 0, 1, linewidth=2, **style)
        else:
            edges = np.linspace(*ends, len(counts) + 1)
            axes.stairs(counts / counts.max(), edges, fill=True, **style)
        margin = (high - low) / 30
        axes.set(xlim=(low - margin, high + margin), ylim=(0, 1.05), yticks=[])
        axes.spines.left.set_visible(False)
        axes.locator_params("x", nbins=3)
        axes.xaxis.set_major_formatter(lambda value, _: f"{value:z.3g}")
        axes.tick_params(labelsize=9)


def by_depth(axes: Any, values: list[float | None], log: bool = True, **style: Any) -> None:
    """One point per layer with weights. What a log axis cannot show is left out."""
    points: Array = np.array(values, float)
    points[~np.isfinite(points) | (log & (points <= 0))] = np.nan
    shown = ~np.isnan(points) if "linestyle" in style else slice(None)
    marker = "o" if len(points) <= 40 else ""
    axes.plot(np.arange(len(points))[shown], points[shown], marker=marker, markersize=4, **style)
    axes.locator_params("x", integer=True)
    axes.set(xlabel="layer with weights", xlim=(-0.5, len(points) - 0.5))
    axes.grid(alpha=0.25)
    if log and not np.isnan(points).all():
        axes.set_yscale("log")
        axes.autoscale(axis="y")
        keep_flat(axes)


def from_zero(axes: Any, least: float = 0) -> None:
    """Start at 0, with room above the highest point for its marker."""
    highest = max(axes.dataLim.y1, least)
    axes.set_ylim(0, 1.08 * highest if highest > 0 else 1)
