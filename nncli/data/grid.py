"""How the numbers of a row lie in space, as an image or a signal."""

import math
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from nncli.base.arrays import Array
from nncli.base.options import Count, Options
from nncli.errors import DataError

Shape = tuple[int, ...]
GridUse = Literal["always", "if suited", "never"]
"""Whether a model goes by where a row's numbers lie. The default model does where that suits."""

_COLOURS = (1, 3, 4)
_SHORTEST_SIDE = 8
"""On anything smaller, a dense layer sees no more than a few kernels would."""


class Grid(Options):
    shape: Annotated[tuple[Count, ...], Field(min_length=2, max_length=3)]
    """(channels, length) or (channels, height, width), as the network takes a row."""
    channels_last: bool = False
    """Whether the raw rows have their channels last."""
    is_bytes: bool = False
    """Whether the raw numbers are bytes, as those of an image file are."""
    bits: Annotated[int, Field(ge=8, le=16)] = 16
    """How many bits of a 16-bit image file are in use. The upper 8 of those make the byte."""
    is_guessed: bool = False
    """Whether the axes may as well be something else, such as days and measurements."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def raw_shape(self) -> Shape:
        return _last(self.shape) if self.channels_last else self.shape

    @property
    def suits_convolutions(self) -> bool:
        return not self.is_guessed and min(self.shape[1:]) >= _SHORTEST_SIDE

    def order(self) -> Array:
        """For each of the network's inputs, its position in a raw row."""
        positions = np.arange(self.size).reshape(self.raw_shape)
        return (np.moveaxis(positions, -1, 0) if self.channels_last else positions).ravel()

    def channels(self) -> Array:
        """The channel of each number in a raw row."""
        return np.argsort(self.order()) // math.prod(self.shape[1:])

    def reordering(self, given: Shape, origin: object) -> Array | None:
        """The positions that make raw rows of others, whose channels may be at the other end."""
        if len(axes := _long_axes(given)) < 2 or axes == _long_axes(self.raw_shape):
            return None
        other = self.replace(channels_last=not self.channels_last)
        if axes != _long_axes(other.raw_shape):
            raise DataError(
                f"{origin} has rows of shape {given}, and the model takes {self.raw_shape}. "
                "Give them that shape."
            )
        return other.order()[np.argsort(self.order())]


def find_grid(row: Shape, written: Shape | None, is_bytes: bool) -> Grid | None:
    """The grid of rows that came in the shape `row`; `written` is `data.shape`."""
    if written and math.prod(written) != math.prod(row):
        raise DataError(
            f"data.shape {list(written)} holds {math.prod(written):,} numbers, but a row has "
            f"{math.prod(row):,}. Correct it, or put other columns under data.ignore."
        )
    shape = written or ((1, *row) if len(row) == 2 else row)
    if len(shape) not in (2, 3):
        return None
    if len(shape) == 3 and shape[2] in _COLOURS and min(shape[:2]) > max(4, shape[2] + 1):
        shape = (shape[2], *shape[:2])
        channels_last = row != shape
    else:
        channels_last = row != shape and row == _last(shape)
    given, axes = _long_axes(row), _long_axes(shape)
    if given not in (axes, _long_axes(_last(shape))) and sorted(given) == sorted(axes):
        raise DataError(
            f"data.shape {list(written or shape)} has the axes of the rows, {row}, in an order "
            "that would scramble them. Write [channels, height, width], or leave it out."
        )
    is_picture = shape[0] in _COLOURS and (is_bytes or len(row) == 3)
    return Grid(
        shape=shape,
        channels_last=channels_last and shape[0] > 1,
        is_bytes=is_bytes,
        is_guessed=not (written or is_picture),
    )


def _last(shape: Shape) -> Shape:
    return (*shape[1:], shape[0])


def _long_axes(shape: Shape) -> Shape:
    return tuple(length for length in shape if length > 1)
