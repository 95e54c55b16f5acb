"""An easy task, on which to rehearse a network that comes without data."""

from collections.abc import Iterator

import numpy as np

from nncli.base.arrays import Array, stream
from nncli.data.rows import Block, Task
from nncli.nn.objective import Objective

MOST_ROWS, FEWEST_ROWS, FLOATS, FACTORS = 2048, 64, 2_000_000, 8


class MadeUpRows:
    """Inputs of about a standard normal size. They and the targets follow a few hidden factors."""

    def __init__(self, columns: int, objective: Objective, seed: int) -> None:
        rng, units = stream(seed, "made-up"), objective.units
        rows = max(FEWEST_ROWS, min(MOST_ROWS, FLOATS // max(columns, units)))
        factors = rng.standard_normal((rows, min(FACTORS, columns)), np.float32)
        self.task: Task = "regression"
        if objective.activation.type == "softmax":
            self.task, self._y = "classification", _mixed(factors, units, rng).argmax(axis=1)
        elif objective.loss.fused_with == "sigmoid":
            self.task, self._y = "multilabel", np.float32(1) * (_mixed(factors, units, rng) > 0)
        else:
            self._y = objective.outputs(_mixed(factors, units, rng))
        self._x = factors if columns <= FACTORS else _mixed(factors, columns, rng)

    def __len__(self) -> int:
        return len(self._x)

    def blocks(self, multiple: int = 1, rng: np.random.Generator | None = None) -> Iterator[Block]:
        yield self.sample(len(self), rng) if rng else Block(self._x, self._y)

    def sample(self, count: int, rng: np.random.Generator) -> Block:
        rows = rng.permutation(len(self))[:count]
        return Block(self._x[rows], self._y[rows])


def _mixed(factors: Array, columns: int, rng: np.random.Generator) -> Array:
    mixture = rng.standard_normal((factors.shape[1], columns), np.float32)
    mixed: Array = factors @ (mixture / np.linalg.norm(mixture, axis=0))
    return mixed
