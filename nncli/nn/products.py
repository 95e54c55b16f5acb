"""Matrix products, cut into a part for each thread that they can keep busy."""

from functools import partial
from itertools import combinations

import numpy as np

from nncli.base import machine
from nncli.base.arrays import Array
from nncli.base.threads import Call, cut, in_turn, run_together

SMALL_PRODUCT = 16_384
WORTH_A_THREAD = 4_000_000
"""The fewest multiply-adds that repay waking another thread, and sending it the numbers."""

Product = tuple[Array, Array, Array]
"""The left and the right matrix, and the one that their product is written to."""


def bind_products(*products: Product) -> Call:
    """One call for products that do not depend on each other."""
    threads = _threads(sum(out.size * len(right) for _, right, out in products))
    if threads == 1:
        return in_turn(_bind(*product) for product in products)
    count = threads // len(products) if threads % len(products) == 0 else threads
    return partial(run_together, [part for each in products for part in _parts(*each, count)])


def bind_gram(x: Array, out: Array) -> Call:
    """A call that writes x·xᵀ. That is symmetric, so only half of it is computed."""
    if (threads := _threads(out.size * x.shape[1] // 2)) == 1:
        return partial(np.matmul, x, x.T, out)

    def block(rows: slice, columns: slice) -> None:
        np.matmul(x[rows], x[columns].T, out[rows, columns])
        if rows != columns:
            out[columns, rows] = out[rows, columns].T

    parts = cut(len(x), threads)
    pairs = [*combinations(parts, 2), *zip(parts, parts, strict=True)]
    return partial(run_together, [partial(block, *pair) for pair in pairs])


def _threads(multiply_adds: int) -> int:
    return max(1, min(machine.current_threads(), multiply_adds // WORTH_A_THREAD))


def _parts(left: Array, right: Array, out: Array, count: int) -> list[Call]:
    """Each part reads all of one matrix, so it is the larger one that is cut."""
    rows, columns = out.shape
    if rows >= columns:
        return [_bind(left[part], right, out[part]) for part in cut(rows, count)]
    return [_bind(left, right[:, part], out[:, part]) for part in cut(columns, count)]


def _bind(left: Array, right: Array, out: Array) -> Call:
    # `dot` starts faster, but clears `out` first and copies a factor that is part of a matrix.
    # It also knows an outer product when it sees one.
    is_small = out.size <= SMALL_PRODUCT and left.flags.forc and right.flags.forc
    if out.flags.c_contiguous and (is_small or len(right) == 1):
        return partial(left.dot, right, out)
    return partial(np.matmul, left, right, out)
