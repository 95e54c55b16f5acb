"""Skip connections."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from nncli.errors import ConfigError
from nncli.nn.layers.base import AnyLayer, Layer, Node, Step, bind_all, place_all
from nncli.nn.layers.buffers import Shape, Signal, Workspace


class Residual(Layer):
    """Adds the output of its own layers to their input."""

    type: Literal["residual"] = "residual"
    layers: Annotated[list[AnyLayer], Field(min_length=1)]
    """The branch. It must end as wide as it starts."""

    def branch(self) -> list[Layer]:
        return self.layers

    def place(self, name: str, shape: Shape) -> Node:
        branch = place_all(self.layers, f"{name}.layers", shape)
        if branch[-1].out_shape != shape:
            start, end = ("×".join(map(str, each)) for each in (shape, branch[-1].out_shape))
            raise ConfigError(
                f"model.{name}: a residual block adds its input ({start} units) to its layers' "
                f"output ({end} units). End it with `units: {start}`, or put a layer of {end} "
                "units before it."
            )
        return Node(name, self, shape, shape, branch)

    def bind(self, node: Node, x: Signal, space: Workspace) -> list[Step]:
        start = x._replace(grad=space.kept("grad", node.n_in))
        branch = bind_all(node.children, start, space)
        end, y = branch[-1].output if branch else start, space.signal(x.shape)
        fork = Step(node, x, start, lambda: None, lambda: np.add(start.grad, y.grad, x.grad))
        join = Step(
            node,
            end,
            y,
            lambda: np.add(x.value, end.value, y.value),
            lambda: np.copyto(end.grad, y.grad),
        )
        return [fork, *branch, join]
