"""NumPy's elementwise functions on vectors, by their names in NumPy. True is 1.0."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from nncli.nn.compiler.ir import Value

LN2_HIGH, LN2_LOW = 0.693359375, -2.1219444005469058e-4
"""log(2) in two parts. The first is short, so that its multiples are exact."""


class Format(NamedTuple):
    integer: str
    fraction_bits: int
    bias: int
    exp_terms: int
    """As many terms of the series reach the last bit."""
    log_terms: int


FORMATS = {"float": Format("i32", 23, 127, 7, 5), "double": Format("i64", 52, 1023, 13, 11)}


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total.intrinsic("fmuladd", x, coefficient)
    return total


def _exponential(x: Value, less: float) -> Value:
    """exp(x) − less, from x = n·log(2) + r. What would be denormal is 0."""
    form = FORMATS[x.type.element]
    x = x.at_least(-form.bias * math.log(2)).at_most((form.bias + 1) * math.log(2))
    rounder = 1.5 * 2**form.fraction_bits + form.bias  # adding it leaves n + bias in the last bits
    shifted = x.intrinsic("fmuladd", 1 / math.log(2), rounder)
    n = shifted - rounder
    r = n.intrinsic("fmuladd", -LN2_LOW, n.intrinsic("fmuladd", -LN2_HIGH, x))
    bits = shifted.cast("bitcast", form.integer).apply("shl", form.fraction_bits)
    power = bits.cast("bitcast", x.type.element)
    series: Value = r * _polynomial(r, [1 / math.factorial(k + 1) for k in range(form.exp_terms)])
    if not less:
        return (series + 1) * power
    return power.equals(math.inf).choose(power, series.intrinsic("fmuladd", power, power - less))


def _log(x: Value) -> Value:
    """From x = 2ⁿ·m with m near 1, where log(m) = 2·artanh((m − 1)/(m + 1))."""
    form, element = FORMATS[x.type.element], x.type.element
    bits, low = (each.cast("bitcast", form.integer) for each in (x, x.like(math.sqrt(0.5))))
    n = (bits - low).apply("ashr", form.fraction_bits)
    m = (bits - n.apply("shl", form.fraction_bits)).cast("bitcast", element)
    s = (m - 1) / (m + 1)
    series = s * _polynomial(s * s, [2 / (2 * k + 1) for k in range(form.log_terms)])
    result = n.cast("sitofp", element).intrinsic("fmuladd", math.log(2), series)
    beyond = x.equals(0).choose(-math.inf, x.like(math.nan))
    return (x > 0).choose(x.equals(math.inf).choose(x, result), beyond)


def _log1p(x: Value) -> Value:
    """The second term makes up for what the sum has rounded away."""
    total = x + 1
    lost = (x - (total - 1)) / total
    return _log(total) + lost.equals(lost).choose(lost, x.like(0))


def _tanh(x: Value) -> Value:
    grown = _exponential(x.at_most(20) * 2, less=1)
    return grown / (grown + 2)


def _test(name: str) -> Callable[[Value, Value], Value]:
    return lambda a, b: a.compare(name, "", b).choose(1, a.like(0))


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "positive": lambda x: x,
    "negative": lambda x: x * -1,
    "add": Value.__add__,
    "subtract": Value.__sub__,
    "multiply": Value.__mul__,
    "divide": Value.__truediv__,
    "reciprocal": lambda x: x.like(1) / x,
    "square": lambda x: x * x,
    "sqrt": lambda x: x.intrinsic("sqrt"),
    "absolute": lambda x: x.intrinsic("fabs"),
    "sign": lambda x: (x > 0).choose(1, (x < 0).choose(-1, x)),
    "maximum": lambda a, b: b.equals(b).choose(a.at_least(b), b),
    "minimum": lambda a, b: b.equals(b).choose(a.at_most(b), b),
    "clip": lambda x, low, high: x.at_least(low).at_most(high),
    "exp": lambda x: _exponential(x, less=0),
    "expm1": lambda x: _exponential(x, less=1),
    "log": _log,
    "log1p": _log1p,
    "tanh": _tanh,
    "greater": _test("ogt"),
    "greater_equal": _test("oge"),
    "less": _test("olt"),
    "less_equal": _test("ole"),
    "equal": _test("oeq"),
    "not_equal": _test("une"),
}
