"""Using a stored model: scoring it, and predicting with it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nncli import machine
from nncli.arrays import Array
from nncli.budget import useful_threads
from nncli.data.config import DataConfig
from nncli.data.inputs import Chunk, read_inputs
from nncli.data.rows import Block
from nncli.errors import DataError, InputError
from nncli.evaluation import Score, score, score_part, validated_by
from nncli.metrics import ClassTally, NumberTally
from nncli.model import Model, Origin
from nncli.network import PREDICT_ROWS
from nncli.requirements import Requirement
from nncli.runs import StoredRun, changed_data

if TYPE_CHECKING:
    from nncli.data.dataset import Dataset

SMALL_MODEL = 100_000
Warn = Callable[[str], None]


def warn_if_unfinished(model: Model, warn: Warn) -> None:
    if model.status != "finished":
        warn(f"This model's training is {model.status}, so it is not the final one.")


def predict(
    model: Model, rows: Any, warn: Warn, keep: Sequence[str] = (), threshold: float | None = None
) -> Iterator[tuple[Chunk, Array, Array | None]]:
    """Each chunk of `rows`, with its predictions and probabilities."""
    model.check_threshold(threshold)
    done = 0
    with _threads(model):
        for chunk in read_inputs(model.encoding, rows, labelled=False, keep=keep, warn=warn):
            with np.errstate(all="ignore"):
                logits = model.logits(chunk.x)
            if not (finite := np.isfinite(logits)).all():
                raise DataError(
                    f"Row {done + finite.all(axis=1).argmin() + 1} overflows the model. Check it "
                    "for values far beyond those of the training rows."
                )
            done += len(logits)
            yield chunk, *model.answer(logits, threshold)


def evaluate(
    run: StoredRun,
    rows: Any,
    warn: Warn,
    require: Sequence[str] = (),
    threshold: float | None = None,
) -> dict[str, Any]:
    """What `evaluate --json` prints. Without `rows`, or given the training file: held-out rows."""
    requirements, model = [Requirement.parse(text) for text in require], run.model
    model.check_threshold(threshold)
    if model.status != "finished":
        warn(f"This model's training is {model.status}, so these are not final scores.")
    task, origin = model.encoding.task, model.origin
    role = _role_in_training(model, rows)
    with _threads(model):
        dataset = _own_rows(run, rows) if rows is None or role == "path" else None
        if dataset is None:
            part = "validation" if role == "validation" else "data"
            for requirement in requirements:
                requirement.on(task, [part])
            chunks = read_inputs(model.encoding, rows, labelled=True, warn=warn)
            blocks = (Block(chunk.x, chunk.y) for chunk in chunks if chunk.y is not None)
            scores = {part: score(model, blocks, threshold=threshold, confusion=True)}
            if origin and isinstance(rows, Path) and scores[part].tally.rows == origin.rows:
                dataset = _if_saved_again(run, rows)
        if dataset:
            part = [*dataset.parts()][-1]
            if rows is not None:
                warn(f"{rows} is the training file, so its {part} rows are the ones scored.")
            asked = (str(each.on(task, dataset.parts()).part) for each in requirements)
            scores = {
                name: score_part(model, dataset, name, threshold=threshold, confusion=True)
                for name in {part, *asked}
            }
    metrics = {name: result.metrics for name, result in scores.items()}
    checks = [each.on(task, metrics).check(metrics) for each in requirements]
    if model.status != "finished":
        checks = [c | {"passed": False, "reason": f"the run is {model.status}"} for c in checks]
    judge = validated_by(model, dataset) if dataset else "model"
    scored = {"part": part, "validated_by": judge, "requirements": checks}
    return _report(model, scores[part]) | scored


def _report(model: Model, result: Score) -> dict[str, Any]:
    encoding, tally = model.encoding, result.tally
    report = {"rows": tally.rows, "metrics": result.metrics, "baseline": result.baseline}
    if isinstance(tally, ClassTally) and tally.confusion is not None:
        report["confusion"] = {"classes": encoding.classes, "matrix": tally.confusion.tolist()}
    if isinstance(tally, NumberTally) and encoding.task == "regression" and encoding.targets[1:]:
        report["targets"] = dict(zip(encoding.targets, tally.by_target(), strict=True))
    return {"task": encoding.task, **report, "positive": encoding.positive_class}


def _role_in_training(model: Model, rows: Any) -> str | None:
    """The key of `data` that named this very file, if any did."""
    if not (model.origin and isinstance(rows, Path) and (rows.is_file() or rows.is_dir())):
        return None
    from nncli.data.fingerprint import fingerprint_of

    found = fingerprint_of(rows)
    return next((key for key, known in model.origin.fingerprints.items() if known == found), None)


def _if_saved_again(run: StoredRun, path: Path) -> Dataset | None:
    """The training file, split as it was, if `path` holds its rows in other bytes."""
    origin = run.model.origin
    with suppress(InputError):
        dataset = _own_rows(run, path)
        if origin and Origin.of(dataset, origin.seed).sample == origin.sample:
            return dataset
    return None


def _own_rows(run: StoredRun, training_file: Path | None) -> Dataset:
    from nncli.data.dataset import load_dataset

    origin = run.model.origin
    if origin and training_file:
        seed = origin.seed
        data = DataConfig.model_validate(origin.data | {"path": training_file, "builtin": None})
    elif run.folder and run.config.data:
        seed, data = run.config.seed, run.config.data
    else:
        raise InputError("A model file holds no rows. Name some: nncli evaluate MODEL DATA.")
    dtype = run.model.members[0].values.dtype.name
    dataset = load_dataset(data, seed, dtype=dtype, encoding=run.model.encoding)
    if not training_file and (changed := changed_data(run.record["data"], dataset.fingerprint)):
        raise DataError(
            f"The data has changed since training ({', '.join(changed)}), so the held-out rows are "
            "no longer known. Restore it, or name a file to score: nncli evaluate RUN DATA."
        )
    return dataset


def _threads(model: Model) -> Any:
    """A small model is quicker than its reader, and leaves the other cores to that."""
    first = model.members[0]
    is_small = first.values.size * len(model.members) < SMALL_MODEL
    return machine.blas_threads(1 if is_small else useful_threads(first.nodes, PREDICT_ROWS))
