"""What a model keeps of a column of text, and how that turns cells into numbers.

1. Take the cell's distinct tokens (`tokens.py`) whose bucket is in `buckets`.
2. Its fold is the sum of their positions there, modulo `folds`.
3. Add up their rows of `table`, and divide by the root of the sum of their squared `idf`.
4. Keep the first `components` sums, and of the others the `scores` that belong to the fold.
5. Append log(1 + the number of tokens) · `length_factor`, and subtract the fold's `centers`.

A fold's scores were fitted on the other folds' texts. So no text, in training or later, ever gets
a score that saw its own target, and the network learns how far to trust one for a new text.
Where rows come in groups, whose texts and targets are alike, a training row's fold is its group's.
"""

import base64
from collections.abc import Sequence
from typing import Annotated, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike
from pydantic import Field, model_validator

from nncli.base.arrays import Array
from nncli.base.options import Count, Options
from nncli.data.text.bags import Bags, row_scales
from nncli.data.text.tokens import BUCKETS, Tokenizer, normalised

Size = Annotated[int, Field(ge=0)]


class TextArrays(NamedTuple):
    buckets: Array
    """(tokens,), rising."""
    idf: Array
    table: Array
    """(tokens, components + folds · scores)"""
    centers: Array
    """(folds, width)"""


_STORED_AS = ("<i4", "<f2", "<f2", "<f4")


class TextEncoding(Options):
    """Without components, the column's text said nothing in training and gives no numbers."""

    alphabet: str = ""
    subwords: bool = False
    components: Size = 0
    scores: Size = 0
    folds: Count = 1
    length_factor: float = 1.0
    packed: tuple[str, str, str, str] = Field(default=("", "", "", ""), repr=False)
    """The `arrays` in Base64, so that they go wherever an encoding does."""

    @property
    def width(self) -> int:
        return self.components and self.components + self.scores + 1

    def arrays(self) -> TextArrays:
        buckets, idf, table, centers = map(_unpacked, self.packed, _STORED_AS)
        return TextArrays(
            buckets,
            idf.astype(np.float32),
            table.astype(np.float32).reshape(len(idf), self.components + self.folds * self.scores),
            centers.reshape(self.folds, self.width),
        )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        buckets, idf, *_ = arrays = self.arrays()
        fits = len(buckets) == len(idf) and np.all((buckets >= 0) & (buckets < BUCKETS))
        if not (fits and all(np.isfinite(array).all() for array in arrays)):
            raise ValueError("its tokens and their weights disagree")
        return self


def packed(arrays: TextArrays) -> tuple[str, ...]:
    pairs = zip(arrays, _STORED_AS, strict=True)
    return tuple(base64.b64encode(array.astype(kind).tobytes()).decode() for array, kind in pairs)


def _unpacked(text: str, dtype: DTypeLike) -> Array:
    return np.frombuffer(base64.b64decode(text), dtype)


def bucket_positions(buckets: Array) -> Array:
    """For `Bags.renumbered`."""
    positions = np.full(BUCKETS, -1, np.int32)
    positions[buckets] = np.arange(len(buckets))
    return positions


def folds_of(bags: Bags, folds: int) -> Array:
    """Texts with the same known tokens share a fold."""
    tokens = np.arange(bags.columns.max(initial=0) + 1)[:, None]
    return bags.times(tokens)[:, 0] % folds


class TextEncoder:
    def __init__(self, text: TextEncoding) -> None:
        self._text, self._arrays = text, text.arrays()
        self._tokenizer = Tokenizer(text.alphabet, text.subwords)
        self._positions = bucket_positions(self._arrays.buckets)
        # One table after another for the folds, so that a row adds up no other fold's scores.
        shared, scores = np.hsplit(self._arrays.table, [text.components])
        self._shared, self._scores = shared.copy(), np.vstack(np.hsplit(scores, text.folds))

    def __call__(self, cells: Sequence[str], groups: Array | None = None) -> Array:
        """(cells, width). `groups` are as in `Records.text_groups`."""
        bags = Bags.of(self._tokenizer(list(map(normalised, cells)))).renumbered(self._positions)
        (_, idf, _, centers), folds = self._arrays, folds_of(bags, self._text.folds)
        if groups is not None:
            folds = np.where(groups < 0, folds, groups % self._text.folds)
        in_fold = bags.columns + np.repeat((folds * len(idf)).astype(np.int32), bags.sizes)
        sums = [bags.times(self._shared), bags._replace(columns=in_fold).times(self._scores)]
        lengths = np.log1p(bags.sizes, dtype=np.float32) * self._text.length_factor
        vectors = np.column_stack([np.hstack(sums) * row_scales(bags, idf), lengths])
        return np.asarray(vectors - centers[folds])
