"""A copy of an experiment's network in training, for a rehearsal."""

from itertools import chain, count, islice
from math import isfinite

import numpy as np

from nncli.base.arrays import Array, stream
from nncli.data.rows import Block, Task
from nncli.diagnosis import skill
from nncli.diagnosis.made_up import MadeUpRows
from nncli.diagnosis.skill import Skill
from nncli.diagnosis.targets import mean_logits
from nncli.experiment.experiment import Experiment
from nncli.nn.network import NeuralNetwork
from nncli.nn.objective import Objective
from nncli.training.divergence import BLOW_UP
from nncli.training.ensemble import new_trainer
from nncli.training.trainer import Trainer

FEWEST_ROWS, MOST_ROWS, MOST_OUTPUTS = 256, 1024, 200_000


class TrainingCopy:
    """Given all the steps and a speed of 1, it takes the very steps that `train` will."""

    def __init__(
        self, experiment: Experiment, network: NeuralNetwork, steps: int, speed: float
    ) -> None:
        settings, seed, data = (
            experiment.config.training,
            experiment.config.seed,
            experiment.dataset,
        )
        if data:
            self._trainer, self._task = new_trainer(experiment, 0, network), data.encoding.task
        else:
            made_up = MadeUpRows(experiment.layout.columns, network.objective, seed)
            self._trainer, self._task = Trainer(network, made_up, settings, seed), made_up.task
        self._batches = chain.from_iterable(map(self._trainer.batches, count()))
        schedule = settings.schedule.bind(experiment.epochs, experiment.steps_per_epoch)
        whole, lr = experiment.epochs * experiment.steps_per_epoch, experiment.lr * speed
        self._rates = enumerate((lr * schedule(step * whole // steps) for step in range(steps)), 1)
        self._first_loss: float | None = None

        held_out = data.validation if data else None
        self._is_held_out = len(held_out or ()) >= skill.FEWEST_HELD_OUT
        most = min(
            MOST_ROWS, steps * experiment.batch_size // 32, MOST_OUTPUTS // network.objective.units
        )
        size, rng = max(FEWEST_ROWS, most), stream(seed, "rehearsal")
        self._held_out = held_out.sample(size, rng) if held_out else None
        is_enough = self._held_out and self._is_held_out
        self._scored = self._held_out if is_enough else self._trainer.rows.sample(size, rng)

    def train(self, steps: int) -> bool:
        trainer, total = self._trainer, 0.0
        with trainer.settings.thread_limit(), np.errstate(all="ignore"):
            for (number, lr), batch in zip(islice(self._rates, steps), self._batches, strict=False):
                if not isfinite(loss := trainer.step(batch, number, lr)):
                    return False
                self._first_loss, total = self._first_loss or max(loss, 1), total + loss
        return total <= steps * BLOW_UP * (self._first_loss or 1)

    def skill(self) -> Skill:
        network, objective = self._trainer.network, self._trainer.network.objective
        assert self._scored
        with self._trainer.settings.thread_limit(), np.errstate(all="ignore"):
            scored = _skill(objective, self._task, network.logits(self._scored.x), self._scored)
            if (few := self._held_out) and not self._is_held_out:
                scored = scored._replace(loss=objective.mean_loss(network.logits(few.x), few.y))
        return scored._replace(is_held_out=self._is_held_out)


def _skill(objective: Objective, task: Task, logits: Array, rows: Block) -> Skill:
    """By its answers or by its loss, whichever is better.

    The answers show learning first at a low rate, and the loss shows it first with a rare class.
    """
    targets, luck = objective.targets(rows.y), skill.LUCK
    if task == "classification":
        guesses = objective.probabilities(logits).argmax(axis=1)
        value, luck = skill.of_classes(guesses, rows.y.ravel().astype(int))
    elif task == "multilabel":
        value, luck = skill.of_labels(objective.outputs(logits) >= 0.5, targets >= 0.5)
    else:
        value = skill.of_numbers(objective.outputs(logits), targets)
    loss = objective.mean_loss(logits, rows.y)
    constants = mean_logits(objective, targets), logits.mean(axis=0)
    chance = min(objective.mean_loss(np.tile(each, (len(logits), 1)), rows.y) for each in constants)
    return Skill(max(value, 1 - loss / chance if chance > 0 else -1, -1), loss, luck)
