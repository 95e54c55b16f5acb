"""The probe's own guess of whether the steps suit the initial weights, for want of a rehearsal.

Training fails if all its steps together move the weights too little, if a single one moves them
too much, or if weight decay undoes them. Poor initial weights narrow the gap: each risk factor,
raised to a power, multiplies the risk of passing a limit. `benchmarks.limits` fits the bounds and
powers to networks that were labelled by training them.
"""

from math import inf, prod, sqrt

from nncli.diagnosis.measurements import Measurements
from nncli.diagnosis.signal_stats import ratio

LIMITS: dict[str, tuple[float, dict[str, float]]] = {
    "adaptive_low": (
        2.1,
        {
            "vanished": 0.14,
            "offset": 0.1,
            "collapsed": 0.95,
            "narrow": 0.48,
            "high_loss": 0.12,
            "high_regression_loss": 0.2,
            "saturated": 0.48,
            "noisy": 0.77,
            "large_targets": 0.27,
        },
    ),
    "adaptive_high": (
        9.0,
        {
            "target_rank": 0.08,
            "vanished": 0.06,
            "offset": 0.23,
            "high_loss": 0.16,
            "high_regression_loss": 0.29,
            "saturated": 1.1,
            "chaotic": 0.27,
            "noisy": 0.53,
            "deep": 0.69,
            "undamped": 0.67,
        },
    ),
    "plain_low": (
        2.7,
        {
            "vanished": 0.18,
            "collapsed": 0.31,
            "narrow": 0.75,
            "high_loss": 1.4,
            "saturated": 0.74,
            "noisy": 1.47,
        },
    ),
    "overshoot_high": (42.0, {"offset": 0.56, "noisy": 0.35}),
    "plain_high": (16.0, {}),
    "depth_high": (15.0, {}),
    "coupled_decay": (0.82, {}),
    "decoupled_decay": (100.0, {}),
}
"""For each load: its bound, and the powers of the risk factors."""
KINDS = {"low": "rate_too_low", "high": "rate_too_high", "decay": "weight_decay"}


def risks(measured: Measurements) -> dict[str, float]:
    """By the kind of finding. 1 or more is beyond a limit."""
    factors, found = risk_factors(measured), dict.fromkeys(KINDS.values(), 0.0)
    for name, load in loads(measured).items():
        (bound, powers), kind = LIMITS[name], KINDS[name.rpartition("_")[2]]
        risk = load * prod(factors[key] ** power for key, power in powers.items()) / bound
        found[kind] = max(found[kind], risk)
    return found


def loads(measured: Measurements) -> dict[str, float]:
    setup = measured.setup
    # Decay counts once it has had the time to act, which under an adaptive step is at once.
    is_prompt = setup.is_adaptive and not setup.decouples_decay
    acted = setup.effective_lr * setup.full_steps * (10 if is_prompt else setup.weight_decay)
    decay = "decoupled_decay" if setup.decouples_decay else "coupled_decay"
    found = {decay: setup.weight_decay * min(1, acted)}
    if setup.is_adaptive:
        return found | {
            "adaptive_low": _slowness(measured),
            "adaptive_high": measured.step_update_ratio,
        }
    return found | {
        "plain_low": _slowness(measured),
        "plain_high": measured.step_update_ratio,
        "overshoot_high": _overshoot(measured),
        "depth_high": _rate_times_depth(measured),
    }


def risk_factors(measured: Measurements) -> dict[str, float]:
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
        "deep": max(depth, 1) / 3,
        "undamped": 2 * max(ratio(measured.setup.full_steps, measured.setup.steps), 0.5),
        "large_targets": 1
        if measured.setup.is_cross_entropy
        else sqrt(max(measured.chance_loss, 1)),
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
    setup = measured.setup
    return float(
        sqrt(setup.lr * setup.effective_lr) * layers**1.5 / max(1, setup.outputs_averaged / 8)
    )
