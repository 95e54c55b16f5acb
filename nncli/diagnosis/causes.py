"""What is wrong with a start, in plain words. The checks read measurements, not methods' names."""

from __future__ import annotations

from collections.abc import Callable
from math import isfinite

import numpy as np

from nncli.diagnosis.advice import rescale, use_auto
from nncli.diagnosis.findings import Finding, finding
from nncli.diagnosis.measures import effective_rank, rms
from nncli.diagnosis.probe import LayerProbe, Probe

FAINT, LOUD = 0.01, 20.0
SQUARE_OVERFLOWS = 1e19


def unscaled_inputs(probe: Probe) -> Finding | None:
    if not probe.plan.dataset:
        return None
    inputs = probe.entry.value.astype(np.float64)
    # The widest column, since among one-hot columns most hardly vary.
    if not (inputs.std(axis=1).max() < 0.03 or rms(inputs) > 2.5):
        if probe.network.objective.loss.fused_with or 1e-3 < probe.chance < 100:
            return None
        text = f"The target is not scaled: guessing its mean has a loss of {probe.chance:.3g}."
    else:
        text = (
            f"The inputs of {{where}} are not scaled: they run from {inputs.min():.3g} to "
            f"{inputs.max():.3g}, where weights expect a mean of 0 and a spread of 1."
        )
    return finding("unscaled_inputs", probe.layers[:1], text, rescale(probe.plan))


def symmetry(probe: Probe) -> Finding | None:
    if not (layers := _symmetric(probe)):
        return None
    worst = min(layers, key=lambda layer: layer.distinct)
    text = (
        "Symmetry never breaks in {where}: units start equal and get equal updates, so "
        f"{worst.site.n_out:,} of them act as {worst.distinct}."
    )
    return finding("symmetry", layers, text, use_auto(probe, "weights"))


def _symmetric(probe: Probe) -> list[LayerProbe]:
    return [layer for layer in probe.trunk if layer.distinct <= layer.site.n_out / 2]


def is_stuck(probe: Probe) -> bool:
    """Whether symmetry leaves too little to learn with, whatever the rate."""
    # One unit can learn one number, unless it is 0 and passes no gradient either.
    has_gradient = any(layer.gradient for layer in probe.layers)
    return any(
        layer.distinct < probe.directions / 2 or not has_gradient for layer in _symmetric(probe)
    )


def bottleneck(probe: Probe) -> Finding | None:
    """Not among `CHECKS`: a narrow layer may be meant, and does well given enough steps."""
    if not (layers := [each for each in probe.trunk if each.site.n_out <= probe.directions / 2]):
        return None
    units = min(layer.site.n_out for layer in layers)
    text = (
        f"The network is too narrow in {{where}}: all it knows of a row passes through {units} "
        f"unit{'s' * (units > 1)}, where the answers differ in {probe.directions} directions."
    )
    return finding("bottleneck", layers, text, f"Raise `units` to {probe.directions} or more.")


def same_sign(probe: Probe) -> Finding | None:
    layers = [
        layer
        for layer in probe.trunk
        if abs(layer.lean) > 0.6 and layer.site.n_in * layer.site.n_out >= 32
    ]
    text = (
        "The weights of {where} have one sign, so every unit computes nearly the same sum of its "
        "inputs."
    )
    return finding("same_sign", layers, text, use_auto(probe, "weights")) if layers else None


def exploding(probe: Probe) -> Finding | None:
    layers = [layer for layer in probe.layers if not layer.size < LOUD]
    if overflows(probe):
        text = f"The signal explodes in {{where}}, until {probe.network.values.dtype} overflows."
        return finding("exploding", layers or probe.layers, text, use_auto(probe))
    if not layers and not (probe.excess > LOUD and probe.layers[-1].size > 2):
        return None
    text = (
        f"The signal explodes in {{where}}, to {max(layer.size for layer in probe.layers):.2g} "
        f"where 1 is usual. The first loss is {probe.loss:.3g}; chance gives {probe.chance:.3g}."
    )
    return finding("exploding", layers or probe.layers[-1:], text, use_auto(probe))


