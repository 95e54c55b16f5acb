"""Image files as rows for a trained model."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nncli.base.arrays import Array
from nncli.base.text import listed
from nncli.data.encoding.schema import Encoding
from nncli.data.images.decoding import decoded, fitted
from nncli.data.images.folders import ImageFolder, list_images
from nncli.data.images.source import grid_for_files, with_classes
from nncli.data.parts import class_indices
from nncli.data.spelling import Lookup, escaped_bytes
from nncli.errors import DataError


def image_chunks(
    encoding: Encoding, paths: Sequence[Path], labelled: bool, warn: Callable[[str], None]
) -> Iterator[tuple[Array, None, Array | None, dict[str, pl.Series]]]:
    """Raw rows, no codes, raw targets, and each file's name. A path is an image or a folder."""
    grid = grid_for_files(encoding)
    files, names, classes, notes = (list[str]() for _ in range(4))
    for path in paths:
        folder, strays = list_images(path)
        notes += strays
        if labelled and encoding.classes:
            folder, found, loose = _labelled(folder, encoding.classes)
            classes, notes = classes + found, notes + loose
        files += folder.files()
        names += map(escaped_bytes, folder.names)
    known = list(dict.fromkeys(classes))
    positions = class_indices(known, encoding)[list(map(Lookup(known), classes))]
    done = 0
    for block in decoded(files, grid):
        rows = slice(done, done := done + len(block))
        y = positions[rows] if classes else block
        yield block, None, y if labelled else None, {"file": pl.Series(names[rows])}
    for note in notes:
        warn(note)


def image_array(encoding: Encoding, images: Sequence[Any]) -> Array:
    """The raw rows of Pillow's images, or of image files."""
    grid = grid_for_files(encoding)
    if isinstance(images[0], Path):
        return np.vstack([*decoded(list(map(str, images)), grid)])
    pixels = np.array([fitted(image, grid) for image in images])
    return pixels if grid.channels_last else pixels.transpose(0, 3, 1, 2)


def _labelled(
    folder: ImageFolder, known: Sequence[str]
) -> tuple[ImageFolder, list[str], list[str]]:
    """The images to score, the class of each, and notes. The folder itself may be a class."""

    def is_class(name: str) -> bool:
        return Lookup(known)(escaped_bytes(name)) < len(known)

    own = folder.path.absolute().name
    if is_class(own) and not any(map(is_class, filter(None, folder.subfolders()))):
        return folder, [escaped_bytes(own)] * len(folder.names), []
    parts, notes = folder.unwrapped(is_class).parts()
    for part in filter(parts.__contains__, ("test", "validation", "train")):
        chosen, classes, loose = with_classes(parts[part])
        if classes:
            said = [f"The images in {chosen.path.name}/ are scored."] * (len(parts) > 1)
            return chosen, classes, notes + loose + said
    raise DataError(
        f"{folder.path} has no folders for classes, so there is nothing to score against. Put the "
        f"images in folders named {listed(known)}, or use `predict`."
    )
