"""A part of a data set with what tells its rows apart, which training does not keep."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from nncli.data.dataset import Dataset
from nncli.data.inputs import Chunk
from nncli.data.parts import Part
from nncli.data.source import Source
from nncli.errors import DataError

ARRAY_ROWS = 1 << 16


def named_chunks(
    source: Source, dataset: Dataset, part: str, keep: Sequence[str]
) -> Iterator[Chunk]:
    """Each chunk carries a table's ids and `keep`, or else each row's place, and the targets."""
    rows, encoding = dataset.parts()[part], dataset.encoding
    assert isinstance(rows, Part)
    role = part if part in source.held_out else "path"
    records = source.held_out.get(role, source.main)
    if keep and not encoding.columns:
        raise DataError("This run's data has no named columns to keep. Leave out --keep.")
    cells_of = source.cells.get(role)
    done = 0
    for cells in cells_of(encoding.ids, keep) if cells_of else _indices(records.rows):
        start, done = done, done + len(next(iter(cells.values())))
        for index, block in rows.between(start, done):
            carried = {name: column.gather(index - start) for name, column in cells.items()}
            if encoding.classes:
                carried[encoding.targets[0]] = pl.Series(encoding.classes).gather(block.y)
            elif records.y is not None:
                y = records.y[index].astype(np.uint8 if encoding.task == "multilabel" else None)
                carried |= zip(encoding.targets, map(pl.Series, y.T), strict=True)
            yield Chunk(block.x, block.y, carried)


def _indices(rows: int) -> Iterator[dict[str, pl.Series]]:
    for start in range(0, rows, ARRAY_ROWS):
        yield {"index": pl.Series(np.arange(start, min(start + ARRAY_ROWS, rows)))}
