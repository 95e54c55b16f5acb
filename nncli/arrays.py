"""Array types, and the seeded streams that all randomness comes from."""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def stream(seed: int, *purpose: str | int) -> np.random.Generator:
    """An independent generator per purpose, so that no draw shifts another's."""
    key = [zlib.crc32(part.encode()) if isinstance(part, str) else part for part in purpose]
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
