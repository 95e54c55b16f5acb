"""What an optimiser will make of a layer's first gradients."""

from math import sqrt

import numpy as np

from nncli.base.arrays import Array
from nncli.diagnosis.signal_stats import rms
from nncli.nn.optimizers import Optimizer


def first_update(
    optimizer: Optimizer,
    batch_size: int,
    clipping: float,
    inputs: Array,
    errors: Array,
    easy_errors: Array,
) -> tuple[float, float]:
    """The root mean square of a step at a rate of 1, and that of its useful part.

    The arrays are (units, rows) samples: the layer's inputs, and each row's gradient by the
    layer's values, for the real targets and for easy ones.
    """
    rows, squares = inputs.shape[1], (inputs * inputs).T
    gradient, easy = errors @ inputs.T / rows, easy_errors @ inputs.T / rows
    easy_noise = (easy_errors * easy_errors) @ squares / rows
    factor: Array | float = clipping
    if optimizer.is_adaptive:
        noise = np.maximum((errors * errors) @ squares / rows, easy_noise) / batch_size
        divisor = np.sqrt(np.maximum(gradient * gradient, easy * easy) + noise)
        factor = 1 / (divisor + optimizer.divisor_offset() / max(clipping, 1e-300))
    # A mean over few rows has noise, which would pass for a direction to follow. What remains
    # without it may be too small to see, but is not nothing.
    variance = float(np.mean(easy_noise * factor**2)) / rows if rows >= 32 else 0.0
    floor = (0.1 if optimizer.is_adaptive else 0.002) * variance
    return rms(gradient * factor), sqrt(max(float(np.mean((easy * factor) ** 2)) - variance, floor))
