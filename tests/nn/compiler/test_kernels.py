"""Compiled calls against NumPy's own, on arrays of every size and layout."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from nncli.nn.compiler import Compiler, Recorder, loops, products
from nncli.nn.compiler.maths import FUNCTIONS

__name__ = "nncli.test"  # only nncli's own functions are recorded


def run_natively(call, threads=1):
    assert not any(map(callable, Recorder().record(call)))
    Compiler(threads).compile(call)()


def array(rng, shape, dtype, is_turned=False):
    """A view with NaN all around it, so that a stray read or write shows."""
    shape = shape[::-1] if is_turned else shape
    view = np.full([n + 2 for n in shape], np.nan, dtype)[(slice(1, -1),) * len(shape)]
    view[...] = rng.normal(size=shape)
    return view.T if is_turned else view


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", sorted(FUNCTIONS.keys() - {"clip"}))
def test_a_function_is_right_to_the_last_bits(name, dtype):
    ufunc, sizes = getattr(np, name), np.geomspace(1e-30, 1e30, 999)
    odd = [0, 1, -1, np.inf, -np.inf, np.nan]
    x = np.array([*odd, *sizes, *-sizes, *np.linspace(-100, 88, 2001)], dtype)
    inputs = (x, np.random.default_rng(0).permutation(x))[: ufunc.nin]
    found = np.empty_like(x)
    run_natively(lambda: ufunc(*inputs, out=found))
    with np.errstate(all="ignore"):
        expected = ufunc(*(each.astype(float) for each in inputs)).astype(dtype)
    limits = np.finfo(dtype)
    np.testing.assert_allclose(found, expected, rtol=4 * limits.eps, atol=limits.tiny)


SIZES = st.integers(1, 40) | st.sampled_from([64, 97, 300, 600])


@pytest.mark.parametrize(("dtype", "vector"), [("f", 64), ("d", 64), ("f", 128)])
@settings(max_examples=40)
@example((7, 601, 33), (True, True, False), 2)
@example((33, 512, 7), (False, False, True), 3)
@given(st.tuples(SIZES, SIZES, SIZES), st.tuples(*[st.booleans()] * 3), st.integers(1, 3))
def test_a_product_of_any_size_and_layout(dtype, vector, sizes, turned, threads):
    (m, k, n), rng = sizes, np.random.default_rng(0)
    shapes = (m, k), (k, n), (m, n)
    a, b, out = (array(rng, s, dtype, t) for s, t in zip(shapes, turned, strict=True))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(products, "vector_bytes", lambda: vector)  # 128 is for AVX-512
        run_natively(lambda: np.matmul(a, b, out), threads)
    np.testing.assert_allclose(out, a.astype(float) @ b, atol=2000 * np.finfo(dtype).eps)
    assert np.isnan(out.base).sum() == out.base.size - out.size


@pytest.mark.parametrize("side", [5, 32, 33, 250])
def test_a_symmetric_product(side):
    x, out = array(np.random.default_rng(0), (side, 70), float), np.zeros((side, side))
    run_natively(lambda: np.matmul(x, x.T, out))
    np.testing.assert_allclose(out, x @ x.T, atol=1e-12)


STATEMENTS = [
    lambda a, b, row: np.add(a, b, a),
    lambda a, b, row: np.multiply(a, row, b),
    lambda a, b, row: np.subtract(b, a[:, :1], b),
    lambda a, b, row: np.copyto(a, b[::-1]),
    lambda a, b, row: np.add(a[1:], a[:-1], a[1:]),
    lambda a, b, row: np.add(a, a[0], a),
    lambda a, b, row: np.add.reduce(a, 0, None, row),
    lambda a, b, row: np.vecdot(a, a, b[:, 0]),
    lambda a, b, row: np.divide(b, abs(a).max() + 1, b),
    lambda a, b, row: np.multiply(a, b > row, a),
    lambda a, b, row: np.sin(b, a),
    lambda a, b, row: row.fill(a[0, 0]),
    lambda a, b, row: np.tanh(row, row),
]


@settings(max_examples=60)
@given(st.lists(st.sampled_from(STATEMENTS), max_size=7), st.integers(1, 5), st.integers(1, 35))
def test_fusing_keeps_the_meaning_of_any_sequence(statements, rows, columns):
    def outcome(run):
        rng = np.random.default_rng(0)
        arrays = [array(rng, (rows, columns), float) for _ in "ab"] + [rng.normal(size=columns)]
        run(lambda: [statement(*arrays) for statement in statements])
        return np.vstack(arrays)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loops, "WORTH_A_THREAD", 1)
        found = outcome(lambda call: Compiler(2).compile(call)())
    np.testing.assert_allclose(found, outcome(lambda call: call()), rtol=1e-9, atol=1e-12)


def changing_calls(x):
    """Each adds something else to x every time, in a way that a recording cannot hold."""
    count, counts, box, rng = 0, [0], {"value": np.zeros(3)}, np.random.default_rng(0)

    def by_variable():
        nonlocal count
        count += 1
        np.add(x, count, x)

    def by_item():
        counts[0] += 1
        np.add(x, counts[0], x)

    def by_new_array():
        box["value"] = box["value"] + 1
        np.add(x, box["value"], x)

    return {
        "variable": by_variable,
        "item": by_item,
        "new array": by_new_array,
        "random": lambda: np.add(x, rng.random(), x),
        "global random": lambda: np.add(x, np.random.random(), x),  # noqa: NPY002
        "branch": lambda: np.add(x, 1 if x.max() > 1 else 2, x),
        "index": lambda: np.add(x, x[[0, 0, 1]] + 1, x),
    }


@pytest.mark.parametrize("name", changing_calls(None))
def test_nothing_that_changes_is_frozen(name):
    def outcome(prepare):
        np.random.seed(0)  # noqa: NPY002
        change = changing_calls(x := np.zeros(3))[name]
        call = prepare(lambda: (change(), np.multiply(x, 2, x)))
        for _ in range(3):
            call()
        return x

    np.testing.assert_array_equal(outcome(Compiler().compile), outcome(lambda call: call))
