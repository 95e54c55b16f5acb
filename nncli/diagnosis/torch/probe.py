"""The collector for a PyTorch module: one traced batch, and a few real steps of its optimiser."""

import re
from dataclasses import replace
from math import inf, prod, sqrt

import numpy as np
import torch
from torch import Tensor, nn

from nncli.base.arrays import Array
from nncli.diagnosis import signal_stats
from nncli.diagnosis.measurements import Details, LayerMeasurements, Measurements, Setup
from nncli.diagnosis.signal_stats import centred, ratio, rms, some_units
from nncli.diagnosis.torch import rates
from nncli.diagnosis.torch.batches import Batches
from nncli.diagnosis.torch.copies import Parts
from nncli.diagnosis.torch.layer_values import (
    MOST_COLUMNS,
    as_matrix,
    by_unit,
    described,
    features_of,
    shown_activation,
    slope_of,
)
from nncli.diagnosis.torch.objective import OF_NUMBERS, TorchObjective, as_array
from nncli.diagnosis.torch.passes import Stepper, trace_loss, trace_model
from nncli.diagnosis.torch.tracing import CONVOLUTIONS, LOOKUPS, TracedLayer
from nncli.model.statistics import summarize
from nncli.model.units import dead_fraction, saturated_fraction
from nncli.nn.activations import Activation

STEPS, JACOBIAN_OUTPUTS = 3, 4
BATCH_NORMS = nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d


