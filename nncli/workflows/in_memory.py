"""Training a model without writing any file."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from nncli.base.machine import READ_ONLY_CACHE
from nncli.config.sections import Config
from nncli.data.split.trained_rows import TrainedRows
from nncli.experiment.loading import load_experiment
from nncli.runs.stored import StoredRun
from nncli.training.explaining import with_background
from nncli.training.parallel import train_side_by_side
from nncli.training.refit import refit


@dataclass
class _UnsavedRun(StoredRun):
    """As a model file on its own would be."""

    def trained_rows(self) -> TrainedRows:
        return TrainedRows(is_complete=False)


@contextmanager
def _read_only_cache() -> Iterator[None]:
    """By the environment, which worker processes inherit."""
    with ExitStack() as undo:
        if not os.environ.get(READ_ONLY_CACHE):
            os.environ[READ_ONLY_CACHE] = "1"
            undo.callback(os.environ.pop, READ_ONLY_CACHE, None)
        yield


@_read_only_cache()
def train_in_memory(config: Config, jobs: int | None) -> tuple[StoredRun, dict[str, Any]]:
    """The model, and the scores and notes of `train --json`."""
    experiment = load_experiment(config.replace(training=config.training.replace(watch=False)))
    outcome = train_side_by_side(experiment, jobs)
    scores = outcome.scores_or_raise().report()
    outcome = outcome._replace(model=with_background(outcome.model, experiment))
    refitted = refit(experiment, outcome, partial(train_side_by_side, jobs=jobs))
    model = (refitted or outcome).model
    run = _UnsavedRun(None, Path("the model in memory"))
    # In float32, the last digits of a row's prediction would depend on its place among the rows.
    members = [each.with_values(each.values.astype(float)) for each in model.members]
    run.model = replace(model, members=members)
    caveats = [*experiment.data.caveats, *([refitted.summary.caveat] if refitted else [])]
    remarks = {"notes": experiment.notes, "caveats": caveats}
    return run, outcome.summary.model_dump() | scores | remarks
