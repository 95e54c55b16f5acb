"""An optimiser at work on one flat buffer of parameters."""

from collections.abc import Sequence
from math import sqrt

import numpy as np

from nncli.base.arrays import Array, aligned_zeros
from nncli.nn.optimizers.base import MatrixSlice, Optimizer

CHUNK = 65_536  # a chunk's parameters, gradients and state stay in the cache together


class Updater:
    """Holds the state, and the step that every optimiser shares."""

    FLUSH_EVERY = 128
    FLUSH_BELOW = 1e-18

    def __init__(
        self,
        optimizer: Optimizer,
        parameters: Array,
        gradients: Array,
        lr_scales: Array | None = None,
        clip_norm: float | None = None,
        matrices: Sequence[MatrixSlice] = (),
        penalties: Sequence[tuple[Array, float]] = (),
        is_fused: bool = False,
    ) -> None:
        self.state = aligned_zeros(
            (optimizer.slots, -(-len(parameters) // 16) * 16), gradients.dtype
        )
        self._gradients, self._clip_norm = gradients, clip_norm
        self._decay, self._decoupled = optimizer.weight_decay, optimizer.decouples_decay
        # A fused loop passes once anyway, and its threads then update what they differentiated.
        longest = len(gradients) if is_fused else CHUNK
        rules = list(optimizer.rules(gradients, self.state, matrices, longest))
        spare = aligned_zeros((max(part.stop - part.start for part, _ in rules),), gradients.dtype)
        self._penalties = [(view, l1, np.empty_like(view)) for view, l1 in penalties]
        self._chunks = []
        for part, rule in rules:
            scales = None if lr_scales is None else lr_scales[part]
            chunk = parameters[part], gradients[part], rule, scales, spare[: part.stop - part.start]
            self._chunks.append((*chunk, np.zeros((), gradients.dtype)))

    def step(self, number: int, lr: float) -> None:
        """Take step `number`, counted from 1. It uses up the gradients."""
        self.move(number, lr)
        self.flush(number)

    def move(self, number: int, lr: float) -> None:
        if self._clip_norm:
            self._clip(self._clip_norm)
        decay, decoupled = self._decay, self._decoupled
        for parameters, gradients, rule, scales, spare, rate in self._chunks:
            if decay and not decoupled:
                gradients += np.multiply(parameters, decay, spare)
            factor = rule(number)
            if decay and decoupled:
                gradients += np.multiply(parameters, decay / factor, spare)
            if scales is not None:
                gradients *= scales
            rate[()] = lr * factor
            gradients *= rate
            parameters -= gradients
        for weights, l1, spare in self._penalties:  # the proximal step, which reaches exact zeros
            weights -= np.maximum(np.minimum(weights, lr * l1, out=spare), -lr * l1, out=spare)

    def flush(self, number: int) -> None:
        """A dead unit's state decays into denormal numbers, which are many times slower."""
        if number % self.FLUSH_EVERY == 0:
            # Adding and removing a small number rounds them to zero.
            self.state += self.FLUSH_BELOW
            self.state -= self.FLUSH_BELOW

    def _clip(self, limit: float) -> None:
        norm = sqrt(self._gradients.dot(self._gradients))
        if norm == np.inf:  # the squares overflowed, which is when clipping matters most
            norm = sqrt(np.einsum("i,i", self._gradients, self._gradients, dtype=np.float64))
        if norm > limit:
            self._gradients *= limit / (norm + 1e-6)
