"""The default model's layers for images and signals. docs/images.md gives the reasons."""

import math
from typing import Any

from nncli.data.grid import Grid

CHANNELS = (24, 48, 96)
MOST_POSITIONS = 40 * 40
"""On more, the first convolution takes strides, so a photograph costs what a thumbnail does."""


def convolutions(grid: Grid, outputs: int) -> list[dict[str, Any]]:
    sides = grid.shape[1:]
    # A signal's windows hold as many positions as an image's.
    kernel, pool = (9, 4) if len(sides) == 1 else (3, 2)
    stride = math.ceil((math.prod(sides) / MOST_POSITIONS) ** (1 / len(sides)))
    strides = [min(stride, side // 8) for side in sides]
    sides = tuple(-(-side // step) for side, step in zip(sides, strides, strict=True))
    layers: list[dict[str, Any]] = []
    for block, channels in enumerate([*CHANNELS, min(max(CHANNELS[-1], 2 * outputs), 512)]):
        conv = {"channels": channels, "kernel": kernel, "activation": "none", "biases": "none"}
        if not block:
            conv |= {"kernel": _sizes([kernel + step - 1 for step in strides])}
            conv |= {"stride": _sizes(strides)}
        layers.append({"type": "conv", **conv})
        sizes = [pool if side >= 3 * pool else 1 for side in sides]
        # Before the norm and the activation, which then have a quarter of the work.
        if max(sizes) > 1 and block < len(CHANNELS):
            layers.append({"type": "maxpool", "size": _sizes(sizes)})
            sides = tuple(side // size for side, size in zip(sides, sizes, strict=True))
        layers.append({"type": "batchnorm", "activation": "relu"})
    return [*layers, {"type": "global_avgpool"}]


def _sizes(per_axis: list[int]) -> int | list[int]:
    return per_axis if len(set(per_axis)) > 1 else per_axis[0]
