"""The learning-rate range test: one short training, at a rate that rises with every step.

Its lowest loss only brackets a good rate, so a few short trainings around it settle which.
"""

import itertools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from nncli.base.arrays import stream
from nncli.config.sections import Config
from nncli.errors import ConfigError, InputError
from nncli.experiment.experiment import Experiment
from nncli.experiment.loading import load_experiment
from nncli.experiment.resolving import resolve
from nncli.training.ensemble import new_trainer

PROBE_ROWS = 512
POINTS = 100
SMOOTHING = 5
BLOW_UP = 4.0
"""The rise ends once the loss is this many times the first."""
CANDIDATES = (1 / 30, 1 / 10, 1 / 3, 1, 3)
"""Multiples of the rate with the lowest loss."""
LEAST_GAIN = 0.02
"""A smaller share of the loss is no learning, and no reason to risk a higher rate."""


def find_lr(config: Config, low: float, high: float, steps: int) -> dict[str, Any]:
    """What `find-lr --json` prints."""
    if config.data is None:
        raise ConfigError("find-lr needs a `data` section, with a `path` or a `builtin`.")
    if not 0 < low < high < math.inf:
        raise InputError(f"The rates should rise from above 0, not go from {low:g} to {high:g}.")
    configured = load_experiment(config)
    # With `lr: auto`, layers may get an `lr_scale`, which they lose once a rate is written.
    training = config.training.replace(optimizer=configured.config.training.optimizer)
    experiment = resolve(
        config.replace(training=training), configured.dataset, configured.pretrained
    )
    with experiment.config.training.thread_limit(), np.errstate(all="ignore"):
        first = _Attempt(experiment).loss()
        rates, losses = _rise(experiment, np.geomspace(low, high, steps).tolist(), BLOW_UP * first)
        lowest = _lowest(rates, losses) if rates and math.isfinite(first) else None
        candidates = [float(f"{lowest * each:.2g}") for each in CANDIDATES] if lowest else []
        tried: dict[float | str, float] = {}
        if configured.config.model != experiment.config.model:
            tried["auto"] = _loss_after(configured, configured.lr, steps)
        tried |= {rate: _loss_after(experiment, rate, steps) for rate in candidates if rate <= high}
    return {
        "lr": _choose(tried, first),
        "optimizer": training.optimizer.type,
        "first_loss": first,
        "lowest_at": lowest,
        "steps": steps,
        "notes": experiment.notes,
        "curve": [{"lr": lr, "loss": loss} for lr, loss in zip(rates, losses, strict=True)],
        "tried": [{"lr": lr, "loss": loss} for lr, loss in tried.items()],
    }


def _rise(
    experiment: Experiment, rates: list[float], limit: float
) -> tuple[list[float], list[float]]:
    attempt, every = _Attempt(experiment), math.ceil(len(rates) / POINTS)
    curve = {}
    for start in range(0, len(rates), every):
        attempt.train(stretch := rates[start : start + every])
        if math.isfinite(loss := attempt.loss()):
            curve[stretch[-1]] = loss
        if not loss <= limit:
            break
    return list(curve), list(curve.values())


def _lowest(rates: list[float], losses: list[float]) -> float:
    padded = np.pad(losses, SMOOTHING // 2, "edge")
    return rates[int(np.convolve(padded, np.ones(SMOOTHING), "valid").argmin())]


def _loss_after(experiment: Experiment, rate: float, steps: int) -> float:
    """The config's schedule is laid over the steps, so a warm-up counts as it will in training."""
    attempt = _Attempt(experiment)
    epochs = max(1, min(experiment.epochs, steps))
    multiplier = experiment.config.training.schedule.bind(epochs, math.ceil(steps / epochs))
    attempt.train(rate * multiplier(step) for step in range(steps))
    return loss if math.isfinite(loss := attempt.loss()) else math.inf


def _choose(tried: dict[float | str, float], first: float) -> float | str | None:
    """The first that does about as well as any: longer trainings favour lower rates."""
    best = min(tried.values(), default=math.inf)
    if not best < (1 - LEAST_GAIN) * first:
        return None
    return next(rate for rate, loss in tried.items() if loss <= best + LEAST_GAIN * (first - best))


class _Attempt:
    """A training from the weights that `train` starts from, with its optimiser and its batches."""

    def __init__(self, experiment: Experiment) -> None:
        trainer = self._trainer = new_trainer(experiment)
        batches = itertools.chain.from_iterable(map(trainer.batches, itertools.count()))
        self._steps = enumerate((b for b in batches if len(b[0]) == trainer.batch_size), start=1)
        self._sample = trainer.rows.sample(PROBE_ROWS, stream(trainer.seed, "probe"))
        self._masks = stream(trainer.seed, "probe masks")
        self._same_masks = self._masks.bit_generator.state
        self._probe = trainer.network.bind(len(self._sample.x), self._masks)

    def train(self, rates: Iterable[float]) -> None:
        for rate, (number, batch) in zip(rates, self._steps, strict=False):
            self._trainer.step(batch, number, rate)

    def loss(self) -> float:
        """On the same training rows and dropout masks every time: a batch's own is too noisy."""
        x, y, weight = self._sample
        self._masks.bit_generator.state = self._same_masks
        self._probe.forward(x)
        return self._trainer.network.objective.mean_loss(self._probe.logits.value.T, y, weight)
