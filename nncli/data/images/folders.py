"""Finding the images in a folder, and the part and class of each."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from nncli.base.text import counted, listed
from nncli.data.arrays.files import is_array_file
from nncli.data.failures import reading
from nncli.errors import DataError

SUFFIXES = (".png", ".jpg", ".jpeg", ".jpe", ".jfif")
_OTHER_SUFFIXES = (".avif", ".bmp", ".gif", ".heic", ".tif", ".tiff", ".webp")
_OUR_RECORDS = ("run.json", "sweep.json")
_PART_WORDS = {"train": "train(ing)?", "validation": "val(id(ation)?)?", "test": "test(ing)?"}


class ImageFolder(NamedTuple):
    path: Path
    names: Sequence[str]
    """Each image's path below `path`, with slashes, in order."""

    def files(self) -> list[str]:
        return [f"{self.path}{os.sep}{name}" for name in self.names]

    def subfolders(self) -> dict[str, ImageFolder]:
        """Those that hold images. The folder's own images are under the name ""."""
        inside: dict[str, list[str]] = {}
        for name in self.names:
            first, slash, rest = name.partition("/")
            inside.setdefault(first if slash else "", []).append(rest or name)
        return {name: ImageFolder(self.path / name, names) for name, names in inside.items()}

    def unwrapped(self, is_class: Callable[[str], bool] = lambda name: False) -> ImageFolder:
        """Without the lone folders around the classes, which unpacking an archive often adds."""
        name, inner = next(iter((inside := self.subfolders()).items()))
        is_wrapper = len(inside) == 1 and name and not is_class(name)
        return inner.unwrapped(is_class) if is_wrapper and any(inner.subfolders()) else self

    def parts(self) -> tuple[dict[str, ImageFolder], list[str]]:
        """The `train`, `validation` and `test` images, and a note on any that are in none."""
        inside = self.subfolders()
        names = _part_names(inside)
        if not names:
            return {"train": self}, []
        others = [
            f"{name}/{image}".lstrip("/")
            for name, folder in inside.items()
            if name not in names.values()
            for image in folder.names
        ]
        classes = {name.lower() for name in inside[names["train"]].unwrapped().subfolders()}
        parts = {
            part: inside[name].unwrapped(lambda inner: inner.lower() in classes)
            for part, name in names.items()
        }
        return parts, left_out(others, f"of {self.path.name} outside train, val and test")


def _part_names(inside: dict[str, ImageFolder]) -> dict[str, str]:
    """The folder of each part, such as `seg_train` or `TestSet`; none if they are classes."""
    names: dict[str, str] = {}
    for part, word in _PART_WORDS.items():
        pattern = re.compile(f"(?<![a-z]){word}(set|data|images)?(?![a-z])", re.IGNORECASE)
        if found := [*filter(pattern.search, inside)]:
            names[part] = min(found, key=len)
    if "train" not in names:
        return {}
    # Among vehicles, `train` and `steam train` are classes.
    train, several = names["train"], len(set(names.values())) > 1
    if any(inside[train].subfolders()):
        return names if several or train.lower() in ("train", "training") else {}
    return names if several and inside.keys() <= {"", *names.values()} else {}


def is_image_name(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def holds_images(path: Path) -> bool:
    if not path.is_dir():
        if path.suffix.lower() in _OTHER_SUFFIXES:
            raise DataError(f"Of images, only PNG and JPEG files are read. Convert {path}.")
        return is_image_name(path.name)
    with reading(path):
        if any(map(is_array_file, path.iterdir())):
            return False
    return any(is_image for _, is_image in _walk(path))


def list_images(path: Path) -> tuple[ImageFolder, list[str]]:
    """One image, or all below a folder; and a note on the other files."""
    if not path.is_dir():
        return ImageFolder(path.parent, [path.name]), []
    found = list(_walk(path))
    others = [name for name, is_image in found if not (is_image or name.endswith("/"))]
    note = (
        f"Passed over {counted(len(others), 'hidden or other file')} in {path.resolve().name}, "
        f"since only PNG and JPEG images are read: {listed(others, 3)}."
    )
    images = ImageFolder(path, [name for name, is_image in found if is_image])
    bare = [name for name, _ in found if name.endswith("/")]
    return images, [note] * bool(others) + [f"No images are in {listed(bare, 3)}."] * bool(bare)


def left_out(names: Sequence[str], which: str) -> list[str]:
    note = f"Left out {counted(len(names), 'image')} {which}: {listed(names, 3)}."
    return [note] if names else []


def _walk(folder: Path, prefix: str = "", above: Sequence[Path] = ()) -> Iterator[tuple[str, bool]]:
    """Each file's and empty folder's name, and whether it is an image.

    Links are followed, but not in a circle.
    """
    with reading(folder):
        real = folder.resolve()
        if any(visited.is_relative_to(real) for visited in above):
            return
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        if above and any(entry.name in _OUR_RECORDS for entry in entries):  # plots are no class
            return
        if above and not entries:
            yield prefix, False
        for entry in entries:
            name = prefix + entry.name
            if entry.name.startswith(".") or entry.name in ("__MACOSX", "@eaDir"):
                yield name, False
            elif entry.is_dir():
                yield from _walk(Path(entry), f"{name}/", [*above, real])
            else:  # a link to nothing is a lost image, which reading will report
                is_file = entry.is_file() or not Path(entry).exists()
                yield name, is_file and is_image_name(name)
