"""One batch through the untrained network: two passes forward at most, and three back."""

from __future__ import annotations

from dataclasses import dataclass
from math import sqrt

import numpy as np

from nncli.activations import Identity
from nncli.architecture import walk
from nncli.arrays import Array, stream
from nncli.diagnosis import measures
from nncli.diagnosis.batch import chance_loss, draw_batch, easy_targets, needed_directions
from nncli.diagnosis.measures import centred, ratio, rms, some_units
from nncli.diagnosis.updates import Stepper, Update
from nncli.initializers import Site
from nncli.layers import Dense, Step
from nncli.layers.norms import Norm
from nncli.planning import Plan

SMALLEST_SCALE = 0.03
"""Weights that start smaller than this, zeros above all, are measured against it."""


@dataclass
class LayerProbe:
    name: str
    layer: Dense
    site: Site
    """Its activation is the layer's own, or that of the normalisation after it."""
    is_trained: bool
    """Whether its weights come from `model.weights_from`, and so from no method."""
    size: float
    """The root mean square of its values, after the activation."""
    signal: float
    """How much they vary from row to row."""
    dead: float
    saturated: float
    distinct: int
    gradient: float
    """The root mean square of the weights' gradient."""
    weight: float
    """That of the weights."""
    lean: float
    """The weights' mean over `weight`: 0 if their signs balance, 1 if all are equal."""
    update: Update
    travel: float
    """How far all steps would move the weights at the first pace, relative to their size."""
    jolt: float
    """How far one step moves them, relative to their size or, if they are small, a usual one."""

    @property
    def in_branch(self) -> bool:
        return self.name.count("layers.") > 1


