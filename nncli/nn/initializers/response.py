"""What an activation does to normally distributed inputs, worked out from the function itself."""

from functools import cache
from typing import NamedTuple

import numpy as np

from nncli.nn.activations import SCRATCH_ARRAYS, Activation

_POINTS = np.linspace(-6, 6, 480)
_DENSITY = np.exp(-(_POINTS**2) / 2) / np.exp(-(_POINTS**2) / 2).sum()


class Response(NamedTuple):
    """Of one unit f(z), or of a mirrored pair read as f(z) − f(−z)."""

    signal: float
    """The standard deviation."""
    mean: float
    rms: float
    """The root mean square of a single unit."""
    bend: float
    """The slope's variance over its squared mean: 0 for a straight line."""


@cache
def response(activation: Activation, std: float, mirrored: bool = False) -> Response:
    """`activation` applied to N(std)."""
    output = std * _POINTS[None]
    slope, *scratch = np.empty((1 + SCRATCH_ARRAYS, *output.shape))
    activation.apply(output, slope, scratch)
    value, slope = output[0], slope[0]
    rms = float(_DENSITY @ value**2) ** 0.5
    if mirrored:
        value, slope = value - value[::-1], slope + slope[::-1]
    mean, mean_slope = float(_DENSITY @ value), float(_DENSITY @ slope)
    signal = float(_DENSITY @ (value - mean) ** 2) ** 0.5
    bend = float(_DENSITY @ (slope / mean_slope - 1) ** 2) if mean_slope else np.inf
    return Response(signal, round(mean, 9), rms, bend)


@cache
def at_zero(activation: Activation) -> float:
    return float(activation(np.zeros((1, 1)))[0, 0])


@cache
def is_one_sided(activation: Activation) -> bool:
    """Whether it treats z and −z differently, as a rectifier does and tanh does not."""
    left, right = activation(np.array([[-1.0, 1.0]]))[0]
    return bool(abs(left + right - 2 * at_zero(activation)) > 1e-6)
