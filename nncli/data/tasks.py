"""Telling the task from the targets, where the config leaves it open."""

import re
from typing import Literal

import numpy as np

from nncli.base.arrays import Array
from nncli.data.matrix import distinct
from nncli.data.rows import Task
from nncli.data.spelling import name_key

MOST_WHOLE_NUMBER_CLASSES = 20
MOST_CLASSES = 10_000
TARGET_TYPES: dict[Task, Literal["number", "category", "boolean"]] = {
    "classification": "category",
    "multilabel": "boolean",
    "regression": "number",
}
_CLASS_NAME = re.compile(
    r"(^| )(class|label|category|species|type|cluster)(e?s| ?(id|code|no|number|index|idx))?$"
)
_AMOUNT_NAME = re.compile(
    r"^(n|num|number of|no\.? of) |(^| )(count|cnt|qty|quantity|amount|price|total|units)$"
)


def are_flags(y: Array) -> bool:
    return bool(np.all((y == 0) | (y == 1)))


def is_one_hot(y: Array) -> bool:
    return are_flags(y) and bool(np.all(y.sum(axis=1) == 1))


def task_of_array(y: Array) -> Task:
    """For a sample of (rows, targets)."""
    if y.dtype.kind in "US":
        return "classification"
    y = y[np.isfinite(y).all(axis=1)]
    if y.shape[1] > 1:
        return "classification" if is_one_hot(y) else "multilabel" if are_flags(y) else "regression"
    levels = distinct(y).astype(float)
    counts_from_zero = y.dtype.kind in "iu" and np.array_equal(levels, range(len(levels)))
    is_index = counts_from_zero and len(levels) <= min(1000, len(y) // 3)
    return "classification" if is_index or _are_classes(levels, len(y)) else "regression"


def task_of_numbers(name: str, unit: str | None, y: Array) -> Task:
    """For a sample of a table's one target, whose name and unit count too."""
    y = y[np.isfinite(y)]
    levels = distinct(y)
    is_amount = unit or (len(levels) > 2 and _AMOUNT_NAME.search(name_key(name)))
    is_label = _are_classes(levels, len(y)) or _are_class_codes(name, levels)
    return "classification" if is_label and not is_amount else "regression"


def _are_classes(levels: Array, rows: int) -> bool:
    """Whether these distinct values are few and whole, so that they name classes."""
    are_few = len(levels) <= max(2, min(MOST_WHOLE_NUMBER_CLASSES, rows // 3))
    return are_few and not (levels % 1).any()


def _are_class_codes(name: str, levels: Array) -> bool:
    """Whole numbers under a name such as `class`. A `label` may be an amount."""
    found = _CLASS_NAME.search(name_key(name))
    if not found or not len(levels) or (levels % 1).any():
        return False
    return found[2] != "label" or bool(levels[0] in (0, 1) and levels[-1] < 1.25 * len(levels))
