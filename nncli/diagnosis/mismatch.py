"""The method behind a signal of the wrong size, and the one that would suit."""

from __future__ import annotations

from functools import cache
from math import inf

from nncli.diagnosis.advice import named_methods
from nncli.diagnosis.findings import Finding, finding
from nncli.diagnosis.measures import ratio
from nncli.diagnosis.probe import LayerProbe, Probe
from nncli.initializers import Initializer, Site

PAPERS_FORMS = {
    "he": ("he_normal", "rectifiers"),
    "xavier": ("xavier_normal", "tanh and sigmoid"),
    "lecun": ("lecun_normal", "selu and tanh"),
}
"""For a classic method: the paper's form, and the activations that it is meant for."""
TOLERANCE = 1.3


def mismatch(probe: Probe, found: list[Finding]) -> Finding | None:
    kinds = {each.kind for each in found}
    is_large = bool(kinds & {"exploding", "saturation", "exploding_gradient"})
    if kinds & {"symmetry", "same_sign"} or not (is_large or "vanishing" in kinds):
        return None
    named = named_methods(probe)
    drawn = [layer for layer in probe.trunk if "weights" in named[layer.name]]
    misfits = [_misfit(layer, is_large) for layer in drawn]
    # Beside a layer that is far off, one that is a little off is not the cause.
    least = max(TOLERANCE, max(misfits, default=0) ** 0.25)
    if not (layers := [each for each, off in zip(drawn, misfits, strict=True) if off >= least]):
        return None
    middle = layers[len(layers) // 2]
    layers = [each for each in layers if _method(each) == _method(middle)]
    activation, used = middle.site.activation, _method(middle)
    advised = activation.advice.paper
    text = (
        f"`{used}` does not suit {activation.type} in {{where}}: it draws weights of "
        f"{middle.weight:.2g}, where {_advised_size(middle.site):.2g} would be right."
    )
    if used in PAPERS_FORMS:
        paper, meant_for = PAPERS_FORMS[used]
        aside = "" if advised.startswith(used) else f", which is meant for {meant_for}"
        text += f" It is the classic form; the paper's is `{paper}`{aside}."
    fix = f"Set `weights: {advised}`, the usual choice for {activation.type}, or `weights: auto`."
    return finding("mismatch", layers, text, fix)


def _method(layer: LayerProbe) -> str:
    return getattr(layer.layer.weights, "type", "")


def _misfit(layer: LayerProbe, is_large: bool) -> float:
    """How many times too large, or else too small, the weights are."""
    advised = _advised_size(layer.site)
    return layer.weight / advised if is_large else ratio(advised, layer.weight, inf)


@cache
def _advised_size(site: Site) -> float:
    moments = Initializer.parse(site.activation.advice.paper).moments(site)
    assert moments
    return moments.std
