"""Training settings that can stop a sound network from learning, in plain words."""

from collections.abc import Iterator

from nncli.diagnosis.findings import Finding, finding
from nncli.diagnosis.measurements import Measurements
from nncli.diagnosis.signal_stats import ratio

HIGH_MOMENTUM = 0.95


def suspects(measured: Measurements) -> Iterator[str]:
    """The kinds of finding whose setting is out of the ordinary, harmful or not."""
    setup = measured.setup
    is_unusual = {
        "frozen": is_frozen(measured),
        "small_batch": (setup.norm_batch or 16) < 16,
        "weight_decay": setup.weight_decay > (0.3 if setup.decouples_decay else 2e-3),
        "momentum": setup.momentum > HIGH_MOMENTUM,
        "eps": setup.eps > 1e-5,
        "clipping": (setup.clip_norm or 1) < 0.5,
        "schedule": ratio(setup.full_steps, setup.steps, 1) < 0.25,
        "dropout_noise": setup.dropout > 0.2 and measured.dropout_correlation < 0.5,
    }
    return (kind for kind, holds in is_unusual.items() if holds)


def harmful(measured: Measurements) -> Iterator[str]:
    """Those that are worth a warning whatever the rate."""
    is_extreme = {
        "frozen": is_frozen(measured) and measured.setup.steps > 0,
        "small_batch": (measured.setup.norm_batch or 8) <= 4,
        "dropout_noise": measured.dropout_correlation < 0.1,
    }
    return (kind for kind, holds in is_extreme.items() if holds)


def is_frozen(measured: Measurements) -> bool:
    return not any(layer.lr_scale for layer in measured.layers)


def explain(kind: str, measured: Measurements) -> Finding | None:
    """None for a kind that is not about a setting."""
    setup, layers = measured.setup, measured.layers
    match kind:
        case "frozen":
            text = "Nothing can learn: every layer is frozen by `lr_scale: 0`."
            fix = "Leave `lr_scale` out in the layers that should learn."
        case "small_batch":
            text = (
                f"Batches of {setup.norm_batch} rows are too small for batch norm: their mean and "
                "spread are mostly noise."
            )
            fix = "Set `batch_size: 32`, or use `layernorm`."
        case "weight_decay":
            text = (
                f"A weight decay of {setup.weight_decay:g} pulls the weights to zero faster than "
                "the data can build them up."
            )
            fix = f"Set `weight_decay: {0.01 if setup.decouples_decay else 0.0001}`."
        case "momentum":
            lost = 1 - setup.momentum
            span = f"about {1 / lost:,.0f} steps" if lost > 0 else "ever"
            text = (
                f"A momentum of {setup.momentum:g} keeps each gradient for {span}, so the weights "
                "overshoot."
            )
            fix = "Lower the momentum to 0.9."
        case "eps":
            text = f"An `eps` of {setup.eps:g} outweighs the gradients, and so shrinks every step."
            fix = "Set `eps: 1e-8`."
        case "clipping":
            text = (
                f"A `clip_norm` of {setup.clip_norm:g} cuts the first gradient to "
                f"{measured.clipping:.1g} of its length, so the weights hardly move."
            )
            fix = "Set `clip_norm: 1`, or leave it out."
        case "schedule":
            text = (
                f"The schedule lowers the rate too soon: its {setup.steps:,} steps amount to "
                f"{setup.full_steps:,.0f} at the full rate."
            )
            fix = "Set `schedule: auto`."
        case "dropout_noise":
            text = (
                f"Dropout of {setup.dropout:g} drowns the signal: only "
                f"{max(measured.dropout_correlation, 0):.0%} of what varies in {{where}} comes "
                "from the inputs."
            )
            fix = "Lower the dropout's `rate`, or use fewer dropout layers."
            layers = layers[-2:-1] or layers
        case _:
            return None
    return finding(kind, layers, text, fix)


def rate_finding(kind: str, measured: Measurements) -> Finding:
    rate, steps = measured.setup.lr, measured.setup.steps
    layers = [each for each in measured.layers if each.lr_scale] or measured.layers
    if kind == "rate_too_low":
        text = (
            f"The learning rate {rate:g} is too low for this network: {steps:,} steps move the "
            "weights of {where} too little."
        )
        more = "Raise `lr`, train for more epochs"
    else:
        text = (
            f"The learning rate {rate:g} is too high for this network: the steps of {{where}} add "
            "up to more than the signal survives."
        )
        more = "Set a lower `lr`"
    is_auto = measured.setup.is_lr_auto
    fix = f"{more.replace(',', ', or')}." if is_auto else f"{more}, or set `lr: auto`."
    return finding(kind, layers, text, fix)
