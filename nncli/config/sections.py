"""A config's top level, and its `training` section."""

import math
from contextlib import AbstractContextManager
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from nncli.base import machine
from nncli.base.options import (
    OFF,
    ON,
    AnyCase,
    Auto,
    Count,
    Fraction,
    NonNegative,
    Options,
    Positive,
    Switch,
)
from nncli.config.search import Search
from nncli.data.config import DataConfig
from nncli.nn.architecture import Architecture
from nncli.nn.metrics import MetricName
from nncli.nn.optimizers import Adam, AnyOptimizer
from nncli.nn.schedules import AnySchedule, AutoSchedule


class EarlyStopping(Options):
    """Stop once a validation metric no longer improves."""

    patience: Count = 10
    """How many epochs without a new best end the training."""
    metric: AnyCase[MetricName] = "loss"
    """The metric to watch. It also chooses the epoch that is saved."""


class Averaging(Options):
    """Validate and save a moving average of the weights, which is less noisy than the last."""

    decay: Annotated[float, Field(gt=0, lt=1)] = 0.99
    """How much of the average is kept at each step."""


class Augmentation(Options):
    """Change each training image at random, anew in every epoch."""

    flip: bool = False
    """Mirror half of the images, left to right."""
    shift: Annotated[int, Field(ge=0, le=10_000)] = 0
    """Move each image by up to this many pixels along each axis."""

    @model_validator(mode="before")
    @classmethod
    def _switched_on(cls, value: Any) -> Any:
        return {"flip": True, "shift": 2} if value == {} else value


def _watch_word(value: object) -> object:
    word = str(value).lower()
    return False if word in OFF else "auto" if word in ON else value


class Training(Options):
    """How the network is trained."""

    optimizer: AnyOptimizer = Adam.model_construct()
    """The optimiser, with its learning rate."""
    epochs: Annotated[int, Field(ge=0, le=10**9)] | Auto = "auto"
    """Passes over the training rows; 0 saves the untrained network. With `model.layers`, `auto`
    is 50, or more to reach 1,000 steps. The default model takes about 30, depending on the rows."""
    batch_size: Count | AnyCase[Literal["full", "auto"]] = "auto"
    """Rows per step. `auto` grows with the number of rows: from 32 to 256 with `model.layers`, and
    to about 2,048 in the default model."""
    schedule: AnySchedule = AutoSchedule.model_construct()
    """How the learning rate changes."""
    early_stopping: Switch[EarlyStopping] = None
    """Stop once a validation metric no longer improves."""
    stop_at_loss: NonNegative | None = None
    """Stop after the first epoch whose training loss is this or less."""
    shuffle: bool = True
    """Visit the rows in a new order every epoch."""
    clip_norm: Positive | None = None
    """Shorten the gradient of all parameters together to at most this length."""
    label_smoothing: Fraction = 0.0
    """The fraction of each label that is spread evenly over all classes."""
    class_weights: dict[str, NonNegative] | AnyCase[Literal["balanced"]] | None = None
    """A weight per class name (1 if left out), or `balanced` to make all classes count alike."""
    averaging: Switch[Averaging] = None
    """Validate and save a moving average of the weights."""
    augment: Switch[Augmentation] = None
    """Flip and shift the training images at random. `true` is `{flip: true, shift: 2}`."""
    refit: bool | Auto = "auto"
    """After scoring, train again on every row of `data.path`, and save that model. The scores stay
    those from before. `auto` does so where the split is by time."""
    threads: Annotated[int, Field(ge=1, le=1024)] | Auto = "auto"
    """Threads for matrix products. `auto` is 1 for small ones, else every core allowed."""
    compile: bool | Auto = "auto"
    """Compile the training step, which needs the `fast` extra. `auto` does if that is installed
    and the job is long enough to gain."""
    dtype: AnyCase[Literal["float32", "float64"]] = "float32"
    """The precision of all arithmetic; float64 is for gradient checks."""
    watch: Annotated[Literal[False] | Count | Auto, BeforeValidator(_watch_word)] = "auto"
    """Steps between the records in `layers.csv`. `auto` takes up to 200, in under 3% of the time;
    `false` takes none."""
    tensorboard: bool = False
    """Also write those records and the history as TensorBoard events."""
    omitted = ("augment", "refit")

    @property
    def watched_metric(self) -> str:
        """The validation metric that chooses the saved epoch."""
        return self.early_stopping.metric if self.early_stopping else "loss"

    def rows_per_step(self, rows: int) -> int:
        if self.batch_size == "auto":
            return min(rows, next((size for size in (32, 64, 128) if rows <= 400 * size), 256))
        return rows if self.batch_size == "full" else min(int(self.batch_size), rows)

    def steps_per_epoch(self, rows: int) -> int:
        return math.ceil(rows / self.rows_per_step(rows))

    def thread_limit(self) -> AbstractContextManager[None]:
        """Compute inside this, since the last bits of a product depend on the thread count."""
        return machine.using_threads(int(self.threads))


class Config(Options):
    """One experiment: the data, the network and its training."""

    seed: Annotated[int, Field(ge=0, lt=2**64)] = 0
    """Fixes the split, the initial weights, the order of rows and the dropout masks."""
    data: DataConfig | None = None
    """Where the rows come from, and how they are split and scaled."""
    model: Architecture = Architecture.model_construct()
    """The network."""
    training: Training = Training.model_construct()
    """How the network is trained."""
    sweep: Search | None = None
    """What `nncli sweep` compares."""

    def as_stored(self) -> Self:
        """Where a run's config leaves a choice open, its training did not take it up."""
        training = self.training.replace(refit=self.training.refit is True)
        return self.replace(data=self.data and self.data.as_stored(), training=training)

    @property
    def networks(self) -> int:
        """How many there are to train, over all members and folds."""
        return self.model.ensemble * (1 + ((self.data and self.data.folds) or 0))
