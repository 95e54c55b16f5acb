"""Scoring a stored model, on rows that it did not train on."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nncli.base.text import counted
from nncli.data.inputs import read_inputs
from nncli.data.rows import Block
from nncli.data.split.leaks import score_caveat
from nncli.data.split.trained_rows import UNKNOWN, Hasher, Recogniser
from nncli.errors import DataError, InputError
from nncli.model.evaluation import (
    Score,
    Scorer,
    never_predicted,
    never_predicted_advice,
    score_part,
    validated_by,
)
from nncli.model.model import Model
from nncli.nn.metrics import ClassTally, NumberTally
from nncli.nn.thresholds import threshold_table
from nncli.runs.stored import StoredRun
from nncli.workflows.own_rows import own_dataset
from nncli.workflows.predict import prediction_threads
from nncli.workflows.requirements import Requirement

if TYPE_CHECKING:
    from nncli.data.dataset import Dataset

READ_DIFFERENTLY = (
    "These scores may count rows that the model trained on: this version reads or splits its data "
    "differently from the one that trained it. Score it on new rows, or train again."
)


def evaluate(
    run: StoredRun,
    rows: Any,
    require: Sequence[str] = (),
    threshold: float | None = None,
    plot: Path | None = None,
) -> dict[str, Any]:
    """What `evaluate --json` prints. Without `rows`, or given the training file: held-out rows."""
    asked, model = [Requirement.parse(text) for text in require], run.model
    task, loss = model.encoding.task, model.members[0].objective.loss
    model.check_threshold(threshold)
    threshold = model.threshold if threshold is None else threshold
    role = role_in_training(run.scored_model, rows)
    with prediction_threads(model):
        dataset = own_dataset(run, rows) if rows is None or role == "path" else None
        if dataset is None:
            part = "validation" if role == "validation" else "data"
            requirements = [each.on(task, loss, [part]) for each in asked]
            given = _GivenRows(run, rows, threshold)
            dataset = _if_saved_again(run, rows, given.count)
        if dataset is None:
            report = given.report(part)
        else:
            requirements = [each.on(task, loss, dataset.parts()) for each in asked]
            report = _held_out_report(run.scored_model, dataset, requirements, threshold)
            report["caveats"] += run.refit_caveats
            if rows is not None:
                note = f"{rows} is the training file, so its {report['part']} rows are scored."
                report["notes"].insert(0, note)
    scores: dict[str, Score] = report.pop("parts")
    checks = [each.check({p: s.metrics for p, s in scores.items()}) for each in requirements]
    report |= _decisions(model, scores[report["part"]], threshold)
    if plot:
        _plot(model, scores[report["part"]], report, plot)
    if model.status != "finished":
        checks = [c | {"passed": False, "reason": f"the run is {model.status}"} for c in checks]
        report["caveats"].append(f"This model's training is {model.status}, so it is not final.")
    leaks = _leaks(run)
    caveats = list(dict.fromkeys([*map(score_caveat, leaks), *report["caveats"]]))
    return report | {"leaks": leaks, "caveats": caveats, "requirements": checks}


class _GivenRows:
    """The scores of rows from anywhere. They are read once, since they may come from a pipe."""

    def __init__(self, run: StoredRun, rows: Any, threshold: float | None) -> None:
        self._model = model = run.model
        self._trained = run.trained_rows()
        self._recogniser = Recogniser(self._trained.generations, model.encoding)
        self._new, self._all = (Scorer(model, threshold, detailed=True) for _ in range(2))
        self._notes: list[str] = []
        self.count = self._matches = 0
        hasher = Hasher(model.encoding, self._trained.as_bytes)
        for chunk in read_inputs(model.encoding, rows, labelled=True, warn=self._notes.append):
            assert chunk.y is not None and chunk.raw is not None
            is_new = ~self._recogniser.matches(hasher(chunk.raw))
            self.count += len(is_new)
            self._matches += len(is_new) - int(is_new.sum())
            whole = Block(chunk.x, chunk.y)
            self._new.add(whole if is_new.all() else Block(chunk.x[is_new], chunk.y[is_new]))
            if self._recogniser.chance:  # only the last row settles which of the two counts
                self._all.add(whole)

    def report(self, part: str) -> dict[str, Any]:
        scorer, left_out = self._new, self._matches
        caveats = [] if self._trained.is_complete else [UNKNOWN]
        if left_out and self._recogniser.is_chance(left_out, self.count):
            self._notes.append(
                f"{counted(left_out, 'row')} equal a training row, no more than chance explains "
                "where so few different rows occur. They are scored."
            )
            scorer, left_out = self._all, 0
        elif left_out and left_out == self.count:
            raise DataError(
                f"The model trained on all {self.count:,} of these rows, so none is left to score. "
                "Pass rows that are new to it, or none for its held-out rows."
            )
        elif left_out:
            caveats.append(
                f"Left out {left_out:,} of the {self.count:,} rows, which the model trained on."
            )
        return _report(self._model, {part: scorer.result()}, part) | {
            "validated_by": "model",
            "notes": self._notes,
            "caveats": caveats,
        }


def _held_out_report(
    model: Model, dataset: Dataset, requirements: list[Requirement], threshold: float | None
) -> dict[str, Any]:
    part, caveats = [*dataset.parts()][-1], dataset.caveats
    scores = {
        name: score_part(model, dataset, name, threshold=threshold, detailed=True)
        for name in {part, *(str(each.part) for each in requirements)}
    }
    if part == "train":
        caveats.append("None of these rows were held out: they are the training rows.")
    elif model.origin and not model.origin.is_split_like(dataset):
        caveats.append(READ_DIFFERENTLY)
    return _report(model, scores, part) | {
        "validated_by": validated_by(model, dataset),
        "notes": list(dataset.notes),
        "caveats": caveats,
    }


def _report(model: Model, scores: dict[str, Score], part: str) -> dict[str, Any]:
    encoding, (metrics, tally, baseline, _) = model.encoding, scores[part]
    report: dict[str, Any] = {
        "task": encoding.task,
        "rows": tally.rows,
        "metrics": metrics,
        "baseline": baseline,
    }
    if isinstance(tally, ClassTally) and tally.confusion is not None:
        report["confusion"] = {"classes": encoding.classes, "matrix": tally.confusion.tolist()}
    if isinstance(tally, NumberTally) and encoding.task == "regression" and encoding.targets[1:]:
        report["targets"] = dict(zip(encoding.targets, tally.by_target(), strict=True))
    return report | {"positive": encoding.positive_class, "part": part, "parts": scores}


def _decisions(model: Model, scored: Score, threshold: float | None) -> dict[str, Any]:
    """The threshold in use, what others would give, and what to do for a class that is missed."""
    encoding, ranking = model.encoding, scored.tally.ranking
    missed = never_predicted(model, scored)
    advice = " ".join(never_predicted_advice(encoding, missed, "these")) if missed else None
    found: dict[str, Any] = {"never_predicted": missed, "advice": advice}
    if ranking and encoding.has_threshold:
        threshold = 0.5 if threshold is None else threshold
        found["threshold"] = threshold
        found["thresholds"] = threshold_table([*ranking.curves()], threshold)
    return found


def _plot(model: Model, scored: Score, report: dict[str, Any], path: Path) -> None:
    from nncli.plots.scores import plot_curves, plot_residuals

    encoding, part = model.encoding, report["part"]
    title = counted(report["rows"], "row" if part == "data" else f"{part} row")
    if ranking := scored.tally.ranking:
        positive = encoding.positive_class
        names = (encoding.classes or encoding.targets) if positive is None else [positive]
        curves = dict(zip(names, ranking.curves(), strict=True))
        plot_curves(curves, report.get("threshold"), title, path)
    elif (pairs := scored.pairs) is not None:
        title += f", of which {len(pairs):,} are drawn" * (len(pairs) < report["rows"])
        plot_residuals(encoding.targets, pairs[:, 0], pairs[:, 1], title, path)


def _leaks(run: StoredRun) -> list[str]:
    if (origin := run.scored_model.origin) and origin.leaks is not None:
        return origin.leaks
    return run.record.leaks if run.folder else []


def role_in_training(model: Model, rows: Any) -> str | None:
    """The key of `data` that named this very file, if any did."""
    if not (model.origin and isinstance(rows, Path) and (rows.is_file() or rows.is_dir())):
        return None
    from nncli.data.fingerprint import fingerprint_of

    found = fingerprint_of(rows)
    return next((key for key, known in model.origin.fingerprints.items() if known == found), None)


def _if_saved_again(run: StoredRun, rows: Any, count: int) -> Dataset | None:
    """The training file, split as it was, if `rows` names a file that holds it in other bytes."""
    origin = run.scored_model.origin
    if origin and isinstance(rows, Path) and count == origin.rows:
        with suppress(InputError):
            dataset = own_dataset(run, rows)
            return dataset if origin.is_split_like(dataset) else None
    return None
