"""A source from folders of images."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from nncli.base.text import listed
from nncli.data.config import DataConfig
from nncli.data.encoding.schema import Encoding, array_targets
from nncli.data.grid import Grid
from nncli.data.images.decoding import UnexpectedColour, decoded, used_bits, usual_shape
from nncli.data.images.folders import ImageFolder, holds_images, left_out, list_images
from nncli.data.matrix import exceeds_memory, stacked
from nncli.data.rows import Task
from nncli.data.source import FeatureSchema, Records, Source, TargetSchema
from nncli.data.spelling import Lookup, escaped_bytes, tidy
from nncli.errors import DataError


def image_source(config: DataConfig, encoding: Encoding | None) -> Source:
    """With `encoding`, the images are brought to that model's size and colours."""
    config.refuse_keys_not_for("images")
    if config.task not in ("auto", "classification", "reconstruction"):
        raise DataError(f"Folders give each image one class, so data.task cannot be {config.task}.")
    task: Task = "reconstruction" if config.task == "reconstruction" else "classification"
    parts, notes = _parts(config)
    labels, y = list[str](), {}
    for part, folder in list(parts.items()) if task == "classification" else ():
        parts[part], classes, loose = with_classes(folder)
        if parts[part].names:
            y[part] = np.array([*_codes(classes, labels)], np.int32)
        elif part == "train" or part in config.paths():
            raise DataError(
                f"{folder.path} has no folders for classes. Put each class's images in a folder "
                "of its name, or set data.task: reconstruction."
            )
        else:
            del parts[part]
        notes += loose
        if part == "train" and len(labels) < 2:
            raise DataError(
                f"{folder.path} has images of one class only, {listed(labels)}. Add a folder for "
                "another class, or name the folder that holds the classes."
            )
    files = {part: folder.files() for part, folder in parts.items()}
    if encoding:
        grid = grid_for_files(encoding, config.image_size)
    else:
        shape = usual_shape(files["train"], config.image_size)
        grid = Grid(shape=shape, is_bytes=True, bits=used_bits(files["train"]))
    size = 3 * grid.size // grid.shape[0] * sum(map(len, files.values()))
    on_disk = exceeds_memory(size) if config.stream == "auto" else config.stream

    def read(part: str, insists_on_grey: bool = False) -> Records:
        blocks = decoded(files[part], grid, insists_on_grey)
        return Records(stacked(blocks, on_disk, len(files[part])), y=y.get(part))

    try:
        main = read("train", insists_on_grey=grid.shape[0] == 1 and not encoding)
    except UnexpectedColour:
        grid = grid.replace(shape=(3, *grid.shape[1:]))
        main = read("train")
    channels, height, width = grid.shape
    notes.append(
        f"Images are read {'in grey' if channels == 1 else 'in colour'}, {height} pixels high and "
        f"{width} wide{'' if config.image_size or encoding else '; data.image_size sets that'}."
    )
    return Source(
        config.replace(image_size=(height, width)),
        FeatureSchema(grid.raw_shape, is_image=True, grid=grid),
        TargetSchema(task, array_targets(task, grid.size, 1), labels),
        main,
        held_out={part: read(part) for part in parts if part != "train"},
        on_disk=on_disk,
        notes=notes,
        cells={"path" if p == "train" else p: partial(_names, each) for p, each in parts.items()},
    )


def _names(folder: ImageFolder, *_: Sequence[str]) -> Iterator[dict[str, Any]]:
    import polars as pl

    yield {"file": pl.Series([*map(escaped_bytes, folder.names)])}


def grid_for_files(encoding: Encoding, size: Sequence[int] | None = None) -> Grid:
    """The grid of a model that takes image files."""
    grid = encoding.grid
    if not (grid and grid.is_bytes and len(grid.shape) == 3 and grid.shape[0] in (1, 3)):
        raise DataError(
            "The model was not trained on image files, nor on uint8 arrays of grey or RGB images. "
            "Give it rows like those that it was trained on."
        )
    if size and tuple(size) != grid.shape[1:]:
        raise DataError(
            f"data.image_size is {list(size)}, but the model takes {list(grid.shape[1:])}. "
            "Leave it out."
        )
    return grid


def with_classes(folder: ImageFolder) -> tuple[ImageFolder, list[str], list[str]]:
    """The images that are in a class's folder, the class of each, and a note on the others."""
    names = [name for name in folder.names if "/" in name]
    loose = [name for name in folder.names if "/" not in name]
    classes = [escaped_bytes(name.partition("/")[0]) for name in names]
    note = left_out(loose, f"of {folder.path.name} outside the classes' folders")
    return folder._replace(names=names), classes, note


def _codes(classes: Sequence[str], labels: list[str]) -> Iterator[int]:
    """Each class's position in `labels`, which gains the new ones. `Cat` may come as `cat`."""
    known = Lookup(tuple(labels))
    codes = {name: known(name) for name in dict.fromkeys(classes)}
    for name in (name for name, code in codes.items() if code == known.unknown):
        codes[name] = len(labels)
        labels.append(name if tidy(name) in labels else tidy(name))
    return map(codes.__getitem__, classes)


def _parts(config: DataConfig) -> tuple[dict[str, ImageFolder], list[str]]:
    """The folders to read, `train` first: those that the config names, else those in its path."""
    assert config.path
    found, notes = _listed(config.path)
    parts = {"train": found["train"]}
    for part, is_wanted in (("validation", config.validation), ("test", config.test is None)):
        if path := config.paths().get(part):
            if not holds_images(path):
                raise DataError(f"{path} holds no images, as the training data does.")
            own, more = _listed(path)
            parts[part], notes = own.get(part, own["train"]), notes + more
        elif part in found and is_wanted:
            parts[part] = found[part]
            notes.append(f"The {part} rows are the images in {found[part].path.name}/.")
        elif part in found:
            notes.append(f"{found[part].path.name}/ is not read, since data.{part} is set.")
    return parts, notes


def _listed(path: Path) -> tuple[dict[str, ImageFolder], list[str]]:
    folder, strays = list_images(path)
    parts, notes = folder.unwrapped().parts()
    return parts, strays + notes
