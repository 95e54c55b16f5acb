"""A source from arrays or a built-in."""

import math
from pathlib import Path

import numpy as np

from nncli.base.arrays import Array
from nncli.base.text import counted
from nncli.data.arrays.files import (
    Arrays,
    array_files,
    as_arrays,
    holds_arrays,
    in_order_of,
    read_arrays,
)
from nncli.data.config import DataConfig
from nncli.data.encoding.schema import Encoding, array_targets
from nncli.data.grid import find_grid
from nncli.data.matrix import Matrix, Spool, exceeds_memory, spans, stacked
from nncli.data.source import FeatureSchema, FileContent, Records, Source, TargetSchema
from nncli.data.spelling import spelled
from nncli.data.tasks import MOST_CLASSES, are_flags, task_of_array
from nncli.errors import DataError


def array_source(config: DataConfig, encoding: Encoding | None) -> Source:
    config.refuse_keys_not_for("arrays")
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
    if encoding:
        main = in_order_of(encoding.grid, encoding.shape, main, origin)
    if task == "auto":
        y = _labelled(main, origin)
        task = task_of_array(y[np.arange(0, y.shape[0], 1 + math.prod(y.shape) // 1_000_000)])
    outputs = 0 if main.y is None else main.y.shape[1]
    target = TargetSchema(task, array_targets(task, main.x.shape[1], outputs))
    records, labels, notes = _records(main, origin, target, on_disk)
    is_bytes = main.x.dtype == np.uint8
    grid = find_grid(main.shape, config.shape, is_bytes)
    features = FeatureSchema(main.shape, is_image=is_bytes, grid=grid)
    target = target._replace(labels=labels)
    source = Source(config, features, target, records, on_disk=on_disk, notes=notes)
    for role in sorted(paths.keys() - {"path"}):
        source = source.with_held_out(role, *_held_out(paths[role], source))
    return source


def _labelled(arrays: Arrays, origin: str) -> Matrix:
    if arrays.y is None:
        raise DataError(f"{origin} has no targets (y). Add them, or set data.task: reconstruction.")
    return arrays.y


def _held_out(path: Path, source: Source) -> FileContent:
    if not holds_arrays(path):
        raise DataError(f"{path} is not arrays, as the training data is. Save both alike.")
    arrays = read_arrays(path, test=True, on_disk=source.on_disk)
    if arrays.x.shape[1] != source.main.width:
        raise DataError(
            f"{path} has {counted(arrays.x.shape[1], 'feature')}, "
            f"and the training data {source.main.width:,}. They must match."
        )
    arrays = in_order_of(source.features.grid, source.features.shape, arrays, str(path))
    return _records(arrays, str(path), source.target, source.on_disk)


def _records(arrays: Arrays, origin: str, target: TargetSchema, on_disk: bool) -> FileContent:
    if target.task == "reconstruction":
        return Records(arrays.x), (), ()
    matrix, (rows, width) = _labelled(arrays, origin), arrays.x.shape
    y, gaps = Spool(on_disk, rows), []
    for span in spans(rows, matrix.shape[1], cells=1 << 18):
        block, present, target = targets_of(matrix[span], target, origin)
        y.add(block)
        gaps.append(np.flatnonzero(~present) + span.start)
    if not len(absent := np.concatenate(gaps)):
        return Records(arrays.x, y=y.matrix()), target.labels, ()
    kept = (
        arrays.x[span][~np.isin(np.arange(span.start, span.stop), absent)]
        for span in spans(rows, width, cells=1 << 20)
    )
    note = f"Left out {counted(len(absent), 'row')} of {origin} without a target."
    return Records(stacked(kept, on_disk, rows), y=y.matrix()), target.labels, [note]


def targets_of(y: Array, target: TargetSchema, origin: str) -> tuple[Array, Array, TargetSchema]:
    """The targets of the rows that have one, which rows those are, and `target` with new labels."""
    is_text = y.dtype.kind in "US"
    present = np.all(np.char.str_len(y) > 0 if is_text else np.isfinite(y), axis=1)
    y = y[present]
    if target.task != "classification":
        if is_text or y.shape[1] != len(target.names):
            raise DataError(f"{origin}: y needs {counted(len(target.names), 'number')} per row.")
        if target.task == "multilabel" and not are_flags(y):
            raise DataError(f"{origin}: a multilabel y holds only 0 and 1. Check data.task.")
        return y.astype(np.float64), present, target
    if y.shape[1] > 1 and (is_text or not np.all(np.count_nonzero(y, axis=1) == 1)):
        raise DataError(f"{origin}: y has several columns and is not one-hot. Check data.task.")
    values, codes = np.unique(y.argmax(axis=1) if y.shape[1] > 1 else y[:, 0], return_inverse=True)
    names = [spelled(value) for value in values.tolist()]
    known = {label: code for code, label in enumerate(dict.fromkeys([*target.labels, *names]))}
    if len(known) > MOST_CLASSES:
        raise DataError(
            f"{origin}: y has over {MOST_CLASSES:,} classes. "
            "For amounts, set data.task: regression."
        )
    positions = np.array([known[name] for name in names], np.int32)[codes]
    return positions, present, target._replace(labels=list(known))
