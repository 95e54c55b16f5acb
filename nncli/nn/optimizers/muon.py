"""Muon, which orthogonalises each step by matrix products alone: far faster than an SVD."""

from collections.abc import Callable, Iterator, Sequence
from math import sqrt
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from nncli.base.arrays import Array, aligned_zeros
from nncli.base.options import Count, Fraction, Positive
from nncli.nn.optimizers.base import MatrixSlice, Rule
from nncli.nn.optimizers.elementwise import AdamW, Sgd
from nncli.nn.products import bind_gram, bind_products

LINEAR, CUBIC, QUINTIC = 3.4445, -4.7750, 2.0315
"""Keller Jordan's polynomial. It triples small singular values and keeps large ones near 1."""
TINY = 1e-12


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

    def for_matrices(self) -> Self:
        return self.model_copy(update={"eps": TINY**1.5})  # it normalises twice, first with TINY

    def matrix_gain(self, n_in: int, n_out: int) -> float:
        return self.gain / sqrt(max(n_in, n_out))

    def multiply_adds(self, n_in: int, n_out: int) -> int:
        side = min(n_in, n_out)
        return self.iterations * side * side * (2 * max(n_in, n_out) + side)

    def rules(
        self, gradients: Array, state: Array, matrices: Sequence[MatrixSlice], chunk: int
    ) -> Iterator[tuple[slice, Rule]]:
        done = 0
        for start, n_in, n_out in matrices:
            yield from self.in_chunks(gradients, state, done, start, chunk)
            part = slice(start, done := start + n_in * n_out)
            yield part, self._bind_matrix(gradients[part].reshape(n_in, n_out), state[:, part])
        yield from self.in_chunks(gradients, state, done, len(gradients), chunk)

    def _bind_matrix(self, gradient: Array, state: Array) -> Rule:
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


def orthogonaliser(matrix: Array, iterations: int) -> Callable[[], None]:
    """A call that moves the singular values of `matrix` towards 1, in place."""
    spare = aligned_zeros(matrix.shape, matrix.dtype)
    # The Gram matrix of the shorter side is the cheaper one.
    pair = (matrix, spare) if len(matrix) <= matrix.shape[1] else (matrix.T, spare.T)
    side = min(matrix.shape)
    gram, factor = (aligned_zeros((side, side), matrix.dtype) for _ in range(2))
    diagonal = factor.ravel()[:: side + 1]
    # The two matrices take turns to be x.
    grams, square = [bind_gram(x, gram) for x in pair], bind_gram(gram, factor)
    applies = [bind_products((factor, x, following)) for x, following in (pair, pair[::-1])]

    def run() -> None:
        x = pair[0]
        x *= 1 / (max(matrix.max(), -matrix.min()) + TINY)  # so that its powers stay in range
        for iteration in range(iterations):
            grams[iteration % 2]()
            # The first iteration divides x by a bound on its largest singular value. This one is
            # tighter than x's own norm, which saves an iteration.
            shrink = 1.0 if iteration else (float(np.linalg.norm(gram)) + TINY) ** -0.5
            square()
            np.multiply(factor, QUINTIC * shrink**5, factor)
            np.add(factor, np.multiply(gram, CUBIC * shrink**3, gram), factor)
            np.add(diagonal, LINEAR * shrink, diagonal)
            applies[iteration % 2]()
        if iterations % 2:
            matrix[...] = spare

    return run
