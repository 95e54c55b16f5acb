"""Telling a user's callback of each epoch, in order, even of those that a worker trained."""

from __future__ import annotations

from collections.abc import Callable
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from nncli.model.statistics import layer_names
from nncli.runs.checkpoints import Checkpoint
from nncli.runs.layer_log import LayerLog

if TYPE_CHECKING:
    from nncli.training.trainer import Trainer

Callback = Callable[[dict[str, Any]], object]
"""Is given each epoch's row of the history, with `member`, `step` and the new `layers` records."""


class Listener:
    """One member's callback, which may raise StopIteration to end that member's training."""

    def __init__(self, callback: Callback) -> None:
        self._callback = callback
        self._told = 0
        self._last_epoch: int | None = None

    def after_epoch(self, trainer: Trainer) -> None:
        if (epoch := len(trainer.progress.history)) > self._told:
            self._tell(trainer, trainer.checkpoint(), epoch)
        if epoch == self._last_epoch:
            trainer.progress.stopped = "callback"

    def follows(self, trainer: Trainer, later: Checkpoint) -> bool:
        """Whether it lets the training go on to there. If not, the trainer must go itself."""
        epochs = range(len(trainer.progress.history), len(later.progress.history))
        return all(self._tell(trainer, later, epoch + 1) for epoch in epochs)

    def _tell(self, trainer: Trainer, state: Checkpoint, epoch: int) -> bool:
        member, step, self._told = trainer.member, epoch * trainer.steps_per_epoch, epoch
        first = step - trainer.steps_per_epoch
        newest = takewhile(lambda record: record[0, 0] >= first, reversed(state.records))
        fresh = [record for record in newest if record[0, 0] < step][::-1]
        layers = LayerLog(layer_names(trainer.network), [fresh]).rows(member)
        row = state.progress.history[epoch - 1]
        try:
            self._callback({"member": member, **row, "step": step, "layers": layers})
        except StopIteration:
            self._last_epoch = epoch
        return self._last_epoch is None
