"""What a sweep leaves behind: its JSON, a CSV of its trials, the best config and the curves."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from typing import Any

from nncli.base.files import write_text
from nncli.config.writing import to_yaml
from nncli.data.spelling import spreadsheet_safe
from nncli.model.statistics import Report
from nncli.workflows.sweep.folder import BEST, RESULTS
from nncli.workflows.sweep.ranking import Standing
from nncli.workflows.sweep.running import Sweep
from nncli.workflows.sweep.trials import Trial
from nncli.workflows.sweep.values import spelled


def summarize(sweep: Sweep) -> Report:
    """What `sweep --json` prints."""
    standings, folder = sweep.standings(), sweep.folder.path
    ranking = [_standing(each, place) for place, each in enumerate(standings, 1)]
    trials = [_trial(sweep, trial) for trial in sweep.trials]
    best = None
    if winner := _winner(standings):
        best = _trial(sweep, winner) | {key: ranking[0][key] for key in ("mean", "std")}
        best["config"] = str(folder / BEST)
        best["tied_with"] = [each["settings"] for each in ranking if each["tied"]]
    part, metric, second = sweep.criterion
    dataset = standings[0].setting.experiment.data
    return {
        "folder": str(folder),
        "ranked_by": {
            "metric": metric,
            "then": second,
            "part": part,
            "rows": len(getattr(dataset, part)),
        },
        "trials": trials,
        "ranking": ranking,
        "best": best,
        "results": str(folder / RESULTS),
        "leaks": dataset.leaks,
        "notes": sweep.notes,
        "caveats": dataset.caveats,
    }


def save_results(sweep: Sweep) -> None:
    standings, folder = sweep.standings(), sweep.folder.path
    rows = [
        dict(_cells(_trial(sweep, trial), place))
        for place, standing in enumerate(standings, 1)
        for trial in standing.trials
    ]
    write_text(folder / RESULTS, _as_csv(rows))
    if winner := _winner(standings):
        config, written = winner.experiment.config, winner.experiment.written
        # Trials are only scored, but the winner's own training may go on to a refit.
        config = config.replace(training=config.training.replace(refit=written.training.refit))
        write_text(folder / BEST, to_yaml(config, folder))


def _winner(standings: list[Standing]) -> Trial | None:
    return next((trial for trial in standings[0].trials if trial.status == "finished"), None)


def _trial(sweep: Sweep, trial: Trial) -> Report:
    has_run = trial.status not in ("skipped", "failed")
    return {
        "settings": trial.setting.values,
        "seed": trial.seed,
        "status": trial.status,
        "run": str(sweep.folder.run(trial)) if has_run else None,
        **{
            k: getattr(trial.now, k)
            for k in ("metrics", "reason", "epochs", "best_epoch", "seconds")
        },
    }


def _standing(standing: Standing, place: int) -> Report:
    _, *metrics = standing.criterion
    unfinished = [trial for trial in standing.trials if trial.status != "finished"]
    return {
        "rank": place,
        "settings": standing.setting.values,
        "formulas": standing.setting.formulas(),
        "statuses": [trial.status for trial in standing.trials],
        "reason": unfinished[0].now.reason if unfinished else None,
        "mean": {metric: standing.mean(metric) for metric in metrics},
        "std": {metric: standing.std(metric) for metric in metrics},
        "tied": standing.is_tied,
    }


def _as_csv(rows: list[Report]) -> str:
    names = {name: None for row in sorted(rows, key=len, reverse=True) for name in row}
    text = io.StringIO()
    writer = csv.DictWriter(text, list(names), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _cells(trial: Report, place: int) -> Iterator[tuple[str, Any]]:
    yield "rank", place
    for key, value in trial["settings"].items():
        yield key, spreadsheet_safe(spelled(value))
    yield from ((key, trial[key]) for key in ("seed", "status"))
    for part, metrics in reversed(trial["metrics"].items()):
        yield from ((f"{part}_{name}", value) for name, value in metrics.items())
    yield from ((key, trial[key]) for key in ("epochs", "best_epoch", "seconds"))
    yield from ((key, spreadsheet_safe(trial[key] or "")) for key in ("run", "reason"))


def short_names(keys: list[str]) -> list[str]:
    """Each key's shortest ending that is a word, and no other key's."""

    def short(key: str) -> str:
        parts = key.removesuffix(".type").split(".")
        for start in reversed(range(len(parts))):
            ending = ".".join(parts[start:])
            rivals = [k for k in keys if f".{k.removesuffix('.type')}".endswith(f".{ending}")]
            if rivals == [key] and not parts[start].lstrip("-").isdigit():
                return ending
        return key

    return list(map(short, keys))


def caption(values: dict[str, Any]) -> str:
    """A setting in few words."""
    if len(values) == 1 and isinstance(next(iter(values.values())), str | dict):
        return spelled(*values.values())
    pairs = zip(short_names(list(values)), values.values(), strict=True)
    return ", ".join(f"{name}={spelled(value)}" for name, value in pairs) or "as written"


def trouble(statuses: list[str]) -> str:
    """What kept a setting's seeds from finishing, if anything did."""
    counts = Counter(status for status in statuses if status != "finished")
    return ", ".join(
        status if count == len(statuses) else f"{count}/{len(statuses)} {status}"
        for status, count in counts.items()
    )
