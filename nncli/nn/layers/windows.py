"""Where a window that slides over an image or a signal lies: what convolutions and pools share."""

from typing import Annotated, Any, NamedTuple

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from nncli.base.arrays import Array
from nncli.errors import ConfigError
from nncli.nn.layers.buffers import Shape, shown


def one_complaint(expected: str) -> WrapValidator:
    """In place of one for each form that an option may take."""

    def validate(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(f"should be {expected}") from None

    return WrapValidator(validate)


_Size = Annotated[int, Field(ge=1, le=10**6)]
_Margin = Annotated[int, Field(ge=0, le=10**6)]
Sizes = Annotated[
    _Size | tuple[_Size, _Size], one_complaint("a whole number from 1, or [height, width]")
]
Margins = _Margin | tuple[_Margin, _Margin]


class Axis(NamedTuple):
    """Output i reads the `size` inputs from i·stride − before on."""

    length: int
    size: int = 1
    stride: int = 1
    before: int = 0
    after: int = 0

    @property
    def outputs(self) -> int:
        return (self.before + self.length + self.after - self.size) // self.stride + 1

    def tap(
        self, offset: int, outputs: slice | None = None, inputs: slice | None = None
    ) -> tuple[slice, slice]:
        """Those of `outputs` that find one of `inputs` at `offset` in their window, counted from
        the first of `outputs`; and the inputs that they find.
        """
        outputs, inputs = outputs or slice(0, self.outputs), inputs or slice(0, self.length)
        shift = offset - self.before
        first, stop = (
            min(max(-((shift - end) // self.stride), outputs.start), outputs.stop)
            for end in (inputs.start, inputs.stop)
        )
        start = first * self.stride + shift
        found = slice(start, start + (stop - first) * self.stride, self.stride)
        return slice(first - outputs.start, stop - outputs.start), found

    def readers(self, inputs: slice) -> slice:
        """The outputs whose windows reach into `inputs`."""
        first = -((self.size - 1 - self.before - inputs.start) // self.stride)
        stop = (inputs.stop - 1 + self.before) // self.stride + 1
        return slice(*(min(max(end, 0), self.outputs) for end in (first, stop)))


def per_axis(value: int | tuple[int, int], shape: Shape) -> Shape:
    return (value,) * len(shape[1:]) if isinstance(value, int) else value


def slide(shape: Shape, size: Sizes, stride: Sizes, padding: Margins | None) -> tuple[Axis, Axis]:
    """The height and the width; a signal is an image of one line. No `padding` keeps the size."""
    sizes, strides = per_axis(size, shape), per_axis(stride, shape)
    if padding is None:
        before, after = tuple((n - 1) // 2 for n in sizes), tuple(n // 2 for n in sizes)
    else:
        before = after = per_axis(padding, shape)
    if {len(sizes), len(strides), len(before)} != {len(shape) - 1}:
        raise ConfigError(
            f"two sizes are for images (channels×height×width), but its input is a signal of "
            f"{shown(shape)} (channels×length). Give one number."
        )
    axes = list(map(Axis, shape[1:], sizes, strides, before, after))
    if min(axis.outputs for axis in axes) < 1:
        raise ConfigError(
            f"its window of {shown(sizes)} does not fit its input of {shown(shape)}. "
            "Make the window smaller, pad it, or remove a pooling or a stride before it."
        )
    return axes[0] if axes[1:] else Axis(1), axes[-1]


def shape_after(channels: int, shape: Shape, axes: tuple[Axis, Axis]) -> Shape:
    return channels, *(axis.outputs for axis in axes[1 - len(shape) :])


def check_positions(kind: str, shape: Shape) -> None:
    if len(shape) == 1:
        raise ConfigError(
            f"{kind} needs channels×height×width or channels×length, but its input is a flat row "
            f"of {shape[0]} values. Put it before any dense layer, and if the data's rows are "
            "flat, give their shape, as in `input: [1, 28, 28]`."
        )


def as_images(values: Array, shape: Shape) -> Array:
    """A (channels, height, width, rows) view of a signal's values or gradients."""
    return values.reshape(shape[0], -1, shape[-1], values.shape[-1])
