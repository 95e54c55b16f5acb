"""Fitting the output layer and the loss to each other and to the data."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from nncli.data.rows import TargetScaling
from nncli.errors import ConfigError
from nncli.nn.activations import Activation
from nncli.nn.architecture import Architecture
from nncli.nn.losses import Loss

if TYPE_CHECKING:
    from nncli.data.encoding.schema import Encoding

Interval = tuple[float, float]


def target_scaling(model: Architecture) -> TargetScaling:
    """As much scaling as keeps a regression's targets within reach of the written output."""
    activation, fused = model.output.activation, model.loss and model.loss.fused_with
    low, high = (activation or Activation.parse(fused or "none")).bounds
    return "none" if high < math.inf else "size" if low > -math.inf else "standard"


def with_output(
    model: Architecture, encoding: Encoding | None, target_range: Interval
) -> Architecture:
    """`model`, with whatever it leaves out of the output's units, activation and loss."""
    output, loss = model.output, model.loss
    task = encoding.task if encoding else "regression" if output.units == 1 else "classification"
    usual = {
        "classification": "sigmoid" if output.units == 1 else "softmax",
        "multilabel": "sigmoid",
        "regression": "none",
        "reconstruction": "sigmoid" if _within(target_range, (0, 1)) else "none",
    }[task]
    activation = output.activation or Activation.parse((loss and loss.fused_with) or usual)
    fitting = {"softmax": "crossentropy", "sigmoid": "bincrossentropy"}
    is_regression = encoding is not None and task == "regression"
    loss = loss or Loss.parse("mse" if is_regression else fitting.get(activation.type, "mse"))
    units = output.units
    if units is None and encoding:
        yes_or_no = len(encoding.classes) == 2 and activation.type == "sigmoid"
        units = 1 if yes_or_no else len(encoding.classes or encoding.targets)
    model = model.replace(output=output.replace(units=units, activation=activation), loss=loss)
    check_output_layer(model, encoding)
    if encoding and task in ("regression", "reconstruction"):
        _check_reach(activation, target_range)
    return model


def check_output_layer(model: Architecture, encoding: Encoding | None = None) -> None:
    """Refuse what is written of the output, if it contradicts itself or the data."""
    units, activation, loss = model.output.units, model.output.activation, model.loss
    name = activation.type if activation else loss and loss.fused_with
    if name == "softmax" and encoding and encoding.task != "classification":
        raise ConfigError(
            f"model.output: softmax and crossentropy choose one class, but the task is "
            f"{encoding.task}. Leave out the output's activation and the loss, or set data.task."
        )
    if name == "softmax" and units == 1:
        raise ConfigError(
            "model.output: softmax over `units: 1` is always 1. Use `activation: sigmoid` with "
            "`loss: bincrossentropy`, or one unit per class."
        )
    if loss and loss.fused_with not in (None, name):
        raise ConfigError(
            f"model.loss: {loss.type} needs a {loss.fused_with} output, but "
            f"model.output.activation is {name}. Change one, or leave one out."
        )
    if encoding is None:
        return
    needed, noun = len(encoding.classes or encoding.targets), "target columns"
    if encoding.classes:
        noun = f"classes ({', '.join(encoding.classes[:5])}{', …' if needed > 5 else ''})"
    if units != needed and (units, len(encoding.classes)) != (1, 2):
        raise ConfigError(
            f"model.output.units is {units}, but the data has {needed} {noun}. "
            f"Set it to {needed}, or leave it out."
        )


def _check_reach(activation: Activation, target_range: Interval) -> None:
    if not _within(target_range, activation.bounds):
        raise ConfigError(
            "model.output: {} gives values from {:g} to {:g}, but the targets run from {:g} to "
            "{:g}. Use `activation: none` with `loss: mse`.".format(
                activation.type, *activation.bounds, *target_range
            )
        )


def _within(inner: Interval, outer: Interval) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]
