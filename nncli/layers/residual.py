"""Skip connections."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from nncli.errors import ConfigError
from nncli.layers.base import AnyLayer, Layer, Node, Step, bind_all, count_layers, place_all
from nncli.layers.buffers import Signal, Workspace


class Residual(Layer):
    """Adds the output of its own layers to their input."""

    type: Literal["residual"] = "residual"
    layers: Annotated[list[AnyLayer], Field(min_length=1)]
    """The branch. It must end as wide as it starts."""

    def count(self) -> int:
        return self.repeat * (1 + count_layers(self.layers))

    def place(self, name: str, n_in: int) -> Node:
        branch = place_all(self.layers, f"{name}.layers", n_in)
        if branch[-1].n_out != n_in:
            raise ConfigError(
                f"model.{name}: a residual block adds its input ({n_in} units) to its layers' "
                f"output ({branch[-1].n_out} units). End it with `units: {n_in}`, or put a layer "
                f"of {branch[-1].n_out} units before it."
            )
        return Node(name, self, n_in, n_in, branch)

    def bind(self, node: Node, x: Signal, space: Workspace) -> list[Step]:
        start = x._replace(grad=space.kept("grad", node.n_in))
        branch = bind_all(node.children, start, space)
        end, y = branch[-1].output if branch else start, space.signal(node.n_out)
        fork = Step(node, x, start, lambda: None, lambda: np.add(start.grad, y.grad, x.grad))
        join = Step(
            node,
            end,
            y,
            lambda: np.add(x.value, end.value, y.value),
            lambda: np.copyto(end.grad, y.grad),
        )
        return [fork, *branch, join]
