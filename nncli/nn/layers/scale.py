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

    def lr_factor(self) -> float:
        return self.lr_scale

    def parameters(self, node: Node) -> Shapes:
        return {"weight": node.out_shape}

    def reset(self, node: Node, rng: np.random.Generator, sample: Sample) -> None:
        node.values["weight"].fill(1)

    def bind(self, node: Node, x: Signal, space: Workspace) -> list[Step]:
        y, weight = space.signal(x.shape), node.values["weight"].reshape(-1, 1)

        def backward() -> None:
            np.vecdot(y.grad, x.value, node.grads["weight"].ravel())
            if x.needs_grad:
                np.multiply(y.grad, weight, x.grad)

        return [Step(node, x, y, lambda: np.multiply(x.value, weight, y.value), backward)]
