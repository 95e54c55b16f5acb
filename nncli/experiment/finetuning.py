"""`model.weights_from`: starting from a trained model."""

from typing import Any

from nncli.config.sections import Config
from nncli.data.encoding.schema import Encoding
from nncli.data.fingerprint import fingerprint_of
from nncli.errors import ConfigError
from nncli.model.model import Model
from nncli.nn.network import Network
from nncli.runs.stored import open_run


def load_base(config: Config) -> Model | None:
    if config.model.weights_from is None:
        return None
    return open_run(config.model.weights_from).model


def base_fingerprint(config: Config) -> str | None:
    path = config.model.weights_from
    return fingerprint_of(open_run(path).model_path) if path else None


def defaults(base: Model, encoding: Encoding, config: Config) -> dict[str, Any]:
    """Without layers of its own, a config continues the base's network."""
    if config.model.layers is not None:
        return {}
    model = base.members[0].architecture.plain()
    del model["calibrate"]
    if not _same_outputs(base.encoding, encoding):
        del model["output"], model["loss"]
    return {"model": model}


def copy_weights(base: Model, encoding: Encoding, network: Network, member: int) -> None:
    """Fill `network` from the base. For other classes or targets, the output layer stays fresh."""
    stored = base.members[member % len(base.members)].tensors()
    wanted = network.tensors()
    fresh = {} if _same_outputs(base.encoding, encoding) else network.nodes[-1].tensors()
    for name in wanted | stored:
        if name in fresh:
            continue
        here, there = (side[name].shape if name in side else "absent" for side in (wanted, stored))
        if here != there:
            raise ConfigError(
                f"model.weights_from: {name} is {there} in that model and {here} in this one. "
                "Write the same layers, or leave model.layers out to take them from it."
            )
        wanted[name][...] = stored[name]


def _same_outputs(old: Encoding, new: Encoding) -> bool:
    return (old.task, old.classes or old.targets) == (new.task, new.classes or new.targets)
