"""What every layer is: a frozen description (`Layer`), placed in a network (`Node`), and bound to
the buffers of a pass (`Step`).
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np

from nncli.base.arrays import Array
from nncli.base.options import Component, Count, OneOf, Options
from nncli.base.threads import Call, in_turn
from nncli.errors import ConfigError
from nncli.nn.activations import SCRATCH_ARRAYS, Activation, Identity
from nncli.nn.layers.buffers import Shape, Signal, Workspace
from nncli.nn.layers.workers import Scratch

Shapes = dict[str, Shape]
Methods = dict[str, Component | None]
Sample = Callable[[], Array]
"""Gives some encoded training rows, to the few who need them."""


class Stage(Options):
    """Anything that takes a place in a network."""

    normalises: ClassVar[bool] = False
    needs_batch: ClassVar[bool] = False
    """Whether it cannot train on one flat row at a time."""
    needs_shape: ClassVar[bool] = False
    """Whether it works on the positions of an image or a signal."""

    def is_random(self) -> bool:
        """Whether two training passes over the same rows differ."""
        return False

    def own_activation(self) -> Activation | None:
        """The activation that it ends with, if it takes one."""
        return None

    def methods(self) -> Methods:
        """Its initialisers by option, if it takes any; None stands for that of `model.init`."""
        return {}

    def lr_factor(self) -> float | None:
        """Its `lr_scale`, if it takes one."""
        return None

    def parameters(self, node: Node) -> Shapes:
        """The arrays that training learns."""
        return {}

    def statistics(self, node: Node) -> Shapes:
        """The arrays that are saved, but not learnt by gradient."""
        return {}

    def penalties(self, node: Node) -> list[tuple[Array, float]]:
        """Views of its parameters that have an L1 penalty, with its strength."""
        return []

    def strides(self, node: Node) -> Shape:
        """How many of its input's positions lie between two of its output's, along each axis."""
        return (1,) * len(node.in_shape[1:])

    def floats_per_row(self, node: Node) -> int:
        """How wide its buffers are in a pass."""
        return node.n_out

    def multiply_adds(self, node: Node) -> int:
        """The size of its matrix product, per row."""
        return 0

    def tensors(self, node: Node) -> dict[str, Array]:
        """Views of the node's arrays as a model file names and shapes them."""
        return node.values

    def reset(self, node: Node, rng: np.random.Generator, sample: Sample) -> None:
        """Give the arrays, which start as zeros, their first values."""


@dataclass(eq=False)
class Node:
    name: str
    spec: Stage
    in_shape: Shape
    out_shape: Shape
    children: list[Node] = field(default_factory=list)
    shortcut: list[Node] = field(default_factory=list)
    is_output: bool = False
    values: dict[str, Array] = field(default_factory=dict)
    grads: dict[str, Array] = field(default_factory=dict)

    @cached_property
    def n_in(self) -> int:
        return math.prod(self.in_shape)

    @cached_property
    def n_out(self) -> int:
        return math.prod(self.out_shape)

    @property
    def stacks(self) -> dict[str, list[Node]]:
        """The nodes inside a block, by the option that lists their layers."""
        both = {"layers": self.children, "shortcut": self.shortcut}
        return {option: nodes for option, nodes in both.items() if nodes}

    def tensors(self) -> dict[str, Array]:
        return {f"{self.name}.{name}": view for name, view in self.spec.tensors(self).items()}


