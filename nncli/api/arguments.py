"""What Python callers pass, as the rest of the package takes it; and what they are told."""

import inspect
import json
import os
import traceback
import warnings
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nncli.base.arrays import Array
from nncli.config.loading import config_from, load_config
from nncli.config.sections import Config
from nncli.data.frame import Frame, category_types
from nncli.data.spelling import match_name
from nncli.errors import InputError

PathLike = str | os.PathLike[str]
ConfigLike = PathLike | Mapping[str, Any]


def as_config(
    config: ConfigLike, settings: Mapping[str, Any] | None, frame: Any = None
) -> tuple[Config, Path | None]:
    """The config, and its file if it has one. A `frame` takes the place of its rows."""
    if frame is not None:
        rows = {"data.path": None, "data.builtin": None, "data.frame": True}
        found, path = as_config(config, {**(settings or {}), **rows})
        assert found.data
        held, data = Frame.of(frame), found.data
        features = category_types(frame, held.table.names).items()
        types = {name: kind for name, kind in features if not match_name(name, data.target)}
        return found.replace(data=data.replace(frame=held, types=types | data.types)), path
    if not isinstance(config, str | os.PathLike | Mapping):
        hint = " For the weights of this one, call its inspect()." * hasattr(config, "inspect")
        raise InputError(f"A config is a file's path or a dict, not a {_kind(config)}.{hint}")
    _refuse_rows(settings or {})
    changes = [f"{key}={_as_json(value)}" for key, value in (settings or {}).items()]
    with _reworded("--set: ", ""):
        if not isinstance(config, Mapping):
            return load_config(Path(config), changes), Path(config)
        for name, section in config.items():
            _refuse_rows(section if isinstance(section, Mapping) else {}, f"{name}.")
        _refuse_rows(config)
        return config_from(config, changes), None


def as_output(path: PathLike) -> Path:
    """To `Path`, an empty text would be the working folder."""
    if not os.fspath(path).strip():
        raise InputError("The path to write to is empty. Give a name.")
    return Path(path)


def _refuse_rows(values: Mapping[str, Any], prefix: str = "") -> None:
    for key, value in values.items():
        if getattr(value, "shape", ()):
            raise InputError(
                f"{prefix}{key}: a config holds plain values, not a {_kind(value)}. Pass a frame "
                "as train(config, data=frame), or give a file's path; give names as a list."
            )


def _kind(value: Any) -> str:
    return "NumPy array" if isinstance(value, np.ndarray) else type(value).__name__


def force_as_argument() -> AbstractContextManager[None]:
    return _reworded("--force", "force=True")


@contextmanager
def _reworded(flag: str, instead: str) -> Iterator[None]:
    """Errors name the commands' flags, which Python callers do not have."""
    try:
        yield
    except InputError as error:
        error.args = (str(error).replace(flag, instead),)
        raise


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def as_numbers(values: ArrayLike, what: str, gaps: bool = False) -> Array:
    try:
        array, hidden = _unmasked(values)
        if array.dtype.kind == "c":
            raise TypeError
        array = array if array.dtype.kind == "f" else array.astype(np.float64)
    except (TypeError, ValueError):
        raise InputError(
            f"{what} should be an array of numbers, with rows of one length."
        ) from None
    if hidden is not None:
        if not gaps:
            raise InputError(f"{what} should have no masked values. Fill them, or leave them out.")
        array = np.where(hidden, np.nan, array)
    if not (gaps or np.isfinite(array).all()):
        raise InputError(f"{what} should be finite, but there is a NaN or an infinity.")
    return array


def as_targets(y: ArrayLike) -> Array:
    """A data frame's column of text arrives as Python objects, and a missing cell as NaN."""
    array, hidden = _unmasked(y)
    if hidden is not None:
        array = np.where(hidden, np.nan, array.astype(object))
    array = np.atleast_1d(array)
    if array.dtype != object:
        return array
    try:
        if not any(isinstance(cell, str) for cell in array.flat):
            return array.astype(np.float64)
    except TypeError:
        pass
    return np.array([c if isinstance(c, str) else "" for c in array.flat]).reshape(array.shape)


def _unmasked(values: ArrayLike) -> tuple[Array, Array | None]:
    """The array, and where it is masked, which `np.asarray` alone would forget."""
    rows = values if isinstance(values, list | tuple) else [values]
    if not any(isinstance(row, np.ma.MaskedArray) for row in rows):
        return np.asarray(values), None
    masked: Any = np.ma.asarray(values)
    return np.asarray(masked.data), np.ma.getmaskarray(masked) if np.ma.is_masked(masked) else None


def as_callback(callback: Any) -> Any:
    if not (callback is None or callable(callback)):
        raise InputError(f"callback should be a function of one record, not {callback!r}.")
    return callback


def warn(text: str) -> None:
    """Warn at the line that called into the package, however deep the cause lies."""
    frames = traceback.walk_stack(inspect.currentframe())
    callers = (frame.f_globals.get("__name__", "") for frame, _ in frames)
    inside = ("nncli.", "contextlib")
    level = next((at for at, name in enumerate(callers) if not name.startswith(inside)), 0)
    warnings.warn(text, UserWarning, stacklevel=level + 1)
