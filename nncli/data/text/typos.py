"""Finding the level that a misspelt name was meant to be.

Two names are one typo apart if they are equal once each has lost at most one character. That
covers a letter too many or too few, a wrong one, and two that changed places. No digit may be
lost, since Store 17 is no typo for Store 18. Names are compared by the sum of a hash of each pair
of characters, from which the loss of any one follows without a loop.
"""

from collections.abc import Sequence

import numpy as np

from nncli.base.arrays import Array
from nncli.data.text.tokens import SPACE, Tokenizer, mix, normalised

DIGITS = ord("0"), ord("9")
_SHORTEST = 5
"""Shorter names are often one letter apart by design."""


class Typos:
    def __init__(self, levels: Sequence[str], alphabet: str) -> None:
        self._tokenizer, self._unknown = Tokenizer(alphabet, subwords=False), len(levels)
        owners, hashes = self._variants(levels)
        is_long = np.array([len(level) >= _SHORTEST for level in levels], bool)[owners]
        pairs = np.unique(np.column_stack([hashes, owners])[is_long], axis=0)
        _, firsts, counts = np.unique(pairs[:, 0], return_index=True, return_counts=True)
        self.hashes, self.levels = pairs[firsts[counts == 1]].T
        """The variants that only one level has, rising, and the position of that level."""

    def __call__(self, cells: Sequence[str]) -> Array:
        """The position of the commonest level that is one typo away, or else len(levels)."""
        found = np.full(len(cells), self._unknown)
        if len(self.hashes):
            owners, hashes = self._variants(cells)
            at = self.hashes.searchsorted(hashes) % len(self.hashes)
            matches = self.hashes[at] == hashes
            np.minimum.at(found, owners[matches], self.levels[at[matches]])
        return found

    def _variants(self, cells: Sequence[str]) -> tuple[Array, Array]:
        """The cell and the hash of each whole name, and of each that lacks a character."""
        names = [normalised(cell).replace(" ", "") for cell in cells]
        padded = self._tokenizer.codes(f" {' '.join(names)}  ")
        before, codes, after = padded[:-2], padded[1:-1], padded[2:]
        owners = np.cumsum(before == SPACE) - 1
        pairs = mix(before, codes) * (codes != SPACE)
        wholes = np.zeros(max(1, len(names)), np.int64)
        np.add.at(wholes, owners, pairs)
        mended = (mix(before, after) - mix(codes, after)) * (after != SPACE)
        is_digit = (codes >= DIGITS[0]) & (codes <= DIGITS[1])
        is_kept = ~is_digit & (owners < len(names))  # a name's closing space gives the whole
        return owners[is_kept], (wholes[owners] - pairs + mended * (codes != SPACE))[is_kept]
