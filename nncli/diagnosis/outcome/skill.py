"""How far scores are from guessing, and how far a sound network gets on the same data."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from math import ceil, isfinite, nan, sqrt
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from nncli.base import machine
from nncli.base.arrays import stream
from nncli.config.sections import Config
from nncli.data.dataset import Dataset
from nncli.data.rows import Block
from nncli.errors import ConfigError
from nncli.experiment.resolving import resolve
from nncli.model.evaluation import score
from nncli.model.model import Model
from nncli.runs.record import RunScores, StoredMetrics
from nncli.training.ensemble import new_trainer

FEWEST_ROWS = 10
"""Fewer held-out rows than this tell nothing, so the training rows are judged."""
STEPS, LOOKS, BATCH, UNITS = 500, (50, 150, 500), 64, 64
WIDEST, FLOATS = 20_000, 4_000_000
"""The most inputs and outputs of the sound network, and the most numbers that it is shown."""
_SOUND: WeakKeyDictionary[Dataset, dict[tuple[int, float | None], list[Margin]]] = (
    WeakKeyDictionary()
)


class Margin(NamedTuple):
    """Scores beside those of guessing, on the same rows."""

    metrics: StoredMetrics
    baseline: StoredMetrics
    rows: int

    def pair(self, metric: str) -> tuple[float, float]:
        value, base = self.metrics.get(metric), self.baseline.get(metric)
        if metric == "pinball":  # as R² is to the squared error
            return 1 - value / base if value is not None and base else nan, 0.0
        if metric == "accuracy" and base is not None:  # the commonest class may be rare here
            base = max(base, min(0.5, self.baseline.get("balanced_accuracy") or 0))
        return nan if value is None else value, nan if base is None else base

    def of(self, metric: str) -> float:
        """0 for guessing, 1 for a perfect score."""
        value, base = self.pair(metric)
        return (value - base) / (1 - base) if base < 1 else nan

    def noise(self, metric: str) -> float:
        """The standard error of that, for a model that knows nothing."""
        if metric in ("r2", "pinball"):
            return 2 / self.rows + 0.005
        common = min(max(self.pair("accuracy")[1], 1 / self.rows), 1 - 1 / (self.rows + 1))
        if metric == "accuracy":
            return sqrt(common / (1 - common) / self.rows)
        return 1 / sqrt(3 * self.rows * max(common, 0.5) * (1 - common))

    def is_real(self, metric: str, errors: float = 2.3) -> bool:
        return self.of(metric) > min(errors * self.noise(metric), 0.75)


def judged_parts(data: Dataset) -> list[str]:
    held_out = {part: len(rows) for part, rows in data.parts().items() if part != "train"}
    return [*held_out] if sum(held_out.values()) >= FEWEST_ROWS else ["train"]


def pooled(data: Dataset, scores: RunScores, parts: list[str]) -> Margin:
    rows = {part: len(getattr(data, part)) for part in parts}

    def mean(by_part: Mapping[str, StoredMetrics], name: str) -> float:
        known = {p: v for p in parts if (v := by_part[p].get(name)) is not None and isfinite(v)}
        total = sum(rows[part] for part in known)
        return sum(rows[part] * value for part, value in known.items()) / total if total else nan

    metrics, baseline = (
        {name: mean(each, name) for name in each[parts[0]]}
        for each in (scores.metrics, scores.baseline)
    )
    return Margin(metrics, baseline, sum(rows.values()))


def sound_skills(
    data: Dataset, narrowest: int, quantile: float | None, settles: Callable[[Margin], bool]
) -> list[Margin]:
    """Of a small network with usual settings, at a few moments of a short training.

    It ends at the first that `settles` the question. An autoencoder is held to one with the same
    `narrowest` layer.
    """
    width = min(narrowest, UNITS) if data.encoding.task == "reconstruction" else UNITS
    if data.encoding.layout.columns + len(data.target_mean) > WIDEST:
        return []
    known, skills = _SOUND.setdefault(data, {}), []
    earlier = known.get((width, quantile), [])  # a sweep asks again for each trial
    with suppress(ConfigError), np.errstate(all="ignore"), machine.using_threads(1):
        later = islice(_train_sound(data, width, quantile), len(earlier), None)
        for skill in islice(chain(earlier, later), len(LOOKS)):
            skills.append(skill)
            if settles(skill):
                break
    known[width, quantile] = max(earlier, skills, key=len)
    return skills


def _train_sound(data: Dataset, width: int, quantile: float | None) -> Iterator[Margin]:
    # It scales inputs and targets itself, since their scale may be what went wrong.
    is_numeric = data.encoding.task in ("regression", "reconstruction")
    last = UNITS if width == UNITS else {"units": width, "activation": "none"}
    loss = {"type": "quantile", "quantile": quantile} if quantile else "mse"
    output = {"output": {"activation": "none"}, "loss": loss} if is_numeric else {}
    epochs = ceil(STEPS * BATCH / max(len(data.train), BATCH))
    written = {
        "model": {"layers": ["batchnorm", UNITS, last], **output},
        "training": {"epochs": epochs, "batch_size": BATCH, "threads": 1, "watch": False},
    }
    experiment = resolve(Config.model_validate(written), data)
    trainer, rng = new_trainer(experiment), stream(0, "sound")
    most, parts = min(8192, FLOATS // data.encoding.layout.columns), judged_parts(data)
    x, y, _ = data.train.sample(most, rng)
    held_out = [getattr(data, part).sample(most // 4, rng) for part in parts]
    centre, spread = (y.mean(axis=0), y.std() or 1) if is_numeric else (0, 1)
    blocks = [Block(b.x, (b.y - centre) / spread if is_numeric else b.y) for b in held_out]
    guess = np.zeros_like(data.target_mean) if is_numeric else data.target_mean
    if quantile:
        guess = (data.guess(quantile) - centre) / spread
    model = Model(data.encoding, [trainer.network], guess=guess)
    for step, rows in enumerate(rng.integers(len(x), size=(STEPS, BATCH)), 1):
        targets = trainer.network.objective.targets(y[rows])
        batch = x[rows], (targets - centre) / spread, None
        trainer.step(batch, step, experiment.lr * min(1, 2 - 2 * step / STEPS + 1e-3))
        if step in LOOKS:
            result = score(model, blocks)
            yield Margin(result.metrics, result.baseline or {}, result.tally.rows)
