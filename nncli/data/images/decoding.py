"""From image files of any size and kind to rows of bytes."""

from __future__ import annotations

import math
import statistics
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nncli.base import machine
from nncli.base.arrays import Array
from nncli.data.concurrency import in_parallel
from nncli.data.failures import reading
from nncli.data.grid import Grid
from nncli.data.matrix import spans
from nncli.errors import DataError, import_extra

if TYPE_CHECKING:
    from PIL.Image import Image

MOST_PIXELS = 120_000_000
AUTO_PIXELS = 64 * 64
"""Without `data.image_size`, larger images are shrunk to about this area."""
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP")
"""Downloads often have the wrong suffix. Rarer formats are not tried, as some run programs."""
_GREY_MODES = ("1", "L", "LA", "I;16")
_ORIENTATION = 0x0112
_SAMPLE = 64
_BLOCK_CELLS = 1 << 20
_THREADED_BYTES = 4000
"""A smaller file costs mostly Python's own time, for which threads would only queue."""
_WORTH_PROCESSES, _MOST_PROCESSES = 8000, 8
"""So many small files repay starting processes for them."""


class UnexpectedColour(Exception):
    """An image in colour, among those that were taken to be all grey."""


def usual_shape(files: Sequence[str], size: Sequence[int] | None) -> tuple[int, int, int]:
    """(channels, height, width) from some files' headers, but with `size` if there is one."""
    sizes, channels = [], 1
    with _quiet_pillow():
        for file in _sample(files):
            with _opened(file) as image:
                is_turned = "exif" in image.info and image.getexif().get(_ORIENTATION) in (6, 8)
                sizes.append(image.size if is_turned else image.size[::-1])
                channels = channels if image.mode in _GREY_MODES else 3
    sides = [statistics.median_low(lengths) for lengths in zip(*sizes, strict=True)]
    if (shrink := math.sqrt(math.prod(sides) / AUTO_PIXELS)) > 1:
        sides = [min(side, 512, 8 * max(1, round(side / shrink / 8))) for side in sides]
    height, width = size or sides
    return channels, height, width


def used_bits(files: Sequence[str]) -> int:
    """Scanners and microscopes fill only the lower 8 to 14 bits of a 16-bit file."""

    def bits(file: str) -> int:
        with _opened(file) as image:
            return (
                int(np.asarray(image).max(initial=255)).bit_length() if image.mode == "I;16" else 0
            )

    with _quiet_pillow():
        sampled = max(map(bits, _sample(files)))
        return 16 if sampled in (0, 16) else max(map(bits, files))


def _sample(files: Sequence[str]) -> Sequence[str]:
    return files[:: -(-len(files) // _SAMPLE)]


def decoded(files: Sequence[str], grid: Grid, insists_on_grey: bool = False) -> Iterator[Array]:
    """Blocks of raw rows, one for each file."""
    groups = [files[span] for span in spans(len(files), 1, max(32, _BLOCK_CELLS // grid.size))]
    done = 0
    if len(files) >= _WORTH_PROCESSES and machine.threads() > 1 and not _is_large(files[0]):
        for block in _from_workers(groups, (grid, insists_on_grey)):
            yield block
            done += 1
    for names in groups[done:]:
        yield _block((grid, insists_on_grey), names)


def _from_workers(groups: list[Sequence[str]], how: tuple[Grid, bool]) -> Iterator[Array]:
    """In order, until anything fails. The caller does the rest, and so meets the first bad file."""
    from nncli.executors.processes import Processes

    ready, due = {}, 0
    with suppress(Exception), Processes(min(machine.threads(), _MOST_PROCESSES)) as executor:
        executor.share(how)
        for index, block in executor.map(_block, groups):
            ready[index] = block
            while due in ready:
                yield ready.pop(due)
                due += 1


def _block(how: tuple[Grid, bool], names: Sequence[str]) -> Array:
    grid, insists_on_grey = how
    block = np.empty((len(names), *grid.raw_shape), np.uint8)
    images = block if grid.channels_last else block.transpose(0, 2, 3, 1)
    read = partial(_pixels, grid=grid, insists_on_grey=insists_on_grey)
    with _quiet_pillow():
        each = in_parallel(read, names) if _is_large(names[0]) else map(read, names)
        for at, pixels in enumerate(each):
            images[at] = pixels
    return block.reshape(len(names), -1)


def _is_large(file: str) -> bool:
    with reading(file):
        return Path(file).stat().st_size > _THREADED_BYTES


@contextmanager
def _quiet_pillow() -> Iterator[None]:
    """It warns of odd metadata, and of sizes that `_opened` judges itself."""
    import_extra("PIL.Image", "images")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")
        yield


@contextmanager
def _opened(file: str) -> Iterator[Image]:
    """An image of which only the header has been read."""
    from PIL import Image as pillow
    from PIL import UnidentifiedImageError

    with reading(file, ValueError, SyntaxError, TypeError):
        try:
            with pillow.open(file, formats=_FORMATS) as image:
                if image.width * image.height > MOST_PIXELS:
                    raise pillow.DecompressionBombError
                yield image
        except UnidentifiedImageError:
            raise DataError(f"{file} is no PNG or JPEG image. Replace or remove it.") from None
        except pillow.DecompressionBombError:
            raise DataError(
                f"{file} is over the limit of {MOST_PIXELS:,} pixels. Shrink or remove it."
            ) from None


def _pixels(file: str, grid: Grid, insists_on_grey: bool) -> Array:
    with _opened(file) as image:
        if insists_on_grey and image.mode not in _GREY_MODES:
            raise UnexpectedColour
        # A JPEG decodes several times faster at a half, a quarter or an eighth of its size.
        image.draft(None, (2 * max(grid.shape[1:]),) * 2)
        return fitted(image, grid)


def fitted(image: Image, grid: Grid) -> Array:
    """(height, width, channels): upright, opaque, and stretched to fit."""
    from PIL import Image as pillow
    from PIL import ImageOps

    channels, height, width = grid.shape
    image.load()
    if "exif" in image.info:
        image = ImageOps.exif_transpose(image)
    if image.mode == "I;16":
        levels = np.minimum(np.asarray(image) >> (grid.bits - 8), 255)
        image = pillow.fromarray(levels.astype(np.uint8))
    if image.has_transparency_data:
        image = _opaque(image.convert("RGBA"))
    if image.mode != (mode := "L" if channels == 1 else "RGB"):
        image = image.convert(mode)
    if image.size != (width, height):
        image = image.resize((width, height), pillow.Resampling.BILINEAR, reducing_gap=3)
    return np.frombuffer(image.tobytes(), np.uint8).reshape(height, width, channels)


def _opaque(image: Image) -> Image:
    """On white, unless that would hide all of it."""
    from PIL import Image as pillow

    on_white = pillow.alpha_composite(pillow.new("RGBA", image.size, "white"), image)
    if np.asarray(on_white).min() < 240:
        return on_white
    return pillow.alpha_composite(pillow.new("RGBA", image.size, "black"), image)
