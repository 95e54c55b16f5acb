"""The training loop of one network."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import chain, repeat
from time import perf_counter

import numpy as np

from nncli.base import machine
from nncli.base.arrays import Array, stream
from nncli.config.sections import Training
from nncli.data.rows import Block, Rows, in_slices
from nncli.errors import DivergedError, ModelFileError
from nncli.nn.metrics import LOWER_IS_BETTER, Metrics
from nncli.nn.network import NeuralNetwork
from nncli.nn.optimizers import Updater
from nncli.runs.checkpoints import Checkpoint, Progress
from nncli.training.augmentation import Augment
from nncli.training.divergence import BLOW_UP, diverged
from nncli.training.listener import Listener
from nncli.training.stepping import CompiledStepper, Stepper, TrainingBatch
from nncli.training.watching import Watcher

PAUSE_SECONDS = 0.1
AVERAGE_EVERY = 4


class Trainer:
    """Row order comes from the seed and the epoch alone, so a step count says where to resume."""

    def __init__(
        self,
        network: NeuralNetwork,
        rows: Rows,
        settings: Training,
        seed: int = 0,
        member: int = 0,
        validate: Callable[[NeuralNetwork], Metrics] = lambda network: {},
        augment: Augment | None = None,
    ) -> None:
        """`settings` must be resolved. `validate` scores the network after each epoch."""
        self.network, self.rows, self.settings = network, rows, settings
        self.seed, self.member, self.validate = seed, member, validate
        self._augment = augment
        self.epochs, self.batch_size = int(settings.epochs), settings.rows_per_step(len(rows))
        self.steps_per_epoch = settings.steps_per_epoch(len(rows))
        self.averaged = network.with_values(network.values) if settings.averaging else network
        """What is validated and saved. Without averaging, it is the network itself."""
        self.best = network.values.copy()
        # The compiler has threads of its own.
        with machine.using_threads(1) if settings.compile is True else settings.thread_limit():
            self.updater = Updater(
                settings.optimizer,
                network.parameters,
                network.gradients,
                network.lr_scales(),
                settings.clip_norm,
                network.hidden_matrices(),
                network.penalties(),
                is_fused=settings.compile is True,
            )
        self.progress = Progress()
        self.watcher: Watcher | None = None
        self.records: list[Array] = []
        """The watcher's, which checkpoints keep."""
        self.listener: Listener | None = None
        self._lr = float(settings.optimizer.lr)
        self._schedule = settings.schedule.bind(self.epochs, self.steps_per_epoch)
        self._dropout_rng = stream(seed, "dropout", member)
        self._stepper = Stepper(network, self.updater, self._dropout_rng)
        self._clock = self._next_pause = 0.0

    @property
    def is_finished(self) -> bool:
        return self.progress.is_finished(self.epochs)

    def run(
        self, pause: Callable[[Trainer], None] = lambda trainer: None, until: int | None = None
    ) -> None:
        """Train to the end, or to the end of the epoch `until`.

        `pause` is called ten times a second, where a checkpoint is whole.
        """
        self._clock = perf_counter()
        epochs = self.epochs if until is None else min(until, self.epochs)
        with self.settings.thread_limit(), np.errstate(all="ignore"):
            while not self.progress.is_finished(epochs):
                self.train_epoch(pause)
                if self.listener:
                    self.listener.after_epoch(self)

    def train_epoch(self, pause: Callable[[Trainer], None] = lambda trainer: None) -> None:
        if self.settings.compile is True:
            self._stepper = self._compiled
        progress, averaging = self.progress, self.settings.averaging
        epoch, step, loss_sum = len(progress.history), progress.step, progress.loss_sum
        for batch in self.batches(epoch, skip=step - epoch * self.steps_per_epoch):
            loss = self.step(batch, step + 1, self._lr * self._schedule(step))
            if not math.isfinite(loss):
                raise self._diverged(at_once=step == 0)
            if step == 0:
                progress.first_loss = loss
            step += 1
            loss_sum += loss * len(batch[0])
            if averaging and step % AVERAGE_EVERY == 0:
                self._average(step, averaging.decay)
            if perf_counter() >= self._next_pause:
                progress.step, progress.loss_sum = step, loss_sum
                self._count_time()
                pause(self)
                self._next_pause = perf_counter() + PAUSE_SECONDS
        progress.step, progress.loss_sum = step, loss_sum
        self._end_epoch()

    def batches(self, epoch: int, skip: int = 0) -> Iterator[TrainingBatch]:
        """An epoch's batches, after the first `skip`."""
        size, objective = self.batch_size, self.network.objective
        is_shuffled = self.settings.shuffle and self.steps_per_epoch > 1
        rng = stream(self.seed, "order", self.member, epoch) if is_shuffled else None
        blocks: Iterator[Block] = self.rows.blocks(size, rng)
        if self._augment:
            blocks = self._augment(blocks, stream(self.seed, "augment", self.member, epoch))
        for x, y, weights in in_slices(blocks, objective.units, size, skip * size):
            targets = objective.targets(y, self.settings.label_smoothing)
            weighted = repeat(None) if weights is None else _cut(weights, size)
            yield from zip(_cut(x, size), _cut(targets, size), weighted, strict=False)

    def step(self, batch: TrainingBatch, number: int, lr: float) -> float:
        """Take step `number`, counted from 1, unless the batch's loss is not finite. Returns it."""
        if math.isfinite(loss := self._stepper.differentiate(batch)):
            if self.watcher and (number - 1) % self.watcher.every == 0:
                update = partial(self._stepper.update, number, lr)
                self.records.append(self.watcher.record(number - 1, update))
            else:
                self._stepper.update(number, lr)
        return loss

    def checkpoint(self) -> Checkpoint:
        """The state as it is; its arrays are live."""
        self.progress.dropout_rng = dict(self._dropout_rng.bit_generator.state)
        arrays = {"values": self.network.values, "optimizer": self.updater.state, "best": self.best}
        if self.settings.averaging:
            arrays["average"] = self.averaged.values
        return Checkpoint(self.progress, arrays, self.records)

    def is_finite(self) -> bool:
        """The last step may have overflowed, which only the next loss would show."""
        return math.isfinite(self.network.values.sum())

    def restore(self, checkpoint: Checkpoint) -> None:
        for name, array in self.checkpoint().arrays.items():
            if name not in checkpoint.arrays or checkpoint.arrays[name].shape != array.shape:
                raise ModelFileError(
                    "The checkpoint does not fit this network. Start afresh with --force."
                )
            array[...] = checkpoint.arrays[name]
        self.progress, self.records = checkpoint.progress, [*checkpoint.records]
        self._dropout_rng.bit_generator.state = self.progress.dropout_rng

    @cached_property
    def _compiled(self) -> Stepper:
        """Only whole epochs use it. The few steps of a rehearsal would not repay it."""
        threads = int(self.settings.threads)
        return CompiledStepper(self.network, self.updater, self._dropout_rng, threads)

    def _average(self, step: int, decay: float) -> None:
        """As in Adam, the weights of the steps so far sum to 1, so the start leaves no bias."""
        fresh = (1 - decay ** (step - self.progress.averaged_step)) / (1 - decay**step)
        average, values = self.averaged.values, self.network.values
        average -= values
        average *= 1 - fresh
        average += values
        self.progress.averaged_step = step

    def _end_epoch(self) -> None:
        progress, settings, values = self.progress, self.settings, self.averaged.values
        epoch, loss = len(progress.history) + 1, progress.loss_sum / len(self.rows)
        if settings.averaging:
            self._average(progress.step, settings.averaging.decay)
        metrics, watched = self.validate(self.averaged), settings.watched_metric
        finite = math.isfinite(values.min() + values.max() + metrics.get("loss", 0))
        if not finite or loss > BLOW_UP * max(progress.first_loss or 0, 1):
            raise self._diverged()
        cost = metrics.get(watched, math.nan) * (1 if watched in LOWER_IS_BETTER else -1)
        # Without a score, the last epoch is the best. Of equal scores, the later has learnt more.
        if progress.best_score is None or cost <= progress.best_score:
            if progress.best_score is None or cost < progress.best_score:
                progress.improved_epoch = epoch
            progress.best_epoch, progress.best_score = epoch, None if math.isnan(cost) else cost
            self.best[...] = values
        patience = settings.early_stopping.patience if settings.early_stopping else math.inf
        if settings.stop_at_loss is not None and loss <= settings.stop_at_loss:
            progress.stopped = "stop_at_loss"
        elif epoch - progress.improved_epoch >= patience:
            progress.stopped = "early_stopping"
        self._count_time()
        progress.history.append(
            {
                "epoch": epoch,
                "train_loss": loss,
                **{f"validation_{name}": value for name, value in metrics.items()},
                "lr": self._lr * self._schedule(progress.step - 1),
                "seconds": progress.seconds - progress.epoch_started,
            }
        )
        progress.loss_sum, progress.epoch_started = 0.0, progress.seconds

    def _count_time(self) -> None:
        then, self._clock = self._clock, perf_counter()
        self.progress.seconds += self._clock - then

    def _diverged(self, at_once: bool = False) -> DivergedError:
        x = self.rows.sample(64, stream(0, "divergence")).x
        return diverged(self.network, x, len(self.progress.history) + 1, self._lr, at_once)


def _cut(rows: Array, size: int) -> Iterator[Array]:
    """Iterating over an array is three times as fast as slicing it, which a tiny step notices."""
    count, rest = divmod(len(rows), size)
    whole = rows[: count * size].reshape(count, size, *rows.shape[1:])
    return chain(whole, [rows[-rest:]] if rest else [])
