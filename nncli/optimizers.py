"""Optimisers, as PyTorch defines them, run over one flat buffer of parameters."""

from collections.abc import Callable, Iterator, Sequence
from math import sqrt
from typing import Annotated, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from nncli.arrays import Array, aligned_zeros
from nncli.newton_schulz import orthogonaliser
from nncli.options import Auto, Component, Count, Fraction, NonNegative, OneOf, Positive

Rule = Callable[[int], float]
"""Takes the step's number, from 1, and turns the gradient into a direction, in place.

It returns a factor that the direction still lacks, so that one multiplication applies both that
and the learning rate.
"""


class Optimizer(Component):
    default_type = "adam"
    formula: ClassVar[str]
    usual_lr: ClassVar[float] = 1e-3
    decouples_decay: ClassVar[bool] = False

    lr: Positive | Auto = "auto"
    """The learning rate."""
    weight_decay: NonNegative = 0.0
    """How strongly every parameter is pulled towards zero."""

    @property
    def slots(self) -> int:
        """How many numbers of state each parameter needs."""
        raise NotImplementedError

    def bind(self, gradient: Array, state: Array) -> Rule:
        raise NotImplementedError


class Sgd(Optimizer):
    """Stochastic gradient descent."""

    type: Literal["sgd"] = "sgd"
    momentum: Fraction = 0.0
    """The share of the last step that carries over."""
    nesterov: bool = False
    """Look ahead along the momentum."""
    formula = "v ← momentum·v + g; w ← w − lr·v"
    usual_lr = 1e-2

    @model_validator(mode="after")
    def _nesterov_needs_momentum(self) -> Self:
        if self.nesterov and not self.momentum:
            raise ValueError("nesterov needs a momentum. Add `momentum: 0.9`.")
        return self

    @property
    def slots(self) -> int:
        return int(self.momentum > 0)

    def bind(self, gradient: Array, state: Array) -> Rule:
        if not self.momentum:
            return lambda step: 1.0
        velocity, momentum = state[0], np.array(self.momentum, gradient.dtype)

        def rule(step: int) -> float:
            np.multiply(velocity, momentum, velocity)
            np.add(velocity, gradient, velocity)
            if not self.nesterov:
                gradient[...] = velocity
                return 1.0
            np.divide(gradient, momentum, gradient)
            np.add(gradient, velocity, gradient)
            return self.momentum

        return rule


class Adam(Optimizer):
    """Steps of about the learning rate's size, whatever the gradient's."""

    type: Literal["adam"] = "adam"
    betas: tuple[Fraction, Fraction] = (0.9, 0.999)
    """How slowly the means of the gradient and of its square forget."""
    eps: Positive = 1e-8
    """Keeps the divisor above zero."""
    formula = "w ← w − lr·mean(g)/(√mean(g²) + eps)"

    @property
    def slots(self) -> int:
        return 2

    def bind(self, gradient: Array, state: Array) -> Rule:
        # The state holds decaying sums. Their factors to means are scalars, which saves two passes.
        total, squares = state
        (beta1, beta2), eps = self.betas, self.eps
        keep1, keep2 = (np.array(beta, gradient.dtype) for beta in self.betas)
        offset = np.zeros((), gradient.dtype)

        def rule(step: int) -> float:
            to_mean = (1 - beta1) / (1 - beta1**step)
            to_rms = sqrt((1 - beta2) / (1 - beta2**step))
            offset[()] = eps / to_rms
            np.multiply(total, keep1, total)
            np.add(total, gradient, total)
            np.multiply(squares, keep2, squares)
            np.add(squares, np.square(gradient, gradient), squares)
            np.add(np.sqrt(squares, gradient), offset, gradient)
            np.divide(total, gradient, gradient)
            return to_mean / to_rms

        return rule


class AdamW(Adam):
    """Adam whose weight decay shrinks the weights directly."""

    type: Literal["adamw"] = "adamw"  # type: ignore[assignment]
    weight_decay: NonNegative = 0.01
    """How strongly every parameter is pulled towards zero."""
    formula = "w ← w − lr·weight_decay·w, then as adam"
    decouples_decay = True


class Muon(AdamW):
    """Moves a hidden layer's weights equally far in every direction; the rest as adamw does.

    A step costs more than Adam's, and far fewer are needed.
    """

    type: Literal["muon"] = "muon"  # type: ignore[assignment]
    betas: tuple[Fraction, Fraction] = (0.9, 0.95)
    """How slowly the means of the gradient and of its square forget. Muon uses the first."""
    gain: Positive = 5.0
    """Multiplies the learning rate of the hidden layers' weights."""
    iterations: Annotated[Count, Field(le=20)] = 3
    """The Newton-Schulz iterations that orthogonalise a step."""
    formula = "W ← W − lr·gain·√max(1, n_out/n_in)·orthogonalised(Nesterov momentum)"
    usual_lr = 4e-3

    def bind_matrix(self, gradient: Array, state: Array) -> Rule:
        n_in, n_out = gradient.shape
        momentum = Sgd(momentum=self.betas[0], nesterov=self.betas[0] > 0)
        accelerate = momentum.bind(gradient.ravel(), state)
        orthogonalise = orthogonaliser(gradient, self.iterations)
        factor = self.gain * sqrt(max(1, n_out / n_in))

        def rule(step: int) -> float:
            accelerate(step)
            orthogonalise()
            return factor

        return rule


