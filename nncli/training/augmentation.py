"""Flips and shifts, which show a network each training image a little differently every epoch."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nncli.base.arrays import Array
from nncli.config.sections import Augmentation
from nncli.data.grid import Grid
from nncli.data.rows import Block

Augment = Callable[[Iterable[Block], np.random.Generator], Iterator[Block]]


def augmented(
    settings: Augmentation, grid: Grid, blocks: Iterable[Block], rng: np.random.Generator
) -> Iterator[Block]:
    for block in blocks:
        images = block.x[:, : grid.size].reshape(-1, *grid.shape)
        images = _shifted(images, settings.shift, rng) if settings.shift else images.copy()
        if settings.flip:
            flipped = np.flatnonzero(rng.integers(2, size=len(images)))
            images[flipped] = images[flipped, ..., ::-1]
        x, flags = images.reshape(len(images), -1), block.x[:, grid.size :]
        yield block._replace(x=np.hstack([x, flags]) if flags.size else x)


def _shifted(images: Array, most: int, rng: np.random.Generator) -> Array:
    """The edge is repeated into the gap, so a plain background stays plain."""
    rows, _, *sides = images.shape
    padded = np.pad(images, [(0, 0), (0, 0), *[(most, most)] * len(sides)], mode="edge")
    windows = sliding_window_view(padded, sides, tuple(range(2, images.ndim)))
    corners = rng.integers(2 * most + 1, size=(len(sides), rows))
    shifted: Array = np.moveaxis(windows, 1, images.ndim - 1)[np.arange(rows), *corners]
    return shifted
