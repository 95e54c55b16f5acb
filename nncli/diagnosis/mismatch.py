"""The method behind a signal of the wrong size, and the one that would suit."""

from __future__ import annotations

from functools import cache

from nncli.diagnosis.findings import Finding, finding
from nncli.diagnosis.probe import Probe
from nncli.initializers import Initializer, Site

PAPERS_FORMS = {"he": "he_normal", "xavier": "xavier_normal", "lecun": "lecun_normal"}
TOLERANCE = 1.3


def mismatch(probe: Probe, found: list[Finding]) -> Finding | None:
    kinds = {each.kind for each in found}
    is_large = bool(kinds & {"exploding", "saturation", "exploding_gradient"})
    if kinds & {"symmetry", "same_sign"} or not (is_large or "vanishing" in kinds):
        return None
    power = 1 if is_large else -1
    layers = [
        layer
        for layer in probe.trunk
        if layer.weight and (layer.weight / _advised_size(layer.site)) ** power > TOLERANCE
    ]
    if not layers:
        return None
    middle = layers[len(layers) // 2]
    activation, used = middle.site.activation, getattr(middle.layer.weights, "type", "")
    text = (
        f"`{used}` does not suit {activation.type} in {{where}}: it draws weights of "
        f"{middle.weight:.2g}, where {_advised_size(middle.site):.2g} would be right."
    )
    if used in PAPERS_FORMS:
        text += f" It is the classic form; the paper's is `{PAPERS_FORMS[used]}`."
    fix = f"Set `weights: {activation.advice.paper}`, or `weights: auto`."
    return finding("mismatch", layers, text, fix)


@cache
def _advised_size(site: Site) -> float:
    moments = Initializer.parse(site.activation.advice.paper).moments(site)
    assert moments
    return moments.std
