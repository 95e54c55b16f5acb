"""Weights under which a stack of rectifiers starts as a linear map."""

from math import sqrt
from typing import Literal

import numpy as np

from nncli.base.arrays import Array
from nncli.base.options import AnyCase, Count, Positive
from nncli.nn.initializers.base import Initializer, Site
from nncli.nn.initializers.distributions import Moments
from nncli.nn.initializers.response import is_one_sided, response
from nncli.nn.initializers.structured import orthogonal

Mirror = Literal["none", "units", "inputs", "both"]
_BLOCKS = {"none": "Q", "units": "[Q; −Q]", "inputs": "[Q −Q]", "both": "[Q −Q; −Q Q]"}


def mirror_of(units: bool, inputs: bool) -> Mirror:
    return ("both" if inputs else "units") if units else ("inputs" if inputs else "none")


class LooksLinear(Initializer):
    """Units come in pairs z and −z, and the next layer reads their difference.

    Since relu(z) − relu(−z) = z, the network starts as a rotation (Balduzzi et al. 2017).
    """

    type: Literal["looks_linear"] = "looks_linear"
    gain: Positive | None = None
    """Every singular value of Q. Left out, it keeps the size of a small signal."""
    mirror: AnyCase[Mirror] | None = None
    """What comes in pairs. Left out, units and inputs that go through a rectifier."""
    carry: Count | None = None
    """The first `carry` channels mix only among themselves, to pass a narrower layer whole."""
    kernel: AnyCase[Literal["centre", "whole"]] | None = None
    """Which of a convolution's weights Q fills. Left out, the centre, with zeros around it."""

    def formula(self, site: Site | None = None) -> str:
        site = site and self._filled(site)
        blocks = _BLOCKS[self._mirror(site) if site else self.mirror or "both"]
        gain = f"{self._gain(site) if site else self.gain or 1:.4g}"
        return blocks if gain == "1" else f"{gain}·{blocks}"

    def moments(self, site: Site) -> Moments:
        size, site = site.n_in * site.n_out, self._filled(site)
        (rows, columns), (carried, _) = self._channels(site), self._carried(site)
        squares = carried + min(rows - carried, columns)
        if rows < site.n_out:
            squares = 2 * squares + site.n_out % 2
        if columns < site.n_in:
            squares *= 2
        return Moments(0.0, self._gain(site) * sqrt(squares / size))

    def draw(self, site: Site, rng: np.random.Generator) -> Array:
        weights = self._blocks(self._filled(site), rng)
        return weights if self.kernel == "whole" else site.around(weights)

    def _filled(self, site: Site) -> Site:
        return site if self.kernel == "whole" else site.at_centre()

    def _blocks(self, site: Site, rng: np.random.Generator) -> Array:
        (rows, columns), (carried, read) = self._channels(site), self._carried(site)
        weights = np.zeros(site.shape)
        if carried:
            weights[:carried, :read] = orthogonal((carried, read), rng)
        if rows > carried:
            weights[carried:rows, :columns] = orthogonal((rows - carried, columns), rng)
        if rows < site.n_out:
            weights[rows : 2 * rows] = -weights[:rows]
            if site.n_out % 2:  # the odd unit out, which the next layer starts by ignoring
                weights[-1:, :columns] = orthogonal((1, columns), rng)
        if columns < site.n_in:
            weights[:, columns : 2 * columns] = -weights[:, :columns]
        return self._gain(site) * weights

    def _mirror(self, site: Site) -> Mirror:
        units = is_one_sided(site.next_activation) and not site.is_output
        return self.mirror or mirror_of(units, is_one_sided(site.source))

    def _channels(self, site: Site) -> tuple[int, int]:
        """The shape of Q."""
        mirror = self._mirror(site)
        rows = site.n_out // 2 if mirror in ("units", "both") else site.n_out
        paired = max(site.n_in // site.positions // 2, 1) * site.positions
        return max(rows, 1), paired if mirror in ("inputs", "both") else site.n_in

    def _carried(self, site: Site) -> tuple[int, int]:
        """The shape of the corner of Q that keeps to itself."""
        rows, columns = self._channels(site)
        return min(self.carry or 0, rows, columns), min(self.carry or 0, columns)

    def _gain(self, site: Site) -> float:
        if self.gain:
            return self.gain
        (rows, columns), small = self._channels(site), 2**-10
        slope = response(site.source, small, columns < site.n_in).signal / small
        return sqrt(max(1, rows / columns)) / (round(slope, 3) or 1)
