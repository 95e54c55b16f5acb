"""Fitting the output layer and the loss to each other and to the data."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from nncli.base.text import listed
from nncli.data.rows import TargetScaling
from nncli.errors import ConfigError
from nncli.nn.activations import IDENTITY, Activation
from nncli.nn.architecture import Architecture
from nncli.nn.losses import Loss

if TYPE_CHECKING:
    from nncli.data.encoding.schema import Encoding

Interval = tuple[float, float]


def target_scaling(model: Architecture) -> TargetScaling:
    """As much scaling as keeps a regression's targets within reach of the written output."""
    activation = _written_activation(model) or IDENTITY
    if activation.type == "exp":
        return "mean"  # which an untrained network, with logits near 0, then predicts
    low, high = activation.bounds
    return "none" if high < math.inf else "size" if low > -math.inf else "standard"


def _written_activation(model: Architecture) -> Activation | None:
    """The output's own, or the one that the loss goes with."""
    loss = model.loss
    name = loss and ("exp" if loss.is_for_amounts else loss.fused_with)
    return model.output.activation or (Activation.parse(name) if name else None)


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
    activation = _written_activation(model) or Activation.parse(usual)
    fitting = {"softmax": "crossentropy", "sigmoid": "bincrossentropy"}
    is_regression = encoding is not None and task == "regression"
    loss = loss or Loss.parse("mse" if is_regression else fitting.get(activation.type, "mse"))
    is_linked = is_regression and loss.is_for_amounts and not output.activation
    if is_linked and "bounded" not in output.model_fields_set:
        output = output.replace(bounded=True)
    units = output.units
    if units is None and encoding:
        yes_or_no = len(encoding.classes) == 2 and activation.type == "sigmoid"
        units = 1 if yes_or_no else len(encoding.classes or encoding.targets)
    model = model.replace(output=output.replace(units=units, activation=activation), loss=loss)
    check_output_layer(model, encoding)
    if encoding and task in ("regression", "reconstruction"):
        _check_amounts(loss, encoding, target_range)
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
    if loss and loss.is_for_amounts and activation and activation.bounds[0] < 0:
        raise ConfigError(
            f"model.loss: {loss.type} needs an output that is never negative, but "
            f"model.output.activation is {name}. Use exp or softplus, or leave it out."
        )
    if encoding is None:
        return
    if loss and loss.needs_numbers() and encoding.task in ("classification", "multilabel"):
        raise ConfigError(
            f"model.loss: {loss.type} predicts numbers, but the task is {encoding.task}. "
            "Set `data.task: regression`, or leave the loss out."
        )
    needed, noun = len(encoding.classes or encoding.targets), "target columns"
    if encoding.classes:
        noun = f"classes ({', '.join(encoding.classes[:5])}{', …' if needed > 5 else ''})"
    if units != needed and (units, len(encoding.classes)) != (1, 2):
        raise ConfigError(
            f"model.output.units is {units}, but the data has {needed} {noun}. "
            f"Set it to {needed}, or leave it out."
        )


def _check_amounts(loss: Loss, encoding: Encoding, target_range: Interval) -> None:
    signs = zip(encoding.targets, encoding.never_negative, strict=False)
    signed = [name for name, is_amount in signs if not is_amount]
    if loss.is_for_amounts and (signed or target_range[0] < 0):
        why = f"{listed(signed)} has some" if signed else "these are centred on 0 by their scaling"
        raise ConfigError(
            f"model.loss: {loss.type} cannot take negative targets, and {why}. "
            "Use `loss: mse` with `output: {activation: none}`."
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