class Probe:
    """The measurements. Its passes leave `plan.start` as it was."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.network = plan, plan.start
        self._trained = plan.base.members[0].tensors() if plan.base else {}
        self.rng = stream(plan.config.seed, "probe", "noise")
        self.x, targets = draw_batch(plan)
        self.run = self.network.bind(len(self.x), self.rng, input_grad=True)
        self.entry = self.run.steps[0].output
        self.chance = chance_loss(self.network.objective, targets)
        self.directions = min(needed_directions(targets), len(self.entry.value))
        dense = _dense_steps(self.run.steps)
        last_hidden = dense[-1][0].input.value
        has_dropout = any(getattr(node.spec, "rate", 0) for node in walk(self.network.nodes))
        other_masks = None
        if has_dropout:
            self.forward(self.x)
            other_masks = centred(some_units(last_hidden))
        self.forward(self.x)
        logits, features = self.run.logits.value.copy(), some_units(last_hidden)
        self.rank = measures.effective_rank(last_hidden)
        self.signal = rms(varying := centred(features))
        """How much the last hidden layer varies from row to row."""
        self.contrast = ratio(self.signal, rms(features))
        """That, as a share of the layer's size."""
        self.agreement = 1.0
        """The correlation of that variation under two draws of dropout."""
        if other_masks is not None:
            self.agreement = ratio(float((varying * other_masks).mean()), self.signal**2, 1.0)
        self.sensitivity = self._sensitivity(logits)
        """How much more the outputs react to a small change of the input than to a large one."""

        self._loss(logits, easy_targets(self.entry.value, targets, self.rng))
        self.run.logits.grad[...] = centred(self.run.logits.grad)  # a bias alone learns the mean
        self.run.backward()
        easy_errors = [some_units(step.output.grad).astype(logits.dtype) for step, _ in dense]
        self.loss = self._loss(logits, targets)
        self.run.backward()
        self.excess = self._excess(targets)
        """How many times worse than guessing the network starts."""
        self.stepper = Stepper(plan, _norm(self.network.gradients))
        self.layers = [
            self._measure(*steps, easy) for steps, easy in zip(dense, easy_errors, strict=True)
        ]
        self.travel = sum(layer.travel for layer in self.layers)
        self.jolt = sum(layer.jolt for layer in self.layers)
        self.overshoot = self._overshoot()
        """By how many times the loss one step of plain gradient descent sets out to lower it."""
        self.trunk = [layer for layer in self.layers[:-1] if not layer.in_branch]
        """The hidden layers that no skip connection bypasses."""

    def forward(self, x: Array) -> None:
        """As in training, but batch norm's running estimates stay."""
        estimates = self.network.values[len(self.network.parameters) :]
        before = estimates.copy()
        self.run.forward(x)
        estimates[...] = before

    def activations(self) -> list[Array]:
        """Each dense layer's (units, rows) values on the batch, valid until the next pass."""
        self.forward(self.x)
        return [shown.output.value for _, shown in _dense_steps(self.run.steps)]

    def _loss(self, logits: Array, targets: Array) -> float:
        """Also sets the gradient of the logits."""
        return self.network.objective.bind(logits.copy(), self.run.logits.grad)(targets, None)

    def _excess(self, targets: Array) -> float:
        guess, objective = self.chance, self.network.objective
        if objective.loss.fused_with:  # with a rare class, even odds are far worse than chance
            guess = max(guess, self._loss_of_zeros(targets))
        return ratio(self.loss, guess, 1.0)

    def _loss_of_zeros(self, targets: Array) -> float:
        zeros = np.zeros_like(self.run.logits.value)
        return self.network.objective.bind(zeros, zeros.copy())(targets, None)

    def _overshoot(self) -> float:
        lengths = (layer.gradient**2 * layer.site.n_in * layer.site.n_out for layer in self.layers)
        scaled = (n * each.layer.lr_scale for n, each in zip(lengths, self.layers, strict=True))
        drop = self.stepper.rate * self.stepper.clipping * sum(scaled)
        return ratio(drop, max(self.loss, self.chance))

    def _sensitivity(self, logits: Array) -> float:
        self.run.logits.grad[...] = self.rng.standard_normal(logits.shape)
        self.run.backward()
        gain = rms(some_units(self.entry.grad, 256)) * sqrt(len(self.entry.grad) / len(logits))
        spread = rms(centred(some_units(self.entry.value, 256)))
        return ratio(gain * spread, rms(centred(some_units(logits))), 1.0)

    def _measure(self, step: Step, shown: Step, easy_errors: Array) -> LayerProbe:
        node, layer, rows = step.node, step.node.spec, len(self.x)
        assert isinstance(layer, Dense)
        assert isinstance(shown.node.spec, Dense | Norm)
        matrix, activation = node.values["matrix"], shown.node.spec.activation
        inputs, values = some_units(step.input.value), some_units(shown.output.value)
        errors, easy = rows * some_units(step.output.grad), rows * easy_errors.astype(np.float64)
        update = self.stepper.update(node, inputs, errors, easy)
        weight = _norm(matrix[:-1]) / sqrt(matrix[:-1].size)
        scale = max(weight, SMALLEST_SCALE / sqrt(max(node.n_in, node.n_out)))
        return LayerProbe(
            name=node.name,
            layer=layer,
            site=Site(node.n_in, node.n_out, node.is_output, activation),
            is_trained=np.array_equal(self._trained.get(f"{node.name}.weight", ()), matrix[:-1].T),
            size=rms(values),
            signal=rms(centred(values)),
            dead=measures.dead_share(activation, shown.slope),
            saturated=measures.saturated_share(activation, shown.slope),
            distinct=measures.distinct_units(matrix, step.output.grad),
            gradient=_norm(node.grads["matrix"][:-1]) / sqrt(matrix[:-1].size),
            weight=weight,
            update=update,
            lean=ratio(float(matrix[:-1].sum(dtype=np.float64)) / matrix[:-1].size, weight),
            travel=self.stepper.full_steps * update.useful * sqrt(min(matrix.shape)) / scale,
            jolt=update.size / max(weight, 1 / sqrt(node.n_out)),
        )


def _dense_steps(steps: list[Step]) -> list[tuple[Step, Step]]:
    """Each dense layer's step, and the step that applies its activation."""
    pairs = []
    for step, after in zip(steps, [*steps[1:], steps[-1]], strict=True):
        if isinstance(layer := step.node.spec, Dense):
            is_later = isinstance(layer.activation, Identity) and isinstance(after.node.spec, Norm)
            pairs.append((step, after if is_later else step))
    return pairs


def _norm(values: Array) -> float:
    flat = values.ravel()
    if 1e-24 < (squares := float(flat @ flat)) < np.inf:
        return sqrt(squares)
    return sqrt(np.einsum("i,i", flat, flat, dtype=np.float64))
