"""Generated data sets, for trying a network with no file at hand."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from nncli.base.arrays import stream
from nncli.base.options import Component, NonNegative

if TYPE_CHECKING:
    from nncli.base.arrays import Array
    from nncli.data.rows import Task

RowCount = Annotated[int, Field(ge=2, le=1_000_000)]
FeatureCount = Annotated[int, Field(ge=1, le=1000)]
ClassCount = Annotated[int, Field(ge=2, le=1000)]


class Builtin(Component):
    """A data set that is generated, the same on every run."""

    task: ClassVar[Task] = "classification"
    truth_table: ClassVar[bool] = False
    """It lists every case there is, so no rows are held out."""

    def generate(self) -> tuple[Array, Array | None]:
        """The features (rows, features) and the targets (rows,), if it has any."""
        raise NotImplementedError


class Xor(Builtin):
    """The truth table of exclusive or: 1 when an odd number of inputs are 1."""

    truth_table = True
    type: Literal["xor"] = "xor"
    features: Annotated[int, Field(ge=2, le=16)] = 2
    """The number of input bits."""

    def generate(self) -> tuple[Array, Array]:
        bits = np.arange(2**self.features)[:, None] >> np.arange(self.features)[::-1] & 1
        return bits.astype(float), bits.sum(axis=1) % 2


class Patterns(Builtin):
    """Binary patterns with one bit set in each, for an autoencoder to reproduce."""

    task = "reconstruction"
    truth_table = True
    type: Literal["patterns"] = "patterns"
    features: Annotated[int, Field(ge=2, le=1000)] = 8
    """The number of bits, and of patterns."""

    def generate(self) -> tuple[Array, None]:
        return np.eye(self.features), None


class Sampled(Builtin):
    """A data set drawn at random."""

    rows: RowCount = 1000
    """The number of rows."""
    seed: Annotated[int, Field(ge=0)] = 0
    """Picks the rows. The config's own seed changes the split, and not the data."""

    @property
    def rng(self) -> np.random.Generator:
        return stream(self.seed, "builtin", self.type)


class Blobs(Sampled):
    """One Gaussian cloud per class, around random centres."""

    type: Literal["blobs"] = "blobs"
    features: FeatureCount = 8
    """The number of features."""
    classes: ClassCount = 3
    """The number of classes."""
    noise: NonNegative = 1.0
    """The standard deviation of each cloud. That of the centres is 1.5."""

    def generate(self) -> tuple[Array, Array]:
        rng, y = self.rng, np.arange(self.rows) % self.classes
        centres = rng.normal(0, 1.5, (self.classes, self.features))
        return centres[y] + rng.normal(0, self.noise, (self.rows, self.features)), y


class Spirals(Sampled):
    """Interleaved spiral arms in the plane, one per class."""

    type: Literal["spirals"] = "spirals"
    classes: ClassCount = 2
    """The number of arms."""
    turns: NonNegative = 1.5
    """How often each arm goes round."""
    noise: NonNegative = 0.03
    """The standard deviation of the scatter. The arms reach a radius of 1."""

    def generate(self) -> tuple[Array, Array]:
        rng, y = self.rng, np.arange(self.rows) % self.classes
        radius = np.sqrt(rng.uniform(0.01, 1, self.rows))  # evenly spaced along the arm
        angle = 2 * np.pi * (self.turns * radius + y / self.classes)
        points = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
        return points + rng.normal(0, self.noise, points.shape), y


class Friedman(Sampled):
    """Friedman's regression: 10 sin(π x1 x2) + 20 (x3 − ½)² + 10 x4 + 5 x5, plus noise."""

    task = "regression"
    type: Literal["regression", "friedman"] = "regression"
    features: Annotated[int, Field(ge=5, le=1000)] = 5
    """The number of features, each uniform on [0, 1). Those after the fifth have no effect."""
    noise: NonNegative = 0.5
    """The standard deviation of the noise."""

    def generate(self) -> tuple[Array, Array]:
        rng = self.rng
        x = rng.random((self.rows, self.features))
        x1, x2, x3, x4, x5 = x.T[:5]
        y = 10 * np.sin(np.pi * x1 * x2) + 20 * (x3 - 0.5) ** 2 + 10 * x4 + 5 * x5
        return x, y + rng.normal(0, self.noise, self.rows)


class Sine(Sampled):
    """One feature on [−π, π) and its sine, plus noise."""

    task = "regression"
    type: Literal["sine"] = "sine"
    noise: NonNegative = 0.1
    """The standard deviation of the noise."""

    def generate(self) -> tuple[Array, Array]:
        rng = self.rng
        x = rng.uniform(-np.pi, np.pi, (self.rows, 1))
        return x, np.sin(x[:, 0]) + rng.normal(0, self.noise, self.rows)
