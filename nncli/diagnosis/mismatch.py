"""The method behind a signal of the wrong size, and the one that would suit."""

from functools import cache
from math import inf

from nncli.diagnosis.findings import Finding, finding
from nncli.diagnosis.measurements import LayerMeasurements, Measurements
from nncli.diagnosis.signal_stats import ratio
from nncli.nn.activations import Activation
from nncli.nn.initializers import Initializer, Site

PAPERS_FORMS = {
    "he": ("he_normal", "rectifiers"),
    "xavier": ("xavier_normal", "tanh and sigmoid"),
    "lecun": ("lecun_normal", "selu and tanh"),
}
"""For a method of the Neural Network Framework library: the paper's form, and what it is for."""
TOLERANCE = 1.3


def mismatch(measured: Measurements, found: list[Finding]) -> Finding | None:
    kinds = {each.kind for each in found}
    is_large = bool(kinds & {"exploding", "saturation", "exploding_gradient"})
    if kinds & {"symmetry", "same_sign"} or not (is_large or "vanishing" in kinds):
        return None
    drawn = [layer for layer in measured.trunk if "weights" in layer.methods]
    misfits = [_misfit(layer, is_large) for layer in drawn]
    # Beside a layer that is far off, one that is a little off is not the cause.
    least = max(TOLERANCE, max(misfits, default=0) ** 0.25)
    if not (layers := [each for each, off in zip(drawn, misfits, strict=True) if off >= least]):
        return None
    middle = layers[len(layers) // 2]
    activation, used = middle.activation, middle.methods["weights"]
    layers = [each for each in layers if each.methods["weights"] == used]
    usual = _usual_method(activation).type
    text = (
        f"`{used}` does not suit {activation} in {{where}}: it draws weights of "
        f"{middle.weight_rms:.2g}, where {_usual_size(middle):.2g} would be right."
    )
    if used in PAPERS_FORMS:
        paper, meant_for = PAPERS_FORMS[used]
        aside = "" if usual.startswith(used) else f", which is meant for {meant_for}"
        text += " It is the form of the Neural Network Framework library;"
        text += f" the paper's is `{paper}`{aside}."
    fix = f"Set `weights: {usual}`, the usual choice for {activation}, or `weights: auto`."
    return finding("mismatch", layers, text, fix)


def _misfit(layer: LayerMeasurements, is_large: bool) -> float:
    """How many times too large, or else too small, the weights are."""
    usual = _usual_size(layer)
    return layer.weight_rms / usual if is_large else ratio(usual, layer.weight_rms, inf)


def _usual_size(layer: LayerMeasurements) -> float:
    site = Site(layer.n_in, layer.n_out, kernel=layer.kernel)
    return _usual_method(layer.activation).distribution_at(site).std


@cache
def _usual_method(activation: str) -> Initializer:
    return Initializer.parse(Activation.members()[activation].usual_init.paper)
