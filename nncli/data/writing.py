"""Writing predictions as CSV."""

from collections.abc import Iterable
from typing import BinaryIO

import numpy as np
import polars as pl

from nncli.base.arrays import Array
from nncli.data.encoding.schema import Encoding
from nncli.data.inputs import Chunk
from nncli.data.spelling import FORMULA, spreadsheet_safe


def prediction_names(encoding: Encoding) -> tuple[list[str], list[str]]:
    """The names of the prediction columns, and of the probability columns."""
    targets = encoding.targets
    predictions = [f"prediction_{name}" for name in targets] if len(targets) > 1 else ["prediction"]
    labels = targets if encoding.task == "multilabel" else encoding.classes
    return predictions, [f"probability_{label}" for label in labels]


def write_predictions(
    file: BinaryIO, encoding: Encoding, results: Iterable[tuple[Chunk, Array, Array | None]]
) -> int:
    """Write each chunk's carried columns, predictions and probabilities. Returns the row count."""
    classes = pl.Series(list(map(spreadsheet_safe, encoding.classes)), dtype=pl.String)
    predictions, probabilities = prediction_names(encoding)
    rows, is_first = 0, True
    for chunk, prediction, probability in results:
        columns = [_safe(cells) for cells in chunk.carried.values()]
        if encoding.classes:
            columns.append(classes.gather(prediction))
        else:
            values = prediction.astype(np.uint8) if encoding.task == "multilabel" else prediction
            columns += map(pl.Series, values.T)
        ours = predictions
        if probability is not None:
            columns += map(pl.Series, probability.T)
            ours = predictions + probabilities
        names = [*_apart(map(spreadsheet_safe, chunk.carried), ours), *ours]
        frame = pl.DataFrame(dict(zip(names, columns, strict=True)))
        # Through Python, so that a closed pipe or a full disk raises its usual error.
        file.write(frame.write_csv(include_header=is_first).encode())
        rows, is_first = rows + frame.height, False
    return rows


def _safe(cells: pl.Series) -> pl.Series:
    if not len(risky := cells.str.contains(FORMULA.pattern).arg_true()):
        return cells
    return cells.clone().scatter(risky, list(map(spreadsheet_safe, cells.gather(risky))))


def _apart(carried: Iterable[str], ours: list[str]) -> list[str]:
    """The carried columns' names, with `input_` before any that a column of ours has."""
    names, taken = [], set(ours)
    for name in carried:
        while name in taken:
            name = f"input_{name}"
        names.append(name)
        taken.add(name)
    return names
