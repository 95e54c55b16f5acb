"""From a config as written to a plan: the data loaded, and every default and `auto` resolved."""

from __future__ import annotations

import math
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nncli.base import machine
from nncli.base.arrays import Array, stream
from nncli.base.options import Component, Options, as_written
from nncli.config.sections import Config, Training
from nncli.data.dataset import Dataset, Source, load_dataset, read_source
from nncli.data.encoding.schema import Encoding
from nncli.data.rows import Layout
from nncli.data.split.trained_rows import TrainedRows
from nncli.errors import ConfigError
from nncli.experiment import default_model as recipe
from nncli.experiment import finetuning
from nncli.experiment import memory as budget
from nncli.experiment.auto import resolve_auto
from nncli.experiment.checks import check_against, check_batches, check_without_data
from nncli.model.model import Model
from nncli.model.output_layer import target_scaling, with_output
from nncli.nn.architecture import Architecture
from nncli.nn.layers.entry import input_units
from nncli.nn.network import Network
from nncli.nn.schedules import AutoSchedule
from nncli.runs.stored import open_run

SAMPLE_ROWS = 2048
ROWS_WITHOUT_DATA = 10_000
"""The size assumed of a data set that the config does not name."""


@dataclass
class Plan:
    written: Config
    config: Config
    """`written`, with nothing left to choose."""
    dataset: Dataset | None
    layout: Layout
    base: Model | None = None
    """The model of `model.weights_from`."""

    @property
    def data(self) -> Dataset:
        """The data of a plan that trains; one that is only inspected may have none."""
        assert self.dataset
        return self.dataset

    @cached_property
    def base_fingerprint(self) -> str | None:
        return finetuning.base_fingerprint(self.config)

    @property
    def rows(self) -> int:
        return len(self.dataset.train) if self.dataset else ROWS_WITHOUT_DATA

    @property
    def batch_size(self) -> int:
        return _batch_size(self.config.training, self.rows)

    @property
    def epochs(self) -> int:
        return int(self.config.training.epochs)

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.rows / self.batch_size)

    @property
    def lr(self) -> float:
        return float(self.config.training.optimizer.lr)

    def threads(self) -> AbstractContextManager[Any]:
        """Compute inside this, since the last bits of a product depend on the thread count."""
        return machine.blas_threads(int(self.config.training.threads))

    def sample(self) -> Array:
        """Some training rows, or standard normal ones if there is no data."""
        rng = stream(self.config.seed, "sample")
        if self.dataset:
            return self.dataset.train.sample(SAMPLE_ROWS, rng).x
        return rng.standard_normal((SAMPLE_ROWS // 8, self.layout.columns), np.float32)

    def network(self, member: int = 0) -> Network:
        """A new network with the values that a member's training starts from."""
        network = Network(self.config.model, self.layout, self.config.training.dtype)
        with self.threads(), np.errstate(all="ignore"):
            network.initialize(self.config.seed, self.sample, member)
        if self.base and self.dataset:
            finetuning.copy_weights(self.base, self.dataset.encoding, network, member)
        if not np.isfinite(network.values).all():
            raise ConfigError(
                f"The first weights overflow {network.values.dtype}. Lower the `std`, `gain` or "
                "`value` of their method."
            )
        return network

    @cached_property
    def start(self) -> Network:
        """Member 0 before training, drawn once. Leave its values as they are."""
        return self.network()


def read_data(config: Config, encoding: Encoding | None = None) -> Source:
    """The rows as read, for several plans to share. Fine-tuning reads its model's columns."""
    assert config.data
    check_without_data(config)
    base = finetuning.load_base(config)
    return read_source(config.data, encoding or (base.encoding if base else None))


def make_plan(
    config: Config,
    source: Source | None = None,
    fold: int | None = None,
    encoding: Encoding | None = None,
    inherited: TrainedRows | None = None,
) -> Plan:
    """`source` is the data if it has been read already; `fold` makes that fold the test rows.

    `encoding` and `inherited` are those of earlier training of the same network.
    """
    check_without_data(config)
    base = finetuning.load_base(config)
    if config.data is None:
        return resolve(config, None)
    if config.model.weights_from:
        inherited = inherited or open_run(config.model.weights_from).trained_rows()
    uses_recipe = config.model.layers is None and base is None
    dataset = load_dataset(
        config.data,
        config.seed,
        auto_preprocess=recipe.PREPROCESS if uses_recipe else "standard",
        scale_target=target_scaling(config.model),
        dtype=config.training.dtype,
        fold=fold,
        encoding=encoding or (base.encoding if base else None),
        source=source,
        inherited=inherited,
    )
    return resolve(config, dataset, base)


def resolve(written: Config, dataset: Dataset | None, base: Model | None = None) -> Plan:
    config, encoding = written, dataset.encoding if dataset else None
    if dataset:
        config = config.replace(data=dataset.config)
        if base:
            config = with_defaults(config, finetuning.defaults(base, dataset.encoding, config))
        elif config.model.layers is None:
            config = with_defaults(config, recipe.default_model(dataset, config))
    layout = _layout(config.model, dataset)
    model = with_output(config.model, encoding, dataset.target_range if dataset else (0, 1))
    model = model.replace(input=model.input.replace(units=input_units(layout)))
    rows, training = len(dataset.train) if dataset else ROWS_WITHOUT_DATA, config.training
    nodes, batch_size = model.place(layout), _batch_size(training, rows)
    check_batches(config, nodes, batch_size)
    steps_per_epoch = math.ceil(rows / batch_size)
    automatic = {
        "batch_size": batch_size,
        "epochs": max(50, math.ceil(1000 / steps_per_epoch)),
        "threads": budget.useful_threads(nodes, batch_size),
    }
    chosen: dict[str, Any] = {k: v for k, v in automatic.items() if getattr(training, k) == "auto"}
    if isinstance(training.schedule, AutoSchedule):
        chosen["schedule"] = training.schedule.resolved()
    config = config.replace(model=model, training=training.replace(**chosen))
    config = resolve_auto(config, layout, int(config.training.epochs) * steps_per_epoch)
    if dataset:
        check_against(dataset, config)
    return Plan(written, config, dataset, layout, base)


def with_defaults(options: Any, defaults: dict[str, Any]) -> Any:
    """`options`, with `defaults` for the keys that were left out or say `auto`."""
    changes = {}
    for key, default in defaults.items():
        value = getattr(options, key)
        if key not in options.model_fields_set or value == "auto":
            changes[key] = default
        elif isinstance(value, Component) and as_written(value).get("type", "auto") == "auto":
            # Options without a type, as in `optimizer: {lr: 0.01}`, are for the default's type.
            written = {k: v for k, v in as_written(value).items() if v != "auto"}
            changes[key] = (default if isinstance(default, dict) else {"type": default}) | written
        elif isinstance(value, Options) and isinstance(default, dict):
            if getattr(value, "type", None) == default.get("type"):
                changes[key] = with_defaults(value, default)
        elif key == "layers" and value is None:
            changes[key] = default
    return options.replace(**changes)


def _layout(model: Architecture, dataset: Dataset | None) -> Layout:
    if dataset is None:
        return Layout(model.input.units or 0)
    layout = dataset.encoding.layout
    if model.input.units not in (None, units := input_units(layout)):
        parts = " (with categories one-hot and a flag per column with gaps)"
        raise ConfigError(
            f"model.input is {model.input.units}, but the data has {units} inputs"
            f"{parts if units != layout.numbers else ''}. Set it to {units}, or leave it out."
        )
    return layout


def _batch_size(training: Training, rows: int) -> int:
    if training.batch_size == "auto":
        return min(rows, next((size for size in (32, 64, 128) if rows <= 400 * size), 256))
    return rows if training.batch_size == "full" else min(int(training.batch_size), rows)
