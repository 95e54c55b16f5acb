"""A seed's model, with one everyday mistake or none, and what really training it achieves."""

import warnings
from dataclasses import dataclass
from random import Random
from typing import Any

import torch
from torch import Tensor, nn

from benchmarks.pytorch.models import TASKS, build, task

TRAINING_ROWS = 1400
FAILS, LEARNS = 1 / 3, 3 / 4
"""Fractions of the way from chance to the sound twin's score."""
CURABLE = ("high_rate", "low_rate", "large_weights", "small_weights", "equal_weights", "biases")
OTHERS = ("decay", "momentum", "dropout", "lacking", "frozen", "cut", "output", "targets", "inputs")
OPTIMIZERS = {
    "Adam": {"lr": 3e-3},
    "AdamW": {"lr": 3e-3},
    "SGD": {"lr": 0.03, "momentum": 0.9},
    "RMSprop": {"lr": 2e-3},
    "Adagrad": {"lr": 0.04},
}


class Detach(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.detach()


@dataclass
class Case:
    family: str
    task: str
    mistake: str | None
    arguments: dict[str, Any]
    """As `nncli.torch.inspect_init` takes them."""
    held_out: tuple[Tensor, Tensor]


def make(seed: int, is_twin: bool = False, steps: int | None = None) -> Case:
    draw = Random(seed)
    torch.manual_seed(seed)
    family = draw.choice(list(TASKS))
    name = draw.choice(TASKS[family])
    model, (x, y) = build(family, name, draw), task(name)
    loss = nn.CrossEntropyLoss()
    if y.is_floating_point():
        loss = nn.BCEWithLogitsLoss() if name == "rings" else nn.MSELoss()
    kind = draw.choice(["Adam", "SGD", *OPTIMIZERS])
    options = OPTIMIZERS[kind] | {"lr": OPTIMIZERS[kind]["lr"] * 2 ** draw.uniform(-1, 1)}
    lengths = [150, 400, 1000, 2500] if family == "mlp" else [150, 250, 400, 800]
    drawn_steps, batch_size = draw.choice(lengths), draw.choice([16, 32])
    mistake = draw.choice([None] * 4 + [*CURABLE] * 2 + [*CURABLE[:2]] * 2 + [*OTHERS])
    mistake, trained = None if is_twin else mistake, list(model.parameters())
    matrices = [each for each in trained if each.ndim > 1]

    match mistake:
        case "high_rate":
            options["lr"] *= 10 ** draw.uniform(1.3, 3)
        case "low_rate":
            options["lr"] /= 10 ** draw.uniform(1.7, 4)
        case "large_weights" | "small_weights":
            std = draw.choice([1, 1, 3, 10] if mistake == "large_weights" else [1e-2, 1e-3, 1e-5])
            is_uniform = draw.random() < 0.25
            for each in matrices:
                (nn.init.uniform_ if is_uniform else nn.init.normal_)(each, 0, std)
        case "equal_weights":
            value = draw.choice([0, 0, 0.1, 1])
            for each in trained:
                nn.init.constant_(each, value)
        case "biases":
            value = draw.choice([-10, -3, 10])
            for key, each in model.body.named_parameters():
                if "bias" in key:
                    nn.init.constant_(each, value)
        case "decay":
            options["weight_decay"] = draw.choice([0.5, 1, 5]) * (30 if kind == "AdamW" else 1)
        case "momentum":
            kind, options = "SGD", {"lr": 0.05, "momentum": draw.choice([0.999, 1])}
        case "dropout":
            model.between = nn.Dropout(draw.choice([0.9, 0.98]))
        case "lacking":
            other = build(family, name, Random(seed))
            trained = list(draw.choice([other, other, model.head]).parameters())
        case "frozen":
            for each in trained[:-1]:
                each.requires_grad_(False)
        case "cut":
            model.between = Detach()
        case "output":
            model.after = nn.ReLU() if y.is_floating_point() else nn.Softmax(draw.choice([0, -1]))
        case "targets" if isinstance(loss, nn.MSELoss):
            y = y[:, 0]
        case "inputs" if x.is_floating_point():
            x = x * 100 + 500
        case _:
            mistake = None
    arguments = {
        "model": model,
        "data": (x[:TRAINING_ROWS], y[:TRAINING_ROWS]),
        "loss": loss,
        "optimizer": getattr(torch.optim, kind)(trained, **options),
        "steps": steps or drawn_steps,
        "batch_size": batch_size,
    }
    return Case(family, name, mistake, arguments, (x[TRAINING_ROWS:], y[TRAINING_ROWS:]))


def skill(case: Case) -> float:
    """Train it in a plain loop: its held-out accuracy or R², with chance at 0 and the best at 1."""
    model, (x, y), loss, optimizer, steps, batch_size = case.arguments.values()
    torch.manual_seed(1)
    order = torch.cat([torch.randperm(len(x)) for _ in range(steps * batch_size // len(x) + 1)])
    with warnings.catch_warnings(action="ignore"):
        for rows in order.split(batch_size)[:steps]:
            model.zero_grad()
            if not (value := loss(model.train()(x[rows]), y[rows])).isfinite():
                return 0.0
            value.backward()
            optimizer.step()
    x, y = case.held_out
    with torch.no_grad():
        outputs = model.eval()(x)
    if isinstance(loss, nn.MSELoss):
        error = (outputs.flatten() - y.flatten()).square().mean() / y.var()
        return max(0.0, 1 - float(error.nan_to_num(1)))
    predicted = outputs > 0 if y.is_floating_point() else outputs.argmax(1)
    chance = float(y.flatten().long().bincount().max()) / y.numel()
    return max(0.0, (float((predicted == y).float().mean()) - chance) / (1 - chance))


def labelled(seed: int, steps: int | None = None) -> dict[str, Any]:
    """`outcome` is None in between, and where even the twin learns little."""
    case, twin = make(seed, steps=steps), skill(make(seed, True, steps))
    own, outcome = skill(case) if case.mistake and twin > 0.5 else twin, None
    if twin > 0.5:
        outcome = "fails" if own <= FAILS * twin else "learns" if own >= LEARNS * twin else None
    about = {"seed": seed, "family": case.family, "task": case.task, "mistake": case.mistake}
    return about | {"skill": round(own, 3), "twin": round(twin, 3), "outcome": outcome}
