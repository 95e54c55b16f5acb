"""The kernel of a matrix product, after Goto and van de Geijn (2008).

A tile of the result stays in registers while a few rows of the left meet a panel of the right, one
vector wide. Each sum is taken in one order, however threads share the result. BLAS promises no
such thing, and takes longer to start than a small product lasts.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from nncli.nn.compiler.ir import POINTER, Code, Type, Value, Variable
from nncli.nn.compiler.loops import ELEMENTS
from nncli.nn.compiler.native import address_of, features
from nncli.nn.compiler.operations import Product, Stage, address

HEIGHTS = 6, 4, 2
"""Of a tile. Six rows of two registers leave AVX2 enough for the operands."""
ROWS, DEPTH, ROW_BYTES = 96, 288, 2048
"""The blocks that stay in the cache: ROWS × DEPTH of the left, DEPTH × ROW_BYTES of the right."""
SPARE_BYTES = DEPTH * (ROW_BYTES + ROWS * 8)
WORTH_A_THREAD = 100_000
"""Multiply-adds."""
IN_PLACE, COPIED, TRANSPOSED = range(3)


class Matrix(NamedTuple):
    start: Value
    down: Value
    """The bytes from one row to the next."""
    across: Value

    def at(self, row: Value, column: Value) -> "Matrix":
        return self._replace(start=self.start + (row * self.down + column * self.across))


def vector_bytes() -> int:
    return 128 if "+avx512f" in features() else 64


def product_tasks(product: Product, threads: int) -> Stage:
    left, right, out = product
    if out.strides[-1] != out.itemsize:
        left, right, out = right.mT, left.mT, out.mT
    (height, depth), width, size = left.shape[-2:], out.shape[-1], out.itemsize
    lanes = vector_bytes() // size
    kernel = _kernel(Type(ELEMENTS[out.dtype.char], lanes), size)
    pieces = max(1, min(threads, out.size * depth // WORTH_A_THREAD))
    stack = out.size // (height * width)
    pieces = 1 if stack >= 8 * pieces else pieces // math.gcd(pieces, stack)  # of each matrix
    rows, columns = height, width
    if height > width:
        rows = HEIGHTS[0] * -(-height // (HEIGHTS[0] * pieces))
    else:
        columns = lanes * -(-width // (lanes * pieces))
    # Rows that lie far apart evict one another from the cache, so a copy repays a few uses.
    copies_left = left.strides[-2] == size and left.strides[-1] > 256 and columns > 2 * lanes
    is_near = abs(right.strides[-2]) <= 256 or rows <= 2 * HEIGHTS[0]
    packing = IN_PLACE if is_near and width % lanes == 0 else COPIED
    packing = packing if right.strides[-1] == size else TRANSPOSED
    block_depth = -(-depth // -(-depth // DEPTH))  # all about equal
    tasks = []
    for index in np.ndindex(out.shape[:-2]):
        for top in range(0, height, rows):
            for first in range(0, width, columns):
                a, b = left[index][top : top + rows], right[index][:, first : first + columns]
                task = [kernel, len(a), b.shape[1], depth, block_depth, copies_left, packing]
                for matrix in (a, b, out[index][top:, first:]):
                    task += [address(matrix), *matrix.strides]
                tasks.append(task)
    return tasks


@cache
def _kernel(type: Type, size: int) -> int:
    code = Code()
    height, width, depth, block_depth, copies_left, packing = (code.argument() for _ in range(6))
    left, right, out = (
        Matrix(code.argument(POINTER), code.argument(), code.argument()) for _ in range(3)
    )
    zero, vector = code.constant(0), type.lanes * size
    is_in_place, is_copied = packing.equals(IN_PLACE), copies_left > 0
    left_copy = Matrix(code.spare + DEPTH * ROW_BYTES, code.constant(size), zero + ROWS * size)
    for first in code.range(width, ROW_BYTES // size):
        columns = (width - first).at_most(ROW_BYTES // size)
        for start in code.range(depth, block_depth):
            terms, block = (depth - start).at_most(block_depth), right.at(start, first)
            # A panel's rows follow one another, and the next panel starts after them.
            padded = (terms + 7).apply("and", -8)
            panels = Matrix(code.spare, code.constant(vector), padded * size)
            with code.when(packing.equals(COPIED)):
                _copy(block, panels, terms, columns, type, size)
            with code.when(packing.equals(TRANSPOSED)):
                _transpose(block, panels, terms, columns, type, size)
            panels = Matrix(*map(is_in_place.choose, block, panels))
            for top in code.range(height, ROWS):
                rows, factors = (height - top).at_most(ROWS), left.at(top, start)
                with code.when(is_copied):
                    turned = [Matrix(m.start, m.across, m.down) for m in (factors, left_copy)]
                    _copy(turned[0], turned[1], terms, rows, Type(type.element, 64 // size), size)
                factors = Matrix(*map(is_copied.choose, left_copy, factors))
                for row in code.range(rows, HEIGHTS[0]):
                    rest = (rows - row).at_most(HEIGHTS[0])
                    for tall in HEIGHTS:
                        with code.when((rest + 1).apply("and", -2).equals(tall)):
                            a, c = factors.at(row, zero), out.at(top + row, first)
                            # An odd number of rows does its last one twice.
                            lines = [*map(code.constant, range(tall - 1)), rest - 1]
                            _strip(a, panels, c, lines, terms, columns, start > 0, type)
    return address_of(code)


def _strip(
    left: Matrix,
    panels: Matrix,
    out: Matrix,
    rows: list[Value],
    terms: Value,
    columns: Value,
    adds: Value,
    type: Type,
) -> None:
    """A few rows of the result, tile by tile."""
    code = terms.code
    factors = [left.start + row * left.down for row in rows]
    for column in code.range(columns, type.lanes):
        sums = [Variable(code.constant(0, type)) for _ in rows]
        panel = panels.start + column * panels.across
        places, rest = [out.at(row, column).start for row in rows], columns - column
        for place in places:
            place.prefetch()
        for term in code.range(terms):
            vector, offset = (panel + term * panels.down).load(type), term * left.across
            for total, start in zip(sums, factors, strict=True):
                factor = (start + offset).load(Type(type.element)).spread(type.lanes)
                total.set(factor.intrinsic("fmuladd", vector, total.get()))
        for is_whole in (True, False):
            with code.when(rest > type.lanes - 1 if is_whole else rest < type.lanes):
                mask = None if is_whole else code.first_lanes(rest, type.lanes)
                with code.when(adds):
                    for total, place in zip(sums, places, strict=True):
                        total.set(total.get() + place.load(type, mask))
                for total, place in zip(sums, places, strict=True):
                    place.store(total.get(), mask)


def _copy(source: Matrix, copy: Matrix, rows: Value, columns: Value, type: Type, size: int) -> None:
    for row in rows.code.range(rows):
        for column, mask in rows.code.vectors(columns, type.lanes):
            place = source.start + (row * source.down + column * size)
            (place + source.down * 8).prefetch()
            vector = place.load(type, mask)
            copy.at(row, column).start.store(vector)


def _transpose(
    source: Matrix, panels: Matrix, rows: Value, columns: Value, type: Type, size: int
) -> None:
    """For a source whose columns are adjacent in memory. It turns squares in the registers."""
    code, side = rows.code, 32 // size
    for column in code.range(columns, side):
        starts = [
            source.start + (column + i).at_most(columns - 1) * source.across for i in range(side)
        ]
        lane = column.apply("and", type.lanes - 1)
        target = panels.start + ((column - lane) * panels.across + lane * size)
        for row, mask in code.vectors(rows, side):
            square = [(start + row * size).load(Type(type.element, side), mask) for start in starts]
            for power in range(side.bit_length() - 1):
                square = _swap_corners(square, 2**power)
            for i, vector in enumerate(square):
                (target + (row + i) * panels.down).store(vector)


def _swap_corners(square: list[Value], half: int) -> list[Value]:
    """In each block of twice that side, the upper right and lower left quarters change places."""
    side = len(square)
    upper = [side + lane - half if lane & half else lane for lane in range(side)]
    lower = [side + lane if lane & half else lane + half for lane in range(side)]
    return [
        square[row & ~half].shuffle(square[row | half], lower if row & half else upper)
        for row in range(side)
    ]
