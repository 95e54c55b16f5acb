"""`model.weights_from`: starting from a trained model."""

from typing import Any, NamedTuple

import numpy as np

from nncli.config.sections import Config
from nncli.data.encoding.schema import Encoding
from nncli.data.fingerprint import fingerprint_of
from nncli.data.split.trained_rows import TrainedRows
from nncli.errors import ConfigError
from nncli.model.model import Model
from nncli.nn.network import NeuralNetwork
from nncli.runs.stored import open_run

GATE = "layers.0.gate"


class Pretrained(NamedTuple):
    model: Model
    trained_rows: TrainedRows
    fingerprint: str

    def defaults(self, encoding: Encoding, config: Config) -> dict[str, Any]:
        """Without layers of its own, a config continues this network."""
        if config.model.layers is not None:
            return {}
        model = self.model.members[0].architecture.plain()
        del model["calibrate"]
        model.pop("threshold", None)
        if not self._has_outputs_of(encoding):
            del model["output"], model["loss"]
        return {"model": model}

    def copy_into(self, network: NeuralNetwork, encoding: Encoding, member: int) -> None:
        """For other classes or targets, the output layer and the screening stay as they are."""
        members = self.model.members
        stored, wanted = members[member % len(members)].tensors(), network.tensors()
        fresh = [] if self._has_outputs_of(encoding) else [*network.nodes[-1].tensors(), GATE]
        screened = wanted[GATE].copy() if GATE in wanted else None
        for name in (name for name in wanted | stored if name not in fresh):
            here, there = (
                each[name].shape if name in each else "absent" for each in (wanted, stored)
            )
            if here != there:
                raise ConfigError(
                    f"model.weights_from: {name} is {there} in that model and {here} in this one. "
                    "Write the same layers, or leave model.layers out to take them from it."
                )
            wanted[name][...] = stored[name]
        if screened is not None:
            # An input that only the new rows show to matter can then grow, from where it was.
            opened = np.maximum(wanted[GATE], screened)
            wanted["layers.0.weight"] *= wanted[GATE] / opened
            wanted[GATE][...] = opened

    def _has_outputs_of(self, new: Encoding) -> bool:
        old = self.model.encoding
        return (old.task, old.classes or old.targets) == (new.task, new.classes or new.targets)


def load_pretrained(config: Config) -> Pretrained | None:
    if config.model.weights_from is None:
        return None
    run = open_run(config.model.weights_from)
    return Pretrained(run.model, run.trained_rows(), fingerprint_of(run.model_path))
