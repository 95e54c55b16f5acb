"""A convolution and its gradients as matrix products, tile by tile.

A tile's lines are copied to (lines, kernel columns, channels, columns, rows), once per column of
the kernel. What one output line reads is then a run of whole lines of that copy, which a matrix
product takes as it lies. So a 3×3 kernel costs three copies where all its patches would cost nine.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from nncli.base.arrays import Array
from nncli.nn.layers.base import Node
from nncli.nn.layers.buffers import Signal
from nncli.nn.layers.windows import Axis, as_images
from nncli.nn.layers.workers import Call, Plan, Scratch, Workers, cut, in_turn

TILE = 500_000
"""The most floats that a tile copies and writes."""
FORWARD_RUN, BACKWARD_RUN = 1024, 8192
"""The most columns × rows in a product. Backward, neighbouring tiles repeat a little work."""

Tile = tuple[slice, slice]
"""Lines and columns."""


class Products:
    """Images are viewed as (lines, channels, columns, rows)."""

    def __init__(
        self, node: Node, x: Signal, y: Signal, down: Axis, across: Axis, workers: Workers
    ) -> None:
        self.down, self.across, self.workers, self.needs_grad = down, across, workers, x.needs_grad
        self.x, self.dx = (as_images(each, x.shape).swapaxes(0, 1) for each in (x.value, x.grad))
        self.y, self.dy = (as_images(each, y.shape).swapaxes(0, 1) for each in (y.value, y.grad))
        self.inputs, self.units, self.rows = x.shape[0], y.shape[0], x.value.shape[1]
        size = self.inputs * down.size * across.size
        matrix, gradient = node.values["matrix"], node.grads["matrix"]
        self.weights, self.gradient = (
            each[:size].reshape(self.inputs, down.size, across.size, -1)
            for each in (matrix, gradient)
        )
        self.biases, self.bias_gradient = matrix[size:].T, gradient[size:]  # empty without biases
        self.spare = workers.scratches[0]

    def forward(self) -> Call:
        weights = self.weights.transpose(1, 2, 0, 3)
        ordered = self.spare("weights", *weights.shape)

        def plan(tile: Tile, scratch: Scratch) -> Iterator[Call]:
            patches, copies = self._patches(tile, scratch)
            y = _matrices(self.y, tile)
            yield from copies
            yield partial(np.matmul, ordered.reshape(-1, self.units).T, patches, y)
            if self.biases.size:
                yield partial(np.add, y, self.biases, y)

        products = self.workers.share(self._output_tiles(), plan)
        return in_turn([partial(np.copyto, ordered, weights), products])

    def backward(self) -> Call:
        calls = [*(self._both_gradients() if self.needs_grad else self._weight_gradient())]
        if self.biases.size:
            errors = self.dy.swapaxes(0, 1).reshape(self.units, -1)
            calls += self._sums(errors, self.bias_gradient[0])
        return in_turn(calls)

    def _sums(self, errors: Array, sums: Array) -> list[Call]:
        ones = self.workers.ones(errors.shape[1])
        parts = cut(len(errors), TILE // errors.shape[1])
        return [
            self.workers.share(parts, lambda part, _: [partial(errors[part].dot, ones, sums[part])])
        ]

    def _output_tiles(self) -> list[Tile]:
        per_column = self.down.stride * self.across.size * self.inputs + self.units
        return self._tiles(self.down.outputs, self.across.outputs, FORWARD_RUN, per_column)

    def _tiles(self, height: int, width: int, run: int, per_column: int) -> list[Tile]:
        columns = cut(width, (run if height > 1 else TILE // per_column) // self.rows)
        per_line = per_column * self.rows * -(-width // len(columns))
        return [(lines, each) for each in columns for lines in cut(height, TILE // per_line)]

    def _patches(self, tile: Tile, scratch: Scratch) -> tuple[Array, list[Call]]:
        """A matrix for each output line of a tile, and the calls that fill them."""
        (lines, columns), down = tile, self.down
        first, count = lines.start * down.stride - down.before, _count(lines)
        shape = self.across.size, self.inputs, _count(columns), self.rows
        copy = scratch("patches", (count - 1) * down.stride + down.size, *shape)
        within, source = _overlap(first, len(copy), self.x)
        calls = [*_clear_around(copy, within), *self._shifts(source, copy[within], columns)]
        return _runs(copy, down.size, down.stride), calls

    def _shifts(
        self, x: Array, copy: Array, outputs: slice, inputs: slice | None = None
    ) -> Iterator[Call]:
        for offset in range(self.across.size):
            within, found = self.across.tap(offset, outputs, inputs)
            yield from _clear_around(copy[:, offset].swapaxes(0, 2), within)
            yield partial(np.copyto, copy[:, offset, :, within], x[:, :, found])

    def _weight_gradient(self) -> Iterator[Call]:
        """For a first layer, whose few channels make the patches smaller than the errors."""
        gradient, tiles = self.gradient.transpose(1, 2, 0, 3), self._output_tiles()

        def plan(tile: Tile, scratch: Scratch) -> Iterator[Call]:
            patches, copies = self._patches(tile, scratch)
            total = scratch("total", *gradient.shape).reshape(-1, self.units)
            yield from copies
            yield from _add_products(patches, _matrices(self.dy, tile), total, scratch)

        return self._summed(tiles, plan, gradient)

    def _both_gradients(self) -> Iterator[Call]:
        """By input line, so that no two threads write the same gradient.

        Of every `stride` lines, each meets its own rows of the kernel, and so is a phase apart.
        """
        for phase in range(min(self.down.stride, self.down.length)):
            yield from self._phase(phase)
        for row in range(self.down.size):  # an image may be too small to meet them all
            if (row - self.down.before) % self.down.stride >= self.down.length:
                yield partial(self.gradient[:, row].fill, 0)

    def _phase(self, phase: int) -> Iterator[Call]:
        down, across = self.down, self.across
        x, dx = self.x[phase :: down.stride], self.dx[phase :: down.stride]
        last_line, first_row = divmod(phase + down.before, down.stride)
        # The kernel's rows in reverse, since the last of them meets the earliest output line.
        weights, gradient = (
            each[:, first_row :: down.stride][:, ::-1].transpose(2, 0, 1, 3)
            for each in (self.weights, self.gradient)
        )
        if not (taps := weights.shape[2]):
            yield partial(dx.fill, 0)
            return
        ordered, height = self.spare("weights", *weights.shape), across.size * self.inputs

        def plan(tile: Tile, scratch: Scratch) -> Iterator[Call]:
            lines, columns = tile
            readers, count, target = across.readers(columns), _count(lines), dx[lines]
            yield partial(target[:, :, columns].fill, 0)
            if not (width := _count(readers)):
                return
            copy = scratch("errors", count + taps - 1, self.units, width, self.rows)
            within, source = _overlap(lines.start + last_line - taps + 1, len(copy), self.dy)
            yield from _clear_around(copy, within)
            yield partial(np.copyto, copy[within], source[:, :, readers])
            errors = _runs(copy, taps, 1)
            shifts = scratch("patches", count, across.size, self.inputs, width, self.rows)
            matrices = shifts.reshape(count, height, -1)
            total = scratch("total", *gradient.shape).reshape(height, -1)
            yield from self._shifts(x[lines], shifts, readers, columns)
            yield from _add_products(matrices, errors, total, scratch)
            yield partial(np.matmul, ordered.reshape(height, -1), errors, matrices)
            for offset in range(across.size):
                within, found = across.tap(offset, readers, columns)
                part = target[:, :, found]
                yield partial(np.add, part, shifts[:, offset, :, within], part)

        per_column = (height + self.units) // across.stride + 1
        yield partial(np.copyto, ordered, weights)
        yield from self._summed(
            self._tiles(len(x), across.length, BACKWARD_RUN, per_column), plan, gradient
        )

    def _summed(self, tiles: list[Tile], plan: Plan[Tile], gradient: Array) -> Iterator[Call]:
        """Each thread adds its tiles to a total of its own."""
        totals = [each("total", *gradient.shape) for each in self.workers.scratches[: len(tiles)]]
        yield from (partial(total.fill, 0) for total in totals)
        yield self.workers.share(tiles, plan)
        yield from (partial(np.add, totals[0], total, totals[0]) for total in totals[1:])
        yield partial(np.copyto, gradient, totals[0])


def _count(part: slice) -> int:
    return int(part.stop - part.start)


def _matrices(images: Array, tile: Tile) -> Array:
    """A (lines, channels, columns · rows) view."""
    part = images[tile[0], :, tile[1]]
    return part.reshape(*part.shape[:2], -1, copy=False)


def _runs(copy: Array, lines: int, stride: int) -> Array:
    """Overlapping runs of `lines` lines, each as a matrix with columns · rows columns."""
    run = copy.shape[-2] * copy.shape[-1]
    shape = (len(copy) - lines) // stride + 1, lines * copy[0].size // run, run
    steps = stride * copy[0].nbytes, run * copy.itemsize, copy.itemsize
    return np.ndarray(shape, copy.dtype, copy, strides=steps)


def _overlap(first: int, count: int, images: Array) -> tuple[slice, Array]:
    """Which of `count` lines from `first` on lie in `images`, and those lines."""
    start, stop = (min(max(end - first, 0), count) for end in (0, len(images)))
    return slice(start, stop), images[first + start : first + stop]


def _clear_around(copy: Array, within: slice) -> list[Call]:
    margins = copy[: within.start], copy[within.stop :]
    return [partial(margin.fill, 0) for margin in margins if margin.size]


def _add_products(left: Array, right: Array, total: Array, scratch: Scratch) -> Iterator[Call]:
    """total += Σ left[line] · right[line]ᵀ"""
    products = scratch("products", len(left) + 1, *total.shape)
    yield partial(np.matmul, left, right.mT, products[1:])
    yield partial(np.copyto, products[0], total)
    yield partial(np.add.reduce, products, 0, None, total)
