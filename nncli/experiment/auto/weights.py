"""`weights: auto` and `biases: auto`.

A shallow network gets the usual method for each activation. A deep one starts as a rotation of
its inputs, with each activation held in a range where it is nearly straight.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from math import sqrt
from typing import Any, NamedTuple

from nncli.nn.activations import IDENTITY, Activation, Softmax
from nncli.nn.architecture import Architecture
from nncli.nn.initializers.mirrored import mirror_of
from nncli.nn.initializers.response import at_zero, is_one_sided, response
from nncli.nn.layers import Node, WeightSite
from nncli.nn.layers.base import flatten

SHALLOW = 6
"""The most hidden layers in a row that the usual methods serve as well as anything."""
TOTAL_BEND = 1.5
"""How far from straight a whole stack starts: the sum of its layers' `Response.bend`."""


class Choice(NamedTuple):
    weights: dict[str, Any] | None = None
    """None where the config names a method."""
    input_mean: float = 0.0
    """What the biases should cancel."""
    step_size: float = 1.0
    """The size of the layer's values over that of its inputs. Its steps should be in proportion."""

    def written(self, methods: dict[str, Any]) -> dict[str, Any]:
        """A layer's `methods`, with this choice for those that are `auto`."""
        biases, usual = methods["biases"], methods["weights"].usual_biases
        if biases.type == "auto":
            biases = {"type": "centered", "mean": self.input_mean} if self.input_mean else usual
        return {"weights": self.weights or methods["weights"], "biases": biases}


class _Flow(NamedTuple):
    """What reaches a layer."""

    signal: float = 1.0
    mean: float = 0.0
    rms: float = 1.0
    mirrored: bool = False
    carried: int | None = None
    """How many channels have come through every rotation so far; None before the first."""


def choose_weights(model: Architecture, sites: Sequence[WeightSite]) -> dict[Node, Choice]:
    """The main path is one stack, and each residual branch another."""
    stacks: dict[Node | None, list[WeightSite]] = {}
    for site in sites:
        stacks.setdefault(site.block, []).append(site)
    blocks, choices = sum(bool(layer.branch()) for layer in flatten(model.layers or [])), {}
    for stack in stacks.values():
        for site, choice in zip(stack, _stack(model, stack), strict=True):
            choices[site.node] = _shrunk(choice, site, blocks) if site.ends_branch else choice
    last = choices[sites[-1].node]
    if last.weights and sites[-1].next_activation.type == "exp":  # it would magnify usual logits
        choices[sites[-1].node] = last._replace(weights=last.weights | {"gain": 0.1})
    # A branch changes only its own share of an image, so it can step further than a plain layer.
    bolder = max(1, min(sqrt(blocks), (len(sites) - 1) / SHALLOW))
    for node in (site.node for site in sites if site.block and site.block.in_shape[1:]):
        choices[node] = choices[node]._replace(step_size=bolder * choices[node].step_size)
    return choices


def significant(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def _stack(model: Architecture, sites: Sequence[WeightSite]) -> Iterator[Choice]:
    hidden = [site.next_activation for site in sites if not site.is_output]
    # An activation that is not 0 at 0 buries the signal under its mean within a few layers.
    is_deep = len(hidden) > SHALLOW or (len(hidden) > 1 and any(map(at_zero, hidden)))
    flow = _Flow()
    for site in sites:
        activation = site.next_activation
        if "weights" not in model.left_to_auto(site.layer):
            usual = response(activation, 1.0)
            choice, flow = Choice(), _Flow(usual.signal, at_zero(activation), usual.rms)
        elif site.is_output and flow.carried:
            choice, flow = _rotation(_fans(site, flow), IDENTITY, flow, 1, None)
        elif is_deep and not (site.is_output or isinstance(activation, Softmax)):
            norm = "before" if site.norm is site.activated_by else "after" if site.norm else None
            choice, flow = _rotation(_fans(site, flow), activation, flow, len(hidden), norm)
        else:
            choice, flow = Choice({"type": activation.usual_init.paper}), _Flow()
        yield choice


def _shrunk(choice: Choice, site: WeightSite, blocks: int) -> Choice:
    """All branches together add about as much as one, since each ends in small weights."""
    if site.norm or not choice.weights:
        return choice
    # Outputs with a mean add up in step; centred ones only as a random walk.
    factor = 1 / blocks if is_one_sided(site.activation) else 1 / sqrt(blocks)
    gain = significant(factor * choice.weights.get("gain", 1), 3)
    return choice._replace(weights=choice.weights | {"gain": gain})


class _Fans(NamedTuple):
    """What a rotation fills."""

    channels: int
    positions: int
    n_out: int
    kernel: str | None
    """How much of a convolution's kernel; None for a dense layer."""


def _fans(site: WeightSite, flow: _Flow) -> _Fans:
    """A kernel's centre alone keeps the signal through any depth. But the first filters should
    look at neighbours, and a stride would skip pixels.
    """
    channels = site.n_in // site.positions
    if site.kernel == 1:
        return _Fans(channels, site.positions, site.n_out, None)
    if flow.carried and max(site.layer.strides(site.node), default=1) == 1:
        return _Fans(channels, 1, site.n_out, "centre")
    return _Fans(channels, site.positions, site.n_out, "whole")


@cache
def _rotation(
    fans: _Fans, activation: Activation, flow: _Flow, depth: int, norm: str | None
) -> tuple[Choice, _Flow]:
    """`norm` says whether the values are normalised before or after the activation."""
    n_in, n_out = fans.channels * fans.positions, fans.n_out
    mirrored = is_one_sided(activation) and n_out > 1
    std = 1.0 if norm == "before" else _straight_range(activation, depth, mirrored)
    rows, columns = n_out // (1 + mirrored), fans.channels // (1 + flow.mirrored) * fans.positions
    carried = flow.carried and flow.carried * fans.positions
    carry = carried if carried and carried < max(rows, columns) else None
    widening = 1 if carry else sqrt(max(1, rows / columns))
    # Thousands of gains multiply, so each needs its digits.
    gain = significant(widening * std / flow.signal, 6)
    method = "delta_orthogonal" if fans.kernel == "centre" else "orthogonal"
    weights: dict[str, Any] = {"type": method, "gain": gain}
    if mirrored or flow.mirrored or carry:
        mirror = mirror_of(mirrored, flow.mirrored)
        weights |= {"type": "looks_linear", "mirror": mirror, "carry": carry, "kernel": fans.kernel}
    choice = Choice(weights, significant(flow.mean, 6), std / sqrt(flow.rms**2 + 1 / n_in))
    signal, mean, rms, _ = response(activation, std, mirrored)
    if norm == "after":
        signal, mean, rms = signal / response(activation, std).signal, 0.0, 1.0
    return choice, _Flow(signal, mean, rms, mirrored, min(rows, carried or rows))


@cache
def _straight_range(activation: Activation, depth: int, mirrored: bool) -> float:
    """The largest spread of values, up to 1, at which `depth` such layers stay nearly linear."""
    spreads = (0.9**power for power in range(80))
    straight = (s for s in spreads if depth * response(activation, s, mirrored).bend <= TOTAL_BEND)
    return next(straight, 1.0)
