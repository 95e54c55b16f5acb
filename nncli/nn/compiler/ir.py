"""Writing a function in LLVM's language by running Python: `a + b` writes an addition."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

WORD = 8
"""The bytes of an address, and of each entry in a table of arguments."""


class Type(NamedTuple):
    element: str
    lanes: int = 0
    """How many elements a vector has; 0 if it is none."""

    def __str__(self) -> str:
        return f"<{self.lanes} x {self.element}>" if self.lanes else self.element

    @property
    def is_float(self) -> bool:
        return self.element in ("float", "double")

    def of(self, element: str) -> Type:
        return Type(element, self.lanes)


INT, POINTER, VOID = Type("i64"), Type("ptr"), Type("void")


class Value:
    def __init__(self, code: Code, type: Type, name: str) -> None:
        self.code, self.type, self.name = code, type, name

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def like(self, other: Value | float) -> Value:
        return self.code.constant(other, self.type)

    def apply(self, instruction: str, other: Value | float) -> Value:
        prefix = "f" if self.type.is_float else ""
        return self.code.add(self.type, f"{prefix}{instruction} {self}, {self.like(other).name}")

    def compare(self, for_floats: str, for_integers: str, other: Value | float) -> Value:
        test = f"fcmp {for_floats}" if self.type.is_float else f"icmp {for_integers}"
        return self.code.add(self.type.of("i1"), f"{test} {self}, {self.like(other).name}")

    def __add__(self, other: Value | float) -> Value:
        if self.type == POINTER:  # in bytes
            return self.code.add(POINTER, f"getelementptr i8, {self}, {self.code.constant(other)}")
        return self.apply("add", other)

    def __sub__(self, other: Value | float) -> Value:
        return self.apply("sub", other)

    def __mul__(self, other: Value | float) -> Value:
        return self.apply("mul", other)

    def __truediv__(self, other: Value | float) -> Value:
        return self.apply("div", other)

    def __lt__(self, other: Value | float) -> Value:
        return self.compare("olt", "slt", other)

    def __gt__(self, other: Value | float) -> Value:
        return self.compare("ogt", "sgt", other)

    def equals(self, other: Value | float) -> Value:
        return self.compare("oeq", "eq", other)

    def choose(self, yes: Value | float, no: Value) -> Value:
        return self.code.add(no.type, f"select {self}, {no.like(yes)}, {no}")

    def at_most(self, limit: Value | float) -> Value:
        """A NaN stays one, here and in `at_least`."""
        return (self > limit).choose(limit, self)

    def at_least(self, limit: Value | float) -> Value:
        return (self < limit).choose(limit, self)

    def cast(self, instruction: str, element: str) -> Value:
        type = self.type.of(element)
        return self.code.add(type, f"{instruction} {self} to {type}")

    def intrinsic(self, name: str, *others: Value | float) -> Value:
        return self.code.call(self.type, f"@llvm.{name}", self, *map(self.like, others))

    def shuffle(self, other: Value, picks: Sequence[int]) -> Value:
        """The picks count through its own lanes, and on through those of `other`."""
        order = f"<{len(picks)} x i32> <{', '.join(f'i32 {pick}' for pick in picks)}>"
        type = Type(self.type.element, len(picks))
        return self.code.add(type, f"shufflevector {self}, {other}, {order}")

    def spread(self, lanes: int) -> Value:
        """A vector with this number in every lane."""
        single = Type(self.type.element, 1)
        vector = self.code.add(single, f"insertelement {single} poison, {self}, i32 0")
        return vector.shuffle(vector, [0] * lanes)

    def load(self, type: Type = INT, mask: Value | None = None) -> Value:
        """From this address, or from this vector of addresses. Lanes outside the mask are 0."""
        if mask is None:
            return self.code.add(type, f"load {type}, {self}, align 1")
        name = "gather" if self.type.lanes else "load"
        return self.code.call(type, f"@llvm.masked.{name}", self, mask, self.code.constant(0, type))

    def prefetch(self) -> None:
        """Start to bring this address into the cache. It need not be a valid one."""
        self.code.add(VOID, f"call void @llvm.prefetch({self}, i32 0, i32 2, i32 1)")

    def store(self, value: Value, mask: Value | None = None) -> None:
        if mask is None:
            self.code.add(VOID, f"store {value}, {self}, align 1")
        else:
            name = "scatter" if self.type.lanes else "store"
            self.code.call(VOID, f"@llvm.masked.{name}", value, self, mask)


class Variable:
    def __init__(self, first: Value) -> None:
        self._type, self._place = first.type, first.code.reserve(first.type)
        self.set(first)

    def get(self) -> Value:
        return self._place.load(self._type)

    def set(self, value: Value) -> None:
        self._place.store(value)


class Code:
    """A function of two addresses: a table of its arguments, and its thread's spare memory.

    The body of a Python `for` over `range` runs once, and writes the body of a native loop.
    """

    def __init__(self) -> None:
        self._entry: list[str] = []
        self._lines: list[str] = []
        self._arguments = 0
        self.table, self.spare = Value(self, POINTER, "%table"), Value(self, POINTER, "%spare")

    def __str__(self) -> str:
        # Probing the stack would call a function of Windows, and a kernel is linked to nothing.
        head = 'define void @kernel(ptr %table, ptr %spare) nounwind "no-stack-arg-probe" {'
        return "\n".join([head, *self._entry, *self._lines, "ret void", "}"])

    def argument(self, type: Type = INT) -> Value:
        """The next entry of the table."""
        self._arguments += 1
        return (self.table + WORD * (self._arguments - 1)).load(type)

    def add(self, type: Type, instruction: str) -> Value:
        name = f"%v{len(self._lines)}"
        self._lines.append(instruction if type == VOID else f"{name} = {instruction}")
        return Value(self, type, name)

    def call(self, type: Type, function: str, *arguments: Value) -> Value:
        return self.add(type, f"call {type} {function}({', '.join(map(str, arguments))})")

    def constant(self, number: Value | float, type: Type = INT) -> Value:
        if isinstance(number, Value):
            return number
        if type.element == "float":
            (number,) = struct.unpack("f", struct.pack("f", number))
        text = f"0x{struct.pack('>d', number).hex()}" if type.is_float else str(number)
        return Value(self, type, f"splat ({type.element} {text})" if type.lanes else text)

    def reserve(self, type: Type) -> Value:
        self._entry.append(f"%p{len(self._entry)} = alloca {type}")
        return Value(self, POINTER, f"%p{len(self._entry) - 1}")

    def lane_numbers(self, lanes: int, element: str) -> Value:
        numbers = ", ".join(f"{element} {lane}" for lane in range(lanes))
        return Value(self, Type(element, lanes), f"<{numbers}>")

    def first_lanes(self, count: Value, lanes: int) -> Value:
        """The mask of that many lanes."""
        return self.lane_numbers(lanes, "i32") < count.cast("trunc", "i32").spread(lanes)

    @contextmanager
    def when(self, condition: Value, then_go_to: str | None = None) -> Iterator[None]:
        yes, after = f"yes{len(self._lines)}", f"after{len(self._lines)}"
        self._lines += [f"br {condition}, label %{yes}, label %{after}", f"{yes}:"]
        yield
        self._lines += [f"br label %{then_go_to or after}", f"{after}:"]

    def go_to(self, label: str) -> None:
        self._lines.append(f"br label %{label}")

    def label(self, name: str | None = None) -> str:
        name = name or f"label{len(self._lines)}"
        self._lines += [f"br label %{name}", f"{name}:"]
        return name

    def range(self, stop: Value | int, step: Value | int = 1) -> Iterator[Value]:
        """It runs at least once."""
        counter, start = Variable(self.constant(0)), self.label()
        yield (index := counter.get())
        counter.set(following := index + step)
        with self.when(following < stop, then_go_to=start):
            pass

    def vectors(self, count: Value, lanes: int) -> Iterator[tuple[Value, Value | None]]:
        """The starts of the whole vectors, and then that of the rest with its mask."""
        whole = count.apply("and", -lanes)
        with self.when(whole > 0):
            yield from ((index, None) for index in self.range(whole, lanes))
        if lanes > 1:
            with self.when(whole < count):
                yield whole, self.first_lanes(count - whole, lanes)
