"""A network's parameters in one flat buffer, and the passes that run batches through them."""

from __future__ import annotations

import math
import threading
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from nncli.architecture import Architecture, dense_sites, walk
from nncli.arrays import Array, aligned_zeros, stream
from nncli.data.rows import Layout
from nncli.layers import Dense, Node, Workspace
from nncli.layers.base import Sample, Shapes, bind_all
from nncli.layers.dense import split
from nncli.layers.entry import Entry
from nncli.optimizers import Matrix

PREDICT_ROWS = 512
PREDICT_FLOATS = 16_000_000


class Pass:
    """The network bound to buffers for batches of one size. Running it allocates nothing."""

    def __init__(self, nodes: list[Node], space: Workspace) -> None:
        entry = nodes[0].spec
        assert isinstance(entry, Entry)
        self.batch, first = entry.bind(nodes[0], space)
        self.steps = [first, *bind_all(nodes[1:], first.output, space)]
        self.logits = self.steps[-1].output
        self._forward = [step.forward for step in self.steps]
        self._backward = [step.backward for step in reversed(self.steps)]

    def forward(self, x: Array) -> None:
        """Fill `logits.value` from (rows, columns) inputs."""
        self.batch[...] = x
        for run in self._forward:
            run()

    def backward(self) -> None:
        """Fill the network's gradients from `logits.grad`."""
        for run in self._backward:
            run()


class Network:
    """`values` holds the learnt `parameters` and then the statistics; nodes hold views of both."""

    def __init__(
        self, architecture: Architecture, layout: Layout, dtype: DTypeLike = np.float32
    ) -> None:
        self.architecture, self.layout = architecture, layout
        self.nodes = architecture.place(layout)
        self.objective = architecture.objective()
        learnt, saved = count_values(self.nodes)
        self.values = aligned_zeros((saved,), dtype)
        self.parameters = self.values[:learnt]
        self.gradients = aligned_zeros((learnt,), dtype)
        for node, name, part, shape in self._slices():
            node.values[name] = self.values[part].reshape(shape)
            if part.start < learnt:
                node.grads[name] = self.gradients[part].reshape(shape)
        self._per_thread = threading.local()
        width = sum(node.spec.floats_per_row(node) for node in walk(self.nodes))
        self._predict_rows = max(1, min(PREDICT_ROWS, PREDICT_FLOATS // width))

    def _slices(self) -> list[tuple[Node, str, slice, tuple[int, ...]]]:
        nodes, slices, start = list(walk(self.nodes)), [], 0
        for shapes_of in (_parameters, _statistics):
            for node in nodes:
                for name, shape in shapes_of(node).items():
                    slices.append((node, name, slice(start, start + math.prod(shape)), shape))
                    start += math.prod(shape)
        return slices

    def initialize(self, seed: int, sample: Sample, member: int = 0) -> None:
        """Draw the first values. `sample` gives rows for the methods that fit to data.

        A dense layer's stream depends on its rank among the dense layers alone, so editing one
        layer, or adding dropout, leaves the others' draws as they were.
        """
        for node in walk(self.nodes):
            if node.values and not isinstance(node.spec, Dense):
                node.spec.reset(node, stream(seed, node.name, member), sample)
        adjusted = {}
        for rank, (node, layer, site) in enumerate(dense_sites(self.nodes)):
            assert layer.weights and layer.biases
            key = "output" if node.is_output else rank
            weights, biases = split(node.values["matrix"])
            weights[...] = layer.weights.draw(site, stream(seed, "weights", member, key))
            biases[...] = layer.biases.draw(site, weights, stream(seed, "biases", member, key))
            if layer.weights.needs_data:
                adjusted[node] = layer.weights
        if adjusted:
            x = sample()
            run = self.bind(len(x))
            run.batch[...] = x
            for step in run.steps:
                if step.node in adjusted:
                    adjusted[step.node].adjust(*split(step.node.values["matrix"]), step.input.value)
                step.forward()

    def bind(
        self, rows: int, rng: np.random.Generator | None = None, input_grad: bool = False
    ) -> Pass:
        """A pass for training, with dropout drawn from `rng`; without `rng`, for prediction."""
        return Pass(self.nodes, Workspace(rows, self.values.dtype, rng, input_grad))

    def logits(self, x: Array) -> Array:
        """The (rows, units) outputs before their activation."""
        result = np.empty((self.objective.units, len(x)), self.values.dtype)
        for start in range(0, len(x), self._predict_rows):
            batch = x[start : start + self._predict_rows]
            run = self._predictor(len(batch))
            run.forward(batch)
            result[:, start : start + len(batch)] = run.logits.value
        return result.T

    def _predictor(self, rows: int) -> Pass:
        """Passes are costly to bind and to keep, so each thread keeps the last few it used."""
        kept: dict[int, Pass] = getattr(self._per_thread, "passes", {})
        run = kept.pop(rows, None) or self.bind(rows)
        self._per_thread.passes = dict([*kept.items()][-2:]) | {rows: run}
        return run

    def lr_scales(self) -> Array | None:
        """Each parameter's share of the learning rate, unless all are 1."""
        scaled = [
            (part, scale)
            for node, name, part, _ in self._slices()
            if (scale := node.spec.lr_scales(node).get(name, 1)) != 1
        ]
        if not scaled:
            return None
        scales = np.ones_like(self.parameters)
        for part, scale in scaled:
            scales[part] = scale
        return scales

    def hidden_matrices(self) -> list[Matrix]:
        return [
            Matrix(part.start, node.n_in, node.n_out)
            for node, _, part, _ in self._slices()
            if isinstance(node.spec, Dense) and not node.is_output
        ]

    def tensors(self) -> dict[str, Array]:
        """A view of every array, named as in a model file."""
        return {
            f"{node.name}.{name}": tensor
            for node in walk(self.nodes)
            for name, tensor in node.spec.tensors(node).items()
        }

    def with_values(self, values: Array) -> Network:
        """A network of the same shape that holds a copy of `values`."""
        return _holding(values, self.architecture, self.layout)

    def __reduce__(self) -> tuple[Any, ...]:
        """Copying or pickling the views one by one would cut them off from the buffer."""
        return _holding, (self.values, self.architecture, self.layout)


def _holding(values: Array, architecture: Architecture, layout: Layout) -> Network:
    network = Network(architecture, layout, values.dtype)
    network.values[...] = values
    return network


def count_values(nodes: list[Node]) -> tuple[int, int]:
    """How many numbers a network learns, and how many it saves, without allocating them."""
    learnt, tracked = (
        sum(math.prod(shape) for node in walk(nodes) for shape in shapes_of(node).values())
        for shapes_of in (_parameters, _statistics)
    )
    return learnt, learnt + tracked


def _parameters(node: Node) -> Shapes:
    return node.spec.parameters(node)


def _statistics(node: Node) -> Shapes:
    return node.spec.statistics(node)
