"""A network's parameters in one flat buffer, and the passes that run batches through them."""

from __future__ import annotations

import math
import threading
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from nncli.base.arrays import Array, aligned_zeros, stream
from nncli.base.layout import Layout
from nncli.nn.architecture import Architecture
from nncli.nn.layers import Node, WeightSite, walk, weight_sites
from nncli.nn.layers.base import Sample, bind_all
from nncli.nn.layers.buffers import Shape, Workspace
from nncli.nn.layers.entry import InputStage
from nncli.nn.optimizers import MatrixSlice

PREDICT_ROWS = 512
PREDICT_FLOATS = 16_000_000


class Pass:
    """The network bound to buffers for batches of one size. Running it allocates nothing."""

    def __init__(self, nodes: list[Node], space: Workspace) -> None:
        entry = nodes[0].spec
        assert isinstance(entry, InputStage)
        self.batch, first = entry.bind(nodes[0], space)
        self.steps = [first, *bind_all(nodes[1:], first.output, space)]
        self.logits = self.steps[-1].output
        self._forward = [step.forward for step in self.steps]
        self._backward = [step.backward for step in reversed(self.steps)]

    def forward(self, x: Array) -> None:
        """Fill `logits.value` from (rows, columns) inputs."""
        self.batch[...] = x
        self.propagate()

    def propagate(self) -> None:
        """Fill `logits.value` from `batch`."""
        for run in self._forward:
            run()

    def backward(self) -> None:
        """Fill the network's gradients from `logits.grad`."""
        for run in self._backward:
            run()


class NeuralNetwork:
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
        for node, name, part, shape in _slices(self.nodes):
            node.values[name] = self.values[part].reshape(shape)
            if part.start < learnt:
                node.grads[name] = self.gradients[part].reshape(shape)
        self._per_thread = threading.local()
        self.floats_per_row = sum(node.spec.floats_per_row(node) for node in walk(self.nodes))
        self._predict_rows = max(1, min(PREDICT_ROWS, PREDICT_FLOATS // self.floats_per_row))

    @classmethod
    def holding(cls, values: Array, architecture: Architecture, layout: Layout) -> NeuralNetwork:
        network = cls(architecture, layout, values.dtype)
        network.values[...] = values
        return network

    @cached_property
    def sites(self) -> list[WeightSite]:
        return weight_sites(self.nodes)

    def initialize(self, seed: int, sample: Sample, member: int = 0) -> None:
        """Draw the first values. `sample` gives rows for the methods that fit to data."""
        sites = {site.node: site for site in self.sites}
        for node in walk(self.nodes):
            if node in sites:
                sites[node].draw(seed, member)
            elif node.values:
                node.spec.reset(node, stream(seed, node.name, member), sample)
        if any(site.layer.weights and site.layer.weights.needs_data for site in self.sites):
            x = sample()
            if self.architecture.input.shape:  # each of an image's positions is a sample
                x = x[:: -(-len(x) // max(2, self._predict_rows))]
            run = self.bind(len(x))
            run.batch[...] = x
            for step in run.steps:
                if (site := sites.get(step.node)) and (method := site.layer.weights):
                    method.adjust(*site.values, site.layer.patches(site.node, step.input.value))
                step.forward()

    def bind(
        self, rows: int, rng: np.random.Generator | None = None, input_grad: bool = False
    ) -> Pass:
        """A pass for training, with dropout drawn from `rng`; without `rng`, for prediction."""
        return Pass(self.nodes, Workspace(rows, self.values.dtype, rng, input_grad))

    def logits(self, x: Array) -> Array:
        """The (rows, units) outputs before their activation."""
        result = np.empty((self.objective.units, len(x)), self.values.dtype)
        with np.errstate():  # it restores the buffer's size
            np.setbufsize(PREDICT_ROWS)  # with a larger one, NumPy copies what it broadcasts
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
        """Each parameter's `lr_scale`, unless all are 1."""
        scales = None
        for node, name, part, _ in _slices(self.nodes):
            if name in node.grads and (factor := node.spec.lr_factor()) not in (None, 1):
                scales = np.ones_like(self.parameters) if scales is None else scales
                scales[part] = factor
        return scales

    def penalties(self) -> list[tuple[Array, float]]:
        return [each for node in walk(self.nodes) for each in node.spec.penalties(node)]

    def hidden_matrices(self) -> list[MatrixSlice]:
        starts = {node: part.start for node, _, part, _ in reversed(_slices(self.nodes))}
        return [MatrixSlice(starts[site.node], site.n_in, site.n_out) for site in self.sites[:-1]]

    def tensors(self) -> dict[str, Array]:
        """A view of every array, named as in a model file."""
        return {name: view for node in walk(self.nodes) for name, view in node.tensors().items()}

    def with_values(self, values: Array) -> NeuralNetwork:
        """A network of the same shape that holds a copy of `values`."""
        return NeuralNetwork.holding(values, self.architecture, self.layout)

    def __reduce__(self) -> tuple[Any, ...]:
        """Copying or pickling the views one by one would cut them off from the buffer."""
        return NeuralNetwork.holding, (self.values, self.architecture, self.layout)


def count_values(nodes: list[Node]) -> tuple[int, int]:
    """How many numbers a network learns, and how many it saves, without allocating them."""
    learnt = sum(sum(map(math.prod, node.spec.parameters(node).values())) for node in walk(nodes))
    tracked = sum(sum(map(math.prod, node.spec.statistics(node).values())) for node in walk(nodes))
    return learnt, learnt + tracked


def _slices(nodes: list[Node]) -> list[tuple[Node, str, slice, Shape]]:
    """Where each array lies in the flat buffer: all parameters, and then all statistics."""
    parameters = [(node, node.spec.parameters(node)) for node in walk(nodes)]
    statistics = [(node, node.spec.statistics(node)) for node in walk(nodes)]
    slices, start = [], 0
    for node, shapes in parameters + statistics:
        for name, shape in shapes.items():
            slices.append((node, name, slice(start, start := start + math.prod(shape)), shape))
    return slices
