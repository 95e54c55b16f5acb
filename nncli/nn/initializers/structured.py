"""Weight methods that shape the matrix as a whole."""

from math import sqrt
from typing import Literal

import numpy as np

from nncli.base.arrays import Array
from nncli.base.options import Positive
from nncli.nn.initializers.base import Initializer, Site
from nncli.nn.initializers.distributions import Moments


def orthogonal(shape: tuple[int, int], rng: np.random.Generator) -> Array:
    """A uniformly random matrix whose rows, or else columns, are orthonormal."""
    q, r = np.linalg.qr(rng.standard_normal((max(shape), min(shape))))
    q *= np.sign(r.diagonal())  # QR's own sign convention would bias the draw
    return q if shape[0] >= shape[1] else q.T


class Orthogonal(Initializer):
    """A random rotation, which keeps lengths and angles (Saxe et al. 2014)."""

    type: Literal["orthogonal"] = "orthogonal"
    gain: Positive = 1.0
    """Every singular value of the matrix."""

    def formula(self, site: Site | None = None) -> str:
        return "Q, QᵀQ = I" if self.gain == 1 else f"{self.gain:.4g}·Q"

    def moments(self, site: Site) -> Moments:
        return Moments(0.0, self.gain / sqrt(max(site.shape)))

    def draw(self, site: Site, rng: np.random.Generator) -> Array:
        return self.gain * orthogonal(site.shape, rng)


class DeltaOrthogonal(Initializer):
    """A rotation of the channels at a kernel's centre, and zero around it (Xiao et al. 2018)."""

    type: Literal["delta_orthogonal"] = "delta_orthogonal"
    gain: Positive = 1.0
    """Every singular value of the centre."""

    def formula(self, site: Site | None = None) -> str:
        return "δ·Q" if self.gain == 1 else f"{self.gain:.4g}·δ·Q"

    def moments(self, site: Site) -> Moments:
        return Moments(0.0, self.gain / sqrt(max(site.at_centre().shape) * site.kernel))

    def draw(self, site: Site, rng: np.random.Generator) -> Array:
        return site.around(self.gain * orthogonal(site.at_centre().shape, rng))


class Eye(Initializer):
    """Each unit copies the input of the same position, and each filter its channel."""

    type: Literal["identity"] = "identity"
    gain: Positive = 1.0
    """The value on the diagonal."""

    def formula(self, site: Site | None = None) -> str:
        return "I" if self.gain == 1 else f"{self.gain:.4g}·I"

    def moments(self, site: Site) -> Moments:
        filled = 1 / (max(site.at_centre().shape) * site.kernel)
        return Moments(self.gain * filled, self.gain * sqrt(filled * (1 - filled)))

    def draw(self, site: Site, rng: np.random.Generator) -> Array:
        return site.around(self.gain * np.eye(*site.at_centre().shape))


class Lsuv(Initializer):
    """Orthogonal, then rescaled on a batch, layer by layer (Mishkin and Matas 2016)."""

    type: Literal["lsuv"] = "lsuv"
    std: Positive = 1.0
    """The standard deviation of each layer's values before its activation."""
    needs_data = True

    def formula(self, site: Site | None = None) -> str:
        return f"c·Q, std(Wx+b) = {self.std:g}"

    def moments(self, site: Site) -> None:
        return None

    def draw(self, site: Site, rng: np.random.Generator) -> Array:
        return orthogonal(site.shape, rng)

    def adjust(self, weights: Array, biases: Array, inputs: Array) -> None:
        products = (weights @ inputs).astype(np.float64)
        for _ in range(10):
            spread = (products + biases[:, None]).std() / self.std
            # No scale of the weights helps once the biases alone are too far apart.
            if not 0 < spread < np.inf or abs(spread - 1) < 0.01 or biases.std() >= self.std:
                return
            products /= spread
            weights /= spread
