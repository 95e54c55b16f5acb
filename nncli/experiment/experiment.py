"""What is to be trained, with nothing left to choose."""

from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Any

import numpy as np

from nncli.base.arrays import Array, stream
from nncli.base.layout import Layout
from nncli.config.sections import Config
from nncli.data.dataset import Dataset
from nncli.errors import ConfigError
from nncli.experiment.finetuning import Pretrained
from nncli.experiment.screening import screen
from nncli.nn.network import NeuralNetwork

SAMPLE_ROWS = 2048
PEAK_ROWS = 16_384
"""A peak needs an edge at a rare value, which a small sample would miss."""
ROWS_WITHOUT_DATA = 10_000
"""The size assumed of a data set that the config does not name."""
NO_REFIT = "There is no refit: it only adds rows that were held out of data.path."


@dataclass(frozen=True)
class Experiment:
    config: Config
    """With every default and `auto` written out."""
    written: Config
    """As the user wrote it, for messages and for fixes."""
    dataset: Dataset | None
    pretrained: Pretrained | None = None

    @property
    def data(self) -> Dataset:
        """The data of an experiment that trains; one that is only inspected may have none."""
        assert self.dataset
        return self.dataset

    @property
    def notes(self) -> list[str]:
        """What was noticed in the data, and what was left out of it."""
        if not (data := self.dataset):
            return []
        is_idle = self.written.training.refit is True and not data.holds_out_own_rows
        return [*data.notes, *data.left_out, *([NO_REFIT] if is_idle else [])]

    @property
    def layout(self) -> Layout:
        if self.dataset:
            return self.dataset.encoding.layout
        return Layout(self.config.model.input.size or 0)

    @property
    def rows(self) -> int:
        return len(self.dataset.train) if self.dataset else ROWS_WITHOUT_DATA

    @property
    def encoded_bytes(self) -> int:
        """About what the rows take in memory."""
        data = self.data
        return 0 if data.config.stream is True else 4 * data.rows * self.layout.columns

    @property
    def batch_size(self) -> int:
        return self.config.training.rows_per_step(self.rows)

    @property
    def steps_per_epoch(self) -> int:
        return self.config.training.steps_per_epoch(self.rows)

    @property
    def epochs(self) -> int:
        return int(self.config.training.epochs)

    @property
    def lr(self) -> float:
        return float(self.config.training.optimizer.lr)

    def new_network(self, member: int = 0) -> NeuralNetwork:
        """The caller's own copy of the network that a member's training starts from."""
        return self._draw(member) if member else self.network_with(self.initial_values)

    def network_with(self, values: Array) -> NeuralNetwork:
        return NeuralNetwork.holding(values, self.config.model, self.layout)

    @cached_property
    def initial_values(self) -> Array:
        """Member 0's, which are drawn once since several steps need them. They are read-only."""
        values = self._draw(0).values
        values.flags.writeable = False
        return values

    def _draw(self, member: int) -> NeuralNetwork:
        settings = self.config.training
        network = NeuralNetwork(self.config.model, self.layout, settings.dtype)
        numbers = self.config.model.embeddings.numbers
        sample = partial(self.sample, PEAK_ROWS) if numbers and numbers.peaks else self.sample
        with settings.thread_limit(), np.errstate(all="ignore"):
            network.initialize(self.config.seed, sample, member)
            if self.dataset:
                screen(network, self.dataset, self.config.seed, member)
        if self.pretrained and self.dataset:
            self.pretrained.copy_into(network, self.dataset.encoding, member)
        if not np.isfinite(network.values).all():
            raise ConfigError(
                f"The first weights overflow {network.values.dtype}. Lower the `std`, `gain` or "
                "`value` of their method."
            )
        return network

    def sample(self, count: int = SAMPLE_ROWS) -> Array:
        """Some training rows, or standard normal ones if there is no data."""
        rng = stream(self.config.seed, "sample")
        if self.dataset:
            return self.dataset.train.sample(count, rng).x
        return rng.standard_normal((SAMPLE_ROWS // 8, self.layout.columns), np.float32)

    def __getstate__(self) -> dict[str, Any]:
        """A worker draws the initial values again, sooner than they could be sent."""
        return {field.name: getattr(self, field.name) for field in fields(self)}
