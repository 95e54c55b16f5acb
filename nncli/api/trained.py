"""A stored model, and the run that made it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from nncli.api.answers import class_labels, like_targets
from nncli.api.arguments import PathLike, as_numbers, as_output, as_targets, force_as_argument, warn
from nncli.base.arrays import Array
from nncli.base.files import check_output
from nncli.base.text import listed
from nncli.config.sections import Config
from nncli.data.arrays.files import as_arrays
from nncli.data.inputs import images_as_array
from nncli.errors import InputError
from nncli.model.file import save_model
from nncli.plots.sheet import check_picture
from nncli.runs.stored import StoredRun, open_run
from nncli.workflows.evaluate import evaluate
from nncli.workflows.predict import held_out_predictions, predictions, warn_if_unfinished

if TYPE_CHECKING:
    import polars as pl


class TrainedModel:
    """A run's folder or a model file. Wherever it takes `rows`, they are raw, as in training:

    a path, a pandas or polars data frame, an array, a mapping of columns, or a list of rows.
    """

    def __init__(self, path: PathLike | StoredRun) -> None:
        self._stored = path if isinstance(path, StoredRun) else open_run(Path(path))
        self.path = path.model_path if isinstance(path, StoredRun) else Path(path)
        self._model = self._stored.model
        encoding = self._model.encoding
        self.task: str = encoding.task
        self.features, self.targets = encoding.features, encoding.targets
        self.classes = class_labels(self._model)
        """The labels, in the order of the columns of `probabilities`."""
        self.threshold = self._model.threshold
        """The probability from which a row counts as positive, if `model.threshold` set one."""
        warn_if_unfinished(self._model, warn)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.path)!r})"

    def predict(self, rows: Any, *, threshold: float | None = None) -> Array:
        """A label or a number per row; for several targets, (rows, targets)."""
        chunks = predictions(self._model, rows, warn, threshold=threshold)
        return like_targets(self._model, np.concatenate([each for _, each, _ in chunks]))

    def probabilities(self, rows: Any) -> Array:
        """(rows, classes) for a classifier, or (rows, targets) for a multilabel model."""
        if self.task not in ("classification", "multilabel"):
            raise InputError(f"A {self.task} has no probabilities. Use predict.")
        return np.concatenate([shares for *_, shares in predictions(self._model, rows, warn)])

    def interval(self, rows: Any, level: float = 0.9) -> tuple[Array, Array]:
        """A regression's lower and upper bounds, between which this share of true values lies."""
        both = np.concatenate([b for *_, b in predictions(self._model, rows, warn, interval=level)])
        return like_targets(self._model, both[:, ::2]), like_targets(self._model, both[:, 1::2])

    def held_out(
        self,
        *,
        keep: Sequence[str] = (),
        threshold: float | None = None,
        interval: float | None = None,
    ) -> dict[str, Array]:
        """The columns that `nncli predict RUN` writes: ids, true targets and predictions."""
        import polars as pl

        from nncli.data.writing import prediction_frames

        results = held_out_predictions(self._stored, warn, _names(keep), threshold, interval)
        frame = pl.concat(prediction_frames(self._model.encoding, results))
        return {column.name: column.to_numpy() for column in frame}

    def evaluate(
        self,
        rows: Any = None,
        y: ArrayLike | None = None,
        *,
        threshold: float | None = None,
        plot: PathLike | None = None,
        force: bool = False,
    ) -> dict[str, Any]:
        """What `nncli evaluate --json` prints. Without `rows`, the run's held-out rows are scored.

        The targets are `y`, or else the columns of `rows` that hold them.
        """
        rows = self._rows(rows, y)
        report = evaluate(self._stored, rows, threshold=threshold, plot=_picture(plot, force))
        for text in [*(() if rows is None else report["notes"]), *report["caveats"]]:
            warn(text)
        return report

    def explain(
        self,
        rows: Any = None,
        y: ArrayLike | None = None,
        *,
        target: str | None = None,
        plot: PathLike | None = None,
        force: bool = False,
    ) -> dict[str, Any]:
        """What `nncli explain --json` prints: the columns' importance. By default, held-out rows.

        `y` is as for `evaluate`, and `target` picks one of several classes or targets.
        """
        from nncli.workflows.explain import Explanation

        explanation = Explanation(self._stored, target, warn)
        return explanation.importance(self._rows(rows, y), _picture(plot, force))

    def contributions(
        self, rows: Any, *, target: str | None = None, keep: Sequence[str] = ()
    ) -> "pl.DataFrame":
        """What `nncli explain --rows` writes: what each column adds to each row's prediction."""
        import polars as pl

        from nncli.workflows.explain import Explanation

        explanation = Explanation(self._stored, target, warn)
        return pl.concat([*explanation.contributions(rows, _names(keep))])

    def drift(self, rows: Any) -> dict[str, Any]:
        """What `nncli drift --json` prints: how `rows` differ from the training data."""
        from nncli.workflows.drift import drift

        return drift(self._model, rows)

    def _rows(self, rows: Any, y: ArrayLike | None) -> Any:
        if y is not None:
            return self._with_targets(rows, as_targets(y))
        return Path(rows) if isinstance(rows, str | os.PathLike) else rows

    def _with_targets(self, rows: Any, y: Array) -> Any:
        if rows is None or isinstance(rows, str | os.PathLike):
            raise InputError(
                f"y goes with an array or a data frame. Give a file the column '{self.targets[0]}'."
            )
        has_names = bool(self._model.encoding.columns)
        if not (hasattr(rows, "columns") and (has_names or self.features[0] in rows.columns)):
            rows = images_as_array(rows, self._model.encoding)
            return as_arrays(as_numbers(rows, "x", gaps=True), y, "The array")
        if len(y) != len(rows) or y.size != len(y) * len(self.targets):
            raise InputError(
                f"y has the shape {y.shape}, but should have {len(rows):,} rows of "
                f"{listed(self.targets)}."
            )
        columns = dict(zip(self.targets, y.reshape(len(y), len(self.targets)).T, strict=True))
        return rows.assign(**columns) if hasattr(rows, "assign") else rows.with_columns(**columns)

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write the model file, for `nncli.load` and the commands."""
        with force_as_argument():
            check_output(file := as_output(path), force)
        save_model(self._model, file)

    def inspect(self) -> list[dict[str, Any]]:
        """Each layer's weights in statistics, now and at the start, as in `inspect --json`."""
        return self._model.layers()

    def history(self) -> list[dict[str, float]]:
        """The rows of the run's history.csv."""
        return self._stored.history()

    def layer_history(self) -> list[dict[str, Any]]:
        """The rows of the run's layers.csv."""
        return self._stored.layer_history()


def _picture(plot: PathLike | None, force: bool) -> Path | None:
    if plot is None:
        return None
    with force_as_argument():
        check_picture(path := as_output(plot), force)
    return path


def _names(keep: Sequence[str]) -> Sequence[str]:
    return [keep] if isinstance(keep, str) else keep


class Run(TrainedModel):
    """A training that has just finished."""

    def __init__(self, report: dict[str, Any], with_frame: Config | None = None) -> None:
        super().__init__(report["run"])
        if with_frame:  # so that the held-out rows can be found again
            self._stored.config = with_frame
        self.report = report
        """What `nncli train --json` prints."""
        self.metrics: dict[str, dict[str, float]] = report["metrics"]
        self.outcome: dict[str, Any] = report["outcome"]
        """Whether it `learnt`, and the `findings` that say what went wrong."""
        self.notes: list[str] = report["notes"]
        """What was noticed in the data, and what was left out of it."""
