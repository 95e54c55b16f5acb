"""Predicting with a stored model."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from nncli.base import machine
from nncli.base.arrays import Array
from nncli.data.inputs import Chunk, read_inputs
from nncli.data.summary.ranges import checking_ranges
from nncli.errors import DataError, InputError
from nncli.experiment.resources import useful_threads
from nncli.model.model import Model
from nncli.nn.network import PREDICT_ROWS
from nncli.runs.stored import StoredRun
from nncli.workflows.own_rows import held_out_rows, own_chunks

SMALL_MODEL = 100_000
CHUNK_OUTPUTS = 1 << 19
Warn = Callable[[str], None]
Results = Iterator[tuple[Chunk, Array, Array | None]]


def warn_if_unfinished(model: Model, warn: Warn) -> None:
    if model.status != "finished":
        warn(f"This model's training is {model.status}, so it is not the final one.")


def predictions(
    model: Model,
    rows: Any,
    warn: Warn,
    keep: Sequence[str] = (),
    threshold: float | None = None,
    interval: float | None = None,
) -> Results:
    """Each chunk of `rows`, with its predictions, and its probabilities or its bounds."""
    model.check_threshold(threshold)
    model.check_interval(interval)
    chunks = read_inputs(model.encoding, rows, labelled=False, keep=keep, warn=warn)
    chunks = checking_ranges(chunks, model.summary, model.encoding, warn)
    return _answered(model, chunks, threshold, interval)


def held_out_predictions(
    run: StoredRun,
    warn: Warn,
    keep: Sequence[str] = (),
    threshold: float | None = None,
    interval: float | None = None,
) -> Results:
    """The same for the rows that `evaluate` scores, which carry their targets."""
    run.model.check_threshold(threshold)
    run.model.check_interval(interval)
    model, rows = run.scored_model, held_out_rows(run)
    if rows.part == "train":
        raise InputError("This run held out no rows. Name a file of rows after the run.")
    chunks = own_chunks(run, model, rows, keep)
    for caveat in run.record.caveats:
        warn(caveat)
    return _answered(model.member(0) if rows.is_shared else model, chunks, threshold, interval)


def _answered(
    model: Model, chunks: Iterator[Chunk], threshold: float | None, interval: float | None
) -> Results:
    done = 0
    for chunk in _within_memory(chunks, model.members[0].objective.units):
        with prediction_threads(model):  # never across a yield, where the caller's code runs
            with np.errstate(all="ignore"):
                logits = model.logits(chunk.x)
            if not (finite := np.isfinite(logits)).all():
                raise DataError(
                    f"Row {done + finite.all(axis=1).argmin() + 1} overflows the model. Check it "
                    "for values far beyond those of the training rows."
                )
            done += len(logits)
            prediction, beside = model.answer(logits, threshold)
            if interval:
                beside = model.interval(prediction, chunk.x, interval)
        yield chunk, prediction, beside


def _within_memory(chunks: Iterator[Chunk], outputs: int) -> Iterator[Chunk]:
    """A few narrow rows can have many outputs each."""
    size = PREDICT_ROWS * max(1, CHUNK_OUTPUTS // (outputs * PREDICT_ROWS))
    for chunk in chunks:
        for start in range(0, max(1, len(chunk.x)), size):
            carried = {name: cells.slice(start, size) for name, cells in chunk.carried.items()}
            yield Chunk(chunk.x[start : start + size], None, carried)


def prediction_threads(model: Model) -> AbstractContextManager[Any]:
    """A small model is quicker than its reader, and leaves the other cores to that."""
    first = model.members[0]
    is_small = first.values.size * len(model.members) < SMALL_MODEL
    return machine.using_threads(1 if is_small else useful_threads(first.nodes, PREDICT_ROWS))
