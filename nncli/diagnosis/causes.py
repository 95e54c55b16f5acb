"""What is wrong with an untrained network, in plain words."""

from collections.abc import Callable
from dataclasses import replace
from math import isfinite, sqrt

from nncli.diagnosis.findings import Finding, finding, rescale, use_auto
from nncli.diagnosis.measurements import LayerMeasurements, Measurements
from nncli.diagnosis.signal_stats import effective_rank, ratio, rms

VANISHED, EXPLODED = 0.01, 20.0
SQUARE_OVERFLOWS = 1e19


def unscaled_inputs(measured: Measurements) -> Finding | None:
    if not measured.setup.has_data:
        return None
    inputs, chance, texts = measured.inputs, measured.chance_loss, []
    if not (measured.setup.is_cross_entropy or chance == 0 or 1e-3 < chance < 100):
        texts.append(f"The target is not scaled: guessing its mean has a loss of {chance:.3g}.")
    # The widest column, since among one-hot columns most hardly vary.
    if inputs.std(axis=1).max() < 0.03 or rms(inputs) > 2.5:
        texts.append(
            f"The inputs of {{where}} are not scaled: they run from {inputs.min():.3g} to "
            f"{inputs.max():.3g}, where weights expect a mean of 0 and a spread of 1."
        )
    if not (text := " ".join(texts)):
        return None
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
    """Whether it has too little to learn with, for a reason that needs no fitted limit."""
    # Normalised, the values of two rows are +1 and −1 whatever they were.
    if measured.setup.norm_batch == 2 or measured.flat_outputs == 1 or _is_out_of_reach(measured):
        return True
    # One unit can learn one number, unless it is 0 and passes no gradient either.
    has_gradient = any(layer.gradient_rms for layer in measured.layers)
    return any(
        layer.distinct_units < measured.target_rank / 2 or not has_gradient
        for layer in _symmetric(measured)
    )


def _is_out_of_reach(measured: Measurements) -> bool:
    """An adaptive step moves a weight by about the rate, which bounds how large outputs can get."""
    setup, size = measured.setup, rms(measured.inputs)
    if not (setup.is_adaptive and setup.has_data and setup.steps and measured.chance_loss > 100):
        return False
    for layer in measured.layers:
        weight = layer.weight_rms + setup.lr * layer.lr_scale * setup.full_steps
        size = 1 if layer.saturated else (size + 1) * (layer.n_in * weight + layer.in_branch)
    return not setup.is_cross_entropy and size < sqrt(measured.chance_loss)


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


def dead_output(measured: Measurements) -> Finding | None:
    if not measured.flat_outputs > 0.95:
        return None
    text = (
        f"The output starts dead: {measured.flat_outputs:.0%} of its values lie where "
        f"{measured.setup.unusual_output} is flat, so they get no gradient."
    )
    fix = use_auto(measured, "weights", "biases")
    return finding("dead_output", measured.layers[-1:], text, fix)


CHECKS: tuple[Callable[[Measurements], Finding | None], ...] = (
    symmetry,
    same_sign,
    exploding,
    dead_units,
    dead_output,
    saturation,
    vanishing,
    exploding_gradient,
    collapsed_rank,
)
"""Causes come before their effects."""


def of_the_start(measured: Measurements) -> list[Finding]:
    found = [each for check in CHECKS if (each := check(measured))]
    if not any(layer.methods for layer in measured.layers) and (cause := unscaled_inputs(measured)):
        return [replace(each, fix=cause.fix) for each in found]
    return found
