"""The first layer's filters, as small pictures of what each responds to."""

from typing import Any

import numpy as np

from nncli.base.arrays import Array
from nncli.model.model import Model

MOST, ACROSS = 32, 16


def first_filters(model: Model) -> Array | None:
    """(filters, channels, *size), if the model takes images or signals.

    A dense layer's filters are as large as its input.
    """
    node, grid = model.members[0].sites[0].node, model.encoding.grid
    weights = node.tensors()[f"{node.name}.weight"]
    if weights.ndim > 2:
        return weights
    return weights.reshape(-1, *grid.shape) if grid and weights.shape[1] == grid.size else None


def draw_filters(panel: Any, filters: Array) -> None:
    count, channels, *size = filters.shape
    shown, has_one_picture = filters[:MOST], len(size) == 1 or channels in (1, 3)
    title = f"The first layer's filters{f', {MOST} of {count}' * (count > MOST)}"
    panel.suptitle(title + ", for channel 0" * (not has_one_picture), fontweight="bold")
    across = min(ACROSS, len(shown))
    for at, weights in enumerate(shown):
        axes = panel.add_subplot(-(-len(shown) // across), across, at + 1, xticks=[], yticks=[])
        axes.spines[:].set_visible(False)
        if len(size) == 1:
            axes.axhline(0, color="0.8")
            axes.plot(weights[:10].T, linewidth=1)
            continue
        # Each has its own scale, and 0 is mid-grey in all.
        shades = 0.5 + weights / (2 * np.abs(weights).max() or 1)
        picture = np.moveaxis(shades, 0, -1) if channels == 3 else shades[0]
        axes.imshow(picture, cmap="gray", vmin=0, vmax=1, interpolation="nearest")
