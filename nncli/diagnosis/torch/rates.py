"""What any optimiser's groups say of its training, and how to change that."""

from typing import Any

import torch

Group = dict[str, Any]
USUAL_RATES = {"SGD": 1e-2, "ASGD": 1e-2, "Adagrad": 1e-2, "Adafactor": 1e-2, "Rprop": 1e-2}
USUAL_RATES |= {"Adadelta": 0.3, "LBFGS": 0.3, "Muon": 4e-3, "Lion": 1e-4}
RATE_KEYS = ("lr", "initial_lr", "max_lr", "min_lr")
"""A scheduler adds the last three."""


def rate(group: Group) -> float:
    """The full rate, where a scheduler is still warming up to it."""
    return max(float(group.get(key) or 0) for key in RATE_KEYS)


def set_rate(group: Group, new: float) -> None:
    old = rate(group)
    for key in group.keys() & RATE_KEYS:
        group[key] = float(f"{float(group[key]) * new / old if old else new:.3g}")


def top_rate(optimizer: torch.optim.Optimizer) -> float:
    return max(map(rate, optimizer.param_groups))


def usual_rate(optimizer: torch.optim.Optimizer) -> float:
    kinds = (kind.__name__ for kind in type(optimizer).__mro__)
    return next((USUAL_RATES[kind] for kind in kinds if kind in USUAL_RATES), 1e-3)


def is_adaptive(optimizer: torch.optim.Optimizer) -> bool:
    return not isinstance(optimizer, torch.optim.SGD | torch.optim.ASGD)


def decouples_decay(optimizer: torch.optim.Optimizer) -> bool:
    is_named = type(optimizer).__name__ in ("AdamW", "Muon", "Adafactor", "Lion")
    return is_named or bool(optimizer.defaults.get("decoupled_weight_decay"))


def greatest(optimizer: torch.optim.Optimizer, key: str) -> float:
    """Of an option, in any group. The first of `betas` counts as a momentum."""
    values = [group.get(key) for group in optimizer.param_groups]
    if key == "momentum":
        values += [(group.get("betas") or [0])[0] for group in optimizer.param_groups]
    return float(max((each for each in values if isinstance(each, int | float)), default=0))


def limit(optimizer: torch.optim.Optimizer, key: str) -> None:
    """Bring `weight_decay`, `momentum` or `eps` down to a usual value."""
    decay = 0.01 if decouples_decay(optimizer) else 1e-4
    most = {"weight_decay": decay, "momentum": 0.9, "eps": 1e-8}[key]
    for group in optimizer.param_groups:
        if isinstance(group.get(key), int | float):
            group[key] = min(group[key], most)
        if key == "momentum" and (betas := group.get("betas")):
            group["betas"] = min(betas[0], most), *betas[1:]
