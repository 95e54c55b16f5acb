"""Class weights, as weights of rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from nncli.base.arrays import Array
from nncli.config.sections import Training
from nncli.data.dataset import Dataset
from nncli.data.rows import Block


def class_weights(settings: Training, dataset: Dataset) -> Array | None:
    """A weight per class, scaled to a mean of 1 over the training rows."""
    if not settings.class_weights:
        return None
    shares = dataset.target_mean
    if isinstance(settings.class_weights, dict):
        weights = np.array([settings.class_weights.get(c, 1.0) for c in dataset.encoding.classes])
    else:
        weights = np.divide(1, shares, out=np.zeros(len(shares)), where=shares > 0)
    scaled: Array = (weights / (weights @ shares)).astype(settings.dtype)
    return scaled


def weighted(blocks: Iterable[Block], by_class: Array | None) -> Iterator[Block]:
    for block in blocks:
        if by_class is None:
            yield block
        else:
            weight = by_class[block.y]
            yield block._replace(weight=weight if block.weight is None else weight * block.weight)
