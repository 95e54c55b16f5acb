"""Some rows of a source with what tells them apart, which training does not keep."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from nncli.data.encoding.schema import Encoding
from nncli.data.inputs import Chunk
from nncli.data.parts import RawStore
from nncli.data.source import Source
from nncli.data.split.selection import HeldOutRows
from nncli.errors import DataError

ARRAY_ROWS = 1 << 16


def named_chunks(
    source: Source, encoding: Encoding, dtype: str, only: HeldOutRows | None, keep: Sequence[str]
) -> Iterator[Chunk]:
    """Each chunk carries a table's ids and `keep`, or else each row's place, and the targets."""
    role = only.part if only and only.part in source.held_out else "path"
    records = source.held_out.get(role, source.main)
    if keep and not encoding.columns:
        raise DataError("This run's data has no named columns to keep. Leave out --keep.")
    store, cells_of = RawStore(records, source, encoding, dtype, 1.0), source.cells.get(role)
    done = 0
    for cells in cells_of(encoding.ids, keep) if cells_of else _indices(records.rows):
        start, done = done, done + len(next(iter(cells.values())))
        chosen = np.flatnonzero(only.marks[start:done]) if only else np.arange(done - start)
        for first in range(0, len(chosen), store.block_rows):
            index = chosen[first : first + store.block_rows]
            block = store.take(start + index)
            carried = {name: column.gather(index) for name, column in cells.items()}
            if encoding.classes:
                carried[encoding.targets[0]] = pl.Series(encoding.classes).gather(block.y)
            elif records.y is not None:
                y = records.y[start + index]
                y = y.astype(np.uint8) if encoding.task == "multilabel" else y
                carried |= zip(encoding.targets, map(pl.Series, y.T), strict=True)
            yield Chunk(block.x, block.y, carried)


def _indices(rows: int) -> Iterator[dict[str, pl.Series]]:
    for start in range(0, rows, ARRAY_ROWS):
        yield {"index": pl.Series(np.arange(start, min(start + ARRAY_ROWS, rows)))}
