"""Whether the steps suit the initial weights.

Training fails if all its steps together move the weights too little, or if a single one moves them
too much. Poor initial weights narrow the gap between the two: each risk factor, raised to a power,
multiplies the risk of passing a limit. The powers and bounds are fitted to networks that were
labelled by training them; `benchmarks.diagnosis` checks them on others.
"""

from math import inf, prod, sqrt

from nncli.diagnosis.measurements import Measurements
from nncli.diagnosis.signal_stats import ratio

POWERS = {
    # Adaptive steps that are too small and too large, then plain ones that are.
    "target_rank": (0.05, 0, 0.5, 0),
    "vanished": (0.17, 0.1, 0.09, 0),
    "offset": (0.13, 0.07, 0, 0),
    "collapsed": (1.4, 0.5, 0.4, 0),
    "narrow": (0, 0, 0.83, 1.2),
    "high_loss": (0.11, 0.25, 0.65, 0),
    "high_regression_loss": (0.8, 0.5, 0, 0),
    "saturated": (0.43, 0.45, 1.1, 0),
    "chaotic": (0, 0.9, 0, 0),
    "noisy": (0.9, 0.75, 1.4, 0),
}


def worst_risk(measured: Measurements, of_rates: bool = False) -> tuple[float, str]:
    """The greatest risk under any limit, and its kind of finding. 1 or more is beyond the limit."""
    factors = _risk_factors(measured).items()
    adaptive_low, adaptive_high, plain_low, plain_high = (
        prod(factor ** POWERS[name][column] for name, factor in factors) for column in range(4)
    )
    if measured.setup.is_adaptive:
        low = _slowness(measured) * adaptive_low / 2.1
        high = measured.step_update_ratio * adaptive_high / 2.3
    else:
        low = _slowness(measured) * plain_low / 3.1
        high = max(
            _overshoot(measured) * plain_high / 72,
            measured.step_update_ratio / 30,
            _rate_times_depth(measured) / 10,
        )
    return max((low, "rate_too_low"), (high, "rate_too_high"))


def _risk_factors(measured: Measurements) -> dict[str, float]:
    """Most are about 1 for a healthy network."""
    rank, depth = max(measured.rank, 1), len(measured.layers) - 1
    if depth == 1 and rank < 2:  # equal units next to the output part ways at the first step
        rank = min(measured.layers[0].distinct_units, 10)
    regained = 30.0 ** min(depth, 8)  # a few layers soon regain their signal, even from zeros
    high_loss = _within(measured.loss_ratio, 1e5)
    return {
        "target_rank": measured.target_rank,
        "vanished": _within(ratio(1, measured.signal, regained), regained),
        "offset": _within(ratio(1, measured.relative_signal, regained), min(regained, 1e6)),
        "collapsed": max(1, 2.5 * measured.target_rank / rank),
        "narrow": 32 / rank,
        "high_loss": high_loss,
        # Where the targets are numbers, outputs of the wrong size are no use at all.
        "high_regression_loss": 1 if measured.setup.is_cross_entropy else high_loss,
        "saturated": 10 ** max((layer.saturated for layer in measured.trunk), default=0),
        "chaotic": _within(measured.sensitivity, 1e4),
        "noisy": 1 / max(measured.dropout_correlation, 0.03),
    }


def _within(factor: float, most: float) -> float:
    return min(max(factor, 1), most)


def _slowness(measured: Measurements) -> float:
    """Nothing is too slow for a network that has learnt already, or is not to be trained."""
    if measured.loss < measured.chance_loss / 2 or not measured.setup.steps:
        return 0.0
    return ratio(1, measured.total_update_ratio, inf)


def _overshoot(measured: Measurements) -> float:
    """By how many times the loss one step of plain gradient descent sets out to lower it."""
    squares = sum(
        each.gradient_rms**2 * each.n_in * each.n_out * each.lr_scale for each in measured.layers
    )
    drop = measured.setup.effective_lr * measured.clipping * squares
    return ratio(drop, max(measured.loss, measured.chance_loss))


def _rate_times_depth(measured: Measurements) -> float:
    """However faint the signal starts, once it has grown every layer's step adds to the others'."""
    layers = sum(min(each.lr_scale, 1) for each in [*measured.trunk, measured.layers[-1]])
    return float(sqrt(measured.setup.lr * measured.setup.effective_lr) * layers**1.5)
