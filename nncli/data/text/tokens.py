"""From text to hashed tokens: words, pairs of words, and runs of 3 to 5 characters of a word.

Stored models depend on every detail here, and `model/onnx/tokens.py` repeats the arithmetic, which
therefore stays within int64.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np

from nncli.base.arrays import Array

LONGEST_CELL = 5000
"""The characters of a cell that are read."""
BUCKETS = 1 << 20
LONGEST_FORM = 3
SPACE, UNKNOWN = 0, -1
FACTORS, MASK, SHIFT = (1_103_515_245, 747_796_405), (1 << 31) - 1, 16
_CHUNK_CHARACTERS = 1 << 16

_IGNORED = re.compile(
    "[\xad\u0300-\u036f\u0591-\u05bd\u0640\u064b-\u065f\u200b-\u200f\ufe00-\ufe0f]"
)
"""Accents, vowel points and invisible marks, which people type or leave out at will."""
_UNSPACED = ((0x0E00, 0x109F), (0x1780, 0x17FF), (0x2E80, 0x9FFF), (0x20000, 0x3FFFF))
"""Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese put no spaces between words."""


def normal_form(character: str) -> str:
    """What is left of a character without its case, accents and width."""
    if character.isspace() or character == "\0":
        return " "
    plain = unicodedata.normalize("NFKD", character).casefold().upper().casefold()
    return _IGNORED.sub("", plain)[:LONGEST_FORM]


class _Forms(dict[int, str]):
    def __missing__(self, point: int) -> str:
        return self.setdefault(point, normal_form(chr(point)))


_FORMS = _Forms()


def normalised(cell: str) -> str:
    return cell.translate(_FORMS)


def character_code(character: str) -> int:
    """Negative for one that counts as a word by itself, such as 猫, ! or an emoji."""
    point, is_letter = ord(character), unicodedata.category(character)[0] in "LMN"
    joins = is_letter and not any(first <= point <= last for first, last in _UNSPACED)
    return point if joins else -point - 2


class Tokenizer:
    def __init__(self, alphabet: str, subwords: bool) -> None:
        """All characters outside the `alphabet` are alike."""
        points = list(map(ord, alphabet))
        self._codes = np.full(max([ord(" "), *points]) + 2, UNKNOWN, np.int64)
        self._codes[points] = list(map(character_code, alphabet))
        self._codes[ord(" ")] = SPACE
        self._subwords = subwords

    def __call__(self, texts: Sequence[str]) -> Iterator[tuple[int, Array, Array]]:
        """For a few normalised texts at a time: their number, and each token's text and bucket.

        Tokens are in order of both, and count once in a text.
        """
        lengths = np.fromiter(map(len, texts), np.int64, len(texts)) + 1
        chunks = np.cumsum(lengths) // _CHUNK_CHARACTERS
        start = 0
        for count in np.unique(chunks, return_counts=True)[1].tolist():
            part = slice(start, start := start + count)
            codes = self.codes(f" {' '.join(texts[part])}    ")
            offsets = np.repeat(np.arange(count) * BUCKETS, lengths[part])
            keys = np.sort(self._keys(codes, offsets))
            keys = keys[np.diff(keys, prepend=-1) > 0]
            yield count, keys // BUCKETS, keys & (BUCKETS - 1)

    def codes(self, text: str) -> Array:
        return self._codes.take(np.frombuffer(text.encode("utf-32-le"), "<u4"), mode="clip")

    def _keys(self, padded: Array, offsets: Array) -> Array:
        """Each token's bucket plus its text's offset. `padded` has 1 space before and 3 after."""
        before, codes, *after = (padded[at : at + len(offsets)] for at in range(5))
        is_alone, is_filled = codes < 0, codes != SPACE
        # A word's hash is the sum over its pairs of characters, which needs no loop over words.
        pairs = mix(np.maximum(before, 0) * ~is_alone, codes) * is_filled
        ends = np.flatnonzero(is_filled & (is_alone | (after[0] <= 0)))
        words, owners = np.diff(np.cumsum(pairs)[ends], prepend=0) & MASK, offsets[ends]
        tokens = [(owners, words, slice(None))]
        tokens.append((owners[1:], mix(words[:-1], words[1:]), owners[1:] == owners[:-1]))
        if self._subwords:
            runs = mix(before, codes)
            for following in after:
                tokens.append((offsets, runs := mix(runs, following), is_filled))
                is_filled = is_filled & (following != SPACE)
        return np.concatenate(
            [(at + (hashes & (BUCKETS - 1)))[kept] for at, hashes, kept in tokens]
        )


def mix(first: Array, second: Array) -> Array:
    """A hash of two numbers below 2³¹: the middle bits of a square."""
    both = (first * FACTORS[0] + second * FACTORS[1]) & MASK
    return np.asarray((both * both >> SHIFT) & MASK)
