"""Skip connections."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from nncli.errors import ConfigError
from nncli.nn.activations import IDENTITY, Activation, AnyActivation
from nncli.nn.layers.base import AnyLayer, Layer, Node, Step, activated, bind_all, place_all
from nncli.nn.layers.buffers import Shape, Signal, Workspace, shown
from nncli.nn.layers.conv import Conv


class Residual(Layer):
    """Adds the output of its own layers to their input."""

    type: Literal["residual"] = "residual"
    layers: Annotated[list[AnyLayer], Field(min_length=1)]
    """The branch."""
    shortcut: Annotated[list[AnyLayer], Field(min_length=1)] | None = None
    """Layers that give the input the shape of the branch's output. Left out, a 1×1 convolution
    where the branch changes an image's channels or has a stride."""
    activation: AnyActivation | None = None
    """A function applied to the sum."""

    def branch(self) -> list[Layer]:
        return self.layers

    def stacks(self) -> dict[str, list[Layer]]:
        return {"layers": self.layers} | ({"shortcut": self.shortcut} if self.shortcut else {})

    def own_activation(self) -> Activation | None:
        return self.activation

    def strides(self, node: Node) -> Shape:
        return _strides(node.children)

    def place(self, name: str, shape: Shape) -> Node:
        branch = place_all(self.layers, f"{name}.layers", shape)
        end = branch[-1].out_shape
        layers = self.shortcut or []
        if not layers and end != shape and len(end) > 1:
            strides = _strides(branch)
            stride = strides if len(set(strides)) > 1 else strides[0]
            layers = [Conv.parse(PROJECTION | {"channels": end[0], "stride": stride})]
        shortcut = place_all(layers, f"{name}.shortcut", shape)
        if (skipped := shortcut[-1].out_shape if shortcut else shape) != end:
            what = "its shortcut's output" if self.shortcut else "its input"
            cure = "Use `padding: same` in its layers, or write a `shortcut` that gives that shape."
            if len(shape) == 1 and not self.shortcut:
                cure = (
                    f"End it with `units: {shape[0]}`, or put a layer of {end[0]} units before it."
                )
            raise ConfigError(
                f"model.{name}: a residual block adds {what} "
                f"({shown(skipped if self.shortcut else shape)} units) to its layers' output "
                f"({shown(end)} units). {cure}"
            )
        return Node(name, self, shape, end, branch, shortcut)

    def bind(self, node: Node, x: Signal, space: Workspace) -> list[Step]:
        y = space.signal(node.out_shape)
        with space.holding(y):
            side = x._replace(grad=space.gradient(x.shape)) if node.shortcut else x
            with space.holding(side):
                branch = bind_all(node.children, x, space)
                with space.holding(end := branch[-1].output if branch else x):
                    shortcut = bind_all(node.shortcut, side, space)
        skipped = shortcut[-1].output if shortcut else side
        returned = side.grad if node.shortcut else y.grad
        receivers = [end, skipped] if node.shortcut else [end]

        def share_gradient(part: slice) -> Iterator[partial[None]]:
            return (partial(np.copyto, each.grad[part], y.grad[part]) for each in receivers)

        merge = space.by_units(x, lambda p: [partial(np.add, x.grad[p], returned[p], x.grad[p])])
        add = space.by_units(
            y, lambda p: [partial(np.add, skipped.value[p], end.value[p], y.value[p])]
        )
        fork = Step(node, x, x, lambda: None, merge if x.needs_grad else lambda: None)
        join = Step(node, end, y, add, space.by_units(y, share_gradient))
        return [fork, *branch, *shortcut, activated(join, self.activation or IDENTITY, space)]


PROJECTION = {"type": "conv", "kernel": 1, "activation": "none"}


def _strides(nodes: list[Node]) -> Shape:
    return tuple(map(math.prod, zip(*(node.spec.strides(node) for node in nodes), strict=False)))
