"""The training loop of one network."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from time import perf_counter

import numpy as np

from nncli.base.arrays import Array, stream
from nncli.data.rows import Block
from nncli.errors import DivergedError, ModelFileError
from nncli.experiment.resolving import Plan
from nncli.model.evaluation import in_slices, score
from nncli.model.model import Model
from nncli.nn.metrics import LOWER_IS_BETTER
from nncli.nn.network import Pass
from nncli.nn.objective import BatchLoss
from nncli.nn.optimizers import Updater
from nncli.runs.checkpoints import Checkpoint, Progress
from nncli.training.divergence import BLOW_UP, diverged
from nncli.training.weighting import class_weights, weighted

PAUSE_SECONDS = 0.1
AVERAGE_EVERY = 4


class Trainer:
    """Row order comes from the seed and the epoch alone, so a step count says where to resume."""

    def __init__(self, plan: Plan, member: int = 0) -> None:
        self.plan, self.member, self.settings = plan, member, plan.config.training
        self.encoding = plan.data.encoding
        self.rows, self.validation = plan.data.rotation(member)
        self.batch_size = min(plan.batch_size, len(self.rows))
        if self.settings.batch_size == "full":
            self.batch_size = len(self.rows)
        self.steps_per_epoch = math.ceil(len(self.rows) / self.batch_size)
        network = plan.network(member) if member else plan.start.with_values(plan.start.values)
        self.network = network
        # The weights that are validated and saved.
        self.judged = network.with_values(network.values) if self.settings.averaging else network
        self.best = network.values.copy()
        self.updater = Updater(
            self.settings.optimizer,
            network.parameters,
            network.gradients,
            network.lr_scales(),
            self.settings.clip_norm,
            network.hidden_matrices(),
        )
        self.progress = Progress()
        self._share = self.settings.schedule.bind(plan.epochs, self.steps_per_epoch)
        self._class_weights = class_weights(self.settings, plan.data)
        self._dropout_rng = stream(plan.config.seed, "dropout", member)
        self._passes: dict[int, tuple[Pass, BatchLoss]] = {}
        self._clock = self._next_pause = 0.0

    def checkpoint(self) -> Checkpoint:
        """The state as it is; its arrays are live."""
        self.progress.dropout_rng = dict(self._dropout_rng.bit_generator.state)
        arrays = {"values": self.network.values, "optimizer": self.updater.state, "best": self.best}
        if self.settings.averaging:
            arrays["average"] = self.judged.values
        return Checkpoint(self.progress, arrays)

    def is_sound(self) -> bool:
        """The last step may have overflowed, which only the next loss would show."""
        return math.isfinite(self.network.values.sum())

    def restore(self, checkpoint: Checkpoint) -> None:
        for name, array in self.checkpoint().arrays.items():
            if name not in checkpoint.arrays or checkpoint.arrays[name].shape != array.shape:
                raise ModelFileError(
                    "The checkpoint does not fit this network. Start afresh with --force."
                )
            array[...] = checkpoint.arrays[name]
        self.progress = checkpoint.progress
        self._dropout_rng.bit_generator.state = self.progress.dropout_rng

    def run(
        self, pause: Callable[[Trainer], None] = lambda trainer: None, until: int | None = None
    ) -> None:
        """Train to the end, or to the end of the epoch `until`.

        `pause` is called ten times a second, where a checkpoint is whole.
        """
        epochs = self.plan.epochs if until is None else min(until, self.plan.epochs)
        self._clock = perf_counter()
        with self.plan.threads(), np.errstate(all="ignore"):
            while not self.progress.stopped and len(self.progress.history) < epochs:
                self.train_epoch(pause)

    def train_epoch(self, pause: Callable[[Trainer], None] = lambda trainer: None) -> None:
        self._take_steps(pause)
        self._end_epoch()

    def _take_steps(self, pause: Callable[[Trainer], None]) -> None:
        progress, size, lr = self.progress, self.batch_size, self.plan.lr
        update, share, averaging = self.updater.step, self._share, self.settings.averaging
        step, loss_sum, due = progress.step, progress.loss_sum, self._next_pause
        run, batch_loss = self._bound(size)
        for x, targets, weights in self._blocks_left():
            for start in range(0, len(x), size):
                rows = slice(start, start + size)
                batch = x[rows]
                if len(batch) < size:
                    run, batch_loss = self._bound(len(batch))
                run.forward(batch)
                loss = batch_loss(targets[rows], None if weights is None else weights[rows])
                if not math.isfinite(loss):
                    raise self._diverged(at_once=step == 0)
                run.backward()
                update(step + 1, lr * share(step))
                if step == 0:
                    progress.first_loss = loss
                step += 1
                loss_sum += loss * len(batch)
                if averaging and step % AVERAGE_EVERY == 0:
                    self._average(step, averaging.decay)
                if perf_counter() >= due:
                    progress.step, progress.loss_sum = step, loss_sum
                    self._count_time()
                    pause(self)
                    due = self._next_pause = perf_counter() + PAUSE_SECONDS
        progress.step, progress.loss_sum = step, loss_sum

    def _blocks_left(self) -> Iterator[Block]:
        """This epoch's rows that no step has seen yet, with targets as the loss takes them."""
        epoch, objective = len(self.progress.history), self.network.objective
        seen = (self.progress.step - epoch * self.steps_per_epoch) * self.batch_size
        shuffled = self.settings.shuffle and self.steps_per_epoch > 1
        rng = stream(self.plan.config.seed, "order", self.member, epoch) if shuffled else None
        blocks = weighted(self.rows.blocks(self.batch_size, rng), self._class_weights)
        for block in in_slices(blocks, objective.units, self.batch_size, skip=seen):
            yield block._replace(y=objective.targets(block.y, self.settings.label_smoothing))

    def _bound(self, rows: int) -> tuple[Pass, BatchLoss]:
        if rows not in self._passes:
            run = self.network.bind(rows, self._dropout_rng)
            self._passes[rows] = run, self.network.objective.bind(run.logits.value, run.logits.grad)
        return self._passes[rows]

    def _average(self, step: int, decay: float) -> None:
        """As in Adam, the weights of the steps so far sum to 1, so the start leaves no bias."""
        fresh = (1 - decay ** (step - self.progress.averaged_step)) / (1 - decay**step)
        average, values = self.judged.values, self.network.values
        average -= values
        average *= 1 - fresh
        average += values
        self.progress.averaged_step = step

    def _end_epoch(self) -> None:
        progress, settings = self.progress, self.settings
        epoch, loss = len(progress.history) + 1, progress.loss_sum / len(self.rows)
        if settings.averaging:
            self._average(progress.step, settings.averaging.decay)
        watched = settings.early_stopping.metric if settings.early_stopping else "loss"
        metrics = self._validate(auc=watched == "roc_auc")
        values = self.judged.values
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
        if settings.stop_at_loss is not None and loss <= settings.stop_at_loss:
            progress.stopped = "stop_at_loss"
        elif (
            early := settings.early_stopping
        ) and epoch - progress.improved_epoch >= early.patience:
            progress.stopped = "early_stopping"
        self._count_time()
        progress.history.append(
            {
                "epoch": epoch,
                "train_loss": loss,
                **{f"validation_{name}": value for name, value in metrics.items()},
                "lr": self.plan.lr * self._share(progress.step - 1),
                "seconds": progress.seconds - progress.epoch_started,
            }
        )
        progress.loss_sum, progress.epoch_started = 0.0, progress.seconds

    def _validate(self, auc: bool) -> dict[str, float]:
        if self.validation is None:
            return {}
        blocks = weighted(self.validation.blocks(), self._class_weights)
        metrics = score(Model(self.encoding, [self.judged]), blocks, auc=auc).metrics
        return {name: value for name, value in metrics.items() if auc or name != "roc_auc"}

    def _count_time(self) -> None:
        then, self._clock = self._clock, perf_counter()
        self.progress.seconds += self._clock - then

    def _diverged(self, at_once: bool = False) -> DivergedError:
        x: Array = self.rows.sample(64, stream(0, "divergence")).x
        return diverged(self.network, x, len(self.progress.history) + 1, self.plan.lr, at_once)
