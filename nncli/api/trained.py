"""A stored model, and the run that made it."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nncli.api.arguments import PathLike, as_numbers, as_targets, warn
from nncli.arrays import Array
from nncli.data.array_files import as_arrays
from nncli.errors import InputError
from nncli.runs import open_run
from nncli.workflows import apply


class TrainedModel:
    """A run's folder or a model file. Wherever it takes `rows`, they are raw, as in training:

    a path, a pandas or polars data frame, an array, a mapping of columns, or a list of rows.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self._stored = open_run(self.path)
        self._model = self._stored.model
        encoding = self._model.encoding
        self.task: str = encoding.task
        self.features, self.targets = encoding.features, encoding.targets
        self.classes = _labels(encoding.classes)
        """The labels, in the order of the columns of `probabilities`."""
        if self._stored.model.status != "finished":
            warn(f"This run is {self._stored.model.status}, so this is not its final model.")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.path)!r})"

    def predict(self, rows: Any, *, threshold: float | None = None) -> Array:
        """A label or a number per row; for several targets, (rows, targets)."""
        chunks = apply.predict(self._model, rows, warn, threshold=threshold)
        answers = np.concatenate([prediction for _, prediction, _ in chunks])
        if self.task == "classification":
            labels: Array = self.classes[answers]
            return labels
        return answers[:, 0] if len(self.targets) == 1 else answers

    def probabilities(self, rows: Any) -> Array:
        """(rows, classes) for a classifier, or (rows, targets) for a multilabel model."""
        if self.task not in ("classification", "multilabel"):
            raise InputError(f"A {self.task} has no probabilities. Use predict.")
        return np.concatenate([shares for *_, shares in apply.predict(self._model, rows, warn)])

    def evaluate(
        self, rows: Any = None, y: ArrayLike | None = None, *, threshold: float | None = None
    ) -> dict[str, Any]:
        """What `nncli evaluate --json` prints. Without `rows`, the run's held-out rows are scored.

        A table holds its own targets; those of an array of features are `y`.
        """
        if y is not None:
            if rows is None or isinstance(rows, str | os.PathLike) or hasattr(rows, "columns"):
                raise InputError(
                    f"y goes with an array. Give a table the column '{self.targets[0]}' instead."
                )
            rows = as_arrays(as_numbers(rows, "x", gaps=True), as_targets(y), "The array")
        elif isinstance(rows, str | os.PathLike):
            rows = Path(rows)
        return apply.evaluate(self._stored, rows, warn, threshold=threshold)

    def inspect(self) -> list[dict[str, Any]]:
        """Each dense layer's statistics now and at the start, as in `nncli inspect --json`."""
        return self._model.layers()

    def history(self) -> list[dict[str, float]]:
        """The rows of the run's history.csv."""
        return self._stored.history()


class Run(TrainedModel):
    """A training that has just finished."""

    def __init__(self, report: dict[str, Any]) -> None:
        super().__init__(report["run"])
        self.report = report
        """What `nncli train --json` prints."""
        self.metrics: dict[str, dict[str, float]] = report["metrics"]


def _labels(classes: tuple[str, ...]) -> Array:
    """Numbers or booleans if Python would spell them so, since 1 == "1" is silently false."""
    for parse in (int, float, {"False": False, "True": True}.__getitem__):
        try:
            values = np.array([parse(label) for label in classes])
        except (ValueError, KeyError):
            continue
        if tuple(map(str, values.tolist())) == classes:
            return values
    return np.array(classes)
