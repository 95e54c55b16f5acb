"""The first stage of every network, which turns a batch of encoded rows into a signal.

Its output holds, in order: the numbers and flags as they are, the one-hot categories, the vectors
of the embedded categories, and the embeddings of the numbers. Each goes column by column.
"""

import math

import numpy as np

from nncli.base.arrays import Array, aligned_zeros
from nncli.base.layout import Layout
from nncli.errors import ConfigError
from nncli.nn.activations import IDENTITY, Activation, AnyActivation
from nncli.nn.layers.base import Node, Sample, Shapes, Stage, Step, activated
from nncli.nn.layers.buffers import Shape, Signal, Workspace, shown
from nncli.nn.layers.embeddings import Calls, Embeddings, NumberEmbedding

ONE_HOT_LIMIT = 1000
"""Only a category's commonest levels get an input of their own."""


def input_units(layout: Layout) -> int:
    """The width of a row once its categories are one-hot."""
    return layout.numbers + layout.flags + sum(min(n, ONE_HOT_LIMIT) for n in layout.levels)


class InputStage(Stage):
    layout: Layout
    activation: AnyActivation = IDENTITY
    embeddings: Embeddings = Embeddings.model_construct()
    shape: Shape | None = None
    """Of an image or a signal, whose values are a row's first numbers. Its flags go unused."""

    @property
    def numbers(self) -> NumberEmbedding | None:
        """The numbers' embedding, if it is asked for and there are numbers."""
        return self.embeddings.numbers if self.layout.numbers else None

    @property
    def embedded(self) -> dict[int, int]:
        """The number of levels of each embedded category, by its position among the categories."""
        wanted = self.embeddings.categories
        return {i: n for i, n in enumerate(self.layout.levels) if wanted and n > wanted.above}

    @property
    def one_hot(self) -> list[int]:
        """The number of one-hot inputs of each category; 0 for an embedded one."""
        embedded, levels = self.embedded, enumerate(self.layout.levels)
        return [0 if i in embedded else min(n, ONE_HOT_LIMIT) for i, n in levels]

    def widths(self) -> tuple[int, int, int, int]:
        """The sizes of the output's four parts."""
        layout, categories = self.layout, self.embeddings.categories
        if self.shape:
            return math.prod(self.shape), 0, 0, 0
        return (
            layout.numbers + layout.flags,
            sum(self.one_hot),
            len(self.embedded) * categories.units if categories else 0,
            layout.numbers * self.numbers.units if self.numbers else 0,
        )

    def origins(self) -> Array:
        """For each output, the column of the encoded row that it comes from."""
        layout, (plain, *_), vectors = self.layout, self.widths(), self.embeddings.categories
        codes = np.arange(layout.columns - len(layout.levels), layout.columns)
        parts = (
            np.arange(plain),
            codes.repeat(np.array(self.one_hot, np.intp)),
            codes[list(self.embedded)].repeat(vectors.units if vectors else 0),
            np.arange(layout.numbers).repeat(self.numbers.units if self.numbers else 0),
        )
        return np.concatenate(parts)

    def place(self) -> Node:
        if self.shape and (
            self.layout.levels or self.numbers or math.prod(self.shape) != self.layout.numbers
        ):
            others = " with categories or embeddings" if self.layout.levels or self.numbers else ""
            raise ConfigError(
                f"model.input is {shown(self.shape)}, which is {math.prod(self.shape)} plain "
                f"numbers, but the data has {self.layout.numbers}{others}. Change one of them."
            )
        return Node("input", self, (self.layout.columns,), self.shape or (sum(self.widths()),))

    def parameters(self, node: Node) -> Shapes:
        shapes: Shapes = {}
        if self.embeddings.categories and (levels := self.embedded.values()):
            shapes["categories"] = (sum(levels) + len(levels), self.embeddings.categories.units)
        if self.numbers:
            shapes["numbers"] = (self.layout.numbers, self.numbers.units, self.numbers.bins)
        return shapes

    def statistics(self, node: Node) -> Shapes:
        if not self.numbers:
            return {}
        return dict.fromkeys(self.numbers.statistics, (self.layout.numbers, self.numbers.bins))

    def penalties(self, node: Node) -> list[tuple[Array, float]]:
        if not (self.numbers and self.numbers.peaks):
            return []
        return [(node.values["numbers"][:, -1], self.numbers.peaks * self.embeddings.lr_scale)]

    def own_activation(self) -> Activation:
        return self.activation

    def lr_factor(self) -> float:
        return self.embeddings.lr_scale

    def floats_per_row(self, node: Node) -> int:
        return node.n_out + (self.layout.numbers * self.numbers.bins if self.numbers else 0)

    def reset(self, node: Node, rng: np.random.Generator, sample: Sample) -> None:
        if self.numbers:
            self.numbers.fit(node, sample()[:, : self.layout.numbers], rng)

    def bind(self, node: Node, space: Workspace) -> tuple[Array, Step]:
        """The (rows, columns) array to copy a batch into, and the step that reads it."""
        # The batch keeps its row order, since BLAS transposes for free.
        padded = aligned_zeros((space.rows, node.n_in + 1), space.dtype).T
        padded[-1] = 1
        grad = space.kept("grad", node.n_in)
        x = Signal(node.in_shape, padded, padded[:-1], grad, space.input_grad)
        if self.shape or self.layout.levels or self.numbers or self.activation.type != "none":
            step = self._bind_expansion(node, x, space)
        else:
            step = Step(node, x, x, lambda: None, lambda: None)
        return x.value.T, activated(step, self.activation, space)

    def _bind_expansion(self, node: Node, x: Signal, space: Workspace) -> Step:
        y = space.signal(node.out_shape, space.input_grad or bool(node.grads))
        ends = np.cumsum(self.widths()[:-1])
        plain, hot, vectors, functions = np.split(y.value, ends)
        *_, vectors_grad, functions_grad = np.split(y.grad, ends)
        widths = self.one_hot
        column = np.repeat(np.arange(len(widths)), widths)
        level = np.array([[code] for width in widths for code in range(width)], space.dtype)
        codes = space.array(len(widths))
        embeddings: list[Calls] = []
        if (categories := self.embeddings.categories) and self.embedded:
            embeddings.append(categories.bind(node, codes, self.embedded, vectors, vectors_grad))
        if self.numbers:
            numbers = plain[: self.layout.numbers]
            embeddings.append(self.numbers.bind(node, numbers, functions, functions_grad, space))

        def forward() -> None:
            plain[...] = x.value[: len(plain)]
            codes[...] = x.value[len(x.value) - len(codes) :]
            if len(hot):
                np.equal(codes.take(column, 0, hot, "clip"), level, hot)
            for embed, _ in embeddings:
                embed()

        def backward() -> None:
            for _, learn in embeddings:
                learn()

        return Step(node, x, y, forward, backward)
