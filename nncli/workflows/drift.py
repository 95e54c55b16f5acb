"""Comparing new rows with those that a model learnt from, by the summary in its file."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from nncli.base.arrays import Array
from nncli.base.text import quoted
from nncli.data.inputs import read_inputs
from nncli.data.summary.changes import Change, level_changes, number_changes, percent
from nncli.data.summary.distribution import below_edges
from nncli.data.summary.schema import Summary
from nncli.data.summary.words import word_changes
from nncli.errors import DataError, InputError
from nncli.model.model import Model
from nncli.model.output_summary import output_names
from nncli.workflows.drift_sample import Sample
from nncli.workflows.predict import prediction_threads

FALSE_ALARMS = 0.05
"""About the most for a whole file, shared evenly between the columns and the predictions."""
FEW_ROWS = 100


def drift(model: Model, rows: Any) -> dict[str, Any]:
    """What `drift --json` prints."""
    if not (summary := model.summary):
        raise InputError(
            "This model holds no summary of its training rows, since an earlier nncli or a "
            "`Network` saved it. Train it again with `nncli train`."
        )
    notes: list[str] = []
    sample, encoding = Sample(model, summary), model.encoding
    keep = [column.name for column in sample.coded]
    with prediction_threads(model):
        for chunk in read_inputs(
            encoding, rows, labelled=False, keep=keep, warn=notes.append, as_sample=True
        ):
            sample.add(chunk)
    if not sample.rows:
        raise DataError("There are no rows to compare. Pass a file that has some.")
    numbers, codes, predicted = sample.parts()
    alpha = FALSE_ALARMS / (len(numbers) + len(codes) + 1)
    found = {}
    for column, stored, values in zip(
        summary.number_columns(encoding), summary.numbers, numbers, strict=True
    ):
        changes = number_changes(column, stored, summary.rows, values, alpha)
        found[column.name] = {"type": column.type, **_entry(changes)}
    for column, levels, values in zip(sample.coded, summary.levels, codes, strict=True):
        if column.name in sample.absent:
            notes.append(f"{quoted(column.name)} is absent, but the model does not use it.")
            continue
        cells, share = sample.unlisted(column.name), alpha / 2 if levels.words else alpha
        unknown = [value for value, _ in Counter(sorted(cells)).most_common(3)]
        changes = level_changes(column, levels, values.astype(np.intp), unknown, share)
        if levels.words:
            changes = chain(changes, word_changes(levels.words, cells, levels.design_effect, share))
        found[column.name] = {"type": column.type, **_entry(changes)}
    order = {name: at for at, name in enumerate(encoding.features)}
    names = sorted(found, key=lambda name: (-found[name]["size"], order.get(name)))
    columns = [{"column": name, **found[name]} for name in names]
    has_moved = any(column["drifted"] for column in columns)
    predictions = _predictions(model, summary, predicted, alpha, has_moved)
    if sample.rows < FEW_ROWS:
        notes.append(f"With under {FEW_ROWS} rows, only gross changes can show.")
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
    model: Model, summary: Summary, predicted: Array, alpha: float, inputs_moved: bool
) -> dict[str, Any]:
    if not (stored := summary.outputs):
        message = "Not compared: the model keeps no predictions for held-out rows."
        return _entry([]) | {"compared": False, "message": message}
    design_effect = max(
        [each.design_effect for part in (summary.numbers, summary.levels) for each in part]
    )
    changes, is_number = [], model.encoding.task == "regression"
    columns = zip(output_names(model), stored.columns, stored.means, predicted, strict=False)
    for name, before, mean, values in columns:
        values = np.sort(values[np.isfinite(values)])
        sizes = below_edges(before, values, design_effect).changes(alpha / len(predicted))
        if sizes.any() and (stored.is_fair or inputs_moved):
            kind = "higher" if sizes.max() <= 0 else "lower" if sizes.min() >= 0 else "spread"
            old, new = (f"{v:.4g}" if is_number else percent(v) for v in (mean, values.mean()))
            subject = f"The {'prediction' if is_number else 'probability'} of {quoted(name)}"
            how = "spread differently" if kind == "spread" or old == new else kind
            text = f"{subject} is {how}: its mean was {old}, and is now {new}."
            changes.append(Change(kind, np.abs(sizes).max(), text))
    return _entry(sorted(changes, key=lambda change: -change.size)[:3]) | {"compared": True}
