"""Pooling, which shrinks each channel on its own."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Literal

import numpy as np

from nncli.base.arrays import Array
from nncli.base.threads import Call
from nncli.errors import ConfigError
from nncli.nn.layers.base import Layer, Node, Step
from nncli.nn.layers.buffers import Shape, Signal, Workspace
from nncli.nn.layers.windows import (
    Axis,
    Margins,
    Sizes,
    as_images,
    check_positions,
    one_complaint,
    per_axis,
    shape_after,
    slide,
)
from nncli.nn.layers.workers import Scratch


class Pool(Layer):
    """Pools the lines, and then the columns. Each pass has its axis first."""

    size: Sizes = 2
    """The window's size: one number, or [height, width]."""
    stride: Sizes | None = None
    """How far the window moves; its size if left out."""
    padding: Annotated[Margins, one_complaint("a whole number from 0, or [height, width]")] = 0
    """The positions added on each side, at most half the window."""
    needs_shape = True

    def axes(self, shape: Shape) -> tuple[Axis, Axis]:
        check_positions(self.type, shape)
        axes = slide(shape, self.size, self.stride or self.size, self.padding)
        if any(2 * axis.before > axis.size for axis in axes):
            raise ConfigError("its padding is over half its size. Lower `padding`.")
        return axes

    def output_shape(self, shape: Shape) -> Shape:
        return shape_after(shape[0], shape, self.axes(shape))

    def strides(self, node: Node) -> Shape:
        return per_axis(self.stride or self.size, node.in_shape)

    def pool(self, axis: Axis, x: Array, y: Array, wins: Array | None) -> Iterator[Call]:
        """`wins` is room for a mark at each output, for each offset in the window but the first."""
        raise NotImplementedError

    def unpool(
        self, axis: Axis, dx: Array, dy: Array, wins: Array, scratch: Scratch
    ) -> Iterator[Call]:
        raise NotImplementedError

    def bind(self, node: Node, x: Signal, space: Workspace) -> list[Step]:
        y, (down, across) = space.signal(node.out_shape, x.needs_grad), self.axes(x.shape)
        between = down.outputs, across.length, space.rows
        learns, channels = space.runs_backward and x.needs_grad, x.shape[0]
        marks = [
            np.zeros((axis.size - 1, channels, *shape), bool)
            for axis, shape in (
                (down, between),
                (across, (down.outputs, across.outputs, space.rows)),
            )
        ]

        def passes(
            part: slice, wide: Array, narrow: Array, scratch: Scratch
        ) -> list[tuple[Axis, Array, Array, Array]]:
            wide, narrow = as_images(wide, x.shape)[part], as_images(narrow, y.shape)[part]
            middle = wide if down == Axis(1) else scratch("middle", len(wide), *between)
            both = [
                (axis, a.swapaxes(0, n), b.swapaxes(0, n), marks[n - 1][:, part].swapaxes(1, n + 1))
                for n, axis, a, b in ((1, down, wide, middle), (2, across, middle, narrow))
            ]
            return both[middle is wide :]

        def forward(part: slice, scratch: Scratch) -> Iterator[Call]:
            for axis, wide, narrow, wins in passes(part, x.value, y.value, scratch):
                yield from self.pool(axis, wide, narrow, wins if learns else None)

        def backward(part: slice, scratch: Scratch) -> Iterator[Call]:
            for each in reversed(passes(part, x.grad, y.grad, scratch)) if learns else ():
                yield from self.unpool(*each, scratch)

        parts, share = space.workers.blocks(as_images(x.value, x.shape)), space.workers.share
        return [Step(node, x, y, share(parts, forward), share(parts, backward))]


def _is_tiling(axis: Axis) -> bool:
    """Whether windows lie side by side from the first input on."""
    return axis.stride == axis.size > 1 and not axis.before


def _like(values: Array, scratch: Scratch) -> Array:
    """A spare array whose axes lie in memory in the same order."""
    order = np.argsort(values.strides, stable=True)[::-1]
    return scratch("part", *values.transpose(order).shape).transpose(np.argsort(order))


class MaxPool(Pool):
    """Keeps the greatest value in each window."""

    type: Literal["maxpool"] = "maxpool"

    def pool(self, axis: Axis, x: Array, y: Array, wins: Array | None) -> Iterator[Call]:
        best = x[axis.tap(0)[1]]
        if not _is_tiling(axis):
            yield partial(y.fill, -np.inf)
            yield partial(np.copyto, y[axis.tap(0)[0]], best)
            best = y
        for offset in range(1, axis.size):
            within, found = axis.tap(offset)
            if wins is not None:
                yield partial(np.greater, x[found], best[within], wins[offset - 1, within])
            yield partial(np.maximum, x[found], best[within], out=y[within])
            best = y

    def unpool(
        self, axis: Axis, dx: Array, dy: Array, wins: Array, scratch: Scratch
    ) -> Iterator[Call]:
        """The last offset that won takes the gradient, and leaves none for those before it."""
        part, is_tiling = _like(dy, scratch), _is_tiling(axis)
        yield partial(dx[axis.outputs * axis.size if is_tiling else 0 :].fill, 0)
        for offset in range(axis.size - 1, 0, -1):
            within, found = axis.tap(offset)
            yield partial(np.copyto, part, wins[offset - 1])
            yield partial(np.multiply, part, dy, part)
            yield partial(np.subtract, dy, part, dy)
            yield _deliver(dx[found], part[within], is_tiling)
        within, found = axis.tap(0)
        yield _deliver(dx[found], dy[within], is_tiling)


def _deliver(dx: Array, part: Array, is_only: bool) -> Call:
    return partial(np.copyto, dx, part) if is_only else partial(np.add, dx, part, dx)


class AvgPool(Pool):
    """Keeps the mean of each window, in which padding counts as zeros."""

    type: Literal["avgpool"] = "avgpool"

    def pool(self, axis: Axis, x: Array, y: Array, wins: Array | None) -> Iterator[Call]:
        if not (is_tiling := _is_tiling(axis)):
            yield partial(y.fill, 0)
        for offset in range(axis.size):
            within, found = axis.tap(offset)
            yield _deliver(y[within], x[found], is_tiling and not offset)
        yield partial(np.multiply, y, 1 / axis.size, y)

    def unpool(
        self, axis: Axis, dx: Array, dy: Array, wins: Array, scratch: Scratch
    ) -> Iterator[Call]:
        is_tiling = _is_tiling(axis)
        yield partial(dx[axis.outputs * axis.size if is_tiling else 0 :].fill, 0)
        yield partial(np.multiply, dy, 1 / axis.size, dy)
        for offset in range(axis.size):
            within, found = axis.tap(offset)
            yield _deliver(dx[found], dy[within], is_tiling)


class GlobalAvgPool(Layer):
    """Keeps the mean of each channel, which gives a flat row."""

    type: Literal["global_avgpool"] = "global_avgpool"
    needs_shape = True

    def output_shape(self, shape: Shape) -> Shape:
        check_positions(self.type, shape)
        return shape[:1]

    def bind(self, node: Node, x: Signal, space: Workspace) -> list[Step]:
        y, positions = space.signal(node.out_shape, x.needs_grad), math.prod(x.shape[1:])
        value, grad = (each.reshape(-1, positions, space.rows) for each in (x.value, x.grad))
        weights = np.full(positions, 1 / positions, space.dtype)

        def backward() -> None:
            if x.needs_grad:
                grad[...] = np.divide(y.grad, positions, y.grad)[:, None]

        return [Step(node, x, y, partial(np.matmul, weights, value, y.value), backward)]