def overflows(probe: Probe) -> bool:
    sizes = [probe.loss, probe.travel, probe.jolt, *(layer.gradient for layer in probe.layers)]
    is_single = probe.network.values.dtype == np.float32
    return not isfinite(sum(sizes)) or (is_single and max(sizes[3:]) > SQUARE_OVERFLOWS)


def dead_units(probe: Probe) -> Finding | None:
    # Half of a deep rectifier's units may be off without harm.
    if not (layers := [layer for layer in probe.trunk if layer.dead > 0.7]):
        return None
    text = (
        f"Up to {max(layer.dead for layer in layers):.0%} of the units in {{where}} are dead: no "
        "row turns them on, so they get no gradient."
    )
    return finding("dead_units", layers, text, use_auto(probe, "weights", "biases"))


def saturation(probe: Probe) -> Finding | None:
    if not (layers := [layer for layer in probe.trunk if layer.saturated > 0.5]):
        return None
    text = (
        f"Up to {max(layer.saturated for layer in layers):.0%} of the values in {{where}} are "
        f"saturated: they lie on the flat ends of {layers[0].site.activation.type}, where no "
        "gradient passes."
    )
    return finding("saturation", layers, text, use_auto(probe))


def vanishing(probe: Probe) -> Finding | None:
    layers = [layer for layer in probe.trunk if layer.signal < FAINT]
    if not layers or probe.signal >= FAINT:
        return None
    text = (
        f"The signal vanishes in {{where}}: rows end up differing by {probe.signal:.2g} where 1 is "
        f"usual, and the first layer's gradient is {probe.layers[0].gradient:.2g}."
    )
    return finding("vanishing", layers, text, use_auto(probe))


def exploding_gradient(probe: Probe) -> Finding | None:
    if not (probe.sensitivity > 10 and probe.agreement > 0.9 and probe.signal >= FAINT):
        return None
    text = (
        "The gradient explodes on its way back through {where}: the network is chaotic, and "
        f"magnifies a small change of the input {probe.sensitivity:,.0f} times."
    )
    return finding("exploding_gradient", probe.layers[:-1] or probe.layers, text, use_auto(probe))


def collapsed_rank(probe: Probe) -> Finding | None:
    if not probe.trunk or not probe.signal >= FAINT:
        return None
    narrowest = min(layer.site.n_out for layer in probe.trunk)
    if probe.contrast < 0.03:
        text = f"Rows look alike after {{where}}: they differ by {probe.contrast:.1%} of its size."
    elif probe.rank < min(narrowest / 4, 6) and probe.rank < 0.4 * _input_rank(probe):
        text = (
            f"The rank collapses: after {{where}}, rows differ in only {probe.rank:.1f} "
            f"directions, where the inputs differ in {_input_rank(probe):.0f}."
        )
    else:
        return None
    return finding("collapsed_rank", probe.layers[-2:-1], text, use_auto(probe))


def _input_rank(probe: Probe) -> float:
    return effective_rank(probe.entry.value)


def dropout_noise(probe: Probe) -> Finding | None:
    if not probe.agreement < 0.1:
        return None
    text = (
        f"Dropout drowns the signal: only {max(probe.agreement, 0):.0%} of what varies in "
        "{where} comes from the inputs."
    )
    fix = "Lower the dropout's `rate`, or use fewer dropout layers."
    return finding("dropout_noise", probe.layers[-2:-1] or probe.layers, text, fix)


CHECKS: tuple[Callable[[Probe], Finding | None], ...] = (
    unscaled_inputs,
    symmetry,
    same_sign,
    exploding,
    dead_units,
    saturation,
    vanishing,
    exploding_gradient,
    collapsed_rank,
    dropout_noise,
)
"""Causes come before their effects."""
