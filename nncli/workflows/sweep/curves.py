"""The learning curves of a sweep's best settings, over their seeds."""

from typing import Any

import numpy as np

from nncli.base.text import counted
from nncli.experiment.experiment import Experiment
from nncli.runs.stored import HISTORY, open_run
from nncli.workflows.sweep.ranking import Standing
from nncli.workflows.sweep.report import caption, short_names, trouble
from nncli.workflows.sweep.running import Sweep

MOST_CURVES = 12


def learning_curves(sweep: Sweep) -> dict[str, Any]:
    """A title, the history's columns to draw, and per setting a (seeds, epochs) array of each."""
    standings, (part, metric, second) = sweep.standings(), sweep.criterion
    shown = standings[:MOST_CURVES]
    histories = [_histories(sweep, standing) for standing in shown]
    known = {name for each in histories for history in each for name in history[0]}
    wanted = [f"{part}_{name}" for name in (metric, second)]
    columns = [name for name in wanted if name in known] or ["train_loss"]
    keys = list(shown[0].setting.values)
    curves = [
        {
            "name": caption(standing.setting.values),
            "formula": "".join(standing.setting.formulas().values()) if len(keys) == 1 else "",
            "remark": trouble([trial.status for trial in standing.trials]),
            "values": {name: _stacked(each, name) for name in columns},
        }
        for standing, each in zip(shown, histories, strict=True)
    ]
    return {"title": _title(standings), "columns": columns, "curves": curves}


def _title(standings: list[Standing]) -> str:
    keys, seeds = list(standings[0].setting.values), len(standings[0].trials)
    title = f"Comparing {', '.join(short_names(keys)) or 'seeds'}"
    networks = {_network(standing.setting.experiment) for standing in standings[:MOST_CURVES]}
    if len(networks) == 1:
        title += networks.pop()
    title += f": mean and range of {seeds} seeds" if seeds > 1 else ": one seed"
    if len(standings) > MOST_CURVES:
        title += f", best {MOST_CURVES} of {len(standings):,}"
    return title


def _network(experiment: Experiment) -> str:
    """Says nothing of a network whose layers differ."""
    *hidden, _ = (layer.label() for layer in experiment.config.model.weighted_layers())
    if len(set(hidden)) != 1:
        return ""
    return f" on {counted(len(hidden), 'layer')} of {hidden[0]}"


def _histories(sweep: Sweep, standing: Standing) -> list[list[dict[str, float]]]:
    """Of an ensemble, member 0's: it alone has the sweep's validation rows."""
    folders = (sweep.folder.run(trial) for trial in standing.trials if trial.status != "skipped")
    whole = (open_run(folder).history() for folder in folders if (folder / HISTORY).exists())
    first = ([row for row in history if not row.get("member")] for history in whole)
    return [history for history in first if history]


def _stacked(histories: list[list[dict[str, float]]], name: str) -> Any:
    """NaN after a seed's last epoch."""
    values = np.full((len(histories), max(map(len, histories), default=0)), np.nan)
    for row, history in zip(values, histories, strict=True):
        row[: len(history)] = [epoch.get(name, np.nan) for epoch in history]
    return values
