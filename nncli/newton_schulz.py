"""Orthogonalising a matrix by matrix products alone, which is many times faster than an SVD."""

from collections.abc import Callable

import numpy as np

from nncli.arrays import Array, aligned_zeros

LINEAR, CUBIC, QUINTIC = 3.4445, -4.7750, 2.0315
"""Keller Jordan's polynomial. It triples small singular values and keeps large ones near 1."""
TINY = 1e-12


def orthogonaliser(matrix: Array, iterations: int) -> Callable[[], None]:
    """A call that moves the singular values of `matrix` towards 1, in place."""
    spare = aligned_zeros(matrix.shape, matrix.dtype)
    # The Gram matrix of the shorter side is the cheaper one.
    pair = (matrix, spare) if len(matrix) <= matrix.shape[1] else (matrix.T, spare.T)
    side = min(matrix.shape)
    gram, factor = (aligned_zeros((side, side), matrix.dtype) for _ in range(2))
    diagonal = factor.ravel()[:: side + 1]

    def run() -> None:
        x, following = pair
        x *= 1 / (max(matrix.max(), -matrix.min()) + TINY)  # so that its powers stay in range
        for iteration in range(iterations):
            np.matmul(x, x.T, gram)
            # The first iteration divides x by a bound on its largest singular value. This one is
            # tighter than x's own norm, which saves an iteration.
            shrink = 1.0 if iteration else (float(np.linalg.norm(gram)) + TINY) ** -0.5
            np.multiply(np.matmul(gram, gram.T, factor), QUINTIC * shrink**5, factor)
            np.add(factor, np.multiply(gram, CUBIC * shrink**3, gram), factor)
            np.add(diagonal, LINEAR * shrink, diagonal)
            x, following = np.matmul(factor, x, following), x
        if x is not pair[0]:
            matrix[...] = spare

    return run
