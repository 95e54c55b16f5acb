"""A convolution and its gradients as matrix products, tile by tile.

There are two ways. One unfolds the input and multiplies: (units, kernel · channels) by patches.
The other multiplies and then folds: (kernel width · units, kernel height · channels) by lines.
Its matrix is squarer, which BLAS runs up to half as fast again, and it gives the gradients.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from nncli.base.arrays import Array
from nncli.base.threads import Call, in_turn
from nncli.nn.layers.base import Node
from nncli.nn.layers.buffers import Signal
from nncli.nn.layers.conv_tiles import (
    Tile,
    add_products,
    fold,
    matrices,
    overlap,
    runs,
    span,
    tiles_of,
    unfold,
)
from nncli.nn.layers.windows import Axis, as_images
from nncli.nn.layers.workers import Plan, Scratch, Workers

UNFOLDED_RUN, FOLDED_RUN = 2048, 16384
"""The most columns × rows in a product. Folded tiles repeat a little of their neighbours' work."""
FEW_CHANNELS = 8


class Products:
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
        is_plain = self.down.stride == self.across.stride == 1 < self.down.size
        if is_plain and self.inputs >= max(FEW_CHANNELS, self.units / 2):
            return self._folded_forward()
        weights = self.weights.transpose(1, 2, 0, 3)
        ordered = self.spare("weights", *weights.shape)

        def plan(tile: Tile, scratch: Scratch) -> Iterator[Call]:
            (patches, copies), y = self._patches(tile, scratch), matrices(self.y, tile)
            yield from copies
            yield partial(np.matmul, ordered.reshape(-1, self.units).T, patches, y)
            if self.biases.size:
                yield partial(np.add, y, self.biases, y)

        products = self.workers.share(self._unfolded_tiles(), plan)
        return in_turn([self._write(ordered, weights), products])

    def _folded_forward(self) -> Call:
        """Without a stride, an input spreads over the outputs as the kernel does, mirrored."""
        down, (_, size, _, before, after) = self.down, self.across
        mirrored = Axis(self.across.outputs, size, 1, size - 1 - before, size - 1 - after)
        weights = self.weights[:, :, ::-1].transpose(1, 0, 2, 3)
        ordered = self.spare("weights", *weights.shape)
        matrix = ordered.reshape(-1, size * self.units).T

        def plan(tile: Tile, scratch: Scratch) -> Iterator[Call]:
            (lines, columns), y = tile, matrices(self.y, tile)
            yield partial(np.copyto, y, self.biases) if self.biases.size else partial(y.fill, 0)
            if width := span(readers := mirrored.readers(columns)):
                copy = scratch("lines", span(lines) + down.size - 1, self.inputs, width, self.rows)
                shifts = scratch("shifts", span(lines), size, self.units, width, self.rows)
                yield from _copy(self.x[:, :, readers], lines.start - down.before, copy)
                yield partial(np.matmul, matrix, runs(copy, down.size), runs(shifts, 1))
                yield from fold(mirrored, self.y[lines], shifts, readers, columns)

        tiles = tiles_of(self.y, FOLDED_RUN, len(matrix) + self.inputs, self.workers)
        return in_turn([self._write(ordered, weights), self.workers.share(tiles, plan)])

    def backward(self) -> Call:
        calls = [*(self._both_gradients() if self.needs_grad else self._weight_gradient())]
        if self.biases.size:
            errors, sums = self.dy.swapaxes(0, 1).reshape(self.units, -1), self.bias_gradient[0]
            ones = self.workers.ones(errors.shape[1])

            def plan(part: slice, _: Scratch) -> list[Call]:
                return [partial(errors[part].dot, ones, sums[part])]

            calls.insert(0, self.workers.share(self.workers.blocks(errors), plan))
        return in_turn(calls)

    def _unfolded_tiles(self) -> list[Tile]:
        depth = self.down.stride * self.across.size * self.inputs + self.units
        return tiles_of(self.y, UNFOLDED_RUN, depth, self.workers)

    def _patches(self, tile: Tile, scratch: Scratch) -> tuple[Array, list[Call]]:
        """A matrix for each output line of a tile, and the calls that fill them."""
        (lines, columns), down = tile, self.down
        shape = self.across.size, self.inputs, span(columns), self.rows
        copy = scratch("shifts", (span(lines) - 1) * down.stride + down.size, *shape)
        source, target, calls = overlap(self.x, lines.start * down.stride - down.before, copy)
        calls += unfold(self.across, source, target, columns)
        return runs(copy, down.size, down.stride), calls

    def _weight_gradient(self) -> Iterator[Call]:
        """For a first layer, whose few channels make the patches smaller than the errors."""
        gradient = self.gradient.transpose(1, 2, 0, 3)

        def plan(tile: Tile, scratch: Scratch) -> Iterator[Call]:
            patches, copies = self._patches(tile, scratch)
            total = scratch("total", patches.shape[1], self.units)
            yield from copies
            yield from add_products(patches, matrices(self.dy, tile), total, scratch)

        return self._summed(self._unfolded_tiles(), plan, gradient)

    def _both_gradients(self) -> Iterator[Call]:
        """By tiles of the input, so that no two threads write the same gradient.

        With a stride, lines meet different rows of the kernel. A phase is those that meet the same.
        """
        for phase in range(self.down.stride):
            x, dx = self.x[phase :: self.down.stride], self.dx[phase :: self.down.stride]
            last_line, first_row = divmod(phase + self.down.before, self.down.stride)
            # The kernel's rows in reverse, since the last of them meets the earliest output line.
            weights, gradient = (
                each[:, first_row :: self.down.stride][:, ::-1].transpose(2, 0, 1, 3)
                for each in (self.weights, self.gradient)
            )
            if x.size and weights.size:
                yield from self._phase(x, dx, weights, gradient, last_line)
            else:
                yield from (partial(each.fill, 0) for each in (dx, gradient) if each.size)

    def _phase(
        self, x: Array, dx: Array, weights: Array, gradient: Array, last_line: int
    ) -> Iterator[Call]:
        """`last_line` is the last output line that the first line of `x` reaches."""
        across, taps, ordered = self.across, weights.shape[2], self.spare("weights", *weights.shape)
        matrix = ordered.reshape(-1, taps * self.units)

        def plan(tile: Tile, scratch: Scratch) -> Iterator[Call]:
            lines, columns = tile
            yield partial(dx[lines, :, columns].fill, 0)
            if width := span(readers := across.readers(columns)):
                copy = scratch("lines", span(lines) + taps - 1, self.units, width, self.rows)
                shifts = scratch("shifts", span(lines), across.size, self.inputs, width, self.rows)
                errors, total = runs(copy, taps), scratch("total", *matrix.shape)
                yield from _copy(self.dy[:, :, readers], lines.start + last_line - taps + 1, copy)
                yield from unfold(across, x[lines], shifts, readers, columns)
                yield from add_products(runs(shifts, 1), errors, total, scratch)
                yield partial(np.matmul, matrix, errors, runs(shifts, 1))
                yield from fold(across, dx[lines], shifts, readers, columns)

        depth = (len(matrix) + self.units) // across.stride + 1
        yield self._write(ordered, weights)
        yield from self._summed(tiles_of(x, FOLDED_RUN, depth, self.workers), plan, gradient)

    def _summed(self, tiles: list[Tile], plan: Plan[Tile], gradient: Array) -> Iterator[Call]:
        """Each thread adds its tiles to a total of its own."""
        totals = [each("total", *gradient.shape) for each in self.workers.scratches[: len(tiles)]]
        yield from (partial(total.fill, 0) for total in totals)
        yield self.workers.share(tiles, plan)
        yield self._write(gradient, *totals)

    def _write(self, target: Array, *terms: Array) -> Call:
        """target = Σ terms, for arrays with the weights' axes. Threads share the longest axis."""
        longest = int(np.argmax(target.shape[:-1]))
        out, first, *others = (each.swapaxes(0, longest) for each in (target, *terms))

        def plan(part: slice, _: Scratch) -> Iterator[Call]:
            yield from (partial(np.add, first[part], each[part], first[part]) for each in others)
            yield partial(np.copyto, out[part], first[part])

        if len(parts := self.workers.blocks(out)) == 1:
            return in_turn(plan(parts[0], self.spare))
        return self.workers.share(parts, plan)


def _copy(images: Array, first: int, copy: Array) -> list[Call]:
    source, target, zeros = overlap(images, first, copy)
    return [*zeros, partial(np.copyto, target, source)]
