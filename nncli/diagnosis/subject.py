"""An experiment as the subject of a rehearsal."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median

from nncli.base.arrays import Array
from nncli.config.sections import Config
from nncli.diagnosis import remedies
from nncli.diagnosis.learner import TrainingCopy
from nncli.diagnosis.measurements import Measurements
from nncli.diagnosis.probe import measure
from nncli.diagnosis.rehearsal import Causes
from nncli.errors import ConfigError
from nncli.experiment.experiment import Experiment
from nncli.experiment.loading import load_experiment
from nncli.experiment.resolving import resolve
from nncli.nn.layers import walk, weight_sites
from nncli.nn.network import NeuralNetwork, count_values

PER_STEP, PER_LAYER, PER_VALUE, PER_PARAMETER = 400_000, 200_000, 60, 25
"""What a step costs beside its matrix products, in the multiply-adds that would take as long."""


@dataclass(frozen=True)
class ExperimentSubject:
    experiment: Experiment
    values: Array | None = None
    """The network's, if they are not those that the config draws."""
    load: Callable[[Config], Experiment] | None = load_experiment
    """For a config that prepares the data otherwise, if that can be done."""

    @property
    def steps(self) -> int:
        return self.experiment.epochs * self.experiment.steps_per_epoch

    @cached_property
    def step_cost(self) -> float:
        config, rows = self.experiment.config, self.experiment.batch_size
        nodes, optimizer = config.model.place(self.experiment.layout), config.training.optimizer
        products = sum(optimizer.multiply_adds(s.n_in, s.n_out) for s in weight_sites(nodes)[:-1])
        cost = PER_STEP + products + PER_PARAMETER * (1 + optimizer.slots) * count_values(nodes)[0]
        for node in walk(nodes):
            per_row = 3 * node.spec.multiply_adds(node) + PER_VALUE * node.spec.floats_per_row(node)
            cost += PER_LAYER + rows * per_row
        return cost

    @property
    def saves(self) -> int:
        data = self.experiment.dataset
        return self.experiment.epochs if data and data.validation else 1

    def measure(self, detailed: bool = False) -> Measurements:
        return measure(self.experiment, detailed, self.values)

    def start(self, steps: int, speed: float = 1.0) -> TrainingCopy:
        return TrainingCopy(self.experiment, self._network(), steps, speed)

    def twin(self, measured: Measurements) -> ExperimentSubject:
        return self._with(remedies.twin(self.experiment, measured), None)

    def plain(self, measured: Measurements) -> ExperimentSubject | None:
        """A wide network would only copy the input that an autoencoder is meant to squeeze."""
        data = self.experiment.dataset
        if data and data.encoding.task == "reconstruction":
            return None
        return self._with(remedies.plain(self.experiment, measured), None)

    def remedies(self, measured: Measurements) -> Iterator[tuple[Causes, ExperimentSubject]]:
        tried = [(self.experiment.written, True)]
        for causes, config in remedies.remedies(self.experiment, measured):
            values = None if "start" in causes else self.values
            if (key := (config, values is self.values)) not in tried:
                tried.append(key)
                try:
                    changed = self._with(config, values)
                except ConfigError:  # such as larger batches that the memory cannot hold
                    continue
                rate = "rate_too_low" if changed._rate() > self._rate() else "rate_too_high"
                yield tuple(rate if each == "rate" else each for each in causes), changed

    def _rate(self) -> float:
        layers = self.experiment.config.model.weighted_layers()
        return self.experiment.lr * median(each.lr_factor() or 1 for each in layers)

    def _network(self) -> NeuralNetwork:
        own = self.experiment
        return own.new_network() if self.values is None else own.network_with(self.values)

    def _with(self, config: Config, values: Array | None) -> ExperimentSubject:
        own = self.experiment
        if self.load and config.data != own.written.data:
            return replace(self, experiment=self.load(config), values=values)
        pretrained = own.pretrained if config.model.weights_from else None
        return replace(self, experiment=resolve(config, own.dataset, pretrained), values=values)
