"""Rows for a trained model to predict or be scored on, read in chunks at flat memory."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nncli.base.arrays import Array
from nncli.base.text import counted, listed
from nncli.data.arrays.files import Arrays, as_arrays, holds_arrays, in_order_of, read_arrays
from nncli.data.arrays.reading import targets_of
from nncli.data.encoding.encoder import Encoder
from nncli.data.encoding.schema import Encoding
from nncli.data.fingerprint import check_readable
from nncli.data.images.folders import holds_images, is_image_name
from nncli.data.matrix import Matrix, spans
from nncli.data.parts import class_indices
from nncli.data.source import TargetSchema
from nncli.data.split.trained_rows import RawRows
from nncli.errors import DataError

if TYPE_CHECKING:
    import polars as pl

_CHUNK_CELLS = 1 << 20


class Chunk(NamedTuple):
    x: Array
    y: Array | None
    """As `Block.y`: class indices, or targets scaled as in training."""
    carried: dict[str, pl.Series]
    """The id columns and those asked for, as spelled."""
    raw: RawRows | None = None
    """The rows before encoding. Without targets, their `y` is their numbers."""


def read_inputs(
    encoding: Encoding,
    source: Any,
    *,
    labelled: bool,
    keep: Sequence[str] = (),
    warn: Callable[[str], None],
    dtype: str = "float32",
    as_sample: bool = False,
) -> Iterator[Chunk]:
    """`source` is a path, several of images, an array, a frame, or a mapping or list of rows.

    There is always a chunk, if only an empty one. Warnings come after the last. Rows that are
    `labelled` or read `as_sample` leave out a table's totals and empty rows, as training does.
    """
    encoder, origin = Encoder(encoding, dtype), "The array"
    if isinstance(source, Iterator):  # such as the files of a `glob`
        source = list(source)
    if isinstance(source, np.ndarray) and hasattr(source, "mask"):
        source = _unmasked(source)
    if images := _pillow_images(source, encoding):
        source = images_as_array(images, encoding)
    if images := _image_paths(source):
        from nncli.data.images.inputs import image_chunks

        if keep:
            raise DataError("Images have no columns to keep but their names. Leave out --keep.")
        return (_encoded(encoder, *part) for part in image_chunks(encoding, images, labelled, warn))
    if isinstance(source, str | os.PathLike):
        if holds_arrays(source := Path(source)):
            origin, source = str(source), read_arrays(source, test=True, on_disk=True)
    elif not isinstance(source, Arrays) and (array := _as_numbers(source, encoding)) is not None:
        source = as_arrays(array, None, origin)
    parts: Iterator[tuple[Any, ...]]
    if isinstance(source, Arrays):
        parts = _array_chunks(encoding, source, origin, labelled, keep, warn)
    else:
        from nncli.data.tables.inputs import table_chunks

        parts = table_chunks(encoding, source, labelled, keep, warn, as_sample)
    return (_encoded(encoder, *part) for part in parts)


def images_as_array(source: Any, encoding: Encoding) -> Any:
    """Pillow's images or image files as an array of rows. Anything else stays as it is."""
    if not (images := _pillow_images(source, encoding) or _image_paths(source)):
        return source
    from nncli.data.images.inputs import image_array

    return image_array(encoding, images)


def _pillow_images(source: Any, encoding: Encoding) -> list[Any]:
    images = source if isinstance(source, list | tuple) else [source]
    takes_images = encoding.grid and encoding.grid.is_bytes
    return list(images) if takes_images and all(hasattr(i, "getpixel") for i in images) else []


def _image_paths(source: Any) -> list[Path]:
    if isinstance(source, str | os.PathLike):
        check_readable(path := Path(source))
        return [path] if holds_images(path) else []
    is_vector = isinstance(source, np.ndarray) and source.ndim == 1 and source.size > 0
    is_listed = (is_vector or isinstance(source, list | tuple)) and all(
        isinstance(item, str | os.PathLike) and is_image_name(str(item)) for item in source
    )
    return list(map(Path, source)) if is_listed else []


def _encoded(
    encoder: Encoder,
    numbers: Array,
    codes: Array | None,
    y: Array | None,
    carried: dict[str, pl.Series],
    texts: Matrix | None = None,
    digests: Matrix | None = None,
) -> Chunk:
    x = encoder.x(numbers, codes, None if texts is None else encoder.measures(texts[:]))
    if y is None:
        return Chunk(x, None, carried, RawRows(numbers, codes, numbers))
    raw = RawRows(numbers, codes, y, None if digests is None else digests[:])
    return Chunk(x, encoder.y(y), carried, raw)


def _unmasked(array: Any) -> Any:
    """A masked cell is a missing one."""
    if array.dtype.kind in "biuf":
        return array.astype(np.float64).filled(np.nan)
    if array.dtype.names:
        return {name: array[name].tolist() for name in array.dtype.names}
    return array.tolist()


def _as_numbers(source: Any, encoding: Encoding) -> Array | None:
    """`source` as an array of rows, unless it has names or text and so is a table."""
    if not isinstance(source, np.ndarray | list | tuple):
        return None
    try:
        array = np.asarray(source)
    except ValueError:
        raise DataError("The rows differ in length. Give each a value for every feature.") from None
    if array.dtype.kind not in "biuf" or any(column.is_coded for column in encoding.columns):
        return None
    is_one_image = encoding.grid is not None and array.shape[:1] != (1,)
    is_one_row = array.size == encoding.raw_numbers and (
        array.ndim == 1 or array.shape == encoding.shape or is_one_image
    )
    return array[None] if is_one_row else array


def _array_chunks(
    encoding: Encoding,
    arrays: Arrays,
    origin: str,
    labelled: bool,
    keep: Sequence[str],
    warn: Callable[[str], None],
) -> Iterator[tuple[Array, Array | None, Array | None, dict[str, pl.Series]]]:
    rows, width = arrays.x.shape
    if encoding.layout.levels:
        raise DataError(f"The model needs a table with the columns {listed(encoding.features)}.")
    if keep:
        raise DataError(f"{origin} has no named columns to keep. Leave out --keep.")
    if width != encoding.raw_numbers:
        raise DataError(
            f"{origin} has {counted(width, 'feature')} per row, and the model takes "
            f"{encoding.raw_numbers:,}."
        )
    arrays = in_order_of(encoding.grid, encoding.shape, arrays, origin)
    reconstructs = encoding.task == "reconstruction"
    if labelled and arrays.y is None and not reconstructs:
        raise DataError(f"{origin} has no targets (y) to score against.")
    unlabelled, target = 0, TargetSchema(encoding.task, encoding.targets)
    for span in spans(rows, max(8, width), _CHUNK_CELLS):
        numbers, y = arrays.x[span], None
        if encoding.grid and encoding.grid.is_bytes and _are_fractions(numbers):
            raise DataError(
                f"{origin} holds fractions between 0 and 1, and the model learnt from pixels "
                "between 0 and 255. Multiply them by 255."
            )
        if labelled and reconstructs:
            y = numbers
        elif labelled and arrays.y is not None:
            y, present, found = targets_of(arrays.y[span], target, origin)
            y = class_indices(found.labels, encoding)[y] if found.labels else y
            numbers, unlabelled = numbers[present], unlabelled + int((~present).sum())
        yield numbers, None, y, {}
    if unlabelled:
        warn(f"Left out {counted(unlabelled, 'row')} without a target.")


def _are_fractions(pixels: Array) -> bool:
    return pixels.dtype.kind == "f" and pixels.max(initial=0) <= 1 and bool((pixels % 1).any())
