"""The kernel of a fused loop. Its last axis runs in vectors, and values stay in registers."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from nncli.base.arrays import CACHE_LINE
from nncli.nn.compiler.fusing import Loop
from nncli.nn.compiler.ir import POINTER, Code, Type, Value, Variable
from nncli.nn.compiler.maths import FUNCTIONS
from nncli.nn.compiler.native import address_of
from nncli.nn.compiler.operations import Stage
from nncli.nn.compiler.tape import STARTS

ELEMENTS = {"f": "float", "d": "double", "?": "i8", "H": "i16"}
WORTH_A_THREAD = 16_384
"""Positions × operations."""


class Operand(NamedTuple):
    dtype: str
    layout: Literal["repeated", "adjacent", "strided"]
    """Along the last axis."""


class Line(NamedTuple):
    """An operation, with operands by their numbers."""

    function: str
    inputs: tuple[int, ...]
    out: int
    reduction: str | None


def loop_tasks(loop: Loop, threads: int) -> Stage:
    views, numbers = list(loop.views.values()), {key: i for i, key in enumerate(loop.views)}
    sizes, strides = _axes(loop)
    operands = tuple(
        Operand(
            dtype.char, "adjacent" if step == dtype.itemsize else "strided" if step else "repeated"
        )
        for dtype, step in zip((view.array.dtype for view in views), strides[-1], strict=True)
    )
    lines = tuple(
        Line(
            op.function, tuple(numbers[x.key] for x in op.inputs), numbers[op.out.key], op.reduction
        )
        for op in loop.operations
    )
    lanes = CACHE_LINE // loop.dtype.itemsize if sizes[-1] > 1 else 1
    kernel = _kernel(Type(ELEMENTS[loop.dtype.char], lanes), len(sizes), operands, lines)
    # Threads never share an axis that is summed, since the order of a sum must not vary.
    free = [i for i, steps in enumerate(strides) if all(steps[numbers[k]] for k in loop.totals)]
    axis = max(free, key=lambda i: min(sizes[i], 8 * threads), default=0)
    pieces = max(1, min(threads, math.prod(sizes) * len(lines) // WORTH_A_THREAD)) if free else 1
    unit = lanes if axis == len(sizes) - 1 else 1
    share = unit * -(-sizes[axis] // (unit * pieces))
    return [
        [kernel, *sizes[:axis], min(share, sizes[axis] - first), *sizes[axis + 1 :]]
        + [view.start + first * step for view, step in zip(views, strides[axis], strict=True)]
        + [step for steps in strides for step in steps]
        for first in range(0, sizes[axis], share)
    ]


def _axes(loop: Loop) -> tuple[list[int], list[list[int]]]:
    """As few axes as possible, in the order of memory: their sizes, and each operand's strides."""
    views = loop.views.values()
    axes = [(n, [view.strides[i] for view in views]) for i, n in enumerate(loop.shape) if n > 1]
    axes.sort(key=lambda axis: sum(abs(step) > 8 for step in axis[1]), reverse=True)
    sizes: list[int] = []
    strides: list[list[int]] = []
    for size, steps in axes or [(1, [view.array.itemsize for view in views])]:
        if strides and strides[-1] == [size * step for step in steps]:
            size *= sizes.pop()
            strides.pop()
        sizes.append(size)
        strides.append(steps)
    return sizes, strides


@cache
def _kernel(type: Type, axes: int, operands: tuple[Operand, ...], lines: tuple[Line, ...]) -> int:
    code = Code()
    *sizes, length = (code.argument() for _ in range(axes))
    starts = [code.argument(POINTER) for _ in operands]
    *strides, steps = ([code.argument() for _ in operands] for _ in range(axes))
    for row in _rows(code, starts, sizes, strides):
        runs = [Run(*each, type) for each in zip(operands, row, steps, strict=True)]
        _write_row(code, runs, lines, length, type)
    return address_of(code)


def _rows(
    code: Code, starts: list[Value], sizes: list[Value], strides: list[list[Value]]
) -> Iterator[list[Value]]:
    if not sizes:
        yield starts
        return
    for index in code.range(sizes[0]):
        moved = [start + index * step for start, step in zip(starts, strides[0], strict=True)]
        yield from _rows(code, moved, sizes[1:], strides[1:])


def _write_row(
    code: Code, runs: list["Run"], lines: tuple[Line, ...], length: Value, type: Type
) -> None:
    repeated = {i: run.first() for i, run in enumerate(runs) if run.operand.layout == "repeated"}
    totals = {
        line.out: (FUNCTIONS[line.reduction], Variable(code.constant(STARTS[line.reduction], type)))
        for line in lines
        if line.reduction and line.out in repeated
    }
    for index, mask in code.vectors(length, type.lanes):
        values = dict(repeated)
        for function, inputs, out, reduction in lines:
            needed = (*inputs, out) if reduction else inputs
            values |= {i: runs[i].load(index, mask) for i in needed if i not in values}
            result = FUNCTIONS[function](*(values[i] for i in inputs))
            if out in totals:
                combine, total = totals[out]
                result = combine(before := total.get(), result)
                total.set(result if mask is None else mask.choose(result, before))
            else:
                values[out] = FUNCTIONS[reduction](values[out], result) if reduction else result
        for out in sorted({line.out for line in lines} - totals.keys()):
            runs[out].store(values[out], index, mask)
    for out, (combine, total) in totals.items():
        lanes, half = total.get(), type.lanes
        while half := half // 2:
            lanes = combine(lanes, lanes.shuffle(lanes, [i ^ half for i in range(type.lanes)]))
        runs[out].store_first(combine(repeated[out], lanes))


class Run:
    """An operand along the last axis, read and written as vectors of `type`."""

    def __init__(self, operand: Operand, start: Value, step: Value, type: Type) -> None:
        self.operand, self.start, self.step, self.type = operand, start, step, type
        self.stored = type.of(ELEMENTS[operand.dtype])

    def first(self) -> Value:
        number = self.start.load(Type(self.stored.element))
        return _convert(number, self.type.element).spread(self.type.lanes)

    def store_first(self, value: Value) -> None:
        self.start.store(_convert(value.shuffle(value, [0]), self.stored.element))

    def load(self, index: Value, mask: Value | None) -> Value:
        place, mask = self._place(index, mask)
        return _convert(place.load(self.stored, mask), self.type.element)

    def store(self, value: Value, index: Value, mask: Value | None) -> None:
        place, mask = self._place(index, mask)
        place.store(_convert(value, self.stored.element), mask)

    def _place(self, index: Value, mask: Value | None) -> tuple[Value, Value | None]:
        if self.operand.layout == "adjacent":
            return self.start + index * np.dtype(self.operand.dtype).itemsize, mask
        code, lanes = index.code, self.type.lanes
        offsets = code.lane_numbers(lanes, "i64") * self.step.spread(lanes)
        first = self.start + index * self.step
        places = code.add(self.type.of("ptr"), f"getelementptr i8, {first}, {offsets}")
        return places, mask or code.constant(1, self.type.of("i1"))


def _convert(value: Value, element: str) -> Value:
    if value.type.element == element:
        return value
    if not value.type.is_float:
        return value.cast("uitofp", element)
    return value.cast({"double": "fpext", "float": "fptrunc"}.get(element, "fptosi"), element)
