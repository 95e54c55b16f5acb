"""A network's weights, as initialisation, `auto`, the statistics, the probe and Muon see them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nncli.base.arrays import Array, copy_into, stream
from nncli.errors import InputError
from nncli.nn.activations import IDENTITY, Activation, Identity
from nncli.nn.initializers import Site
from nncli.nn.layers.base import Node
from nncli.nn.layers.weighted import WeightedLayer


@dataclass(frozen=True, kw_only=True)
class WeightSite(Site):
    """The weights of one layer, and their place in the network."""

    node: Node
    layer: WeightedLayer
    rank: int
    """Its position among the network's sites."""
    block: Node | None
    """The residual block whose branch it is in."""
    ends_branch: bool
    norm: Node | None
    """The normalisation that its values meet before the next weights, if any."""

    @property
    def activated_by(self) -> Node:
        """A layer without an activation of its own leaves it to its normalisation."""
        return self.norm if self.norm and isinstance(self.activation, Identity) else self.node

    @property
    def next_activation(self) -> Activation:
        """The activation that its values meet."""
        return self.activated_by.spec.own_activation() or IDENTITY

    @property
    def values(self) -> tuple[Array, Array]:
        """Views of the (n_out, n_in) weights and the (n_out,) biases."""
        return self.layer.split(self.node.values["matrix"])

    @property
    def gradients(self) -> tuple[Array, Array]:
        return self.layer.split(self.node.grads["matrix"])

    def draw(self, seed: int, member: int = 0) -> None:
        """The streams depend on the rank alone, so editing one layer, or adding dropout, leaves
        the other layers' draws as they were.
        """
        layer, (weights, biases) = self.layer, self.values
        assert layer.weights and layer.biases
        key = "output" if self.is_output else self.rank
        rng = stream(seed, "weights", member, key)
        _fill(weights, layer.weights.draw(self, rng), layer.weights.type)
        rng = stream(seed, "biases", member, key)
        _fill(biases, layer.biases.draw_biases(self, weights, rng), layer.biases.type)


def _fill(values: Array, drawn: Array, method: str) -> None:
    """Broadcasting a plugin's single row would make every unit the same."""
    if values.size and np.shape(drawn) != values.shape:
        raise InputError(
            f"The method '{method}' must return an array of shape {values.shape} for this layer, "
            f"not {np.shape(drawn)}. Correct its plugin."
        )
    copy_into(values, np.asarray(drawn))


def weight_sites(nodes: Sequence[Node]) -> list[WeightSite]:
    """Every layer with weights, those in residual blocks too. The output is the last."""
    surroundings = dict(_surroundings(nodes, None))
    sites: list[WeightSite] = []

    def visit(stack: Sequence[Node], source: Activation) -> Activation:
        for node in stack:
            if isinstance(layer := node.spec, WeightedLayer):
                block, is_last, norm = surroundings[node]
                units, inputs, *kernel = layer.weight_shape(node)
                n_in = inputs * math.prod(kernel)
                centre = (
                    np.ravel_multi_index([(n - 1) // 2 for n in kernel], kernel) if kernel else 0
                )
                site = WeightSite(
                    n_in=n_in,
                    n_out=units,
                    is_output=node.is_output,
                    activation=layer.activation,
                    source=source,
                    kernel=math.prod(kernel),
                    centre=int(centre),
                    positions=n_in // node.in_shape[0] if node.in_shape[1:] else 1,
                    node=node,
                    layer=layer,
                    rank=len(sites),
                    block=block,
                    ends_branch=is_last and block is not None,
                    norm=norm,
                )
                sites.append(site)
            before, source = source, visit(node.children, source)
            visit(node.shortcut, before)
            source = node.spec.own_activation() or source
        return source

    visit(nodes, IDENTITY)
    return sites


def _surroundings(
    stack: Sequence[Node], block: Node | None
) -> Iterator[tuple[Node, tuple[Node | None, bool, Node | None]]]:
    """For each layer with weights: its block, whether it is the last there, and its norm."""
    is_last, norm = True, None
    for node in reversed(stack):
        if isinstance(node.spec, WeightedLayer):
            yield node, (block, is_last, norm)
            is_last, norm = False, None
        elif node.spec.normalises:
            norm = node
        elif node.children:
            yield from _surroundings(node.children, node)
            for inner, (outer, _, its_norm) in _surroundings(node.shortcut, block):
                yield inner, (outer, False, its_norm)  # a shortcut is part of the path around it
