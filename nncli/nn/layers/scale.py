"""A learnt factor per unit."""

from typing import Literal

import numpy as np

from nncli.base.options import NonNegative
from nncli.nn.layers.base import Layer, Node, Sample, Shapes, Step
from nncli.nn.layers.buffers import Signal, Workspace


class LearntScale(Layer):
    """Multiplies each unit by a learnt factor, at first 1. As layer 0 it mutes useless inputs."""

    type: Literal["scale"] = "scale"
    lr_scale: NonNegative = 1.0
    """Multiplies this layer's learning rate; 0 freezes it."""
    screen: bool = False
    """As layer 0, also multiply by a fixed factor that turns down the columns in which tests on
    the training rows find nothing about the target."""
    omitted = ("screen",)

    def lr_factor(self) -> float:
        return self.lr_scale

    def parameters(self, node: Node) -> Shapes:
        return {"weight": node.out_shape}

    def statistics(self, node: Node) -> Shapes:
        return {"gate": node.out_shape} if self.screen else {}

    def reset(self, node: Node, rng: np.random.Generator, sample: Sample) -> None:
        for values in node.values.values():
            values.fill(1)

    def bind(self, node: Node, x: Signal, space: Workspace) -> list[Step]:
        y, weight = space.signal(x.shape), node.values["weight"].ravel()
        gate, factor = node.values.get("gate", np.ones_like(weight)).ravel(), np.empty_like(weight)

        def forward() -> None:
            np.multiply(x.value, np.multiply(weight, gate, factor)[:, None], y.value)

        def backward() -> None:
            grad = node.grads["weight"].ravel()
            np.multiply(np.vecdot(y.grad, x.value, grad), gate, grad)
            if x.needs_grad:
                np.multiply(y.grad, factor[:, None], x.grad)

        return [Step(node, x, y, forward, backward)]
