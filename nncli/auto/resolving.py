"""Writing the choices into a config, as ordinary values that repeat the run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from nncli.architecture import Architecture, Init, Output, walk
from nncli.auto.rates import choose_rate, choose_scales
from nncli.auto.starts import choose_starts
from nncli.config.sections import Config
from nncli.data.rows import Layout
from nncli.initializers import AutoBiases
from nncli.layers import Dense, Layer, Node, expand


def resolve_auto(config: Config, layout: Layout, steps: int) -> Config:
    """`config`, with every dense layer's methods and the learning rate written out."""
    model, optimizer = config.model, config.training.optimizer
    nodes = model.place(layout)
    starts, scales = choose_starts(nodes, model.init), {}
    if optimizer.lr == "auto":
        scales = choose_scales(config, nodes, starts)
        optimizer = optimizer.replace(lr=choose_rate(config, nodes, steps))

    def changes(node: Node) -> dict[str, Any]:
        layer, found = node.spec, dict[str, Any]()
        if node.children:
            found["layers"] = resolved(node.children)
        if getattr(layer, "lr_scale", None) == 1 and scales.get(node, 1) != 1:
            found["lr_scale"] = scales[node]
        if isinstance(layer, Dense):
            start, biases = starts[node], layer.biases or model.init.biases
            centered = {"type": "centered", "mean": start.centre} if start.centre else "zeros"
            found["weights"] = start.weights or layer.weights or model.init.weights
            found["biases"] = centered if isinstance(biases, AutoBiases) else biases
        return found

    def resolved(stack: Sequence[Node]) -> list[Any]:
        """Equal neighbours become one entry, and are validated once."""
        runs = groupby(stack, lambda node: (node.spec, changes(node)))
        layers = (layer.replace(**found, repeat=len(list(run))) for (layer, found), run in runs)
        return list(layers)

    *hidden, last = *resolved(nodes[1:-1]), *resolved(nodes[-1:])
    output = {key: getattr(last, key) for key in Output.model_fields}
    return config.replace(
        model=model.replace(layers=hidden, output=output),
        training=config.training.replace(optimizer=optimizer),
    )


def describe_choices(written: Config, resolved: Config, layout: Layout) -> list[str]:
    """A phrase for each thing that the config left to `auto`."""
    nodes = list(walk(resolved.model.place(layout)))
    chosen = [node.spec for node in nodes if isinstance(node.spec, Dense)]
    phrases = []
    if written.model.layers is not None and not written.model.weights_from:
        pairs = zip(left_to_auto(written.model), chosen, strict=True)
        free = [(parts, layer) for parts, layer in pairs if "weights" in parts]
        for part in ("weights", "biases"):
            names = dict.fromkeys(getattr(new, part).type for parts, new in free if part in parts)
            phrases += [f"{part} {', '.join(names)}"] if names else []
    if written.training.optimizer.lr == "auto":
        scales = sorted(layer.lr_scale for layer in chosen)
        shares = (
            "" if scales[0] == scales[-1] else f" with lr_scale {scales[0]:g} to {scales[-1]:g}"
        )
        phrases.append(f"lr {resolved.training.optimizer.lr:g}{shares}")
    return phrases


def left_to_auto(model: Architecture) -> Iterator[set[str]]:
    """For each dense layer as written, the output last: which of its methods are `auto`."""
    for layer in (*_dense_specs(model.layers or []), model.output):
        yield auto_parts(layer, model.init)


def auto_parts(layer: Dense | Output, init: Init) -> set[str]:
    methods = {"weights": layer.weights or init.weights, "biases": layer.biases or init.biases}
    return {part for part, method in methods.items() if method.type == "auto"}


def _dense_specs(layers: Sequence[Layer]) -> Iterator[Any]:
    for layer in expand(layers):
        yield from (
            [layer] if isinstance(layer, Dense) else _dense_specs(getattr(layer, "layers", []))
        )
