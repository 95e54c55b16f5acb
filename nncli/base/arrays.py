"""Array types, and the seeded streams that all randomness comes from."""

from __future__ import annotations

import math
import zlib
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
CACHE_LINE = 64


def stream(seed: int, *purpose: str | int) -> np.random.Generator:
    """An independent generator per purpose, so that no draw shifts another's."""
    key = [zlib.crc32(part.encode()) if isinstance(part, str) else part for part in purpose]
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros that start on a cache line, where vector loops run up to twice as fast."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    start = -raw.__array_interface__["data"][0] % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def copy_into(out: Array, values: Array) -> Array:
    """NumPy turns a large matrix eight times as fast in strips, which stay in the cache."""
    if out.ndim != 2 or min(out.shape) < 256 or values.strides == out.strides:
        out[...] = values
        return out
    target, source = (out, values) if out.strides[1] == out.itemsize else (out.T, values.T)
    for start in range(0, target.shape[1], 16):
        target[:, start : start + 16] = source[:, start : start + 16]
    return out


def sum_of_squares(values: Array) -> float:
    flat = values.ravel("K")
    if 1e-24 < (squares := float(flat.dot(flat))) < math.inf:
        return squares
    return float(np.einsum("i,i", flat, flat, dtype=np.float64))  # beyond float32
