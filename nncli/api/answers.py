"""A model's predictions, in the form of the targets that a Python caller has."""

import numpy as np

from nncli.base.arrays import Array
from nncli.data.encoding.schema import Encoding


def like_targets(encoding: Encoding, predictions: Array) -> Array:
    """A label or a number per row; for several targets, (rows, targets)."""
    if encoding.task == "classification":
        labels: Array = class_labels(encoding.classes)[predictions]
        return labels
    return predictions[:, 0] if len(encoding.targets) == 1 else predictions


def class_labels(classes: tuple[str, ...]) -> Array:
    """Numbers or booleans if Python would spell them so, since 1 == "1" is silently false."""
    for parse in (int, float, {"False": False, "True": True}.__getitem__):
        try:
            values = np.array([parse(label) for label in classes])
        except (ValueError, KeyError):
            continue
        if tuple(map(str, values.tolist())) == classes:
            return values
    return np.array(classes)
