"""The learning curves of a sweep's best settings, over their seeds."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from nncli.base.text import counted
from nncli.errors import InputError
from nncli.experiment.experiment import Experiment
from nncli.runs.stored import HISTORY, StoredRun, open_run
from nncli.workflows.sweep.ranking import Standing
from nncli.workflows.sweep.report import caption, short_names, trouble
from nncli.workflows.sweep.running import Sweep

MOST_CURVES = 12


def learning_curves(sweep: Sweep) -> dict[str, Any]:
    """A title, the history's columns to draw, and per setting a (seeds, epochs) array of each."""
    standings, (part, metric, second) = sweep.standings(), sweep.criterion
    shown = standings[:MOST_CURVES]
    histories = [_histories(sweep, standing) for standing in shown]
    known = {name for each in histories for history in each for name in history[1]}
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
    return {"title": _title(standings), "columns": columns, "curves": curves} | {
        "against": _against_value(standings)
    }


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


def _histories(sweep: Sweep, standing: Standing) -> list[list[Mapping[str, float | None]]]:
    """From epoch 0. Of an ensemble, member 0's: it alone has the sweep's validation rows."""
    folders = (sweep.folder.run(trial) for trial in standing.trials if trial.status != "skipped")
    runs = (open_run(folder) for folder in folders if (folder / HISTORY).exists())
    first = ((run, [row for row in run.history() if not row.get("member")]) for run in runs)
    return [[_untrained(run), *history] for run, history in first if history]


def _untrained(run: StoredRun) -> Mapping[str, float | None]:
    with suppress(OSError, InputError):  # the picture can do without it
        return run.record.untrained or {}
    return {}


def _stacked(histories: list[list[Mapping[str, float | None]]], name: str) -> Any:
    """NaN after a seed's last epoch."""
    values = np.full((len(histories), max(map(len, histories), default=0)), np.nan)
    for row, history in zip(values, histories, strict=True):
        row[: len(history)] = [epoch.get(name) for epoch in history]
    return values


def _against_value(standings: list[Standing]) -> dict[str, Any] | None:
    """The score by the varied number with the most values: a line for each choice of the rest."""
    keys, (part, metric, _) = list(standings[0].setting.values), standings[0].criterion
    tried = {
        key: {_number(each.setting.values[key]) for each in standings} - {None} for key in keys
    }
    if len(tried.get(key := max(keys, key=lambda k: len(tried[k]), default=""), ())) < 2:
        return None
    lines: dict[str, dict[float, list[float]]] = {}
    for standing in standings:
        others = dict(standing.setting.values)
        if (value := _number(others.pop(key))) is not None:
            scores = [
                standing.criterion.score(trial.now.metrics, metric)
                for trial in standing.trials
                if trial.status == "finished"
            ]
            lines.setdefault(caption(others) if others else "", {})[value] = scores
    return {
        "name": short_names(keys)[keys.index(key)],
        "column": f"{part}_{metric}",
        "lines": lines,
    }


def _number(value: Any) -> float | None:
    with suppress(TypeError, ValueError):
        return None if isinstance(value, bool) or not np.isfinite(float(value)) else float(value)
    return None
