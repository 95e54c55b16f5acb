"""Recording a call, by running a copy of its code in which every array is a symbol.

The copy reaches nothing but stand-ins, so it can change nothing and draw no random number. A
function that fails on them is recorded as a Python call, and so is any that is not nncli's own.
"""

import builtins
import dis
import math
from collections.abc import Callable
from functools import cache, partial, reduce
from types import CellType, CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from nncli.base.threads import Call, in_turn, run_together
from nncli.nn.compiler.operations import Operation
from nncli.nn.compiler.symbols import Symbol
from nncli.nn.compiler.tape import Tape, Unrecordable

CONSTANT = int | float | str | slice | range | type | np.generic | np.dtype | np.ufunc | None
NUMPY_FUNCTION = type(np.dot)


def _or_symbolic(plain: Callable[..., Any], symbolic: Callable[..., Any]) -> Callable[..., Any]:
    def either(*args: Any, **options: Any) -> Any:
        is_symbolic = any(isinstance(each, Symbol) for each in args)
        return (symbolic if is_symbolic else plain)(*args, **options)

    return either


ON_NUMBERS = {
    "float": _or_symbolic(float, Symbol.item),
    "max": _or_symbolic(
        max, lambda a, *others: reduce(np.maximum, others, a) if others else max(a)
    ),
    "sqrt": _or_symbolic(math.sqrt, np.sqrt),
}
"""Python's own would ask a symbol for its value."""
BUILTINS = {k: v for k, v in vars(builtins).items() if k not in ("print", "open")} | ON_NUMBERS


class Recorder:
    def __init__(self) -> None:
        self._tape = Tape()
        self._known: dict[int, Symbol | Shadow] = {}  # so that `is` means the same

    def record(self, call: Call) -> list[Operation]:
        self.stand_in(call)()
        self._known.clear()  # a cycle would keep the arrays alive
        return self._tape.operations

    def stand_in(self, value: Any) -> Any:
        if isinstance(value, CONSTANT | NUMPY_FUNCTION):
            return value
        if isinstance(value, np.ndarray):
            return self._known.setdefault(id(value), Symbol(self._tape, value))
        if isinstance(value, dict):
            return MappingProxyType({key: self.stand_in(item) for key, item in value.items()})
        if isinstance(value, list | tuple):
            return getattr(value, "_make", tuple)(map(self.stand_in, value))
        if isinstance(value, ModuleType):
            return Shadow(self, value) if value in (np, np.linalg, math) else Unknown()
        if _is_own(type(value)):
            return self._known.setdefault(id(value), Shadow(self, value))
        return partial(self._call, value) if callable(value) else Unknown()

    def _call(self, function: Any, /, *args: Any, **options: Any) -> Any:
        start = len(self._tape.operations)
        try:
            return self._copy(function)(*args, **options)
        except Exception:  # a real fault shows again when Python makes the call
            del self._tape.operations[start:]
        keywords = {name: _real(value) for name, value in options.items()}
        self._tape.call(partial(function, *map(_real, args), **keywords))
        return Unknown()

    def _copy(self, function: Any) -> Any:
        if isinstance(function, partial):
            keywords = self.stand_in(function.keywords)
            return partial(self.stand_in(function.func), *self.stand_in(function.args), **keywords)
        if function is run_together:  # the compiled code has threads of its own
            return lambda calls: in_turn(calls)()
        if function is np.setbufsize:
            return lambda size: None
        owner = getattr(function, "__self__", None)
        if isinstance(function, MethodType):
            return partial(self._copy(function.__func__), self.stand_in(owner))
        if isinstance(owner, np.ndarray):
            return getattr(self.stand_in(owner), function.__name__)
        if owner is math or isinstance(owner, np.ufunc):
            return ON_NUMBERS.get(function.__name__, function)
        if not _is_own(function):
            raise Unrecordable
        space = function.__globals__
        names = _global_names(function.__code__) & space.keys()
        known = {name: self.stand_in(space[name]) for name in names}
        cells = function.__closure__ or ()
        return FunctionType(
            function.__code__,
            known | {"__builtins__": BUILTINS},
            argdefs=self.stand_in(function.__defaults__),
            closure=tuple(CellType(self.stand_in(cell.cell_contents)) for cell in cells),
        )


class Shadow:
    """Stands in for an object or a module, whose attributes may be read but not replaced."""

    def __init__(self, recorder: Recorder, real: object) -> None:
        vars(self).update(_recorder=recorder, _real=real)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._real)

    def __getattr__(self, name: str) -> Any:
        return self._recorder.stand_in(getattr(self._real, name))

    def __setattr__(self, name: str, value: Any) -> None:
        if not isinstance(value, Symbol) or value.array is not getattr(self._real, name):
            raise Unrecordable  # but `self.array *= 2` replaces nothing

    def __bool__(self) -> bool:
        return bool(self._real)


class Unknown:
    """Stands in for what only a real call can tell. Any use of it fails."""

    def __bool__(self) -> bool:
        raise Unrecordable

    def __eq__(self, other: object) -> bool:
        raise Unrecordable


def _is_own(definition: Any) -> bool:
    return str(definition.__module__).startswith("nncli.")


def _real(value: Any) -> Any:
    if isinstance(value, Symbol) and not value.is_number:
        return value.array
    if type(value) is Shadow:
        return value._real
    if type(value) in (list, tuple):
        return [_real(each) for each in value]
    if isinstance(value, CONSTANT):
        return value
    raise Unrecordable


@cache
def _global_names(code: CodeType) -> set[str]:
    """It refuses code that assigns to a variable outside itself, since a copy would lose that."""
    names = set()
    for each in dis.get_instructions(code):
        is_outer = each.opname == "STORE_DEREF" and each.argval in code.co_freevars
        if is_outer or each.opname in ("STORE_GLOBAL", "IMPORT_NAME"):
            raise Unrecordable
        if each.opname == "LOAD_GLOBAL":
            names.add(each.argval)
        elif isinstance(each.argval, CodeType):
            names |= _global_names(each.argval)
    return names
