"""All that a network's training needs to go on, bit for bit, from any step."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from nncli.base.arrays import Array
from nncli.model import tensorfile


class Progress(BaseModel):
    model_config = ConfigDict(defer_build=True)

    step: int = 0
    """Steps taken, over all epochs."""
    loss_sum: float = 0.0
    """The loss times the rows, over the current epoch's steps."""
    first_loss: float | None = None
    averaged_step: int = 0
    best_epoch: int = 0
    best_score: float | None = None
    improved_epoch: int = 0
    """The last epoch that beat, rather than matched, the best score."""
    stopped: str | None = None
    """The config key that ended the training early."""
    seconds: float = 0.0
    epoch_started: float = 0.0
    history: list[dict[str, int | float | None]] = []
    dropout_rng: dict[str, Any] = {}

    def is_finished(self, epochs: int) -> bool:
        return bool(self.stopped) or len(self.history) >= epochs


class Checkpoint(NamedTuple):
    progress: Progress
    arrays: dict[str, Array]
    records: Sequence[Array] = ()
    """Of the layers, for layers.csv."""


def save_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    header = {"progress": dict(checkpoint.progress)}
    arrays = dict(checkpoint.arrays)
    if np.array_equal(arrays["best"].view(np.uint32), arrays["values"].view(np.uint32)):
        del arrays["best"]  # a quarter of the writing, at the end of most trainings
    if checkpoint.records:
        arrays["records"] = np.array(checkpoint.records)
    tensorfile.write(path, "checkpoint", header, arrays)


def load_checkpoint(path: Path) -> Checkpoint:
    header, arrays = tensorfile.read(path, "checkpoint")
    if "values" in arrays:
        arrays.setdefault("best", arrays["values"])
    records = [*arrays.pop("records", ())]
    try:
        return Checkpoint(Progress.model_validate(header.get("progress")), arrays, records)
    except ValidationError:
        raise tensorfile.damaged(path, "its record of progress cannot be read") from None
