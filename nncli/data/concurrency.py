"""Using further cores on large data. NumPy and polars release the interpreter while they work."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from nncli.base import machine

T = TypeVar("T")
R = TypeVar("R")

_MOST_THREADS = 4
_FEWEST_PIECES, _MOST_WAITING = 16, 64


def in_parallel(work: Callable[[T], R], pieces: Iterable[T]) -> Iterator[R]:
    pieces = list(pieces)
    if len(pieces) < _FEWEST_PIECES or (threads := min(_MOST_THREADS, machine.threads())) < 2:
        yield from map(work, pieces)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        for start in range(0, len(pieces), _MOST_WAITING):  # so that memory stays flat
            yield from pool.map(work, pieces[start : start + _MOST_WAITING])
    finally:
        pool.shutdown(cancel_futures=True)


def one_ahead(items: Iterator[T]) -> Iterator[T]:
    """`items`, with the next one being made while the caller uses this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
