"""Stand-ins for arrays, which write down what is done to them instead of doing it.

A symbol never shows its values, so nothing that is recorded can depend on them. Whatever it does
not offer raises an error, and the function that asked for it stays a Python call.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from nncli.base.arrays import Array
from nncli.nn.compiler.tape import Tape, Unrecordable

FACTS = {"shape", "size", "ndim", "dtype", "itemsize"}
VIEWS = {"reshape", "ravel", "transpose", "swapaxes", "squeeze"}


class Symbol(NDArrayOperatorsMixin):
    def __init__(self, tape: Tape, array: Array, is_number: bool = False) -> None:
        """With `is_number`, it stands for a Python number, which `array` holds."""
        self.tape, self.array, self.is_number = tape, array, is_number

    def __getattr__(self, name: str) -> Any:
        if name in FACTS:
            return getattr(self.array, name)
        if name in ("T", "mT"):
            return self._view(getattr(self.array, name))
        if name in VIEWS:
            return lambda *args, **options: self._view(getattr(self.array, name)(*args, **options))
        raise AttributeError(name)

    def __len__(self) -> int:
        return len(self.array)

    def __iter__(self) -> Iterator[Symbol]:
        return (self[index] for index in range(len(self)))

    def __bool__(self) -> bool:
        raise Unrecordable

    def __array__(self, *args: Any, **options: Any) -> Array:
        raise Unrecordable

    def __getitem__(self, index: Any) -> Symbol:
        part = self._part(index)
        return part if part.ndim else part.item()

    def __setitem__(self, index: Any, value: Any) -> None:
        self._part(index).fill(value)

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = (None,), **options: Any
    ) -> Any:
        (out,) = out
        if out is not None and out.is_number:  # `+=` makes a new number
            out = None
        if method == "reduce":
            return self._reduce(ufunc, **{"axis": 0, **options}, out=out)
        if method != "__call__" or options:
            raise Unrecordable
        if ufunc is np.matmul:
            return self._result(self.tape.matmul, inputs, out)
        if ufunc is np.vecdot:
            return self._result(self.tape.vecdot, inputs, out)
        if ufunc is np.power and (power := _power(inputs[0], inputs[1])) is not None:
            return power if out is None else np.positive(power, out)
        return self._result(partial(self.tape.elementwise, ufunc), inputs, out)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return FUNCTIONS[function](*args, **options)

    def item(self) -> Symbol:
        number = Symbol(self.tape, np.zeros(()), is_number=True)
        number.fill(self.reshape(()))
        return number

    def fill(self, value: Any) -> None:
        self._result(partial(self.tape.elementwise, np.positive), [value], self)

    def clip(self, min: Any, max: Any, out: Symbol | None = None) -> Symbol:
        limits = -math.inf if min is None else min, math.inf if max is None else max
        return self._result(partial(self.tape.elementwise, np.clip), [self, *limits], out)

    def dot(self, other: Symbol, out: Symbol | None = None) -> Symbol:
        if max(self.ndim, other.ndim) > 2:
            raise Unrecordable
        return self._result(self.tape.matmul, [self, other], out)

    def take(self, indices: Symbol, axis: int | None, out: Symbol, mode: str = "raise") -> Symbol:
        self.tape.call(partial(self.array.take, indices.array, axis, out.array, mode))
        return out

    def sum(self, axis: int | None = None, **options: Any) -> Symbol:
        return self._reduce(np.add, axis, **options)

    def max(self, axis: int | None = None, **options: Any) -> Symbol:
        return self._reduce(np.maximum, axis, **options)

    def min(self, axis: int | None = None, **options: Any) -> Symbol:
        return self._reduce(np.minimum, axis, **options)

    def _reduce(
        self,
        ufunc: np.ufunc,
        axis: int | None,
        dtype: None = None,
        out: Symbol | None = None,
        keepdims: bool = False,
    ) -> Symbol:
        if dtype is not None:
            raise Unrecordable
        return self._result(partial(self.tape.reduce, ufunc, axis, keepdims), [self], out)

    def _result(self, record: Callable[..., Array], inputs: Any, out: Symbol | None) -> Symbol:
        # A plain array was made during the call, and would be another one the next time.
        if not all(isinstance(each, Symbol | int | float | np.number) for each in inputs):
            raise Unrecordable
        arrays = [each.array if isinstance(each, Symbol) else each for each in inputs]
        result = record(*arrays, out=None if out is None else out.array)
        return Symbol(self.tape, result, is_number=not result.ndim) if out is None else out

    def _part(self, index: Any) -> Symbol:
        index = index if isinstance(index, tuple) else (index,)
        if not all(each is None or each is ... or type(each) in (int, slice) for each in index):
            raise Unrecordable
        return self._view(self.array[index if ... in index else (*index, ...)])

    def _view(self, view: Array) -> Symbol:
        if view.size and not np.may_share_memory(view, self.array):
            raise Unrecordable
        return Symbol(self.tape, view)


def _power(base: Any, exponent: Any) -> Any:
    """The powers that simpler functions give."""
    if isinstance(exponent, Symbol):
        is_positive = not isinstance(base, Symbol) and base > 0
        return np.exp(exponent * math.log(base)) if is_positive else None
    if exponent < 0:
        return None if (inverse := _power(base, -exponent)) is None else 1 / inverse
    if exponent in range(2, 9):
        return math.prod([base] * (int(exponent) - 1), start=base)
    return np.sqrt(base) if exponent == 0.5 else None


def _einsum(subscripts: str, a: Any, b: Any) -> Any:
    if subscripts != "ur,ur->r":
        raise Unrecordable
    return np.vecdot(a.T, b.T)


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.copyto: Symbol.fill,
    np.clip: Symbol.clip,
    np.dot: Symbol.dot,
    np.sum: Symbol.sum,
    np.vdot: lambda a, b: a.ravel().dot(b.ravel()),
    np.linalg.norm: lambda a: np.sqrt(np.vdot(a, a)),
    np.einsum: _einsum,
}
