"""The copies that turn a tile of a convolution into matrices.

Images are viewed as (lines, channels, columns, rows of the batch). In a copy with that order, all
that an output line reads is a run of whole lines, which a matrix product takes as it lies. So the
kernel's height costs no copies, and its width costs one per column.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from nncli.base.arrays import Array
from nncli.base.threads import Call, cut
from nncli.nn.layers.windows import Axis
from nncli.nn.layers.workers import Scratch, Workers

Tile = tuple[slice, slice]
"""Lines and columns."""


def tiles_of(images: Array, run: int, depth: int, workers: Workers) -> list[Tile]:
    """Each has about `run` columns × rows at most, and handles `depth` floats for each of them."""
    height, _, width, rows = images.shape
    count = workers.block_count(height * width * rows * depth)
    # A short, wide image is cut into more columns than `run` asks for.
    columns = cut(width, max(-(-width * rows // run), -(-count // height)))
    lines = cut(height, workers.block_count(height * width * rows * depth // len(columns)))
    return [(each, part) for part in columns for each in lines]


def span(part: slice) -> int:
    return int(part.stop - part.start)


def matrices(images: Array, tile: Tile) -> Array:
    """A (lines, channels, columns · rows) view."""
    part = images[tile[0], :, tile[1]]
    return part.reshape(*part.shape[:2], -1, copy=False)


def runs(copy: Array, lines: int, stride: int = 1) -> Array:
    """Overlapping runs of `lines` lines, each as a matrix with columns · rows columns."""
    run = copy.shape[-2] * copy.shape[-1]
    shape = (len(copy) - lines) // stride + 1, lines * copy[0].size // run, run
    steps = stride * copy[0].nbytes, run * copy.itemsize, copy.itemsize
    return np.ndarray(shape, copy.dtype, copy, strides=steps)


def overlap(images: Array, first: int, copy: Array) -> tuple[Array, Array, list[Call]]:
    """For a copy of the lines from `first` on: those that exist, their place in it, and the calls
    that fill the rest of it with zeros.
    """
    start, stop = (min(max(end - first, 0), len(copy)) for end in (0, len(images)))
    return images[first + start : first + stop], copy[start:stop], _zeros(copy, slice(start, stop))


def unfold(
    axis: Axis, images: Array, shifts: Array, outputs: slice, inputs: slice | None = None
) -> Iterator[Call]:
    """shifts[:, j] is what each of `outputs` finds among `inputs` at column j of its window."""
    for offset in range(axis.size):
        within, found = axis.tap(offset, outputs, inputs)
        yield from _zeros(shifts[:, offset].swapaxes(0, 2), within)
        yield partial(np.copyto, shifts[:, offset, :, within], images[:, :, found])


def fold(axis: Axis, images: Array, shifts: Array, outputs: slice, inputs: slice) -> Iterator[Call]:
    """The reverse of `unfold`: it adds each value to the input that it stands for."""
    for offset in range(axis.size):
        within, found = axis.tap(offset, outputs, inputs)
        yield partial(np.add, part := images[:, :, found], shifts[:, offset, :, within], part)


def add_products(left: Array, right: Array, total: Array, scratch: Scratch) -> Iterator[Call]:
    """total += Σ left[line] · right[line]ᵀ"""
    products = scratch("products", len(left) + 1, *total.shape)
    yield partial(np.matmul, left, right.mT, products[1:])
    yield partial(np.copyto, products[0], total)
    yield partial(np.add.reduce, products, 0, None, total)


def _zeros(copy: Array, around: slice) -> list[Call]:
    margins = copy[: around.start], copy[around.stop :]
    return [partial(margin.fill, 0) for margin in margins if margin.size]
