"""scikit-learn's `X` and `y` as the columns of a table."""

from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl
from sklearn.utils.validation import check_array

from nncli.base.arrays import Array
from nncli.data.encoding.schema import numbered
from nncli.data.spelling import MISSING, identity, numeric, tidy
from nncli.data.tables.formats.typed_frames import from_pandas
from nncli.errors import InputError


def checked(X: Any, fewest_rows: int) -> Any:
    """A frame as it is, and anything else as a dense array of rows."""
    if hasattr(X, "columns"):
        return X
    allowed = {"dtype": None, "accept_sparse": "csr", "ensure_all_finite": False}
    X = check_array(X, ensure_min_samples=fewest_rows, input_name="X", **allowed)
    return X.toarray() if hasattr(X, "toarray") else X


def column_names(X: Any) -> list[str]:
    names = [tidy(str(name)) for name in getattr(X, "columns", ())]
    is_named = all(names) and len(set(names)) == X.shape[1]
    return names if is_named else list(numbered("x", X.shape[1]))


def as_frame(X: Any, names: list[str]) -> pl.DataFrame:
    """By position, and without any index, as scikit-learn takes columns."""
    if isinstance(X, pl.DataFrame):
        columns = X.get_columns()
    elif isinstance(X, np.ndarray):
        columns = [_series(cells) for cells in X.T]
    else:
        columns = [from_pandas(cells) for _, cells in X.items()]
    return pl.DataFrame(dict(zip(names, columns, strict=True)))


def _series(cells: Array) -> pl.Series:
    if cells.dtype.kind in "OUS":
        if not any(isinstance(cell, str | bytes) for cell in cells):
            with suppress(TypeError):
                return pl.Series(cells.astype(np.float64))
        return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
    return pl.Series(cells.astype("datetime64[us]" if cells.dtype.kind == "M" else np.float64))


def target_names(y: Any, count: int, taken: list[str]) -> list[str]:
    """Those of a series or frame, or else y, or y1, y2, …"""
    names = getattr(y, "columns", [getattr(y, "name", None)])
    if not (len(set(names)) == count and all(isinstance(n, str) and tidy(n) for n in names)):
        names = numbered("y", count) if count > 1 else ["y"]
    return unused([tidy(name) for name in names], taken)


def unused(names: list[str], taken: list[str]) -> list[str]:
    while set(names) & set(taken):
        names = [f"{name}'" for name in names]
    return names


def weights(sample_weight: Any, rows: int) -> Array:
    found: Array = check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
    if found.shape != (rows,) or found.min() < 0 or not found.any():
        raise InputError(f"sample_weight needs {rows:,} weights, none negative and not all zero.")
    return found.astype(np.float64)


def class_names(classes: Array) -> list[str]:
    """Their own spellings, unless a table would read one as missing, or two as one."""
    names = [str(label) for label in classes.tolist()]
    keys = {identity(name) if numeric(name) is None else numeric(name) for name in names}
    are_safe = len(keys - MISSING) == len(names) and names == list(map(tidy, names))
    return names if are_safe else [f"class {at}" for at in range(len(names))]
