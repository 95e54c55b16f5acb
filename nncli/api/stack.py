"""The config that layer objects stand for, and what it draws for one of them."""

from dataclasses import dataclass, field, replace
from typing import Any

from nncli.config.loading import config_from
from nncli.experiment.experiment import Experiment
from nncli.experiment.loading import load_experiment
from nncli.nn.layers import WeightSite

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

    def experiment(self) -> Experiment:
        return load_experiment(config_from(self.config()))

    def draw(self, at: int, provisional: bool) -> WeightSite:
        """The site of `entries[at]`. Unless its method needs the other layers, they cost nothing.

        A `provisional` `auto` does not look beyond its own layer.
        """
        is_output = at == len(self.entries) - 1
        before = {key: self.entries[at - 1].get(key, "none") for key in ("units", "activation")}
        alone = replace(self, entries=[before, self.entries[at]])
        if not is_output:
            alone = replace(alone, entries=[*alone.entries, STAND_IN], loss=None)
        site = replace(alone.experiment().new_network().sites[0], rank=at - 1)
        assert site.layer.weights
        is_auto = self.entries[at].get("weights", {"type": "auto"})["type"].lower() == "auto"
        if site.layer.weights.needs_data or (is_auto and not provisional):
            return self.experiment().new_network().sites[at - 1]
        site.draw(self.seed)  # from the streams of its rank in the whole network
        return site
