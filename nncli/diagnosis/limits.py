"""Whether the steps suit the start.

Training fails if all its steps together move the weights too little, or if a single one moves them
too much. A poor start narrows the room between the two: each of its handicaps, raised to a power,
multiplies the strain on a limit. The powers and bounds are fitted to networks that were labelled by
training them; `benchmarks.diagnosis` checks them on others.
"""

from __future__ import annotations

from collections.abc import Callable
from math import prod, sqrt
from typing import NamedTuple

from nncli.diagnosis.measures import ratio
from nncli.diagnosis.probe import Probe
from nncli.optimizers import Sgd


class Handicaps(NamedTuple):
    """Factors, each about 1 for a sound start. The same fields hold the powers of a limit."""

    classes: float = 0
    """In how many directions the answers differ."""
    faint: float = 0
    """How many times weaker than 1 the signal reaches the output layer."""
    buried: float = 0
    """How many times larger the last hidden layer is than its variation between rows."""
    collapsed: float = 0
    """How many times more directions the answers could use than that layer has."""
    narrow: float = 0
    """32 over that layer's effective rank."""
    loud: float = 0
    """How many times worse than guessing the first loss is."""
    loud_numbers: float = 0
    """The same again if the targets are numbers: there, outputs of the wrong size are no use."""
    saturated: float = 0
    """From 1 to 10 with the share of saturated values in the worst layer."""
    chaotic: float = 0
    """How much more the outputs react to a small change of the input than to a large one."""
    noisy: float = 0
    """How many times the last hidden layer varies more than dropout leaves of the signal."""


def handicaps(probe: Probe) -> Handicaps:
    rank, depth = max(probe.rank, 1), len(probe.layers) - 1
    if depth == 1 and rank < 2:  # equal units next to the output part ways at the first step
        rank = min(probe.layers[0].distinct, 10)
    regained = 30.0 ** min(depth, 8)  # a few layers soon regain their signal, even from zeros
    loud = _within(probe.excess, 1e5)
    return Handicaps(
        classes=probe.directions,
        faint=_within(ratio(1, probe.signal, regained), regained),
        buried=_within(ratio(1, probe.contrast, regained), min(regained, 1e6)),
        collapsed=max(1, 2.5 * probe.directions / rank),
        narrow=32 / rank,
        loud=loud,
        loud_numbers=1 if probe.network.objective.loss.fused_with else loud,
        saturated=10 ** max((layer.saturated for layer in probe.trunk), default=0),
        chaotic=_within(probe.sensitivity, 1e4),
        noisy=1 / max(probe.agreement, 0.03),
    )


def _within(factor: float, most: float) -> float:
    return min(max(factor, 1), most)


class Limit(NamedTuple):
    kind: str
    measure: Callable[[Probe], float]
    bound: float
    powers: Handicaps = Handicaps()

    def strain(self, probe: Probe, factors: Handicaps) -> float:
        """1 or more is beyond the limit."""
        return self.measure(probe) * prod(map(pow, factors, self.powers)) / self.bound


def _slowness(probe: Probe) -> float:
    """Nothing is too slow for a network that has learnt already, or is not to be trained."""
    if probe.loss < probe.chance / 2 or not probe.stepper.steps:
        return 0.0
    return ratio(1, probe.travel, float("inf"))


def _pile_up(probe: Probe) -> float:
    """However faint the signal starts, once it has grown every layer's step adds to the others'."""
    layers = sum(min(each.layer.lr_scale, 1) for each in [*probe.trunk, probe.layers[-1]])
    return float(sqrt(probe.plan.lr * probe.stepper.rate) * layers**1.5)


ADAPTIVE = (
    Limit(
        "rate_too_low",
        _slowness,
        2.1,
        Handicaps(
            classes=0.05,
            faint=0.17,
            buried=0.13,
            collapsed=1.4,
            loud=0.11,
            loud_numbers=0.8,
            saturated=0.43,
            noisy=0.9,
        ),
    ),
    Limit(
        "rate_too_high",
        lambda probe: probe.jolt,
        2.3,
        Handicaps(
            faint=0.1,
            buried=0.07,
            collapsed=0.5,
            loud=0.25,
            loud_numbers=0.5,
            saturated=0.45,
            chaotic=0.9,
            noisy=0.75,
        ),
    ),
)
PLAIN = (
    Limit(
        "rate_too_low",
        _slowness,
        3.1,
        Handicaps(
            classes=0.5, faint=0.09, collapsed=0.4, narrow=0.83, loud=0.65, saturated=1.1, noisy=1.4
        ),
    ),
    Limit("rate_too_high", lambda probe: probe.overshoot, 72, Handicaps(narrow=1.2)),
    Limit("rate_too_high", lambda probe: probe.jolt, 30),
    Limit("rate_too_high", _pile_up, 10),
)


def worst_strain(probe: Probe) -> tuple[float, str]:
    """The greatest strain on any of the optimiser's limits, and that limit's kind."""
    factors = handicaps(probe)
    limits = PLAIN if isinstance(probe.stepper.optimizer, Sgd) else ADAPTIVE
    return max((limit.strain(probe, factors), limit.kind) for limit in limits)