class RmsProp(Optimizer):
    """Divides the gradient by its recent size."""

    type: Literal["rmsprop"] = "rmsprop"
    alpha: Fraction = 0.99
    """How slowly the mean of the squared gradient forgets."""
    eps: Positive = 1e-8
    """Keeps the divisor above zero."""
    formula = "w ← w − lr·g/(√mean(g²) + eps)"

    @property
    def slots(self) -> int:
        return 1

    def bind(self, gradient: Array, state: Array) -> Rule:
        squares, divisor, to_rms = state[0], np.empty_like(gradient), sqrt(1 - self.alpha)

        def rule(step: int) -> float:
            np.multiply(squares, self.alpha, squares)
            np.add(squares, np.square(gradient, divisor), squares)
            np.add(np.sqrt(squares, divisor), self.eps / to_rms, divisor)
            np.divide(gradient, divisor, gradient)
            return 1 / to_rms

        return rule


AnyOptimizer = Annotated[Optimizer, OneOf(Optimizer)]


class Matrix(NamedTuple):
    """Where a hidden layer's weights lie in the flat buffer."""

    start: int
    n_in: int
    n_out: int


class Updater:
    """An optimiser at work: its state, and the step that every optimiser shares."""

    CHUNK = 24_576  # a chunk's parameters, gradients and state stay in the L2 cache together
    FLUSH_EVERY = 128
    FLUSH_BELOW = 1e-18

    def __init__(
        self,
        optimizer: Optimizer,
        parameters: Array,
        gradients: Array,
        lr_scales: Array | None = None,
        clip_norm: float | None = None,
        matrices: Sequence[Matrix] = (),
    ) -> None:
        self.state = aligned_zeros(
            (optimizer.slots, -(-len(parameters) // 16) * 16), gradients.dtype
        )
        self._gradients, self._clip_norm = gradients, clip_norm
        self._decay, self._decoupled = optimizer.weight_decay, optimizer.decouples_decay
        self._rate = np.zeros((), gradients.dtype)
        rules = list(self._rules(optimizer, matrices))
        spare = aligned_zeros((max(part.stop - part.start for part, _ in rules),), gradients.dtype)
        self._chunks = []
        for part, rule in rules:
            scales = None if lr_scales is None else lr_scales[part]
            chunk = parameters[part], gradients[part], rule, scales, spare[: part.stop - part.start]
            self._chunks.append(chunk)

    def _rules(
        self, optimizer: Optimizer, matrices: Sequence[Matrix]
    ) -> Iterator[tuple[slice, Rule]]:
        """Muon takes each matrix whole. All else goes in chunks."""
        gradients, done = self._gradients, 0

        def chunks(stop: int) -> Iterator[tuple[slice, Rule]]:
            for start in range(done, stop, self.CHUNK):
                part = slice(start, min(start + self.CHUNK, stop))
                yield part, optimizer.bind(gradients[part], self.state[:, part])

        if isinstance(optimizer, Muon):
            for start, n_in, n_out in matrices:
                yield from chunks(start)
                part = slice(start, done := start + n_in * n_out)
                matrix = gradients[part].reshape(n_in, n_out)
                yield part, optimizer.bind_matrix(matrix, self.state[:, part])
        yield from chunks(len(gradients))

    def step(self, number: int, lr: float) -> None:
        """Take step `number`, counted from 1. It uses up the gradients."""
        if self._clip_norm:
            self._clip(self._clip_norm)
        decay, decoupled, rate = self._decay, self._decoupled, self._rate
        for parameters, gradients, rule, scales, spare in self._chunks:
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
        if number % self.FLUSH_EVERY == 0:
            # A dead unit's state decays into denormal numbers, which are many times slower.
            # Adding and removing a small number rounds them to zero.
            self.state += self.FLUSH_BELOW
            self.state -= self.FLUSH_BELOW

    def _clip(self, limit: float) -> None:
        norm = sqrt(self._gradients.dot(self._gradients))
        if norm == np.inf:  # the squares overflowed, which is when clipping matters most
            norm = sqrt(np.einsum("i,i", self._gradients, self._gradients, dtype=np.float64))
        if norm > limit:
            self._gradients *= limit / (norm + 1e-6)
