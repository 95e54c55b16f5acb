"""Whether a gap between two sets of scores is more than chance."""

import math

import numpy as np

SIGNIFICANCE = 0.05


def p_value(first: list[float], second: list[float]) -> float:
    """Welch's two-sided test: the chance of so large a gap between two equally good settings."""
    gap = abs(sum(first) / len(first) - sum(second) / len(second))
    errors = [variance(scores) / len(scores) for scores in (first, second)]
    if not (math.isfinite(gap) and 0 < sum(errors) < math.inf):
        return float(gap == 0)
    weights = [error / sum(errors) for error in errors]
    freedom = 1 / (weights[0] ** 2 / (len(first) - 1) + weights[1] ** 2 / (len(second) - 1))
    # With t = √freedom · tan(angle), Student's density becomes cos(angle) ** (freedom − 1).
    start = math.atan(gap / math.sqrt(sum(errors) * freedom))
    tail, whole = (
        np.trapezoid(np.cos(angles) ** (freedom - 1), angles)
        for angles in (np.linspace(low, math.pi / 2, 2000) for low in (start, 0))
    )
    return float(tail / whole)


def variance(scores: list[float]) -> float:
    mean = sum(scores) / len(scores)
    return sum((score - mean) * (score - mean) for score in scores) / (len(scores) - 1)
