"""What is wrong with an untrained network, in plain words."""

from collections.abc import Callable
from math import isfinite

from nncli.diagnosis.findings import Finding, finding, rescale, use_auto
from nncli.diagnosis.measurements import LayerMeasurements, Measurements
from nncli.diagnosis.signal_stats import effective_rank, ratio, rms

VANISHED, EXPLODED = 0.01, 20.0
SQUARE_OVERFLOWS = 1e19


def unscaled_inputs(measured: Measurements) -> Finding | None:
    if not measured.setup.has_data:
        return None
    inputs, chance = measured.inputs, measured.chance_loss
    # The widest column, since among one-hot columns most hardly vary.
    if not (inputs.std(axis=1).max() < 0.03 or rms(inputs) > 2.5):
        if measured.setup.is_cross_entropy or 1e-3 < chance < 100:
            return None
        text = f"The target is not scaled: guessing its mean has a loss of {chance:.3g}."
    else:
        text = (
            f"The inputs of {{where}} are not scaled: they run from {inputs.min():.3g} to "
            f"{inputs.max():.3g}, where weights expect a mean of 0 and a spread of 1."
        )
    return finding("unscaled_inputs", measured.layers[:1], text, rescale(measured.setup))


def symmetry(measured: Measurements) -> Finding | None:
    if not (layers := _symmetric(measured)):
        return None
    worst = min(layers, key=lambda layer: layer.distinct_units)
    text = (
        "Symmetry never breaks in {where}: units start equal and get equal updates, so "
        f"{worst.n_out:,} of them act as {worst.distinct_units}."
    )
    return finding("symmetry", layers, text, use_auto(measured, "weights"))


def _symmetric(measured: Measurements) -> list[LayerMeasurements]:
    return [layer for layer in measured.trunk if layer.distinct_units <= layer.n_out / 2]


def is_stuck(measured: Measurements) -> bool:
    """Whether symmetry leaves too little to learn with, whatever the rate."""
    # One unit can learn one number, unless it is 0 and passes no gradient either.
    has_gradient = any(layer.gradient_rms for layer in measured.layers)
    return any(
        layer.distinct_units < measured.target_rank / 2 or not has_gradient
        for layer in _symmetric(measured)
    )


def bottleneck(measured: Measurements) -> Finding | None:
    """Not among `CHECKS`: a narrow layer may be meant, and does well given enough steps."""
    if not (layers := [each for each in measured.trunk if each.n_out <= measured.target_rank / 2]):
        return None
    units = min(layer.n_out for layer in layers)
    text = (
        f"The network is too narrow in {{where}}: all it knows of a row passes through {units} "
        f"unit{'s' * (units > 1)}, where the answers differ in {measured.target_rank} directions."
    )
    return finding("bottleneck", layers, text, f"Raise `units` to {measured.target_rank} or more.")


def same_sign(measured: Measurements) -> Finding | None:
    layers = [
        layer
        for layer in measured.trunk
        if abs(ratio(layer.weight_mean, layer.weight_rms)) > 0.6 and layer.n_in * layer.n_out >= 32
    ]
    text = (
        "The weights of {where} have one sign, so every unit computes nearly the same sum of its "
        "inputs."
    )
    return finding("same_sign", layers, text, use_auto(measured, "weights")) if layers else None


def exploding(measured: Measurements) -> Finding | None:
    layers = [layer for layer in measured.layers if not layer.rms < EXPLODED]
    if overflows(measured):
        text = f"The signal explodes in {{where}}, until {measured.setup.dtype} overflows."
        return finding("exploding", layers or measured.layers, text, use_auto(measured))
    if not layers and not (measured.loss_ratio > EXPLODED and measured.layers[-1].rms > 2):
        return None
    largest = max(layer.rms for layer in measured.layers)
    text = (
        f"The signal explodes in {{where}}, to {largest:.2g} where 1 is usual. The first loss is "
        f"{measured.loss:.3g}; chance gives {measured.chance_loss:.3g}."
    )
    return finding("exploding", layers or measured.layers[-1:], text, use_auto(measured))


def overflows(measured: Measurements) -> bool:
    gradients = [layer.gradient_rms for layer in measured.layers]
    sizes = [measured.loss, measured.total_update_ratio, measured.step_update_ratio, *gradients]
    is_single = measured.setup.dtype == "float32"
    return not isfinite(sum(sizes)) or (is_single and max(gradients) > SQUARE_OVERFLOWS)


def dead_units(measured: Measurements) -> Finding | None:
    # Half of a deep rectifier's units may be off without harm.
    if not (layers := [layer for layer in measured.trunk if layer.dead > 0.7]):
        return None
    text = (
        f"Up to {max(layer.dead for layer in layers):.0%} of the units in {{where}} are dead: no "
        "row turns them on, so they get no gradient."
    )
    return finding("dead_units", layers, text, use_auto(measured, "weights", "biases"))


def saturation(measured: Measurements) -> Finding | None:
    if not (layers := [layer for layer in measured.trunk if layer.saturated > 0.5]):
        return None
    text = (
        f"Up to {max(layer.saturated for layer in layers):.0%} of the values in {{where}} are "
        f"saturated: they lie on the flat ends of {layers[0].activation}, where no "
        "gradient passes."
    )
    return finding("saturation", layers, text, use_auto(measured))


def vanishing(measured: Measurements) -> Finding | None:
    layers = [layer for layer in measured.trunk if layer.signal < VANISHED]
    if not layers or measured.signal >= VANISHED:
        return None
    text = (
        f"The signal vanishes in {{where}}: rows end up differing by {measured.signal:.2g} where 1 "
        f"is usual, and the first layer's gradient is {measured.layers[0].gradient_rms:.2g}."
    )
    return finding("vanishing", layers, text, use_auto(measured))


def exploding_gradient(measured: Measurements) -> Finding | None:
    has_signal = measured.dropout_correlation > 0.9 and measured.signal >= VANISHED
    if not (has_signal and measured.sensitivity > 10):
        return None
    text = (
        "The gradient explodes on its way back through {where}: the network is chaotic, and "
        f"magnifies a small change of the input {measured.sensitivity:,.0f} times."
    )
    layers = measured.layers[:-1] or measured.layers
    return finding("exploding_gradient", layers, text, use_auto(measured))


def collapsed_rank(measured: Measurements) -> Finding | None:
    if not measured.trunk or not measured.signal >= VANISHED:
        return None
    rank, narrowest = measured.rank, min(layer.n_out for layer in measured.trunk)
    if (signal := measured.relative_signal) < 0.03:
        text = f"Rows look alike after {{where}}: they differ by {signal:.1%} of its size."
    elif rank < min(narrowest / 4, 6) and rank < 0.4 * (before := effective_rank(measured.inputs)):
        text = (
            f"The rank collapses: after {{where}}, rows differ in only {rank:.1f} "
            f"directions, where the inputs differ in {before:.0f}."
        )
    else:
        return None
    return finding("collapsed_rank", measured.layers[-2:-1], text, use_auto(measured))


def dropout_noise(measured: Measurements) -> Finding | None:
    if not measured.dropout_correlation < 0.1:
        return None
    text = (
        f"Dropout drowns the signal: only {max(measured.dropout_correlation, 0):.0%} of what "
        "varies in {where} comes from the inputs."
    )
    fix = "Lower the dropout's `rate`, or use fewer dropout layers."
    return finding("dropout_noise", measured.layers[-2:-1] or measured.layers, text, fix)


CHECKS: tuple[Callable[[Measurements], Finding | None], ...] = (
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
