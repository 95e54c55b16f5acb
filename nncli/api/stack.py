"""The config that layer objects stand for, and what it draws for one of them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from nncli.architecture import dense_sites
from nncli.arrays import Array, stream
from nncli.config.loading import config_from
from nncli.layers.dense import split
from nncli.planning import Plan, make_plan

STAND_IN = {"units": 1}
"""The output after a hidden layer that is in no network yet."""


@dataclass
class Stack:
    entries: list[dict[str, Any]]
    """From the input to the output. They are the layers' own, and so follow their changes."""
    loss: Any = None
    seed: int = 0
    training: dict[str, Any] = field(default_factory=dict)

    def config(self) -> dict[str, Any]:
        first, *hidden, last = self.entries
        model = {"input": first, "layers": hidden, "output": last, "loss": self.loss}
        return {"seed": self.seed, "model": model, "training": self.training}

    def plan(self) -> Plan:
        return make_plan(config_from(self.config()))

    def draw(self, at: int, provisional: bool) -> Array:
        """The matrix of `entries[at]`. Unless its method needs the other layers, they cost nothing.

        A `provisional` `auto` does not look beyond its own layer.
        """
        is_output = at == len(self.entries) - 1
        before = {key: self.entries[at - 1].get(key, "none") for key in ("units", "activation")}
        alone = replace(self, entries=[before, self.entries[at]])
        if not is_output:
            alone = replace(alone, entries=[*alone.entries, STAND_IN], loss=None)
        node, layer, site = next(dense_sites(alone.plan().start.nodes))
        assert layer.weights and layer.biases
        is_auto = self.entries[at].get("weights", {"type": "auto"})["type"].lower() == "auto"
        if layer.weights.needs_data or (is_auto and not provisional):
            return self.plan().start.nodes[at].values["matrix"]
        # From the streams that the whole network would give this layer.
        rank = "output" if is_output else at - 1
        weights, biases = split(node.values["matrix"])
        weights[...] = layer.weights.draw(site, stream(self.seed, "weights", 0, rank))
        biases[...] = layer.biases.draw(site, weights, stream(self.seed, "biases", 0, rank))
        return node.values["matrix"]
