"""A model's predictions, in the form of the targets that a Python caller has."""

import numpy as np

from nncli.base.arrays import Array
from nncli.model.model import Model


def like_targets(model: Model, predictions: Array) -> Array:
    """A label or a number per row; for several targets, (rows, targets)."""
    if model.encoding.task == "classification":
        labels: Array = class_labels(model)[predictions]
        return labels
    return predictions[:, 0] if len(model.encoding.targets) == 1 else predictions


def class_labels(model: Model) -> Array:
    """Numbers or booleans if Python would spell them so, since 1 == "1" is silently false."""
    classes = model.encoding.classes
    if classes == ("false", "true") and model.origin and model.origin.data.get("frame"):
        return np.array([False, True])  # a frame's booleans are read in that spelling
    for parse in (int, float, {"False": False, "True": True}.__getitem__):
        try:
            values = np.array([parse(label) for label in classes])
        except (ValueError, KeyError):
            continue
        if tuple(map(str, values.tolist())) == classes:
            return values
    return np.array(classes)