class TorchProbe:
    def __init__(
        self, parts: Parts, objective: TorchObjective, batches: Batches, steps: int
    ) -> None:
        self.parts, self.objective, self.batches = parts.copy(), objective, batches
        self.steps, self.batch = steps, batches.sample[0]
        self.names = {each: name for name, each in self.parts.parameters().items()}
        self.run = trace_model(self.parts, self.batch)
        trace_loss(self.parts, objective, self.run, self.batch.y)
        flow, traced = self.run.flow, self.run.trace.layers.values()
        used = [each for each in traced if each.weights in flow.parameters] or [*traced]
        last = flow.latest or used[-1]
        self.layers = [*(each for each in used if each is not last), last]
        self.layer_names = [self._name(each) for each in self.layers]
        self.updates = _updates(parts.copy(), objective, batches)

    def measure(self, detailed: bool) -> Measurements:
        run, y, loss = self.run, self.batch.y, float(self.run.loss.detach())
        chance = self.objective.chance(self.parts, run.outputs, y)
        axis, guess = self.objective.class_axis(run.main, y), chance
        if self.objective.name not in OF_NUMBERS:  # with a rare class, even odds are far worse
            guess = max(chance, float(np.log(run.main.shape[axis] if axis else 2)))
        features = features_of(self.layers[-1])
        signal, correlation = rms(varying := centred(features)), 1.0
        if run.trace.dropout:
            other = trace_model(self.parts, self.batch).flow.latest or self.layers[-1]
            correlation = ratio(
                float((varying * centred(features_of(other))).mean()), signal**2, 1.0
            )
        inputs, width = self._inputs(), run.main.shape[axis] if axis else run.main[0].numel()
        measured = Measurements(
            setup=self._setup(),
            layers=[*map(self._measure_layer, self.layers, self.layer_names)],
            inputs=inputs,
            loss=loss,
            chance_loss=chance,
            loss_ratio=ratio(loss, guess, 1.0),
            target_rank=min(width - 1, 25) if axis else min(width, 2),
            rank=signal_stats.effective_rank(features),
            signal=signal,
            relative_signal=ratio(signal, rms(features)),
            dropout_correlation=correlation,
            sensitivity=self._sensitivity(),
            clipping=1.0,
            flat_outputs=self._flat_outputs(),
        )
        return replace(measured, details=self._details()) if detailed else measured

    def _name(self, layer: TracedLayer) -> str:
        name = self.names.get(layer.weights, "(made in forward)")
        if layer.kind not in LOOKUPS and (layer.weights, True) in self.run.trace.layers:
            return f"{name.removesuffix('.weight')} (tied)"
        name = re.sub(r"[._](parametrizations\..*|weight(_v|_orig)?)$", "", name)
        return name.replace("weight_", "")

    def _measure_layer(self, layer: TracedLayer, name: str) -> LayerMeasurements:
        is_output, weights = layer is self.layers[-1], as_matrix(layer, layer.weights)
        gradient = as_matrix(layer, layer.weights.grad)
        activation = Activation.parse("none" if is_output else layer.activation)
        values, slope = some_units(self._values(layer)), slope_of(activation, layer)
        group = self.parts.optimised().get(layer.weights) if layer.weights.requires_grad else None
        update = self.updates.get(self.names.get(layer.weights, ""), 0.0)
        kernel = prod(layer.weights.shape[2:]) if layer.kind in CONVOLUTIONS else 1
        biases = np.zeros(len(weights))
        if layer.biases is not None and len(layer.biases) == len(weights):
            biases = as_array(layer.biases)
        return LayerMeasurements(
            name=name,
            n_in=weights.shape[1] // kernel,
            n_out=len(weights),
            kernel=kernel,
            is_output=is_output,
            in_branch=not is_output and layer not in self.run.flow.trunk,
            activation=activation.type,
            lr_scale=ratio(rates.rate(group), rates.top_rate(self.parts.optimizer), 1)
            if group
            else 0,
            methods={},
            rms=rms(values),
            signal=rms(centred(values)),
            dead=dead_fraction(activation, slope),
            saturated=saturated_fraction(activation, slope),
            distinct_units=signal_stats.distinct_units(weights, biases, gradient),
            weight_mean=float(weights.mean(dtype=np.float64)),
            weight_rms=signal_stats.norm(weights) / sqrt(weights.size),
            gradient_rms=signal_stats.norm(gradient) / sqrt(weights.size),
            update_rms=update,
            useful_update_rms=update / 2,
        )

    def _values(self, layer: TracedLayer) -> Array:
        is_raw = layer is self.layers[-1] or layer.activated is None
        return by_unit(layer.values if is_raw else layer.activated)

    def _flat_outputs(self) -> float:
        last = self.layers[-1]
        return float((last.values <= 0).float().mean()) if last.activation == "relu" else 0.0

    def _inputs(self) -> Array:
        """(units, rows). Tokens and masks have no scale to get wrong, so a sound one stands in."""
        first, rows = self.layers[0], len(self.batch.y)
        x = first.values if first.kind in LOOKUPS or first.inputs is None else first.inputs
        values = as_array((x.reshape(rows, -1) if len(x) == rows else x.reshape(-1, x.shape[-1])).T)
        values = some_units(values, MOST_COLUMNS)
        if first.kind in LOOKUPS:
            return values / size if (size := rms(values)) else values + np.arange(len(values.T)) % 2
        return values

    def _pulled_back(self, direction: Tensor) -> Tensor | None:
        """The gradient of the first input of real numbers, if it has one."""
        x = next((each for each in self.run.inputs if each.requires_grad), None)
        if x is None or not self.run.main.requires_grad:
            return None
        try:
            return torch.autograd.grad(self.run.main, x, direction, retain_graph=True)[0]
        except RuntimeError:  # a cut gradient, or a checkpoint that forbids this
            return None

    def _sensitivity(self) -> float:
        main = self.run.main.detach()
        if (gradient := self._pulled_back(torch.randn_like(main))) is None:
            return 1.0
        x = next(each for each in self.run.inputs if each.requires_grad).detach()
        gain = signal_stats.norm(as_array(gradient)) / sqrt(main.numel())
        spreads = [
            rms(centred(some_units(as_array(each).reshape(len(each), -1).T))) for each in (x, main)
        ]
        return ratio(gain * spreads[0], spreads[1], 1.0)

    def _details(self) -> Details:
        parameters = [
            {
                "name": name,
                "shape": list(layer.weights.shape),
                "activation": shown_activation(layer),
                "weights": described(layer.weights, layer),
                "biases": described(layer.biases, layer),
                "gradients": summarize(as_matrix(layer, layer.weights.grad)),
            }
            for layer, name in zip(self.layers, self.layer_names, strict=True)
        ]
        activations = [signal_stats.describe_values(self._values(each)) for each in self.layers]
        rows = []
        for index in range(min(JACOBIAN_OUTPUTS, self.run.main[0].numel())):
            direction = torch.zeros(self.run.main.shape).to(self.run.main)
            direction.view(-1)[index] = 1
            gradient = self._pulled_back(direction)
            rows.append(np.array([np.nan]) if gradient is None else as_array(gradient[0]).ravel())
        jacobian = signal_stats.singular_values(np.array([rows], np.float64))
        return Details(parameters, activations, jacobian, [])

    def _setup(self) -> Setup:
        optimizer, rows = self.parts.optimizer, len(self.batches.training[0].y)
        lr, momentum = rates.top_rate(optimizer), rates.greatest(optimizer, "momentum")
        is_adaptive, ending = rates.is_adaptive(optimizer), self.objective.ending
        norms = (each for each in self.parts.model.modules() if isinstance(each, BATCH_NORMS))
        return Setup(
            optimizer=type(optimizer).__name__.lower(),
            is_adaptive=is_adaptive,
            lr=lr,
            usual_lr=rates.usual_rate(optimizer),
            effective_lr=lr if is_adaptive else lr / max(1 - momentum, 1 / self.steps),
            steps=self.steps,
            full_steps=self.steps,
            dtype="float64" if self.layers[0].weights.dtype == torch.float64 else "float32",
            is_cross_entropy=self.objective.name not in OF_NUMBERS,
            has_data=True,
            is_lr_auto=False,
            is_fine_tuning=False,
            can_standardise=True,
            weight_decay=rates.greatest(optimizer, "weight_decay"),
            decouples_decay=rates.decouples_decay(optimizer),
            momentum=momentum,
            eps=rates.greatest(optimizer, "eps"),
            dropout=self.run.trace.dropout,
            norm_batch=rows if any(each.training for each in norms) else None,
            outputs_averaged=self.run.main[0].numel() if self.objective.name in OF_NUMBERS else 1,
            unusual_output=ending if ending == "relu" or self.objective.name in OF_NUMBERS else "",
        )


def _updates(parts: Parts, objective: TorchObjective, batches: Batches) -> dict[str, float]:
    """The size of each parameter's real step, once the optimiser has seen a few batches."""
    named, stepper = parts.parameters(), Stepper(parts, objective)
    start, sizes = {name: each.detach().clone() for name, each in named.items()}, {}
    momentum = (
        0 if rates.is_adaptive(parts.optimizer) else rates.greatest(parts.optimizer, "momentum")
    )
    for index in range(STEPS):
        stepper.step(batches.training[index % len(batches.training)])
        for name, each in named.items():
            change = each.detach().double() - start[name]
            sizes[name] = float(change.square().mean().sqrt().nan_to_num(inf))
            each.detach().copy_(start[name])
    built_up = 1 - min(momentum, 0.99) ** STEPS
    return {name: size / built_up for name, size in sizes.items()}
