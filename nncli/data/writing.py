"""Writing predictions as CSV."""

from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from nncli.base.arrays import Array
from nncli.base.text import printable
from nncli.data.encoding.schema import Encoding
from nncli.data.inputs import Chunk
from nncli.data.spelling import FORMULA, spreadsheet_safe

Results = Iterable[tuple[Chunk, Array, Array | None]]


def prediction_names(encoding: Encoding) -> tuple[list[str], list[str]]:
    """The names of the prediction columns, and of the probabilities or bounds beside them."""
    targets = encoding.targets
    predictions = [f"prediction_{name}" for name in targets] if len(targets) > 1 else ["prediction"]
    if encoding.task == "regression":
        ends = [name.removeprefix("prediction") for name in predictions]
        return predictions, [bound + end for end in ends for bound in ("lower", "upper")]
    labels = targets if encoding.task == "multilabel" else encoding.classes
    return predictions, [f"probability_{label}" for label in labels]


def prediction_frames(encoding: Encoding, results: Results) -> Iterator[pl.DataFrame]:
    """Each chunk's carried columns, its predictions, and its probabilities or bounds."""
    classes = pl.Series(encoding.classes, dtype=pl.String)
    predictions, others = prediction_names(encoding)
    for chunk, prediction, beside in results:
        if encoding.classes:
            columns = [classes.gather(prediction)]
        else:
            values = prediction.astype(np.uint8) if encoding.task == "multilabel" else prediction
            columns = [*map(pl.Series, values.T)]
        ours = predictions
        if beside is not None:
            columns += map(pl.Series, beside.T)
            ours = predictions + others
        yield with_carried(chunk.carried, dict(zip(ours, columns, strict=True)))


def with_carried(carried: dict[str, pl.Series], ours: dict[str, Any]) -> pl.DataFrame:
    ours = {printable(name): cells for name, cells in ours.items()}
    names = _apart((spreadsheet_safe(printable(name)) for name in carried), [*ours])
    return pl.DataFrame(dict(zip(names, carried.values(), strict=True)) | ours)


def write_frames(file: BinaryIO, frames: Iterable[pl.DataFrame]) -> None:
    for at, frame in enumerate(frames):
        safe = pl.DataFrame([*map(_safe, frame)])
        # Through Python, so that a closed pipe or a full disk raises its usual error.
        file.write(safe.write_csv(include_header=not at).encode())


def _safe(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String or not len(risky := cells.str.contains(FORMULA.pattern).arg_true()):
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
