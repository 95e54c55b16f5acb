"""Whether a config's sections agree with each other, and with the data."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING

from nncli.base.layout import Layout
from nncli.config.sections import Config
from nncli.errors import ConfigError, suggestion
from nncli.experiment.compiling import check_compiler
from nncli.experiment.resources import check_memory
from nncli.model.output_layer import check_output_layer
from nncli.nn.layers import Node, walk
from nncli.nn.layers.base import flatten
from nncli.nn.layers.scale import LearntScale
from nncli.nn.metrics import metric_names
from nncli.nn.thresholds import Goal

if TYPE_CHECKING:
    from nncli.data.dataset import Dataset

_CALIBRATED = "labels and a cross-entropy loss, or an exp output and a poisson or tweedie loss"


def check_without_data(config: Config) -> None:
    """All that can be refused before a data file is opened."""
    model, batch_size = config.model, config.training.batch_size
    check_output_layer(model)
    if config.training.compile is True:
        check_compiler()
    if config.data is None and None in (model.input.size, model.layers, model.output.units):
        raise ConfigError(
            "The config has no `data`. Add it, or describe the whole network with model.input, "
            "model.layers and model.output.units."
        )
    later = list(flatten(model.layers or []))[1:]
    if any(isinstance(layer, LearntScale) and layer.screen for layer in later):
        raise ConfigError("`screen` tests the data's columns, so only layer 0 can have it.")
    # What only the data can tell is taken at its least, from the first layer of a known width on.
    layers = model.layers or []
    # Of images, `units` does not tell the shape.
    if model.input.size is None or (config.data and model.needs_shape and not model.input.shape):
        layers = list(itertools.dropwhile(lambda layer: not layer.fits_any_input, layers))
    output = model.output.replace(units=model.output.units or 1, activation="none")
    nodes = model.replace(layers=layers, output=output).place(Layout(model.input.size or 1))
    # A batch is at most all the rows, however many are asked for.
    check_batches(config, nodes, 1 if batch_size == 1 else 2)


def check_batches(config: Config, nodes: list[Node], batch_size: int) -> None:
    check_memory(config, nodes, batch_size)
    if batch_size == 1 and any(
        node.spec.needs_batch and node.n_in == node.in_shape[0] for node in walk(nodes)
    ):
        raise ConfigError(
            "batchnorm measures the spread within a batch, but training.batch_size is 1. "
            "Raise it, or use layernorm."
        )


def check_against(dataset: Dataset, config: Config) -> None:
    training, task, classes = config.training, dataset.encoding.task, dataset.encoding.classes
    loss = (objective := config.model.objective()).loss
    valid = metric_names(task, loss.aimed_quantile())
    if (watched := training.watched_metric) not in valid:
        raise ConfigError(
            f"training.early_stopping.metric: this {task} has no {watched}. "
            f"Choose from: {', '.join(valid)}."
        )
    labelled, validated = task in ("classification", "multilabel"), dataset.validation is not None
    calibrate, is_exp = config.model.calibrate, objective.activation.type == "exp"
    is_amount = task == "regression" and is_exp and loss.is_for_amounts
    grid, threshold = dataset.encoding.grid, config.model.threshold
    is_yes_or_no = dataset.encoding.has_threshold
    for key, wanted, is_there, need in (
        ("training.early_stopping", training.early_stopping, validated, "data.validation rows"),
        ("training.class_weights", training.class_weights, classes, f"classes, not a {task}"),
        ("training.label_smoothing", training.label_smoothing, labelled, f"labels, not a {task}"),
        ("training.augment", training.augment, grid, "images, or a data.shape"),
        ("training.augment", training.augment, task != "reconstruction", "a target"),
        ("model.calibrate", calibrate and labelled, validated, "data.validation rows"),
        ("model.calibrate", calibrate, is_amount or (labelled and loss.fused_with), _CALIBRATED),
        ("model.threshold", threshold is not None, is_yes_or_no, "two classes, or several labels"),
        ("model.threshold", isinstance(threshold, Goal), validated, "data.validation rows"),
    ):
        if wanted and not is_there:
            raise ConfigError(f"{key} needs {need}. Change that, or remove the key.")
    if grid and training.augment and training.augment.shift >= (side := min(grid.shape[1:])):
        raise ConfigError(f"training.augment.shift should be less than the shortest side, {side}.")
    if isinstance(training.class_weights, dict):
        for name in training.class_weights.keys() - set(classes):
            raise ConfigError(
                f"training.class_weights: there is no class '{name}'. {suggestion(name, classes)}"
            )
        if not any(training.class_weights.get(name, 1) for name in classes):
            raise ConfigError("training.class_weights are all 0. Give some class a weight.")
