"""A trained model: its preprocessing, and one network or an ensemble of them."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from pydantic import ValidationError

from nncli.base import machine
from nncli.base.arrays import Array, stream
from nncli.base.threads import in_turn, run_together
from nncli.data.config import DataConfig
from nncli.data.encoding.schema import Encoding
from nncli.data.summary.schema import Summary
from nncli.errors import InputError
from nncli.model.background import Background, Importance
from nncli.model.intervals import MOST_TARGETS, Errors
from nncli.model.statistics import Report, describe
from nncli.nn.network import PREDICT_ROWS, NeuralNetwork

if TYPE_CHECKING:
    from nncli.data.dataset import Dataset


class Answer(NamedTuple):
    prediction: Array
    """(rows,) class indices, (rows, labels) zeros and ones, or (rows, targets) numbers."""
    probabilities: Array | None


class Origin(NamedTuple):
    """Enough to know the training file when it is met again, and to find its held-out rows."""

    fingerprints: dict[str, str]
    """Of the files, by their keys in `data`."""
    rows: int
    """How many the training file has."""
    sample: int
    """A checksum of some training rows, as encoded, which holds however the file is saved again."""
    seed: int
    data: dict[str, Any]
    """The config's `data` section, without any file."""
    leaks: list[str] | None = None
    is_fine_tuned: bool = False

    @classmethod
    def of(cls, dataset: Dataset, seed: int) -> Origin:
        x, y, _ = dataset.train.sample(64, stream(0, "origin"))
        sample = zlib.crc32(x.tobytes() + y.tobytes())
        data = dataset.config.as_stored().plain() | dict.fromkeys(dataset.config.paths(), 0.0)
        is_fine_tuned = bool(dataset.inherited.generations) or not dataset.inherited.is_complete
        return cls(
            dataset.fingerprint, dataset.rows, sample, seed, data, dataset.leaks, is_fine_tuned
        )

    def data_config(self, paths: dict[str, Any]) -> DataConfig:
        """The `data` section with these files."""
        source = {"builtin": None} if "path" in paths else {"path": None}
        try:
            return DataConfig.model_validate(self.data | source | paths).as_stored()
        except ValidationError:
            raise InputError(
                "The run's data is no longer known. Name a file: nncli evaluate RUN DATA."
            ) from None

    def is_split_like(self, dataset: Dataset) -> bool:
        return Origin.of(dataset, self.seed).sample == self.sample


@dataclass
class Model:
    encoding: Encoding
    members: list[NeuralNetwork]
    start: list[Report] = field(default_factory=list)
    """Per weight site of member 0: its first statistics, how far it moved, and its stuck units."""
    guess: Array | None = None
    """The training rows' class shares, mean target or quantile, from which the baseline answers."""
    origin: Origin | None = None
    status: str = "finished"
    """That of the training which saved it."""
    summary: Summary | None = None
    """Of the rows that it learnt from."""
    threshold: float | None = None
    """The probability from which a row counts as positive, unless a caller gives another."""
    intervals: tuple[Errors, ...] = ()
    """For each target of a regression."""
    background: Background | None = None
    importance: Importance | None = None
    """These two are of the weights as they are, and `explain` needs no data with them."""

    def member(self, at: int) -> Model:
        """One network of the ensemble, as a model."""
        return replace(self, members=[self.members[at]])

    def logits(self, x: Array) -> Array:
        if len(self.members) == 1:
            return self.members[0].logits(x)
        first = self.members[0]
        each = np.empty((len(self.members), first.objective.units, len(x)), first.values.dtype)

        def fill(member: int) -> None:
            with machine.using_threads(1):
                each[member] = self.members[member].logits(x).T

        # Within a member, threads could share only the products, which are half of its time.
        calls = [partial(fill, member) for member in range(len(each))]
        run_together(calls if len(x) >= PREDICT_ROWS else [in_turn(calls)])
        return np.asarray(each.mean(axis=0).T)

    def answer(self, logits: Array, threshold: float | None = None) -> Answer:
        objective, encoding = self.members[0].objective, self.encoding
        threshold = self.threshold if threshold is None else threshold
        if encoding.task == "classification":
            shares = objective.probabilities(logits.astype(np.float64))
            if threshold is None or encoding.positive is None:
                return Answer(shares.argmax(axis=1), shares)
            said = shares[:, encoding.positive] >= threshold
            return Answer(np.where(said, encoding.positive, 1 - encoding.positive), shares)
        if encoding.task == "multilabel":
            shares = objective.outputs(logits.astype(np.float64)).clip(0, 1)
            said = shares >= (0.5 if threshold is None else threshold)
            return Answer(said.astype(np.int8), shares)
        values = self.in_target_units(objective.outputs(logits))
        return Answer(values.clip(*bounds) if (bounds := self.bounds()) else values, None)

    def bounds(self) -> tuple[Array, Array] | None:
        """The least and the greatest prediction of each target, if the output is `bounded`."""
        network, encoding = self.members[0], self.encoding
        if not (network.architecture.output.bounded and encoding.target_max):
            return None
        # An exponential would blow up on a row that is unusual in several columns at once.
        is_capped = network.objective.activation.type == "exp"
        return self.floor(), np.where(is_capped, 2 * np.array(encoding.target_max), np.inf)

    def floor(self) -> Array:
        """For each target, 0 if it is never negative."""
        known = self.encoding.never_negative or [False] * len(self.encoding.targets)
        return np.where(known, 0.0, -np.inf)

    def in_target_units(self, y: Array) -> Array:
        result = np.multiply(y, self.encoding.target_scale, dtype=np.float64, order="C")
        result += self.encoding.target_center
        return result

    def check_threshold(self, threshold: float | None) -> None:
        if threshold is None:
            return
        if not 0 <= threshold <= 1:
            raise InputError(f"The threshold is a probability from 0 to 1, not {threshold}.")
        if not self.encoding.has_threshold:
            raise InputError(
                "A threshold needs a model of two classes or of several labels. Leave it out."
            )

    def check_interval(self, level: float | None) -> None:
        if level is None:
            return
        if not 0 < level < 1:
            raise InputError(f"An interval's level is between 0 and 1, such as 0.9, not {level:g}.")
        if self.encoding.task != "regression":
            raise InputError(f"An interval needs a regression, not a {self.encoding.task} model.")
        if len(self.encoding.targets) > MOST_TARGETS:
            raise InputError(f"Intervals are for at most {MOST_TARGETS} targets. Leave it out.")
        if not self.intervals:
            raise InputError(
                "This model has no intervals: it had too few validation rows, is unfinished, or "
                "comes from an earlier nncli. Train it again, with some data.validation."
            )
        self.intervals[0].reach(level)

    def interval(self, prediction: Array, x: Array, level: float) -> Array:
        """(rows, 2 · targets): each target's lower and upper bound."""
        pairs = zip(self.intervals, prediction.T, strict=True)
        both = np.hstack([errors.bounds(column, x, level) for errors, column in pairs])
        return both.clip(min=self.floor().repeat(2))

    def layers(self) -> list[Report]:
        """Member 0's layers with weights as they are, with `initial`, `moved` and `activations`."""
        now = describe(self.members[0])
        return [layer | start for layer, start in zip(now, self.start, strict=True)]
