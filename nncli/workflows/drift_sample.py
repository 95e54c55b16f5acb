"""The new rows that `drift` compares, chosen at flat memory."""

import numpy as np
import polars as pl

from nncli.base.arrays import Array, stream
from nncli.data.inputs import Chunk
from nncli.data.spelling import match_name
from nncli.data.summary.schema import TEXT_ROWS, Summary, summarised_values
from nncli.model.model import Model
from nncli.model.output_summary import outputs

_MOST_ROWS, _MOST_CELLS = 20_000, 2_000_000
"""More rows would show no change that is large enough to count."""


class Sample:
    """A fair sample of any number of rows: those that drew the lowest lots."""

    def __init__(self, model: Model, summary: Summary) -> None:
        self._model, self._summary, self._rng = model, summary, stream(0, "drift")
        self.coded = [column for column in model.encoding.columns if column.is_coded]
        empty = pl.DataFrame(schema={"cell": pl.String, "lot": pl.Float64})
        self._unlisted = {column.name: empty for column in self.coded}
        self.absent: set[str] = set()
        """Texts that the model does not use, and that the rows come without."""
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
            self._note_unlisted(chunk, chosen, lots, parts[-1])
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

    def _note_unlisted(self, chunk: Chunk, chosen: Array, lots: Array, codes: Array) -> None:
        """Texts, and the values of a category that the model has no level for."""
        for column, found in zip(self.coded, codes.T, strict=True):
            if (name := match_name(column.name, list(chunk.carried))) is None:
                self.absent.add(column.name)
            elif len(rows := chosen[found == len(column.levels)]):
                cells = chunk.carried[name].gather(rows).fill_null("")
                more = pl.DataFrame({"cell": cells, "lot": lots[rows]})
                kept = pl.concat([self._unlisted[column.name], more])
                self._unlisted[column.name] = kept.bottom_k(TEXT_ROWS, by="lot").rechunk()

    def unlisted(self, name: str) -> pl.Series:
        return self._unlisted[name]["cell"]

    def parts(self) -> list[Array]:
        """The numbers, the codes and the predictions, each as (columns, rows)."""
        columns = np.vstack(self._blocks).T[1:]
        return np.split(columns, [len(self._summary.numbers), self._width])
