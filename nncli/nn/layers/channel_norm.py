"""Batch normalisation of images: per channel, in blocks, with the activation in the same pass."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from nncli.base.threads import Call
from nncli.nn.activations import Activation
from nncli.nn.layers.base import ChannelActivation, Node, Step
from nncli.nn.layers.buffers import Signal, Workspace
from nncli.nn.layers.workers import Scratch


def bind_channels(
    node: Node, x: Signal, space: Workspace, activation: Activation, eps: float, momentum: float
) -> Step:
    """It keeps no standardised values: subtracting the mean again is as fast as reading them."""
    y, channels = space.signal(x.shape), x.shape[0]
    xs, dxs, ys, dys = (each.reshape(channels, -1) for each in (x.value, x.grad, y.value, y.grad))
    count, activated = xs.shape[1], ChannelActivation(y, activation, space)
    weight, bias, running_mean, running_variance = node.values.values()
    is_measured = space.training and count > 1
    mean, variance, inverse, scale, slope, shift = np.zeros((6, channels), space.dtype)
    ones = space.workers.ones(count)

    def find_scale(part: slice) -> None:
        if is_measured:
            variance[part] /= count
        inverse[part] = (variance[part] + eps) ** -0.5
        np.multiply(inverse[part], weight[part], scale[part])

    def forward_block(part: slice, scratch: Scratch) -> Iterator[Call]:
        x, y = xs[part], ys[part]
        if is_measured:
            yield partial(x.dot, ones, mean[part])
            yield partial(np.divide, mean[part], count, mean[part])
        yield partial(np.subtract, x, mean[part, None], y)
        if is_measured:
            yield partial(np.vecdot, y, y, variance[part])
        yield partial(find_scale, part)
        yield partial(np.multiply, y, scale[part, None], y)
        yield partial(np.add, y, bias[part, None], y)
        yield from activated.forward(part, scratch)

    def find_terms(part: slice) -> None:
        node.grads["weight"][part] *= inverse[part]
        if is_measured:
            slope[part] = node.grads["weight"][part] * inverse[part] / -count
            shift[part] = node.grads["bias"][part] / -count

    def backward_block(part: slice, scratch: Scratch) -> Iterator[Call]:
        dx, dy = dxs[part], dys[part]
        yield from activated.backward(part, scratch)
        yield partial(dy.dot, ones, node.grads["bias"][part])
        yield partial(np.subtract, xs[part], mean[part, None], dx)
        yield partial(np.vecdot, dx, dy, node.grads["weight"][part])
        yield partial(find_terms, part)
        if x.needs_grad:
            yield partial(np.multiply, dx, slope[part, None], dx)
            yield partial(np.add, dx, dy, dx)
            yield partial(np.add, dx, shift[part, None], dx)
            yield partial(np.multiply, dx, scale[part, None], dx)

    blocks = space.workers.share(activated.parts, forward_block)

    def forward() -> None:
        if not is_measured:
            mean[...], variance[...] = running_mean, running_variance
        blocks()
        if is_measured:
            running_mean[...] += momentum * (mean - running_mean)
            running_variance[...] += momentum * (variance * count / (count - 1) - running_variance)

    backward = space.workers.share(activated.parts, backward_block)
    return Step(node, x, y, forward, backward, activated.slope)
