"""Comparing new rows with those that a model learnt from, by the summary in its file."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from nncli.base.arrays import Array, stream
from nncli.base.text import quoted
from nncli.data.inputs import Chunk, read_inputs
from nncli.data.spelling import match_name
from nncli.data.summary.changes import Change, below_edges, level_changes, number_changes, percent
from nncli.data.summary.schema import Summary, summarised_values
from nncli.errors import DataError, InputError
from nncli.model.model import Model
from nncli.model.reference import output_names, outputs
from nncli.workflows.predict import prediction_threads

FALSE_ALARMS = 0.05
"""About the most for a whole file, shared evenly between the columns and the predictions."""
_MOST_ROWS, _MOST_CELLS = 20_000, 2_000_000
"""More rows would show no change that is large enough to count."""


def drift(model: Model, rows: Any) -> dict[str, Any]:
    """What `drift --json` prints."""
    if not (summary := model.summary):
        raise InputError(
            "This model holds no summary of its training rows, since an earlier nncli or a "
            "`Network` saved it. Train it again with `nncli train`."
        )
    notes: list[str] = []
    sample, encoding = _Sample(model, summary), model.encoding
    keep = [column.name for column in sample.coded]
    with prediction_threads(model):
        for chunk in read_inputs(encoding, rows, labelled=False, keep=keep, warn=notes.append):
            sample.add(chunk)
    if not sample.rows:
        raise DataError("There are no rows to compare. Pass a file that has some.")
    numbers, codes, predicted = sample.parts()
    chance = FALSE_ALARMS / (len(numbers) + len(codes) + 1)
    found = {}
    for column, stored, values in zip(
        summary.number_columns(encoding), summary.numbers, numbers, strict=True
    ):
        changes = number_changes(column, stored, summary.rows, values, chance)
        found[column.name] = {"type": column.type, **_entry(changes)}
    for column, levels, values in zip(sample.coded, summary.levels, codes, strict=True):
        unknown = [value for value, _ in sample.unknown[column.name].most_common(3)]
        changes = level_changes(column, levels, values.astype(np.intp), unknown, chance)
        found[column.name] = {"type": column.type, **_entry(changes)}
    order = {name: at for at, name in enumerate(encoding.features)}
    names = sorted(found, key=lambda name: (-found[name]["size"], order.get(name)))
    columns = [{"column": name, **found[name]} for name in names]
    has_moved = any(column["drifted"] for column in columns)
    predictions = _predictions(model, summary, predicted, chance, has_moved)
    return {
        "drifted": has_moved or predictions["drifted"],
        "rows": sample.rows,
        "training_rows": summary.rows,
        "columns": columns,
        "predictions": predictions,
        "notes": notes,
    }


def _entry(found: Iterable[Change]) -> dict[str, Any]:
    changes = list(found)
    return {
        "drifted": bool(changes),
        "size": float(max((change.size for change in changes), default=0)),
        "changes": list(dict.fromkeys(change.kind for change in changes)),
        "message": " ".join(change.message for change in changes) or None,
    }


def _predictions(
    model: Model, summary: Summary, predicted: Array, chance: float, inputs_moved: bool
) -> dict[str, Any]:
    if not (stored := summary.outputs):
        message = "Not compared: the model keeps no predictions for held-out rows."
        return _entry([]) | {"compared": False, "message": message}
    repeats = max([each.repeats for part in (summary.numbers, summary.levels) for each in part])
    changes, is_number = [], model.encoding.task == "regression"
    columns = zip(output_names(model), stored.columns, stored.means, predicted, strict=False)
    for name, before, mean, values in columns:
        values = np.sort(values[np.isfinite(values)])
        sizes = below_edges(before, values, repeats).changes(chance / len(predicted))
        if sizes.any() and (stored.is_fair or inputs_moved):
            kind = "higher" if sizes.max() <= 0 else "lower" if sizes.min() >= 0 else "spread"
            old, new = (f"{v:.4g}" if is_number else percent(v) for v in (mean, values.mean()))
            subject = f"The {'prediction' if is_number else 'probability'} of {quoted(name)}"
            how = "spread differently" if kind == "spread" or old == new else kind
            text = f"{subject} is {how}: its mean was {old}, and is now {new}."
            changes.append(Change(kind, np.abs(sizes).max(), text))
    return _entry(sorted(changes, key=lambda change: -change.size)[:3]) | {"compared": True}


class _Sample:
    """A fair sample of any number of rows: those that drew the lowest lots."""

    def __init__(self, model: Model, summary: Summary) -> None:
        self._model, self._summary, self._rng = model, summary, stream(0, "drift")
        self.coded = [column for column in model.encoding.columns if column.is_coded]
        self.unknown = {column.name: Counter[str]() for column in self.coded}
        self.rows, self._highest_lot = 0, 1.0
        self._width = len(summary.numbers) + len(self.coded)
        self._size = min(_MOST_ROWS, max(1000, _MOST_CELLS // self._width))
        self._blocks: list[Array] = []
        """Their columns are the lot, the numbers, the codes and the predictions."""

    def add(self, chunk: Chunk) -> None:
        assert chunk.raw
        self.rows += len(chunk.x)
        lots = self._rng.random(len(chunk.x))
        if not len(chosen := np.flatnonzero(lots < self._highest_lot)):
            return
        parts = [
            lots[chosen],
            summarised_values(chunk.raw.numbers[chosen], self._summary.is_pooled),
        ]
        if chunk.raw.codes is not None:
            parts.append(chunk.raw.codes[chosen])
            self._note_unknown(chunk, chosen, parts[-1])
        if stored := self._summary.outputs:
            predicted = np.empty((len(chosen), len(stored.columns)))
            members = self._rng.integers(stored.members, size=len(chosen))
            for member in set(members.tolist()):
                rows = members == member
                predicted[rows] = outputs(self._model, member, chunk.x[chosen[rows]])
            parts.append(predicted)
        self._blocks.append(np.column_stack(parts))
        if sum(map(len, self._blocks)) > 2 * self._size:
            whole = np.vstack(self._blocks)
            self._highest_lot = np.partition(whole[:, 0], self._size)[self._size]
            self._blocks = [whole[whole[:, 0] < self._highest_lot]]

    def _note_unknown(self, chunk: Chunk, chosen: Array, codes: Array) -> None:
        for column, found in zip(self.coded, codes.T, strict=True):
            rows = chosen[found == len(column.levels)]
            if len(rows) and len(self.unknown[column.name]) < 1000:
                cells = chunk.carried[match_name(column.name, list(chunk.carried)) or ""]
                self.unknown[column.name].update(cells.gather(rows[:1000]).fill_null(""))

    def parts(self) -> list[Array]:
        """The numbers, the codes and the predictions, each as (columns, rows)."""
        columns = np.vstack(self._blocks).T[1:]
        return np.split(columns, [len(self._summary.numbers), self._width])
