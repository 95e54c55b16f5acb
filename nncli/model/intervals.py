"""Prediction intervals: quantiles of the held-out errors, times a spread that varies by row."""

from __future__ import annotations

import math
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from nncli.base.arrays import Array
from nncli.base.options import Options, Positive
from nncli.errors import InputError

QUANTILES = 65
MOST_TARGETS = 100


class Ramps(Options):
    """Each rises from 0 to 1 along one column: the prediction, which is column 0, or one of x."""

    columns: tuple[Annotated[int, Field(ge=0)], ...]
    starts: tuple[float, ...]
    widths: tuple[Positive, ...]

    def __call__(self, prediction: Array, x: Array) -> Array:
        """(rows, ramps)"""
        columns = np.array(self.columns, int)
        values = np.where(columns == 0, prediction[:, None], x[:, columns - 1])
        values -= self.starts
        values /= self.widths
        return values.clip(0, 1, out=values)


class Errors(Options):
    """How one target lies around its prediction. The spread is exp(ramps · weights)."""

    ramps: Ramps
    weights: tuple[float, ...]
    rows: Annotated[int, Field(ge=2)]
    """How many held-out rows the quantiles come from."""
    quantiles: Annotated[tuple[float, ...], Field(min_length=QUANTILES, max_length=QUANTILES)]
    """Of (target − prediction) ÷ spread, at `quantile_shares(rows)`."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if any(len(values) != len(self.weights) for _, values in self.ramps):
            raise ValueError("its ramps and their weights disagree")
        return self

    def reach(self, level: float) -> Array:
        """The two bounds, in spreads from the prediction."""
        shares = quantile_shares(self.rows)
        if level > (most := shares[-1] - shares[0]) + 1e-9:
            raise InputError(
                f"The model was checked on {self.rows:,} held-out rows, which vouch for an "
                f"interval of at most {math.floor(most * 1e4 + 1e-6) / 1e4:g}. Ask for less, or "
                "train with more validation rows."
            )
        # Equal tails, unless the interval would then miss the prediction itself.
        below = float(np.interp(0, self.quantiles, shares))
        first = min(max((1 - level) / 2, below - level), below)
        low, high = np.interp([first, first + level], shares, self.quantiles)
        return np.array([min(low, 0), max(high, 0)])

    def bounds(self, prediction: Array, x: Array, level: float) -> Array:
        """(rows, 2)"""
        spread = np.exp(self.ramps(prediction, x) @ np.array(self.weights))
        bounds: Array = prediction[:, None] + spread[:, None] * self.reach(level)
        return bounds


def quantile_shares(rows: int) -> Array:
    """From the least of `rows` errors to the greatest, and closest together in the tails."""
    return 1 / (1 + np.geomspace(rows, 1 / rows, QUANTILES))
