"""What `auto` means for weights, biases and the learning rate."""

from __future__ import annotations

from nncli.config.sections import Config
from nncli.data.rows import Layout
from nncli.initializers import AutoBiases, AutoWeights, BiasInitializer, Initializer
from nncli.layers import Dense, Node


def resolve_auto(config: Config, layout: Layout, steps: int) -> Config:
    """`config`, with every dense layer's methods and the learning rate written out."""
    model, optimizer = config.model, config.training.optimizer

    def resolved(node: Node) -> Dense:
        layer = node.spec
        assert isinstance(layer, Dense)
        weights, biases = layer.weights or model.init.weights, layer.biases or model.init.biases
        if isinstance(weights, AutoWeights):
            weights = Initializer.parse(layer.activation.advice.paper)
        if isinstance(biases, AutoBiases):
            biases = BiasInitializer.parse("zeros")
        return layer.replace(weights=weights, biases=biases)

    if optimizer.lr == "auto":
        optimizer = optimizer.replace(lr=optimizer.usual_lr)
    return config.replace(
        model=model.with_dense(model.place(layout), resolved),
        training=config.training.replace(optimizer=optimizer),
    )
