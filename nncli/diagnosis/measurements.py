"""What a collector hands over: plain values, which say nothing of where the network came from."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from math import sqrt
from typing import Any

from nncli.base.arrays import Array

SMALLEST_SCALE = 0.03
"""Weights that start smaller than this, zeros above all, are measured against it."""


@dataclass(frozen=True)
class Setup:
    """The training that is planned, and what its user can change."""

    optimizer: str
    is_adaptive: bool
    lr: float
    usual_lr: float
    effective_lr: float
    """The rate once any momentum has built up."""
    steps: int
    full_steps: float
    """The number of steps at the full rate that the schedule amounts to."""
    dtype: str
    is_cross_entropy: bool
    has_data: bool
    is_lr_auto: bool
    is_fine_tuning: bool
    can_standardise: bool
    weight_decay: float = 0.0
    decouples_decay: bool = False
    momentum: float = 0.0
    eps: float = 0.0
    clip_norm: float | None = None
    dropout: float = 0.0
    """The highest rate of any layer."""
    norm_batch: int | None = None
    """The rows of a batch, if a layer normalises over them."""
    unusual_output: str = ""
    """The output's activation, if it has one and the loss is not made for it."""
    outputs_averaged: int = 1
    """How many outputs the loss is a mean over, each of which then has less of a gradient."""


@dataclass(frozen=True)
class LayerMeasurements:
    """Of one layer with weights. Its values are taken after `activation`."""

    name: str
    n_in: int
    n_out: int
    kernel: int
    is_output: bool
    in_branch: bool
    activation: str
    lr_scale: float
    methods: dict[str, str]
    """The methods of `weights` and `biases`, where the user named one and it drew the values."""
    rms: float
    signal: float
    """How much its values vary from row to row."""
    dead: float
    saturated: float
    distinct_units: int
    weight_mean: float
    weight_rms: float
    gradient_rms: float
    update_rms: float
    """The change of a weight in one step at the full rate."""
    useful_update_rms: float
    """The part of that which follows the targets, and so adds up from step to step."""


@dataclass(frozen=True)
class Measurements:
    setup: Setup
    layers: list[LayerMeasurements]
    """The output is the last."""
    inputs: Array
    """(units, rows): what enters the first layer."""
    loss: float
    chance_loss: float
    loss_ratio: float
    """How many times worse than guessing the network starts."""
    target_rank: int
    """In how many directions rows must differ for a useful answer."""
    rank: float
    """The effective rank of the last hidden layer."""
    signal: float
    """How much that layer varies from row to row, allowing for what a screening turned down."""
    relative_signal: float
    """Its variation over its root mean square."""
    dropout_correlation: float
    """The correlation of that variation under two draws of dropout."""
    sensitivity: float
    """How much more the outputs react to a small change of the input than to a large one."""
    clipping: float
    """What gradient clipping multiplies the first step by."""
    details: Details | None = None
    flat_outputs: float = 0.0
    """The fraction of the outputs at which an unusual output activation passes no gradient."""

    @cached_property
    def trunk(self) -> list[LayerMeasurements]:
        """The hidden layers that no skip connection bypasses."""
        return [layer for layer in self.layers[:-1] if not layer.in_branch]

    @cached_property
    def step_update_ratio(self) -> float:
        """How far one step moves the weights, relative to their size or, if small, a usual one."""
        return sum(
            layer.update_rms / max(layer.weight_rms, 1 / sqrt(layer.n_out)) for layer in self.layers
        )

    @cached_property
    def total_update_ratio(self) -> float:
        """How far all steps would move the weights at the first pace, relative to their size."""

        def of(layer: LayerMeasurements) -> float:
            size = max(layer.weight_rms, SMALLEST_SCALE / sqrt(max(layer.n_in, layer.n_out)))
            rank = min(layer.n_in + 1, layer.n_out)
            return self.setup.full_steps * layer.useful_update_rms * sqrt(rank) / size

        return sum(map(of, self.layers))


@dataclass(frozen=True)
class Details:
    """What only the report shows. It costs two more passes."""

    parameters: list[dict[str, Any]]
    """Per layer, as `statistics.describe` gives them."""
    activations: list[dict[str, Any]]
    """Per layer, as `signal_stats.describe_values` gives them."""
    jacobian: dict[str, float]
    auto: list[str]


@dataclass(frozen=True)
class Rehearsal:
    """What came of training a copy. Skills run from 0 for a constant guess to 1."""

    steps: int
    of: int
    skill: float
    """Of the state that the run would keep."""
    last: float
    """The skill where the rehearsal ended."""
    luck: float = 0.0
    """The skill that a network which knows nothing might reach."""
    is_held_out: bool = False
    diverged: bool = False
    sound: float | None = None
    """The skill of a sound twin, if one was needed."""
    is_sound_plain: bool = False
    """Whether the twin failed too, and `sound` is that of a plain, small network."""
    cured_by: tuple[str, ...] = ()
    """The causes whose removal made it learn."""

    @property
    def goal(self) -> float:
        """The skill that is known to be within reach."""
        return max(self.skill, 1.0 if self.sound is None else self.sound, self.luck, 0.01)

    @property
    def share(self) -> float:
        return self.skill / self.goal

    @property
    def is_telling(self) -> bool:
        """Whether it or its twin learnt anything."""
        return max(self.skill, self.sound or 0) > self.luck
