"""A source from arrays or a built-in."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from nncli.base.arrays import Array
from nncli.base.text import counted
from nncli.data.arrays.files import Arrays, array_files, as_arrays, holds_arrays, read_arrays
from nncli.data.config import DataConfig, Dialect
from nncli.data.encoding.schema import numbered
from nncli.data.matrix import Matrix, Spool, exceeds_memory, spans
from nncli.data.rows import Task
from nncli.data.source import MOST_CLASSES, Records, Source, are_classes, distinct, spelled
from nncli.errors import DataError

_TABLE_KEYS = ("ignore", "types", "weight", "group", *Dialect.model_fields)


def array_source(config: DataConfig) -> Source:
    given = [key for key in _TABLE_KEYS if key in config.plain()]
    for key in [*given, "time"] if config.time_column else given:
        raise DataError(f"data.{key} is for tables, and this data is arrays. Remove it.")
    if config.target not in ((), ("y",)):
        raise DataError("The target of arrays and built-ins is always y. Remove data.target.")
    task, paths, on_disk = config.task, config.paths(), False
    if config.builtin is not None:
        main = as_arrays(*config.builtin.generate(), config.builtin.type)
        task = config.builtin.task if task == "auto" else task
        if config.builtin.truth_table:
            shares = {"validation": 0.0, "test": None}
            config = config.replace(**{key: shares[key] for key in shares.keys() - paths})
    else:
        files = array_files(paths["path"])
        if "test_x" in files and config.test is None:
            paths["test"] = paths["path"]
        size = sum(file.stat().st_size for file in files.values())
        on_disk = exceeds_memory(size) if config.stream == "auto" else config.stream
        main = read_arrays(paths["path"], on_disk=on_disk)
    origin = config.builtin.type if config.builtin else str(config.path)
    if task == "auto":
        task = _found_task(_labelled(main, origin))
    width = main.x.shape[1]
    if task == "reconstruction":
        targets = numbered("x", width)
    else:
        outputs = 1 if task == "classification" else _labelled(main, origin).shape[1]
        targets = numbered("y", outputs) if outputs > 1 else ("y",)
    source = Source(config, task, Records(main.x), targets, shape=main.shape, on_disk=on_disk)
    source.is_image = main.x.dtype == np.uint8
    source.main = _records(main, origin, source)
    for role in sorted(paths.keys() - {"path"}):
        source.held_out[role] = _held_out(paths[role], source)
    return source


def _labelled(arrays: Arrays, origin: str) -> Matrix:
    if arrays.y is None:
        raise DataError(f"{origin} has no targets (y). Add them, or set data.task: reconstruction.")
    return arrays.y


def _found_task(matrix: Matrix) -> Task:
    rows, width = matrix.shape
    y = matrix[np.arange(0, rows, 1 + rows * width // 1_000_000)]
    if y.dtype.kind in "US":
        return "classification"
    y = y[np.isfinite(y).all(axis=1)]
    values = distinct(y).astype(float)
    if width > 1:
        if not set(values) <= {0, 1}:
            return "regression"
        return "classification" if np.all(y.sum(axis=1) == 1) else "multilabel"
    counts_from_zero = y.dtype.kind in "iu" and np.array_equal(values, range(len(values)))
    is_index = counts_from_zero and len(values) <= min(1000, len(y) // 3)
    return "classification" if is_index or are_classes(values, len(y)) else "regression"


def _held_out(path: Path, source: Source) -> Records:
    if not holds_arrays(path):
        raise DataError(f"{path} is not arrays, as the training data is. Save both alike.")
    arrays = read_arrays(path, test=True, on_disk=source.on_disk)
    if arrays.x.shape[1] != source.main.width:
        raise DataError(
            f"{path} has {counted(arrays.x.shape[1], 'feature')}, "
            f"and the training data {source.main.width:,}. They must match."
        )
    return _records(arrays, str(path), source)


def _records(arrays: Arrays, origin: str, source: Source) -> Records:
    if source.task == "reconstruction":
        return Records(arrays.x)
    matrix = _labelled(arrays, origin)
    y, gaps = Spool(source.on_disk, matrix.shape[0]), []
    for span in spans(matrix.shape[0], matrix.shape[1], cells=1 << 18):
        block, present = targets_of(
            matrix[span], source.task, source.targets, source.labels, origin
        )
        y.add(block)
        gaps.append(np.flatnonzero(~present) + span.start)
    absent = np.concatenate(gaps)
    if not len(absent):
        return Records(arrays.x, y=y.matrix())
    source.notes.append(f"Left out {counted(len(absent), 'row')} of {origin} without a target.")
    x = Spool(source.on_disk, matrix.shape[0])
    for span in spans(matrix.shape[0], arrays.x.shape[1], cells=1 << 20):
        x.add(arrays.x[span][~np.isin(np.arange(span.start, span.stop), absent)])
    return Records._make([x.matrix(), None, y.matrix(), None, None])


def targets_of(
    y: Array, task: Task, targets: tuple[str, ...], labels: list[str], origin: str
) -> tuple[Array, Array]:
    """The targets of the rows that have one, and which rows those are. Adds to `labels`."""
    is_text = y.dtype.kind in "US"
    present = np.all(np.char.str_len(y) > 0 if is_text else np.isfinite(y), axis=1)
    y = y[present]
    if task != "classification":
        if is_text or y.shape[1] != len(targets):
            raise DataError(f"{origin}: y needs {counted(len(targets), 'number')} per row.")
        if task == "multilabel" and not np.all((y == 0) | (y == 1)):
            raise DataError(f"{origin}: a multilabel y holds only 0 and 1. Check data.task.")
        return y.astype(np.float64), present
    if y.shape[1] > 1 and (is_text or not np.all(np.count_nonzero(y, axis=1) == 1)):
        raise DataError(f"{origin}: y has several columns and is not one-hot. Check data.task.")
    values, codes = np.unique(y.argmax(axis=1) if y.shape[1] > 1 else y[:, 0], return_inverse=True)
    names = [spelled(value) for value in values.tolist()]
    known = {label: code for code, label in enumerate(dict.fromkeys(labels + names))}
    if len(known) > MOST_CLASSES:
        raise DataError(
            f"{origin}: y has over {MOST_CLASSES:,} classes. "
            "For amounts, set data.task: regression."
        )
    labels[:] = known
    return np.array([known[name] for name in names], np.int32)[codes], present
