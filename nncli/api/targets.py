"""What the targets given to a `Network` mean for its output layer."""

import numpy as np
from numpy.typing import ArrayLike

from nncli.api.arguments import as_numbers, as_targets
from nncli.api.columns import Columns
from nncli.base.arrays import Array
from nncli.base.text import listed
from nncli.data.config import DataConfig
from nncli.data.encoding.schema import Encoding, Scaling, array_columns, array_targets
from nncli.data.rows import Task
from nncli.data.source import FeatureSchema, Records, Source, TargetSchema
from nncli.data.spelling import in_class_order, spelled
from nncli.data.tasks import are_flags, is_one_hot
from nncli.errors import InputError
from nncli.nn.objective import Objective


class Targets:
    """Remembers the task and the classes, so that a batch need not hold every class."""

    def __init__(self, objective: Objective) -> None:
        self.units, self._activation = objective.units, objective.activation.type
        self.task: Task = "regression"
        if self._activation == "softmax" or objective.loss.fused_with:
            is_one_choice = self._activation == "softmax" or self.units == 1
            self.task = "classification" if is_one_choice else "multilabel"
        self.classes = tuple(map(str, range(max(2, self.units))))
        self._has_met_classes = False
        self._columns = Columns("y", self.units)
        self.fitted: tuple[Encoding, Array | None] | None = None

    def read(self, y: ArrayLike, rows: int) -> Array:
        """(rows,) class indices if `y` holds labels, else (rows, units) values."""
        has_several = self.units > 1 and len(getattr(y, "columns", ())) > 1
        array = as_targets(self._columns.arranged(y) if has_several else y)
        array = array.astype(np.int8) if array.dtype == bool else array
        is_one_per_row = array.shape in ((rows,), (rows, 1))
        if is_one_per_row and (self.units > 1 or self._are_two_classes(array)):
            self.task = "classification"
            return self._indices(array.reshape(rows))
        if not (is_one_per_row or np.atleast_2d(array).shape == (rows, self.units)):
            raise InputError(
                f"y has the shape {array.shape}. For {rows:,} rows of x, give one label per row, "
                f"or an array of the shape {rows, self.units}."
            )
        values = as_numbers(array, "y").reshape(rows, self.units)
        self._columns.learn(self._columns.names_of(y) if has_several else ())
        if self._activation != "softmax":
            is_multilabel = self._activation == "sigmoid" and are_flags(values)
            self.task = "multilabel" if is_multilabel else "regression"
        return values

    def _are_two_classes(self, y: Array) -> bool:
        is_text = y.dtype.kind in "US"
        return is_text or (self._activation == "sigmoid" and bool(np.all(y % 1 == 0)))

    def _indices(self, y: Array) -> Array:
        distinct, codes = np.unique(y, return_inverse=True)
        labels = [spelled(value) for value in distinct.tolist()]
        if {"", "nan"} & set(labels):
            raise InputError("Some rows have no label in y. Leave them out.")
        if not set(labels) <= set(self.classes):
            if self._has_met_classes or len(labels) != len(self.classes):
                raise InputError(
                    f"y has the labels {listed(labels)}, but the output layer stands for the "
                    f"{len(self.classes)} classes {listed(self.classes)}. Make them match."
                )
            self.classes = tuple(in_class_order(labels))
        self._has_met_classes = True
        position = {label: index for index, label in enumerate(self.classes)}
        indices: Array = np.array([position[label] for label in labels], np.int32)[codes]
        return indices

    def source(self, x: Array, y: ArrayLike | None, config: DataConfig) -> Source:
        """Rows to train on, as if read from a file. Without `y`, `x` is its own target."""
        if y is None:
            if x.shape[1] != self.units:
                raise InputError(
                    f"Pass the targets y: {self.units} outputs cannot rebuild {x.shape[1]} inputs."
                )
            self.task, values = "reconstruction", None
        elif (values := self.read(y, len(x))).ndim > 1 and self.task != "regression":
            if is_one_hot(values):
                self.task, values = "classification", values.argmax(axis=1)
            elif self.task == "classification":
                raise InputError("A softmax output needs one label per row, or one-hot rows, in y.")
        encoding = self._encoding(x.shape[1])
        features = FeatureSchema(encoding.shape)
        target = TargetSchema(self.task, encoding.targets, encoding.classes)
        return Source(config, features, target, Records(x, y=values), fingerprint={"path": ""})

    def described(self, inputs: int) -> tuple[Encoding, Array | None]:
        """A model's encoding and baseline: those of the last fit, if the task is still that."""
        if self.fitted and self.fitted[0].task == self.task:
            return self.fitted
        encoding = self._encoding(inputs)
        if classes := len(encoding.classes):
            return encoding, np.full(classes, 1 / classes)
        return encoding, np.zeros(self.units)

    def named(self, encoding: Encoding, inputs: tuple[str, ...]) -> Encoding:
        """With the names of the frames that the network learnt from."""
        if self.task == "reconstruction":
            targets = inputs or encoding.targets
        elif self._columns.names and not encoding.classes:
            targets = self._columns.names
        else:  # a feature may be called y too
            targets = tuple(f"{name}_true" if name in inputs else name for name in encoding.targets)
        if not inputs:
            return encoding.replace(targets=targets)
        columns, read = array_columns(self.task, inputs, targets)
        return encoding.replace(columns=columns, shape=(), targets=targets, target_columns=read)

    def _encoding(self, inputs: int) -> Encoding:
        """Preprocessing that leaves inputs and outputs as they are."""
        classes = self.classes if self.task == "classification" else ()
        outputs = 0 if classes else self.units
        return Encoding(
            task=self.task,
            shape=(inputs,),
            scaling=Scaling(fill=(0,) * inputs, center=(0,) * inputs, scale=(1,) * inputs),
            targets=array_targets(self.task, inputs, outputs),
            classes=classes,
            positive=1 if len(classes) == 2 else None,
            target_center=(0,) * outputs,
            target_scale=(1,) * outputs,
        )