def walk(nodes: Iterable[Node]) -> Iterator[Node]:
    """Every node in order, those inside residual blocks too."""
    for node in nodes:
        yield node
        if node.children:
            yield from walk(node.children + node.shortcut)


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
    fits_any_input: ClassVar[bool] = False
    """Whether it takes any input, and gives the same shape for all."""

    repeat: Count = 1
    """How many such layers follow one another, each with its own parameters."""

    @classmethod
    def parse(cls, value: Any, context: Any = None) -> Self:
        """A bare number is a dense layer of that width."""
        is_width = isinstance(value, int | str) and str(value).isdigit()
        return super().parse({"units": value} if is_width else value, context)

    def label(self) -> str:
        """What stands for it in a one-line description of the network."""
        return self.type

    def branch(self) -> list[Layer]:
        """The layers inside it: its option `layers`, if it is a block."""
        return []

    def stacks(self) -> dict[str, list[Layer]]:
        """Each of its options that lists layers."""
        return {}

    def output_shape(self, shape: Shape) -> Shape:
        """It raises a `ConfigError` if `shape` does not fit."""
        return shape

    def place(self, name: str, shape: Shape) -> Node:
        try:
            return Node(name, self, shape, self.output_shape(shape))
        except ConfigError as error:
            raise ConfigError(f"model.{name}: {error}") from None

    def bind(self, node: Node, x: Signal, space: Workspace) -> list[Step]:
        raise NotImplementedError


AnyLayer = Annotated[Layer, OneOf(Layer)]


def activated(step: Step, activation: Activation, space: Workspace) -> Step:
    """`step`, followed by an activation that works in place on its output."""
    if isinstance(activation, Identity):
        return step
    if len(step.output.shape) > 1:
        blocks, share = ChannelActivation(step.output, activation, space), space.workers.share
        return step._replace(
            forward=in_turn([step.forward, share(blocks.parts, blocks.forward)]),
            backward=in_turn([share(blocks.parts, blocks.backward), step.backward]),
            slope=blocks.slope,
        )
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


class ChannelActivation:
    """An activation on an image, in blocks of channels. A softmax is over a position's channels."""

    def __init__(self, y: Signal, activation: Activation, space: Workspace) -> None:
        channels, self.activation = y.shape[0], activation
        self.value, self.grad = y.value.reshape(channels, -1), y.grad.reshape(channels, -1)
        self.parts = (
            space.workers.blocks(self.value) if activation.is_elementwise else [slice(None)]
        )
        self.slope = None
        if space.runs_backward and not isinstance(activation, Identity):
            self.slope = np.zeros(y.value.shape, activation.slope_dtype or space.dtype)

    def forward(self, part: slice, scratch: Scratch) -> Iterator[Call]:
        if not isinstance(self.activation, Identity):
            value = self.value[part]
            slope, *spare = scratch("activation", 1 + SCRATCH_ARRAYS, *value.shape)
            if self.slope is not None:
                slope = self.slope.reshape(self.value.shape)[part]
            yield partial(self.activation.apply, value, slope, spare)

    def backward(self, part: slice, scratch: Scratch) -> Iterator[Call]:
        if self.slope is not None:
            slope = self.slope.reshape(self.value.shape)[part]
            yield partial(self.activation.pull_back, self.grad[part], self.value[part], slope)


def place_all(layers: Iterable[Layer], prefix: str, shape: Shape) -> list[Node]:
    nodes: list[Node] = []
    for layer in layers:
        single = layer.model_copy(update={"repeat": 1})
        for _ in range(layer.repeat):
            nodes.append(single.place(f"{prefix}.{len(nodes)}", shape))
            shape = nodes[-1].out_shape
    return nodes


def bind_all(nodes: Iterable[Node], x: Signal, space: Workspace) -> list[Step]:
    steps: list[Step] = []
    for node in nodes:
        assert isinstance(node.spec, Layer)
        with space.holding(x := steps[-1].output if steps else x):
            steps += node.spec.bind(node, x, space)
    return steps


def count_layers(layers: Iterable[Layer]) -> int:
    return sum(
        each.repeat * (1 + sum(map(count_layers, each.stacks().values()))) for each in layers
    )


def flatten(layers: Iterable[Layer]) -> Iterator[Layer]:
    """The layer of each node that `walk` would give, but for shortcuts, without placing them."""
    for layer in layers:
        yield from [layer, *flatten(layer.branch())] * layer.repeat
