"""Filling in what a config leaves out: first the model, then its training, then each `auto`."""

import math
from typing import Any

from nncli.base.layout import Layout
from nncli.base.options import Component, Options, as_written
from nncli.config.sections import Config, Training
from nncli.data.dataset import Dataset
from nncli.data.encoding.schema import Encoding
from nncli.errors import ConfigError
from nncli.experiment.auto import resolve_auto
from nncli.experiment.checks import check_against, check_batches
from nncli.experiment.compiling import gains_by_compiling
from nncli.experiment.default_model import default_model
from nncli.experiment.default_output import default_output
from nncli.experiment.experiment import ROWS_WITHOUT_DATA, Experiment
from nncli.experiment.finetuning import Pretrained
from nncli.experiment.resources import useful_threads
from nncli.experiment.watching import watch_interval
from nncli.model.output_layer import with_output
from nncli.nn.architecture import Architecture
from nncli.nn.layers import Node
from nncli.nn.layers.buffers import Shape, shown
from nncli.nn.layers.entry import input_units
from nncli.nn.schedules import AutoSchedule


def resolve(
    written: Config, dataset: Dataset | None, pretrained: Pretrained | None = None, alike: int = 1
) -> Experiment:
    """`alike` is about how many such trainings will share what is compiled."""
    config, encoding = written, dataset.encoding if dataset else None
    if dataset:
        config = config.replace(data=dataset.config)
        if pretrained:
            config = with_defaults(config, pretrained.defaults(dataset.encoding, config))
        elif config.model.layers is None:
            config = with_defaults(config, default_output(dataset, config.model))
            config = with_defaults(config, default_model(dataset, config))
    layout, shape = _layout(config.model, dataset), _input_shape(config.model, encoding)
    model = with_output(config.model, encoding, dataset.target_range if dataset else (0, 1))
    model = model.replace(input=model.input.replace(units=input_units(layout), shape=shape))
    rows, nodes = len(dataset.train) if dataset else ROWS_WITHOUT_DATA, model.place(layout)
    check_batches(config, nodes, config.training.rows_per_step(rows))
    # Several networks train side by side, and their bits must not depend on how many do.
    training = _resolved_training(config.training, rows, nodes, one_thread=config.networks > 1)
    training = training.replace(refit=_refits(training, dataset))
    if training.watch == "auto":
        training = training.replace(watch=watch_interval(training, nodes, rows, model.ensemble))
    steps = int(training.epochs) * training.steps_per_epoch(rows)
    if training.compile == "auto":
        gains = gains_by_compiling(
            nodes, training.rows_per_step(rows), steps, alike * config.networks
        )
        training = training.replace(compile=gains)
    config = resolve_auto(config.replace(model=model, training=training), layout, steps)
    if dataset:
        check_against(dataset, config)
    return Experiment(config, written, dataset, pretrained)


def _resolved_training(
    training: Training, rows: int, nodes: list[Node], one_thread: bool
) -> Training:
    batch_size = training.rows_per_step(rows)
    automatic = {
        "batch_size": batch_size,
        "epochs": max(50, math.ceil(1000 / training.steps_per_epoch(rows))),
        "threads": 1 if one_thread else useful_threads(nodes, batch_size),
    }
    chosen: dict[str, Any] = {k: v for k, v in automatic.items() if getattr(training, k) == "auto"}
    if isinstance(training.schedule, AutoSchedule):
        chosen["schedule"] = training.schedule.resolved()
    return training.replace(**chosen)


def _refits(training: Training, dataset: Dataset | None) -> bool:
    if not (dataset and dataset.holds_out_own_rows and training.epochs):
        return False
    return bool(dataset.config.time_column) if training.refit == "auto" else bool(training.refit)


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


def _input_shape(model: Architecture, encoding: Encoding | None) -> Shape | None:
    written, found = model.input.shape, encoding.grid.shape if encoding and encoding.grid else None
    if written and found and [n for n in written if n > 1] != [n for n in found if n > 1]:
        raise ConfigError(
            f"model.input is {shown(written)}, but the data's rows are {shown(found)}. "
            "Leave it out, or set data.shape for arrays and data.image_size for image files."
        )
    return written or (found if model.needs_shape else None)


def _layout(model: Architecture, dataset: Dataset | None) -> Layout:
    if dataset is None:
        return Layout(model.input.size or 0)
    layout = dataset.encoding.layout
    if model.input.units not in (None, units := input_units(layout)):
        parts = " (with categories one-hot and a flag per column with gaps)"
        raise ConfigError(
            f"model.input is {model.input.units}, but the data has {units} inputs"
            f"{parts if units != layout.numbers else ''}. Set it to {units}, or leave it out."
        )
    return layout
