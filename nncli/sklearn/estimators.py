"""`Classifier` and `Regressor`."""

from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    check_random_state,
    column_or_1d,
    validate_data,
)

from nncli.api.arguments import ConfigLike, as_config
from nncli.api.trained import TrainedModel
from nncli.base.arrays import Array
from nncli.data.frame import category_types
from nncli.data.spelling import Lookup
from nncli.errors import InputError
from nncli.sklearn.inputs import (
    as_frame,
    checked,
    class_names,
    column_names,
    target_names,
    unused,
    weights,
)
from nncli.workflows.in_memory import train_in_memory

_KEYS = {
    "epochs": "training.epochs",
    "batch_size": "training.batch_size",
    "lr": "training.optimizer.lr",
    "weight_decay": "training.optimizer.weight_decay",
    "ensemble": "model.ensemble",
    "layers": "model.layers",
    "validation": "data.validation",
}


class _Estimator(BaseEstimator):
    def __init__(
        self,
        config: ConfigLike | None = None,
        *,
        epochs: int | None = None,
        batch_size: int | str | None = None,
        lr: float | None = None,
        weight_decay: float | None = None,
        ensemble: int | None = None,
        layers: Any = None,
        validation: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        """`config` is a file or a dict. Each other parameter that is given sets that key of it."""
        self.config, self.epochs, self.batch_size = config, epochs, batch_size
        self.lr, self.weight_decay, self.ensemble = lr, weight_decay, ensemble
        self.layers, self.validation = layers, validation
        self.random_state, self.n_jobs = random_state, n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def _features(self, X: Any, y: Any) -> Any:
        X = checked(X, fewest_rows=2)
        validate_data(self, X, y, skip_check_array=True)
        check_consistent_length(X, y)
        self._names = column_names(X)
        return X

    def _train(self, X: Any, y: Any, targets: list[Any], task: str, sample_weight: Any) -> None:
        rows, names = as_frame(X, self._names), target_names(y, len(targets), self._names)
        settings = {key: getattr(self, name) for name, key in _KEYS.items()}
        settings = {key: value for key, value in settings.items() if value is not None}
        # Scoring is the caller's job, so no rows are spent on a test.
        settings |= {"data.target": names, "data.task": task, "data.test": None, "data.folds": None}
        if (seed := self.random_state) is not None:
            is_number = isinstance(seed, int | np.integer)
            settings["seed"] = seed if is_number else check_random_state(seed).randint(2**31 - 1)
        table = rows.hstack(list(map(pl.Series, names, targets)))
        if sample_weight is not None:
            name = settings["data.weight"] = unused(["sample_weight"], table.columns)[0]
            table = table.hstack([pl.Series(name, weights(sample_weight, len(table)))])
        config, _ = as_config({} if self.config is None else self.config, settings, table)
        types = category_types(X, self._names)
        if isinstance(X, np.ndarray):  # none is an id or a constant to leave out
            types = {name: "number" for name, kind in rows.schema.items() if kind.is_float()}
        assert config.data
        config = config.replace(data=config.data.replace(types=types | config.data.types))
        jobs = self.n_jobs if self.n_jobs and self.n_jobs > 0 else None
        run, self.report_ = train_in_memory(config, jobs)
        self.model_ = TrainedModel(run)

    def _rows(self, X: Any) -> pl.DataFrame:
        check_is_fitted(self, "model_")
        X = checked(X, fewest_rows=1)
        validate_data(self, X, reset=False, skip_check_array=True)
        return as_frame(X, self._names)


class Classifier(ClassifierMixin, _Estimator):
    """nncli's default model, or that of `config`, for labels of any type.

    After `fit`, `model_` is the `TrainedModel`, and `report_` has the `metrics` and `notes`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X = self._features(X, y)
        plain = np.asarray(y)  # scikit-learn would turn pandas' nullable labels into floats
        labels = column_or_1d(check_array(plain, ensure_2d=False, dtype=None), warn=True)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y has one class, so there is nothing to learn.")
        names = class_names(self.classes_)
        self._train(X, y, [pl.Series(names).gather(codes)], "classification", sample_weight)
        self._order = np.array([*map(Lookup(list(map(str, self.model_.classes))), names)])
        """The position of each of `classes_` among the model's."""
        return self

    def predict(self, X: Any) -> Array:
        rows = self._rows(X)
        is_class = self.model_.predict(rows)[:, None] == self.model_.classes[self._order]
        labels: Array = self.classes_[is_class.argmax(axis=1)]
        return labels

    def predict_proba(self, X: Any) -> Array:
        rows = self._rows(X)
        return self.model_.probabilities(rows)[:, self._order]


class Regressor(RegressorMixin, _Estimator):
    """nncli's default model, or that of `config`, for one number per row or several.

    After `fit`, `model_` is the `TrainedModel`, and `report_` has the `metrics` and `notes`.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X = self._features(X, y)
        numbers = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        self._shape = numbers.shape[1:]
        self._train(X, y, list(numbers.reshape(len(numbers), -1).T), "regression", sample_weight)
        return self

    def predict(self, X: Any) -> Array:
        rows = self._rows(X)
        return self.model_.predict(rows).reshape(-1, *self._shape)
