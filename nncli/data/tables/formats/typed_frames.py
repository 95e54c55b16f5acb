"""Tables whose columns come typed: Parquet files, and polars and pandas data frames."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nncli.base.text import quoted
from nncli.data.failures import reading
from nncli.data.matrix import spans
from nncli.data.spelling import match_name
from nncli.data.tables.cells.ids import is_named_like_id
from nncli.data.tables.formats.arrow_types import as_plain, cell_text, is_plain
from nncli.data.tables.formats.header import ExpectedColumns
from nncli.data.tables.formats.table import BATCH_CELLS, Frames, ReadHints, Table

_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


class FrameTable(Table):
    def __init__(self, origin: str, frame: pl.LazyFrame, names: Sequence[str] = ()) -> None:
        with reading(origin, *_FAILURES):
            schema = frame.collect_schema()
            self._frame, self._rows = frame, int(frame.select(pl.len()).collect().item())
        super().__init__(origin, names or schema.names(), self._rows)
        self._unusual = [at for at, dtype in enumerate(schema.dtypes()) if not is_plain(dtype)]

    def frames(self, hints: ReadHints) -> Frames:
        # polars' own batches read far ahead. A slice does not, but decodes some rows in vain.
        width = max(8, len(self.names))
        start, cells = 0, BATCH_CELLS // 8
        while start < self._rows:
            with reading(self.origin, *_FAILURES):
                frame = self._frame.slice(start, max(1, cells // width)).collect()
                for at in self._unusual:
                    column = frame.to_series(at)
                    frame.replace_column(at, as_plain(column.alias("")).alias(column.name))
            for span in spans(frame.height, width, 2 * BATCH_CELLS):
                yield frame[span], np.arange(span.start, span.stop) + start + 1
            start += max(1, cells // width)
            cells = BATCH_CELLS * (12 if hints.is_in_memory else 3)


class Parquet(FrameTable):
    """An index that only numbers the rows is no column, until a key or a model asks for it."""

    def __init__(self, path: Path, expected: ExpectedColumns) -> None:
        # Else polars panics at a zone such as +05:30. Only the instants matter here.
        os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
        self.origin = str(path)
        with reading(self.origin, *_FAILURES):
            self._file = pl.scan_parquet(path, glob=False, hive_partitioning=False)
            schema, levels = self._file.collect_schema(), _index_levels(path)
        self._too_long = [name for name in schema if getattr(schema[name], "precision", 0) > 38]
        if self._too_long:  # polars cannot decode these decimals
            self._file = self._file.with_columns(pl.lit(None).alias(n) for n in self._too_long)
        self._hidden = [name for name in schema if _UNNAMED_INDEX.fullmatch(name)]
        for level in levels:
            if isinstance(level, dict):  # a range, which is described and not stored
                if (name := level["name"]) in expected.names and name not in schema:
                    numbers = pl.int_range(pl.len()) * level["step"] + level["start"]
                    self._file = self._file.with_columns(numbers.alias(name))
            elif len(levels) == 1 and level in schema and level not in self._hidden:
                # An id stays, since its repeats decide the split.
                is_id = is_named_like_id(level) and level != "index"
                self._hidden += [level] * (schema[level].is_integer() and not is_id)
        self._show(expected.names)

    def column(self, name: str, key: str) -> str:
        if match_name(name, self._hidden) and name not in self.names:
            self._show([name])
        return super().column(name, key)

    def _show(self, names: Sequence[str]) -> None:
        self._hidden = [name for name in self._hidden if not match_name(name, names)]
        hidden = pl.selectors.by_name(self._hidden)
        super().__init__(self.origin, self._file.drop(hidden))
        self.notes += [f"Read {quoted(n)} as empty: it has over 38 digits." for n in self._too_long]
        self.notes += [f"Left out {quoted(name)}, a stored pandas index." for name in self._hidden]


def _index_levels(path: Path) -> list[Any]:
    with path.open("rb") as file, suppress(KeyError, TypeError, ValueError):
        return list(json.loads(pl.read_parquet_metadata(file)["pandas"])["index_columns"])
    return []


def frame_table(frame: Any) -> Table:
    """A polars or pandas data frame. The named levels of an index are columns, as in a file."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return FrameTable("The data frame", frame.lazy())
    named = list(frame.items())
    named += [
        (name, frame.index.get_level_values(at).to_series())
        for at, name in enumerate(frame.index.names)
        if name is not None and name not in frame.columns
    ]
    columns = [from_pandas(column).alias(str(at)) for at, (_, column) in enumerate(named)]
    return FrameTable("The data frame", pl.LazyFrame(columns), [str(name) for name, _ in named])


def from_pandas(column: Any) -> pl.Series:
    """polars' own conversion needs pyarrow."""
    is_numpy = isinstance(column.dtype, np.dtype)
    if hasattr(column.dtype, "tz") or (is_numpy and column.dtype.kind == "M"):
        column = column.dt.tz_convert(None) if column.dt.tz else column
        return pl.Series(column.to_numpy("datetime64[us]"))
    if column.dtype.kind == "m":
        return pl.Series(column.to_numpy("timedelta64[us]", na_value=np.timedelta64("NaT")))
    if is_numpy and column.dtype.kind in "biuf":
        return pl.Series(column.to_numpy(float if column.dtype.itemsize > 8 else None))
    cells = zip(column.to_numpy(object), column.isna().to_numpy(bool), strict=True)
    return pl.Series([None if gap else cell_text(cell) for cell, gap in cells], dtype=pl.String)
