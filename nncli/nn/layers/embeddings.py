"""Learnt vectors for a table's columns, which the input stage puts beside the plain inputs."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from pydantic import Field

from nncli.base.arrays import Array
from nncli.base.options import NonNegative, Options, Switch
from nncli.nn.layers.base import Node
from nncli.nn.layers.buffers import Workspace

NARROWEST_BIN = 1e-4
"""In a narrower bin, rounding a scaled number to float32 would move it noticeably."""
PEAK_HEIGHT = 5
"""A peak is one weight where a ramp's function sums many, so it must grow faster."""

Units = Annotated[int, Field(ge=1, le=4096)]

Calls = tuple[Callable[[], object], Callable[[], object]]
"""An embedding's forward and backward, bound to the buffers of a pass."""


class NumberEmbedding(Options):
    """Learnt piecewise-linear functions of each number, which bend at the edges of its bins.

    Column j gives weight[j] · clip((x − centers[j]) · slopes[j], −½, ½): each bin is a ramp.
    """

    bins: Annotated[int, Field(ge=1, le=1024)] = 32
    """The most bins per column. They are fitted to the training rows."""
    units: Units = 4
    """How many functions each column gets."""
    centered: bool = False
    """Subtract each ramp's mean, so that a rare range of values does not shift all the others."""
    peaks: NonNegative = 0.0
    """If not 0, the last function is a sum of narrow peaks, one per bin, with an L1 penalty of this
    strength. It picks out single values that matter, and stays flat elsewhere."""
    omitted = ("centered", "peaks")

    @property
    def statistics(self) -> tuple[str, ...]:
        return ("centers", "slopes", "means") if self.centered else ("centers", "slopes")

    def fit(self, node: Node, numbers: Array, rng: np.random.Generator) -> None:
        """A bin that a column has no use for keeps a slope of 0."""
        centers, slopes = node.values["centers"], node.values["slopes"]
        for column, values in enumerate(numbers.T):
            edges = bin_edges(values, self.bins, rng)
            centers[column, : len(edges) - 1] = (edges[:-1] + edges[1:]) / 2
            slopes[column, : len(edges) - 1] = 1 / np.maximum(np.diff(edges), NARROWEST_BIN)
            if self.centered:
                node.values["means"][column, : len(edges) - 1] = _mean_ramps(values, edges)

    def rises(self, weight: Array, out: Array) -> Array:
        """The factor of each ramp. A peak rises over its own bin and falls over the next."""
        out[...] = weight
        if self.peaks:
            out[:, -1, 1:] -= weight[:, -1, :-1]
            out[:, -1] *= PEAK_HEIGHT
        return out

    def bind(self, node: Node, x: Array, y: Array, y_grad: Array, space: Workspace) -> Calls:
        weight, grad = node.values["numbers"], node.grads["numbers"]
        centers, slopes = node.values["centers"][..., None], node.values["slopes"][..., None]
        ramps = space.array(len(x) * self.bins).reshape(len(x), self.bins, -1)
        y, y_grad = (each.reshape(len(x), self.units, -1) for each in (y, y_grad))

        rises, falls = np.empty_like(weight), np.empty_like(weight[:, -1, 1:])

        def forward() -> None:
            np.multiply(np.subtract(x[:, None], centers, ramps), slopes, ramps)
            ramps.clip(-0.5, 0.5, ramps)
            if self.centered:
                np.subtract(ramps, node.values["means"][..., None], ramps)
            np.matmul(self.rises(weight, rises), ramps, y)

        def backward() -> None:
            np.matmul(y_grad, ramps.mT, grad)
            if self.peaks:
                grad[:, -1] *= PEAK_HEIGHT
                falls[...] = grad[:, -1, 1:]
                grad[:, -1, :-1] -= falls

        return forward, backward


def _mean_ramps(values: Array, edges: Array) -> Array:
    """In one pass over the values: a ramp is ½ above its bin, and −½ below it."""
    bins = len(edges) - 1
    position = np.interp(values, edges, np.arange(bins + 1))
    at = position.astype(np.intp)
    above = len(values) - np.cumsum(np.bincount(at, minlength=bins + 1))
    return (above + np.bincount(at, position - at, bins + 1))[:-1] / len(values) - 0.5


def bin_edges(values: Array, bins: int, rng: np.random.Generator) -> Array:
    """Quantiles, halfway between those of the rows and those of the distinct values.

    By rows alone, a column that is mostly 0 would have no bins left for its other values.
    """
    distinct, counts = np.unique(values.astype(np.float64), return_counts=True)
    if len(distinct) <= bins + 1:
        return distinct
    mass = np.cumsum(np.minimum((counts / len(values) + 1 / len(distinct)) / 2, 1 / bins))
    # The random shift gives each member of an ensemble other edges.
    quantiles = (np.arange(1, bins) + rng.uniform(-0.5, 0.5)) / bins
    return np.unique(distinct[[0, *np.searchsorted(mass, quantiles * mass[-1]), -1]])


class CategoryEmbedding(Options):
    """A learnt vector for each level of a large category, in place of one input per level.

    All such columns share one table. Each has a row per level, then one for any other value.
    """

    above: Annotated[int, Field(ge=0)] = 16
    """A category with at most this many levels stays one-hot."""
    units: Units = 8
    """The length of each level's vector."""

    def bind(
        self, node: Node, codes: Array, levels: dict[int, int], y: Array, y_grad: Array
    ) -> Calls:
        """`levels` has the size of each embedded category, by its row in `codes`."""
        table, grad = node.values["categories"].ravel(), node.grads["categories"].ravel()
        columns, sizes = np.array(list(levels)), np.array(list(levels.values())) + 1
        first_rows = np.cumsum(sizes) - sizes
        offsets = first_rows[:, None, None] * self.units + np.arange(self.units)[:, None]
        cells = np.empty(y.shape, np.intp)

        def forward() -> None:
            rows = codes[columns, None].astype(np.intp)
            np.add(rows * self.units, offsets, cells.reshape(len(columns), self.units, -1))
            table.take(cells, None, y, "clip")

        def backward() -> None:
            grad.fill(0)
            np.add.at(grad, cells.ravel(), y_grad.ravel())

        return forward, backward


class Embeddings(Options):
    """Learnt vectors for the columns. They start at zero."""

    numbers: Switch[NumberEmbedding] = None
    """Add learnt piecewise-linear functions of each number to the inputs."""
    categories: Switch[CategoryEmbedding] = None
    """Replace a large category's one-hot inputs by a learnt vector per level."""
    lr_scale: NonNegative = 1.0
    """Multiplies the embeddings' learning rate; 0 freezes them."""
