"""What every layer is: a frozen description (`Layer`), placed in a network (`Node`), and bound to
the buffers of a pass (`Step`).
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from nncli.activations import Activation, Identity
from nncli.arrays import Array
from nncli.layers.buffers import Signal, Workspace
from nncli.options import Component, Count, OneOf, Options

Shapes = dict[str, tuple[int, ...]]
Sample = Callable[[], Array]
"""Gives some encoded training rows, to the few who need them."""


class Stage(Options):
    """Anything that takes a place in a network."""

    def parameters(self, node: Node) -> Shapes:
        """The arrays that training learns."""
        return {}

    def statistics(self, node: Node) -> Shapes:
        """The arrays that are saved, but not learnt by gradient."""
        return {}

    def lr_scales(self, node: Node) -> dict[str, float]:
        """What multiplies the learning rate of each parameter."""
        return dict.fromkeys(self.parameters(node), getattr(self, "lr_scale", 1.0))

    def floats_per_row(self, node: Node) -> int:
        """How wide its buffers are in a pass."""
        return node.n_out

    def tensors(self, node: Node) -> dict[str, Array]:
        """Views of the node's arrays as a model file names and shapes them."""
        return node.values

    def reset(self, node: Node, rng: np.random.Generator, sample: Sample) -> None:
        """Give the arrays, which start as zeros, their first values."""


@dataclass(eq=False)
class Node:
    name: str
    spec: Stage
    n_in: int
    n_out: int
    children: list[Node] = field(default_factory=list)
    values: dict[str, Array] = field(default_factory=dict)
    grads: dict[str, Array] = field(default_factory=dict)

    @property
    def is_output(self) -> bool:
        return self.name == "output"

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()


class Step(NamedTuple):
    node: Node
    input: Signal
    output: Signal
    forward: Callable[[], object]
    backward: Callable[[], object]
    """Overwrites `output.grad` with the gradient before the activation, and fills `input.grad`."""
    slope: Array | None = None
    """The activation's derivative, unless there is no activation."""


class Layer(Component, Stage):
    default_type = "dense"

    repeat: Count = 1
    """How many such layers follow one another, each with its own parameters."""

    @classmethod
    def parse(cls, value: Any, context: Any = None) -> Self:
        """A bare number is a dense layer of that width."""
        is_width = isinstance(value, int | str) and str(value).isdigit()
        return super().parse({"units": value} if is_width else value, context)

    def place(self, name: str, n_in: int) -> Node:
        return Node(name, self, n_in, n_in)

    def bind(self, node: Node, x: Signal, space: Workspace) -> list[Step]:
        raise NotImplementedError

    def count(self) -> int:
        """How many layers this entry stands for."""
        return self.repeat


AnyLayer = Annotated[Layer, OneOf(Layer)]


def activated(step: Step, activation: Activation, space: Workspace) -> Step:
    """`step`, followed by an activation that works in place on its output."""
    if isinstance(activation, Identity):
        return step
    value, grad = step.output.value, step.output.grad
    slope, scratch = space.kept("slope", len(value)), space.scratch(len(value))
    apply, pull_back = activation.apply, activation.pull_back
    linear_forward, linear_backward = step.forward, step.backward

    def forward() -> None:
        linear_forward()
        apply(value, slope, scratch)

    def backward() -> None:
        pull_back(grad, value, slope)
        linear_backward()

    return Step(step.node, step.input, step.output, forward, backward, slope)


def place_all(layers: Iterable[Layer], prefix: str, n_in: int) -> list[Node]:
    nodes = []
    for position, layer in enumerate(expand(layers)):
        nodes.append(layer.place(f"{prefix}.{position}", n_in))
        n_in = nodes[-1].n_out
    return nodes


def bind_all(nodes: Iterable[Node], x: Signal, space: Workspace) -> list[Step]:
    steps: list[Step] = []
    for node in nodes:
        assert isinstance(node.spec, Layer)
        steps += node.spec.bind(node, steps[-1].output if steps else x, space)
    return steps


def count_layers(layers: Iterable[Layer]) -> int:
    return sum(layer.count() for layer in layers)


def expand(layers: Iterable[Layer]) -> Iterator[Layer]:
    """One entry per layer, with `repeat` undone."""
    for layer in layers:
        yield from itertools.repeat(layer.model_copy(update={"repeat": 1}), layer.repeat)
