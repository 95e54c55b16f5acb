"""Applying an `Encoding` to raw rows. Its docstring lists the steps."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import DTypeLike

from nncli.base.arrays import Array
from nncli.data.encoding.schema import Encoding
from nncli.data.matrix import spans
from nncli.data.text.schema import TextEncoder
from nncli.data.text.typos import Typos

LARGEST_NUMBER = 1e150
"""Beyond this a number counts as infinite, since its square would be."""
LARGEST_INPUT = 1e15


def with_cycles(numbers: Array, cycles: Sequence[tuple[int, float]]) -> Array:
    """A float64 copy of `numbers`, NaN where infinite, and with the cycles appended."""
    values = numbers.astype(np.float64)
    ends = (numbers.min(), numbers.max()) if numbers.dtype.kind == "f" and numbers.size else ()
    if not all(abs(float(end)) < LARGEST_NUMBER for end in ends):
        values[np.abs(values) >= LARGEST_NUMBER] = np.nan
    angles = [values[:, index] % period * (2 * np.pi / period) for index, period in cycles]
    # Rounded, so that sin(π) is 0 and its noise is not scaled up to a feature.
    waves = [wave(angle).round(12) for angle in angles for wave in (np.sin, np.cos)]
    return np.column_stack([values, *waves]) if waves else values


def _once_each(measure: Callable[[list[str]], Array], cells: Array) -> Array:
    distinct: dict[str, int] = {}
    index = [distinct.setdefault(cell, len(distinct)) for cell in cells]
    return measure(list(distinct))[index]


class Encoder:
    def __init__(self, encoding: Encoding, dtype: DTypeLike = np.float32) -> None:
        scaling = encoding.scaling
        self.task, self.layout, self.dtype = encoding.task, encoding.layout, np.dtype(dtype)
        self._cycles, self._clip, self._flagged = scaling.cycles, scaling.clip, [*scaling.flagged]
        self._fill, self._center = np.array(scaling.fill), np.array(scaling.center)
        self._factor = 1 / np.array(scaling.scale)
        self._target_center = np.array(encoding.target_center)
        self._target_scale = np.array(encoding.target_scale)
        grid = encoding.grid
        self._order = grid.order() if grid and grid.channels_last else None
        spelt = [column for column in encoding.columns if column.text]
        coded = [column.name for column in encoding.columns if column.is_coded]
        self._texts: dict[int, TextEncoder] = {}
        self._typos: dict[int, Typos] = {}
        for at, column in enumerate(spelt):
            if column.text and column.text.width:
                self._texts[at] = TextEncoder(column.text)
                if column.type == "category":
                    self._typos[at] = Typos(column.levels, column.text.alphabet)
        self._mended = [coded.index(spelt[at].name) for at in self._typos]

    def measures(self, texts: Array, groups: Array | None = None) -> Array:
        """The slow part of `x`, from the cells of the columns with a `text`.

        Each row has the numbers of step 6, and then the level that each name is a typo for.
        """
        parts = [
            _once_each(measure, texts[:, at])
            if groups is None or at in self._typos
            else measure(texts[:, at].tolist(), groups)
            for at, measure in self._texts.items()
        ]
        parts += [_once_each(mend, texts[:, at]) for at, mend in self._typos.items()]
        return np.column_stack([np.empty((len(texts), 0)), *parts]).astype(np.float32)

    def x(self, numbers: Array, codes: Array | None = None, measures: Array | None = None) -> Array:
        """The network's input, from raw numbers and the categories' positions in their levels."""
        x = self._in_raw_order(numbers, codes)
        if measures is not None:
            count, flags, levels = self.layout
            vectors, meant = np.hsplit(measures, [flags - len(self._flagged)])
            x[:, count + len(self._flagged) : count + flags] = vectors
            for at, level in zip(self._mended, meant.T, strict=True):
                found = x[:, count + flags + at]
                np.copyto(found, level, where=found == levels[at])
        if self._order is not None:
            x[:, : len(self._order)] = x.take(self._order, axis=1)
        return x

    def _in_raw_order(self, numbers: Array, codes: Array | None) -> Array:
        count, flags, levels = self.layout
        out = np.empty((len(numbers), self.layout.columns), self.dtype)
        if numbers.dtype == np.uint8 and count == self.layout.columns and not self._clip:
            return self._scaled_bytes(numbers, self._center, self._factor, out)
        for span in spans(len(numbers), count):
            values = with_cycles(numbers[span], self._cycles)
            missing = np.isnan(values)
            out[span, count : count + len(self._flagged)] = missing[:, self._flagged]
            if missing.any():
                np.copyto(values, self._fill, where=missing)
            values -= self._center
            values *= self._factor
            scaled = np.clip(values, -LARGEST_INPUT, LARGEST_INPUT, out=values).astype(self.dtype)
            if self._clip:
                scaled /= np.sqrt(1 + np.square(scaled / self._clip))
            out[span, :count] = scaled
        if levels:
            out[:, count + flags :] = codes
        return out

    def y(self, targets: Array) -> Array:
        """What the network is trained on, from class indices, raw targets or raw features."""
        if self.task == "classification":
            return targets.astype(np.intp)
        if targets.dtype == np.uint8 and not self._target_center.any():
            return np.divide(targets, self._target_scale.astype(self.dtype), dtype=self.dtype)
        if self.task == "reconstruction":
            targets = with_cycles(targets, ())
            np.copyto(targets, self._fill[: targets.shape[1]], where=np.isnan(targets))
        scaled: Array = (targets - self._target_center) / self._target_scale
        return np.clip(scaled, -LARGEST_INPUT, LARGEST_INPUT).astype(self.dtype)

    def _scaled_bytes(self, pixels: Array, center: Array, factor: Array, out: Array) -> Array:
        """Bytes are never missing or large, so they need no detour through float64."""
        center, factor = center.astype(self.dtype), factor.astype(self.dtype)
        for span in spans(*pixels.shape):
            block = out[span]
            block[:] = pixels[span]
            block -= center
            block *= factor
        return out


def decoded(encoding: Encoding, x: Array, feature: int) -> Array:
    """A feature's raw numbers, NaN where they were flagged as missing, or its levels' positions."""
    places, scaling = np.flatnonzero(np.array(encoding.origins) == feature), encoding.scaling
    if encoding.columns and encoding.columns[feature].is_coded:
        return x[:, places[-1]].astype(np.float64)
    at, values = places[0], x[:, places[0]].astype(np.float64)
    if scaling.clip:
        values /= np.sqrt(np.maximum(1 - np.square(values / scaling.clip), 1e-7))
    values = values * scaling.scale[at] + scaling.center[at]
    return np.where(x[:, places[-1]], np.nan, values) if at in scaling.flagged else values
