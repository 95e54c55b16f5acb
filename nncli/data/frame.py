"""Training rows that a Python caller holds in a data frame."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from nncli.errors import DataError

if TYPE_CHECKING:
    from nncli.data.tables.formats.table import Table


@dataclass(frozen=True)
class Frame:
    """The value of `data.frame`. Written or pickled, it says only that there was one."""

    held: Table | None = None

    @classmethod
    def of(cls, rows: Any) -> Frame:
        import polars as pl

        from nncli.data.tables.formats.typed_frames import frame_table

        if not (isinstance(rows, pl.DataFrame | pl.LazyFrame) or hasattr(rows, "itertuples")):
            raise DataError(
                f"data should be a pandas or polars data frame, not {type(rows).__name__}. A file "
                "goes in the config's data.path, and arrays to nncli.sklearn or a Network."
            )
        # A lazy frame is read several times, and need not give its rows in one order.
        table = frame_table(rows.collect() if isinstance(rows, pl.LazyFrame) else rows)
        index: Any = getattr(rows, "index", None)
        if hasattr(index, "day_of_week") and index.name is None:
            table.notes.append("Left out the index of dates. Give it a name to make it a column.")
        return cls(table)

    @property
    def table(self) -> Table:
        if self.held is None:
            raise DataError(
                "This needs the training rows, which came from a data frame and are not stored. "
                "Name a file of rows: as the command's DATA, or else with --set data.path=FILE. "
                "In Python, pass the frame."
            )
        return self.held

    def fingerprint(self) -> str:
        from nncli.data.tables.cells.parsed import as_text
        from nncli.data.tables.formats.table import ReadHints

        digest = hashlib.sha256(ascii(self.table.names).encode())
        for batch in self.table.batches(ReadHints()):
            for cells in batch.cells.values():
                if cells.dtype.is_float() or cells.dtype.is_integer():
                    digest.update(cells.cast(float).to_numpy().tobytes())
                else:
                    digest.update(as_text(cells).fill_null("").str.join("\0").item().encode())
        return digest.hexdigest()

    def plain(self) -> bool:
        return True

    def __reduce__(self) -> tuple[Any, ...]:
        return Frame, ()


def category_types(rows: Any, names: Sequence[str]) -> dict[str, str]:
    """`data.types` for pandas' unordered categories of numbers, which would be read as amounts."""
    return {
        name: "category"
        for name, dtype in zip(names, rows.dtypes if hasattr(rows, "loc") else (), strict=False)
        if dtype.name == "category" and not dtype.ordered and dtype.categories.dtype.kind in "iuf"
    }
