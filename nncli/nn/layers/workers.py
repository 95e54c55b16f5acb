"""Work on images, cut into blocks that fit the cache and shared among threads.

A layer plans each block once, as a list of NumPy calls on fixed views. Those calls release the
interpreter's lock, so copies, norms and pooling run on every core, as the products do.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import DTypeLike

from nncli.base import machine
from nncli.base.arrays import Array, aligned_zeros
from nncli.base.threads import Call, cut, in_turn, run_together

Block = TypeVar("Block")

BLOCK = 800_000
"""The most floats in a block, so that its passes find it in the cache."""
WORTH_A_THREAD = 100_000
"""The fewest floats that repay waking another thread."""
BUFFER = 1024
"""NumPy copies any shorter run of a strided array to a buffer first, which is five times slower."""


class Scratch:
    """One thread's spare arrays. The next block that asks for the same name overwrites one."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype = dtype
        self._arrays: dict[str, Array] = {}

    def __call__(self, name: str, *shape: int) -> Array:
        size = math.prod(shape)
        if name not in self._arrays or len(self._arrays[name]) < size:
            self._arrays[name] = aligned_zeros((2 * size,), self._dtype)  # untouched pages are free
        return self._arrays[name][:size].reshape(shape)


Plan = Callable[[Block, Scratch], Iterable[Call]]
"""From a block, and the spare arrays of its thread, to the calls that do its work."""


class Workers:
    """A share for each thread that may be used at present. What a share sums never varies."""

    def __init__(self, dtype: DTypeLike) -> None:
        self.scratches = [Scratch(dtype) for _ in range(machine.current_threads())]

    def block_count(self, floats: int) -> int:
        """Each busy thread gets as many."""
        threads = max(1, min(len(self.scratches), floats // WORTH_A_THREAD))
        return threads * -(-floats // (threads * BLOCK))

    def blocks(self, array: Array) -> list[slice]:
        """Slices of its first axis."""
        return cut(len(array), self.block_count(array.size))

    def ones(self, count: int) -> Array:
        """As a product with these, a sum is twice as fast."""
        ones = self.scratches[0]("ones", count)
        ones.fill(1)
        return ones

    def share(self, blocks: Sequence[Block], plan: Plan[Block]) -> Call:
        """One call that does what `plan` lists for every block."""
        count = min(len(blocks), len(self.scratches))
        shares = [
            in_turn(call for block in blocks[index::count] for call in plan(block, scratch))
            for index, scratch in enumerate(self.scratches[:count])
        ]

        def run() -> None:
            with np.errstate():  # it restores the buffer's size
                np.setbufsize(BUFFER)
                run_together(shares)

        return run
