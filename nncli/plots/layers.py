"""What the per-layer pictures share."""

from typing import Any

import numpy as np

from nncli.base.arrays import Array
from nncli.model.statistics import Report

COLUMNS = 6


def spaced(layers: list[Report]) -> list[Report]:
    """A few layers, from the first to the last hidden one, and the output."""
    picked = np.linspace(0, len(layers) - 2, min(COLUMNS, len(layers)) - 1).round()
    return [*(layers[int(index)] for index in picked), layers[-1]]


def histogram(axes: Any, summary: dict[str, Any], **style: Any) -> None:
    """A density, so that two of different ranges can share the axes."""
    low, high, counts = summary["min"], summary["max"], np.array(summary["histogram"])
    if not np.isfinite(high - low):
        axes.text(0.5, 0.5, "overflow", ha="center", transform=axes.transAxes)
    elif low == high:
        axes.axvline(low, linewidth=3, **style)
    else:
        edges = np.linspace(low, high, len(counts) + 1)
        axes.stairs(counts / counts.sum() / (high - low), edges, fill=True, **style)
    axes.set_yticks([])
    axes.spines.left.set_visible(False)
    axes.locator_params("x", nbins=2)
    axes.xaxis.set_major_formatter(lambda value, _: f"{value:z.2g}")
    axes.tick_params(labelsize=9)


def by_depth(axes: Any, values: list[float | None], log: bool = True, **style: Any) -> None:
    """One point per layer with weights. What a log axis cannot show is left out."""
    points: Array = np.array(values, float)
    points[~np.isfinite(points) | (log & (points <= 0))] = np.nan
    axes.plot(points, marker="o" if len(points) <= 40 else "", markersize=4, **style)
    axes.locator_params("x", integer=True)
    axes.set(xlabel="dense layer", xlim=(-0.5, len(points) - 0.5))
    axes.grid(alpha=0.25)
    if log and not np.isnan(points).all():
        axes.set_yscale("log")


def from_zero(axes: Any) -> None:
    """Start at 0, with room above the highest point for its marker."""
    highest = axes.dataLim.y1
    axes.set_ylim(0, 1.08 * highest if highest > 0 else 1)
