"""What a run's folder is told of a training."""

import platform

import numpy as np

from nncli import __version__
from nncli.config.writing import portable
from nncli.experiment.experiment import Experiment
from nncli.model.statistics import layer_names
from nncli.runs.events import EventFile
from nncli.runs.folder import RunFolder
from nncli.runs.record import RunRecord
from nncli.runs.stored import EVENTS
from nncli.training.ensemble import Outcome
from nncli.training.refit import Refitted


def new_record(experiment: Experiment) -> RunRecord:
    data, pretrained = experiment.data, experiment.pretrained
    python = platform.python_version()
    return RunRecord(
        status="running",
        versions={"nncli": __version__, "numpy": np.__version__, "python": python},
        data=data.fingerprint,
        weights_from=pretrained.fingerprint if pretrained else None,
        leaks=data.leaks,
        notes=experiment.notes,
        caveats=data.caveats,
        written=portable(experiment.written, written_only=True),
        config=portable(experiment.config),
    )


def new_events(folder: RunFolder, experiment: Experiment) -> EventFile | None:
    if not experiment.config.training.tensorboard:
        return None
    names = layer_names(experiment.new_network())
    return EventFile(folder.path / EVENTS, experiment.config.model.ensemble, names)


def save_run(
    folder: RunFolder,
    experiment: Experiment,
    record: RunRecord,
    outcome: Outcome,
    refitted: Refitted | None = None,
) -> RunRecord:
    """`record` is that of the run as it began, with the status that it now has."""
    record = record.replace(summary=outcome.summary, scores=outcome.scores)
    model, data, before = outcome.model, experiment.data, None
    if refitted:
        model, data, before = refitted.model, refitted.experiment.data, model
        record = record.replace(
            refit=refitted.summary, caveats=[*record.caveats, refitted.summary.caveat]
        )
    rows = data.trained_rows(experiment.config.model.ensemble)
    held_out, history = experiment.data.held_out_rows(), outcome.history
    folder.publish(
        experiment.config, record, model, history, outcome.layers, rows, held_out, before
    )
    return record
