"""Training a model without a run's folder."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nncli.config.sections import Config
from nncli.data.split.trained_rows import TrainedRows
from nncli.experiment.loading import load_experiment
from nncli.runs.stored import StoredRun
from nncli.training.explaining import with_background
from nncli.training.parallel import train_side_by_side


@dataclass
class _UnsavedRun(StoredRun):
    """As a model file on its own would be."""

    def trained_rows(self) -> TrainedRows:
        return TrainedRows(is_complete=False)


def train_in_memory(config: Config, jobs: int | None) -> tuple[StoredRun, dict[str, Any]]:
    """The model, and the scores and notes of `train --json`."""
    experiment = load_experiment(config.replace(training=config.training.replace(watch=False)))
    outcome = train_side_by_side(experiment, jobs)
    scores = outcome.scores_or_raise().report()
    run = _UnsavedRun(None, Path("the model in memory"))
    # In float32, the last digits of a row's prediction would depend on its place among the rows.
    members = [each.with_values(each.values.astype(float)) for each in outcome.model.members]
    run.model = replace(with_background(outcome.model, experiment), members=members)
    remarks = {"notes": experiment.notes, "caveats": experiment.data.caveats}
    return run, outcome.summary.model_dump() | scores | remarks
