"""Using a stored model: scoring it, and predicting with it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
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
from nncli.evaluation import Requirement, Score, score, score_part
from nncli.metrics import ClassTally, NumberTally
from nncli.model import Model
from nncli.network import PREDICT_ROWS
from nncli.runs import StoredRun, changed_data

if TYPE_CHECKING:
    from nncli.data.dataset import Dataset

SMALL_MODEL = 100_000
Warn = Callable[[str], None]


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
    finished = run.status == "finished"
    if not finished:
        warn(f"This run is {run.status}, so these are not its final scores.")
    with _threads(model):
        if dataset := _own_rows(run, rows):
            parts = [p for p in ("test", "validation", "train") if getattr(dataset, p) is not None]
            if rows is not None:
                warn(f"{rows} is the training file, so only its {parts[0]} rows are scored.")
            requirements = [each.on(model.encoding.task, parts) for each in requirements]
            wanted = dict.fromkeys([parts[0], *(str(each.part) for each in requirements)])
            scores = {part: score_part(model, dataset, part, threshold) for part in wanted}
            by_one = parts[0] == "validation" and dataset.rotates and len(model.members) > 1
        else:
            requirements = [each.on(model.encoding.task, ["data"]) for each in requirements]
            chunks = read_inputs(model.encoding, rows, labelled=True, warn=warn)
            blocks = (Block(chunk.x, chunk.y) for chunk in chunks if chunk.y is not None)
            scores = {"data": score(model, blocks, threshold=threshold)}
            by_one = False
    metrics = {part: result.metrics for part, result in scores.items()}
    checks = [requirement.check(metrics) for requirement in requirements]
    if not finished:
        checks = [
            check | {"passed": False, "reason": f"the run is {run.status}"} for check in checks
        ]
    part, result = next(iter(scores.items()))
    scored = {"part": part, "scored_by": "member 0" if by_one else "model"}
    return _report(model, result) | scored | {"requirements": checks}


def _report(model: Model, result: Score) -> dict[str, Any]:
    encoding, tally = model.encoding, result.tally
    report = {"rows": tally.rows, "metrics": result.metrics, "baseline": result.baseline}
    if isinstance(tally, ClassTally):
        report["positive"] = (
            None if encoding.positive is None else encoding.classes[encoding.positive]
        )
        report["confusion"] = {"classes": encoding.classes, "matrix": tally.confusion.tolist()}
    if isinstance(tally, NumberTally) and encoding.task == "regression" and encoding.targets[1:]:
        report["targets"] = dict(zip(encoding.targets, tally.by_target(), strict=True))
    return {"task": encoding.task, **report}


def _own_rows(run: StoredRun, rows: Any) -> Dataset | None:
    """The run's data, split as in training, unless `rows` are others."""
    from nncli.data.dataset import fingerprint_of, load_dataset

    origin = run.model.origin
    if rows is None:
        if run.folder is None or (data := run.config.data) is None:
            raise InputError("A model file holds no rows. Name some: nncli evaluate MODEL DATA.")
        seed = run.config.seed
    else:
        is_stored = isinstance(rows, Path) and (rows.is_file() or rows.is_dir())
        if not (is_stored and origin and origin.fingerprint == fingerprint_of(rows)):
            return None
        seed, data = origin.seed, DataConfig.model_validate(origin.data | {"path": rows})
    dtype = run.model.members[0].values.dtype.name
    dataset = load_dataset(data, seed, dtype=dtype, encoding=run.model.encoding)
    if rows is None and (changed := changed_data(run.record["data"], dataset.fingerprint)):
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
