"""Writing the choices into a config, as ordinary values that repeat the run."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from nncli.base.layout import Layout
from nncli.config.sections import Config
from nncli.experiment.auto.rates import choose_rate, choose_scales
from nncli.experiment.auto.weights import choose_weights, significant
from nncli.nn.activations import RELU
from nncli.nn.architecture import Output
from nncli.nn.layers import Node, WeightSite, weight_sites


def resolve_auto(config: Config, layout: Layout, steps: int) -> Config:
    """`config`, with every layer's initialisers and the learning rate written out."""
    model, optimizer = config.model, config.training.optimizer
    nodes = model.place(layout)
    sites = weight_sites(nodes)
    choices, scales = choose_weights(model, sites), {}
    if optimizer.lr == "auto":
        scales = choose_scales(optimizer, nodes, choices)
        optimizer = optimizer.replace(lr=choose_rate(config, sites, steps))

    def changes(node: Node) -> dict[str, Any]:
        found = choices[node].written(model.methods_of(node.spec)) if node in choices else {}
        found |= {option: resolved(inside) for option, inside in node.stacks.items()}
        if node.spec.lr_factor() == 1 and scales.get(node, 1) != 1:
            found["lr_scale"] = scales[node]
        return found

    def resolved(stack: Sequence[Node]) -> list[Any]:
        """Equal neighbours become one entry, and are validated once."""
        runs = groupby(stack, lambda node: (node.spec, changes(node)))
        return [layer.replace(**found, repeat=len(list(run))) for (layer, found), run in runs]

    last = _kept_alive(changes(nodes[-1]), sites[-1], model.left_to_auto(sites[-1].layer))
    output = Output.model_validate(dict(model.output) | last)
    return config.replace(
        model=model.replace(layers=resolved(nodes[1:-1]), output=output),
        training=config.training.replace(optimizer=optimizer),
    )


def _kept_alive(chosen: dict[str, Any], output: WeightSite, free: set[str]) -> dict[str, Any]:
    """A ReLU output that is off for every row never learns, so it starts small and above zero."""
    if output.activation != RELU:
        return chosen
    alive: dict[str, Any] = {
        "biases": {"type": "constant", "value": 0.5 if output.n_out == 1 else 0.1}
    }
    if "weights" in free:
        gain = significant(chosen["weights"].get("gain", 1) / 10, 6)
        alive["weights"] = chosen["weights"] | {"gain": gain}
    return chosen | {key: method for key, method in alive.items() if key in free}


def describe_choices(written: Config, resolved: Config) -> list[str]:
    """A phrase for each thing that the config left to `auto`."""
    model, chosen, phrases = written.model, resolved.model.weighted_layers(), []
    if model.layers is not None and not model.weights_from:
        pairs = zip(map(model.left_to_auto, model.weighted_layers()), chosen, strict=True)
        free = [(keys, model.methods_of(layer)) for keys, layer in pairs if "weights" in keys]
        for key in ("weights", "biases"):
            names = dict.fromkeys(methods[key].type for keys, methods in free if key in keys)
            phrases += [f"{key} {', '.join(names)}"] if names else []
    if written.training.optimizer.lr == "auto":
        scales = [layer.lr_factor() or 0 for layer in chosen]
        low, high = min(scales), max(scales)
        spread = "" if low == high else f" with lr_scale {low:g} to {high:g}"
        phrases.append(f"lr {resolved.training.optimizer.lr:g}{spread}")
    return phrases
