"""What a model file keeps of its training rows: counts and ranges by column, and no row."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, NonNegativeInt, model_validator

from nncli.base.arrays import Array
from nncli.base.options import Count, NonNegative, Options
from nncli.data.encoding.encoder import with_cycles
from nncli.data.encoding.schema import Column, Encoding

TEXT_ROWS = 2000
DesignEffect = Annotated[float, Field(ge=1)]
"""How many rows say as much as one independent row. It is more where a group's rows are alike."""


class Distribution(Options):
    """A sample of numbers."""

    rows: NonNegativeInt
    edges: tuple[float, ...]
    below: tuple[NonNegativeInt, ...]
    """How many of the `rows` lie below each edge."""
    percentiles: tuple[float, float, float]
    """Roughly the 10th, 50th and 90th."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(self.edges) != len(self.below) or max(self.below, default=0) > self.rows:
            raise ValueError("its edges and counts disagree")
        return self


class Numbers(Distribution):
    """A column of numbers or dates. What follows is of all training rows."""

    missing: NonNegativeInt
    ends: tuple[float, float]
    """Round numbers around all values."""
    margin: NonNegative
    """A value that lies further than this beyond the `ends` is far out."""
    tail: tuple[NonNegativeInt, NonNegative, NonNegative]
    """How many of the sample lie beyond a distance from the median, that distance, and the mean
    logarithm of the factor by which they exceed it."""
    others: Distribution | None = None
    """If most values are one value, such as 0, the rest."""
    rises: bool = False
    """Whether it grows with the time column, so that later rows are bound to have more."""
    design_effect: DesignEffect = 1.0

    @property
    def fences(self) -> tuple[float, float]:
        return self.ends[0] - self.margin, np.inf if self.rises else self.ends[1] + self.margin


class Words(Options):
    """A sample of free text, without its blanks."""

    lengths: Distribution
    common: dict[str, Count]
    """How many texts hold each of the commonest words."""
    rarer: NonNegativeInt
    """The most that hold any other word."""


class Levels(Options):
    """A category, or a text, whose only level is the missing one."""

    counts: tuple[NonNegativeInt, ...]
    """The rows of each of the model's levels, and last those of any other value."""
    design_effect: DesignEffect = 1.0
    words: Words | None = None


class Outputs(Options):
    """The predictions for held-out rows, each by a member that did not train on it."""

    members: Count
    """How many members took part, from the first on."""
    columns: tuple[Distribution, ...]
    means: tuple[float, ...]
    is_fair: bool = True
    """False if the rows are of one period, or the members were trained again afterwards."""


class Summary(Options):
    rows: Count
    numbers: tuple[Numbers, ...]
    levels: tuple[Levels, ...]
    is_pooled: bool = False
    """Whether a row counts as one number, its mean, as an image does."""
    outputs: Outputs | None = None

    def number_columns(self, encoding: Encoding) -> list[Column]:
        if encoding.columns:
            return [column for column in encoding.columns if column.type in ("number", "date")]
        names = ["mean value"] if self.is_pooled else encoding.features
        return [Column(name=name, type="number") for name in names]

    def fits(self, encoding: Encoding, members: int) -> bool:
        if self.outputs and self.outputs.members > members:
            return False
        levels = [len(column.levels) + 1 for column in encoding.columns if column.is_coded]
        has_levels = levels == [len(each.counts) for each in self.levels]
        return has_levels and len(self.numbers) == (1 if self.is_pooled else encoding.raw_numbers)


def summarised_values(numbers: Array, is_pooled: bool) -> Array:
    """Raw numbers as a summary takes them: in float64, and NaN where missing."""
    return with_cycles(numbers.mean(axis=1, keepdims=True) if is_pooled else numbers, ())
