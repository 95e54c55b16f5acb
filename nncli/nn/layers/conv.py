"""The convolutional layer."""

import math
from typing import Annotated, Literal

import numpy as np

from nncli.base.arrays import Array
from nncli.base.options import AnyCase, Count
from nncli.nn.layers.base import Layer, Node, Step
from nncli.nn.layers.buffers import Shape, Signal, Workspace, shown
from nncli.nn.layers.conv_products import Products
from nncli.nn.layers.weighted import WeightedLayer
from nncli.nn.layers.windows import (
    Axis,
    Margins,
    Sizes,
    as_images,
    check_positions,
    one_complaint,
    per_axis,
    shape_after,
    slide,
)


class _Filters(Layer):
    """A base of its own, so that a config lists these before the shared options."""

    channels: Count
    """How many filters it has. Each gives one channel."""
    kernel: Sizes = 3
    """A filter's size: one number, or [height, width]."""
    stride: Sizes = 1
    """How far a filter moves from one position to the next."""
    padding: Annotated[
        AnyCase[Literal["same"]] | Margins,
        one_complaint("`same`, a whole number from 0, or [height, width]"),
    ] = "same"
    """The zeros added on each side. `same` keeps the size, divided by the stride."""


class Conv(WeightedLayer, _Filters):
    """Slides small filters over an image or a signal."""

    type: Literal["conv"] = "conv"
    needs_shape = True

    def label(self) -> str:
        stride = "" if self.stride == 1 else f" stride {shown(per_axis(self.stride, (1, 1)))}"
        return f"conv {self.channels}{stride} {self.activation.type}"

    def axes(self, shape: Shape) -> tuple[Axis, Axis]:
        check_positions(self.type, shape)
        padding = None if isinstance(self.padding, str) else self.padding
        return slide(shape, self.kernel, self.stride, padding)

    def output_shape(self, shape: Shape) -> Shape:
        return shape_after(self.channels, shape, self.axes(shape))

    def strides(self, node: Node) -> Shape:
        return per_axis(self.stride, node.in_shape)

    def weight_shape(self, node: Node) -> Shape:
        return self.channels, node.in_shape[0], *per_axis(self.kernel, node.in_shape)

    def patches(self, node: Node, x: Array) -> Array:
        (down, across), images = self.axes(node.in_shape), as_images(x, node.in_shape)
        shape = len(images), down.size, across.size, down.outputs, across.outputs, x.shape[1]
        patches = np.zeros(shape, x.dtype)
        for i, j in np.ndindex(down.size, across.size):
            (lines, from_lines), (columns, from_columns) = down.tap(i), across.tap(j)
            patches[:, i, j, lines, columns] = images[:, from_lines, from_columns]
        return patches.reshape(math.prod(shape[:3]), -1)

    def bind_linear(self, node: Node, x: Signal, y: Signal, space: Workspace) -> Step:
        products = Products(node, x, y, *self.axes(x.shape), space.workers)
        backward = products.backward() if space.runs_backward else lambda: None
        return Step(node, x, y, products.forward(), backward)
