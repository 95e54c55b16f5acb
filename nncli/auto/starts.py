"""`weights: auto` and `biases: auto`.

A shallow network gets the classic advice in the papers' forms. A deep one starts as a rotation of
its inputs, with each activation held in a range where it is nearly straight.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from math import sqrt
from typing import Any, NamedTuple

from nncli.activations import IDENTITY, Activation, Identity, Softmax
from nncli.architecture import Init, walk
from nncli.initializers import AutoWeights
from nncli.initializers.mirrored import mirror_of
from nncli.initializers.response import at_zero, is_one_sided, response
from nncli.layers import Dense, Node
from nncli.layers.norms import Norm

SHALLOW = 6
"""The most hidden layers in a row that the classic advice serves as well as anything."""
TOTAL_BEND = 1.5
"""How far from straight a whole stack starts: the sum of its layers' `Response.bend`."""


class Start(NamedTuple):
    weights: dict[str, Any] | None = None
    """None where the config names a method."""
    centre: float = 0.0
    """The mean of the inputs, for the biases to cancel."""
    leverage: float = 1.0
    """The size of the layer's values over that of its inputs. Its steps should be in proportion."""


class _Flow(NamedTuple):
    """What reaches a layer."""

    signal: float = 1.0
    mean: float = 0.0
    rms: float = 1.0
    mirrored: bool = False
    carried: int | None = None
    """How many channels have come through every rotation so far; None before the first."""


def choose_starts(nodes: Sequence[Node], init: Init) -> dict[Node, Start]:
    blocks = sum(bool(node.children) for node in walk(nodes))
    return dict(_stack(nodes, init, blocks))


def significant(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def _stack(nodes: Sequence[Node], init: Init, blocks: int) -> Iterator[tuple[Node, Start]]:
    layers = list(_with_followers(nodes))
    hidden = [activation for node, activation, _ in layers if not node.is_output]
    # An activation that is not 0 at 0 buries the signal under its mean within a few layers.
    is_deep = len(hidden) > SHALLOW or (len(hidden) > 1 and any(map(at_zero, hidden)))
    flow = _Flow()
    for node, activation, norm in layers:
        if not isinstance(getattr(node.spec, "weights", None) or init.weights, AutoWeights):
            usual = response(activation, 1.0)
            start, flow = Start(), _Flow(usual.signal, at_zero(activation), usual.rms)
        elif node.is_output and flow.carried:
            start, flow = _rotation(node.n_in, node.n_out, IDENTITY, flow, 1, None)
        elif is_deep and not (node.is_output or isinstance(activation, Softmax)):
            start, flow = _rotation(node.n_in, node.n_out, activation, flow, len(hidden), norm)
        else:
            start, flow = Start({"type": activation.advice.paper}), _Flow()
        yield node, start
    for node in nodes:
        if node.children:
            yield from _branch(node.children, init, blocks)


def _branch(nodes: Sequence[Node], init: Init, blocks: int) -> Iterator[tuple[Node, Start]]:
    """All branches together add about as much as one, since each ends in small weights."""
    last, activation, norm = [(None, IDENTITY, None), *_with_followers(nodes)][-1]
    for node, start in _stack(nodes, init, blocks):
        if node is last and start.weights and not norm:
            # Outputs with a mean add up in step; centred ones only as a random walk.
            share = 1 / blocks if is_one_sided(activation) else 1 / sqrt(blocks)
            gain = significant(share * start.weights.get("gain", 1), 3)
            start = start._replace(weights=start.weights | {"gain": gain})
        yield node, start


def _with_followers(nodes: Sequence[Node]) -> Iterator[tuple[Node, Activation, str | None]]:
    """Each dense layer, the activation that its values meet, and if they are normalised before or
    after it.
    """
    dense = [(index, node.spec) for index, node in enumerate(nodes) if isinstance(node.spec, Dense)]
    ends = [*(index for index, _ in dense[1:]), len(nodes)]
    for (index, layer), end in zip(dense, ends, strict=False):
        norms = [node.spec for node in nodes[index:end] if isinstance(node.spec, Norm)]
        if norms and isinstance(layer.activation, Identity):
            yield nodes[index], norms[0].activation, "before"
        else:
            yield nodes[index], layer.activation, "after" if norms else None


@cache
def _rotation(
    n_in: int, n_out: int, activation: Activation, flow: _Flow, depth: int, norm: str | None
) -> tuple[Start, _Flow]:
    mirrored = is_one_sided(activation) and n_out > 1
    std = 1.0 if norm == "before" else _straight_range(activation, depth, mirrored)
    rows, columns = n_out // (1 + mirrored), n_in // (1 + flow.mirrored)
    carry = flow.carried if flow.carried and flow.carried < max(rows, columns) else None
    widening = 1 if carry else sqrt(max(1, rows / columns))
    # Thousands of gains multiply, so each needs its digits.
    gain = significant(widening * std / flow.signal, 6)
    weights: dict[str, Any] = {"type": "orthogonal", "gain": gain}
    if mirrored or flow.mirrored or carry:
        mirror = mirror_of(mirrored, flow.mirrored)
        weights |= {"type": "looks_linear", "mirror": mirror, "carry": carry}
    start = Start(weights, significant(flow.mean, 6), std / sqrt(flow.rms**2 + 1 / n_in))
    signal, mean, rms, _ = response(activation, std, mirrored)
    if norm == "after":
        signal, mean, rms = signal / response(activation, std).signal, 0.0, 1.0
    return start, _Flow(signal, mean, rms, mirrored, min(rows, flow.carried or rows))


@cache
def _straight_range(activation: Activation, depth: int, mirrored: bool) -> float:
    """The largest spread of values, up to 1, at which `depth` such layers stay nearly linear."""
    spreads = (0.9**power for power in range(80))
    straight = (s for s in spreads if depth * response(activation, s, mirrored).bend <= TOTAL_BEND)
    return next(straight, 1.0)
