"""NumPy's calls on fixed arrays, written down as elementwise operations and matrix products.

Each method takes `out` or makes it, and returns it. A call that no kernel fits is left to NumPy.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from nncli.base.arrays import Array, aligned_zeros
from nncli.base.threads import Call
from nncli.nn.compiler.maths import FUNCTIONS
from nncli.nn.compiler.operations import Elementwise, Operation, Product, View

FLOATS, READABLE = "fd", "fd?H"
BAND, MOST_BANDS = 32, 6
LONG_SUM = 512
STARTS = {"add": 0.0, "maximum": -math.inf, "minimum": math.inf}


class Unrecordable(Exception):
    """What the code does may differ from one call to the next, or has no recorded form."""


class Tape:
    def __init__(self) -> None:
        self.operations: list[Operation] = []

    def call(self, call: Call) -> None:
        self.operations.append(call)

    def elementwise(self, function: Any, *inputs: Any, out: Array | None) -> Array:
        if out is None:
            # Single numbers take the precision of the arrays beside them, as Python's do.
            out = _room_for(function, *(x if np.ndim(x) else float(x) for x in inputs))
        arrays = [each for each in (out, *inputs) if isinstance(each, np.ndarray)]
        floats = [each.dtype for each in arrays if each.ndim and each.dtype.char in FLOATS]
        dtype = np.result_type(*floats) if floats else np.dtype(float)
        name = function.__name__
        is_test = name.startswith(("greater", "less")) or name.endswith("equal")
        fits = (
            name in FUNCTIONS
            and all(each.dtype.char in READABLE for each in arrays)
            and (out.dtype.char in FLOATS or (is_test and out.dtype == bool))
            and (name not in ("add", "subtract") or any(map(_is_float, inputs)))
        )
        if not (fits and self._add(name, inputs, out, out.shape, dtype)):
            copy = partial(np.copyto, out, inputs[0], "unsafe")
            self.call(copy if function is np.positive else partial(function, *inputs, out=out))
        return out

    def reduce(
        self, ufunc: np.ufunc, axis: int | None, keepdims: bool, x: Array, out: Array | None
    ) -> Array:
        if out is None:
            out = _room_for(partial(ufunc.reduce, axis=axis, keepdims=keepdims), x)
        axes = tuple(range(x.ndim)) if axis is None else axis
        self._total(ufunc.__name__, "positive", [x], out if keepdims else np.expand_dims(out, axes))
        return out

    def vecdot(self, a: Array, b: Array, out: Array | None) -> Array:
        out = _room_for(np.vecdot, a, b) if out is None else out
        self._total("add", "multiply", [a, b], out[..., None])
        return out

    def matmul(self, left: Array, right: Array, out: Array | None) -> Array:
        result = out = _room_for(np.matmul, left, right) if out is None else out
        if right.ndim == 1:
            right, out = right[:, None], out[..., None]
        if left.ndim == 1:
            left, out = left[None], out[..., None, :]
        if 1 in out.shape[-2:]:  # a vector would leave most of a product's tile empty
            self.vecdot(left[..., None, :], right.mT[..., None, :, :], out)
        elif all(_is_matrix(x, out.dtype) for x in (left, right, out)) and not any(
            np.may_share_memory(out, x) for x in (left, right)
        ):
            left, right = (np.broadcast_to(x, out.shape[:-2] + x.shape[-2:]) for x in (left, right))
            self._product(left, right, out)
        else:
            self.call(partial(np.matmul, left, right, out))
        return result

    def _product(self, left: Array, right: Array, out: Array) -> None:
        if out.ndim == 2 and left.__array_interface__ == right.T.__array_interface__:
            self._gram(left, right, out)
        elif out.ndim == 2 and len(right) >= max(LONG_SUM, 3 * max(out.shape)):
            self._in_halves(left, right, out)
        else:
            self.operations.append(Product(left, right, out))

    def _in_halves(self, left: Array, right: Array, out: Array) -> None:
        """Two threads can then each read their own half of both, rather than all of one."""
        half, sums = len(right) // 2, aligned_zeros((2, *out.shape), out.dtype)
        lefts = left[:, : 2 * half].reshape(-1, 2, half).swapaxes(0, 1)
        self.operations.append(Product(lefts, right[: 2 * half].reshape(2, half, -1), sums))
        self.elementwise(np.add, *sums, out=out)
        if len(right) % 2:
            last = self.elementwise(np.multiply, left[:, -1:], right[-1:], out=sums[0])
            self.elementwise(np.add, out, last, out=out)

    def _gram(self, left: Array, right: Array, out: Array) -> None:
        """Of x·xᵀ it computes the lower half, in a few bands of columns, and mirrors that."""
        width = BAND * -(-len(out) // (BAND * MOST_BANDS))
        for start in range(0, len(out), width):
            band, rest = slice(start, start + width), slice(start + width, None)
            self.operations.append(Product(left[start:], right[:, band], out[start:, band]))
            self.elementwise(np.positive, out[rest, band].T, out=out[band, rest])

    def _total(self, reduction: str, function: str, inputs: list[Array], out: Array) -> None:
        if any(not _is_float(x) or np.may_share_memory(x, out) for x in inputs):
            raise Unrecordable
        self.elementwise(np.positive, STARTS[reduction], out=out)
        shape = np.broadcast_shapes(*(x.shape for x in inputs))
        self._add(function, inputs, out, shape, np.result_type(*inputs), reduction)

    def _add(
        self,
        function: str,
        inputs: Any,
        out: Array,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        reduction: str | None = None,
    ) -> bool:
        """It adds nothing if one position would overwrite what another reads."""
        views = [
            View(x if isinstance(x, np.ndarray) else np.array(x, dtype), shape) for x in inputs
        ]
        target = View(out, shape)
        for view in views:
            is_shifted = view.key != target.key and view.overlaps(target)
            if view.array.ndim > len(shape) or (is_shifted and np.shares_memory(view.array, out)):
                return False
        if math.prod(shape):
            self.operations.append(Elementwise(function, views, target, shape, dtype, reduction))
        return True


def _room_for(function: Callable[..., Any], *inputs: Any) -> Array:
    with np.errstate(all="ignore"):
        result = np.asarray(function(*inputs))
    return aligned_zeros(result.shape, result.dtype)


def _is_float(x: Any) -> bool:
    return np.asarray(x).dtype.char in FLOATS


def _is_matrix(x: Array, dtype: np.dtype[Any]) -> bool:
    return x.dtype == dtype and _is_float(x) and x.size > 0 and x.itemsize in x.strides[-2:]
