"""Class weights, as weights of rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nncli.base.arrays import Array
from nncli.config.sections import Training
from nncli.data.dataset import Dataset
from nncli.data.rows import Block, Rows


def with_class_weights(rows: Rows, settings: Training, dataset: Dataset) -> Rows:
    """The weights are scaled to a mean of 1 over the training rows."""
    if not settings.class_weights:
        return rows
    shares = dataset.target_mean
    if isinstance(settings.class_weights, dict):
        weights = np.array([settings.class_weights.get(c, 1.0) for c in dataset.encoding.classes])
    else:
        weights = np.divide(1, shares, out=np.zeros(len(shares)), where=shares > 0)
    return _WeightedRows(rows, (weights / (weights @ shares)).astype(settings.dtype))


@dataclass(frozen=True)
class _WeightedRows:
    rows: Rows
    by_class: Array

    def __len__(self) -> int:
        return len(self.rows)

    def blocks(self, multiple: int = 1, rng: np.random.Generator | None = None) -> Iterator[Block]:
        return map(self._weighted, self.rows.blocks(multiple, rng))

    def sample(self, count: int, rng: np.random.Generator) -> Block:
        return self._weighted(self.rows.sample(count, rng))

    def _weighted(self, block: Block) -> Block:
        weight = self.by_class[block.y]
        return block._replace(weight=weight if block.weight is None else weight * block.weight)
