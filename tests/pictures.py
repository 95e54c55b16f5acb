"""Made-up images whose classes differ in shape alone."""

import numpy as np
from PIL import Image

SHAPES = ("falling", "rising")


def drawing(rng, label, height=12, width=12, channels=3):
    """A bright diagonal stroke somewhere in dim noise, as (height, width, channels)."""
    pixels = rng.integers(0, 60, (height, width, channels), np.uint8)
    steps = np.arange(length := min(height, width) // 2)
    top, left = (rng.integers(side - length) for side in (height, width))
    pixels[top + steps, left + (steps[::-1] if label else steps)] = 255
    return pixels


def drawings(count, *size, seed=0):
    rng, y = np.random.default_rng(seed), np.arange(count) % 2
    return np.array([drawing(rng, label, *size) for label in y]), y


def save(pixels, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(np.squeeze(pixels))
    image.save(path, **options)
    return path


def write_folder(folder, count, *size, seed=0):
    for number, (pixels, label) in enumerate(zip(*drawings(count, *size, seed=seed), strict=True)):
        save(pixels, folder / SHAPES[label] / f"{number:03}.png")
    return folder
