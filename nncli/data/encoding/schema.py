"""What training learnt about the data: all it takes to turn raw rows into a network's input.

The input `x` is built in this order, in float64 until the last step:

1. Take the number and date columns, in order; a date is its Unix seconds. For a model trained on
   arrays, take the flattened row. An infinite value counts as missing.
2. For each `(index, period)` of `cycles`, append sin(a) and cos(a), where
   a = 2π · (number[index] mod period) / period.
3. Replace a missing value by `fill`, then take (value − center) / scale.
4. With `clip`, take x / √(1 + (x / clip)²).
5. For each index in `flagged`, append 1 where that number was missing, else 0.
6. For each column with a `text`, append the numbers that `data/text/schema.py` describes.
7. For each category, boolean and text column, in order, append the value's position in `levels`,
   or len(levels) if it has none. A missing value is the level "", the most that a text has.
   A category with numbers from step 6 first mends a typo, as `data/text/typos.py` describes.
8. If the `grid` has its channels last, put its numbers in the order of channels first.
"""

import math
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from nncli.base.layout import Layout
from nncli.base.options import Count, Options, Positive
from nncli.data.config import DateOrder, DecimalMark, Dialect
from nncli.data.grid import Grid
from nncli.data.rows import Task
from nncli.data.tasks import TARGET_TYPES
from nncli.data.text.schema import TextEncoding

ANY_CURRENCY = "*"
DAY = 86_400.0
EPOCHS = {1900: -25_568 * DAY, 1904: -24_107 * DAY}
"""The Unix time of day 0 in each workbook calendar."""


class Column(Options):
    """A column of a table, and how its cells are read."""

    name: str
    type: Literal["number", "category", "boolean", "date", "text"]
    levels: tuple[str, ...] = ()
    """The values of a category or boolean, commonest first."""
    text: TextEncoding | None = None
    """How the words of a text, or the spelling of a category of names, become numbers."""
    decimal: DecimalMark | None = None
    """The decimal mark of a number."""
    unit: str | None = None
    """What followed each number in training, such as `%` or `kg`."""
    is_share: bool | None = None
    """Training's numbers lay within ±1, so that a later 12% could mean 0.12 as well as 12."""
    currency: str | None = None
    """The one currency of training's numbers, or `*` if the config let them mix."""
    date_order: DateOrder | None = None
    first_year: Annotated[int, Field(ge=1, le=9900)] | None = None
    """The first of the hundred years that two digits stand for. 1969 if absent."""
    is_clock: bool | None = None
    """Whether a date column holds bare times. If absent, it takes times and dates alike."""
    clock_epoch: Literal[1900, 1904] | None = None
    """For format 1: the workbook calendar in which training took durations for dates."""
    ignores_case: bool | None = None
    """For format 1: training took `Co` for `CO`, and `Na` for a missing value."""

    @property
    def is_coded(self) -> bool:
        return self.type in ("category", "boolean", "text")

    @property
    def is_unused(self) -> bool:
        """Text that told nothing in training, and was never blank there."""
        return self.type == "text" and not self.levels


class Scaling(Options):
    """Steps 2 to 5. `fill`, `center` and `scale` have one entry per number, cycles included."""

    fill: tuple[float, ...]
    center: tuple[float, ...]
    scale: tuple[Positive, ...]
    clip: Positive | None = None
    cycles: tuple[tuple[int, Positive], ...] = ()
    flagged: tuple[int, ...] = ()
    grid: tuple[tuple[int, Positive], ...] = ()
    """No step of the input: a few numbers and their cell widths, to recognise rounded rows by."""


class Encoding(Options):
    task: Task
    columns: tuple[Column, ...] = ()
    """The feature columns of a table. Empty for a model trained on arrays."""
    shape: tuple[Count, ...] = ()
    """The shape of one row, for a model trained on arrays."""
    grid: Grid | None = None
    """How the numbers lie, if they are an image or a signal."""
    scaling: Scaling
    targets: tuple[str, ...]
    """The targets' names; for reconstruction, the features'."""
    target_columns: tuple[Column, ...] = ()
    """How a table's targets are read."""
    classes: tuple[str, ...] = ()
    positive: int | None = None
    """The index of the positive class, when there are two."""
    target_center: tuple[float, ...] = ()
    target_scale: tuple[Positive, ...] = ()
    """Per column of y, original = y · scale + center. Both are empty for classification."""
    target_max: tuple[float, ...] = ()
    never_negative: tuple[bool, ...] = ()
    """Per target of a regression: its greatest value in training, and whether none was below 0."""
    ids: tuple[str, ...] = ()
    """The id columns, which predictions carry along."""
    dialect: Dialect | None = None

    @property
    def positive_class(self) -> str | None:
        return None if self.positive is None else self.classes[self.positive]

    @property
    def has_threshold(self) -> bool:
        """Whether every answer is a yes or a no."""
        return self.positive is not None or self.task == "multilabel"

    @property
    def layout(self) -> Layout:
        levels = tuple(len(column.levels) for column in self.columns if column.is_coded)
        flags = len(self.scaling.flagged) + sum(c.text.width for c in self.columns if c.text)
        return Layout(len(self.scaling.center), flags, levels)

    @property
    def raw_numbers(self) -> int:
        """How many numbers step 1 takes."""
        if self.shape:
            return math.prod(self.shape)
        return sum(not column.is_coded for column in self.columns)

    @property
    def features(self) -> tuple[str, ...]:
        """The features' names. Those of an array are x1, x2, …"""
        return tuple(column.name for column in self.columns) or numbered("x", self.raw_numbers)

    @property
    def origins(self) -> tuple[int, ...]:
        """For each column of an encoded row, the position in `features` that it comes from."""
        coded = [at for at, column in enumerate(self.columns) if column.is_coded]
        raw = sorted(set(range(len(self.features))) - set(coded))
        numbers = self.grid.order().tolist() if self.grid and self.grid.channels_last else raw
        waves = [raw[index] for index, _ in self.scaling.cycles for _ in range(2)]
        texts = [at for at, c in enumerate(self.columns) if c.text for _ in range(c.text.width)]
        return (*numbers, *waves, *(raw[index] for index in self.scaling.flagged), *texts, *coded)

    def with_features_of(self, other: "Encoding") -> Self:
        parts = ("columns", "shape", "grid", "scaling")
        return self.replace(**{name: getattr(other, name) for name in parts})

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        scaling, raw, classifies = self.scaling, self.raw_numbers, self.task == "classification"
        lengths = {len(scaling.fill), len(scaling.center), len(scaling.scale)}
        indices = [*scaling.flagged, *(index for index, _ in (*scaling.cycles, *scaling.grid))]
        outputs = 0 if classifies else len(self.targets)
        names = [column.name for column in self.columns]
        checks = {
            "features": bool(self.columns) != bool(self.shape) and len(set(names)) == len(names),
            "grid": not self.grid or self.grid.size == raw,
            "scaling": lengths == {raw + 2 * len(scaling.cycles)}
            and all(0 <= index < raw for index in indices),
            "classes": len(set(self.classes)) == len(self.classes)
            and (len(self.classes) >= 2 if classifies else not self.classes),
            "positive class": self.positive in ((0, 1) if len(self.classes) == 2 else (None,)),
            "targets": (len(self.targets) == 1 if classifies else outputs > 0)
            and (self.task != "reconstruction" or outputs == raw)
            and len(self.target_columns) in (0, len(self.targets))
            and len(self.target_max) == len(self.never_negative) in (0, outputs)
            and len(self.target_center) == len(self.target_scale) == outputs,
        }
        for part, holds in checks.items():
            if not holds:
                raise ValueError(f"its {part} and the rest of the preprocessing disagree")
        return self


def numbered(stem: str, count: int) -> tuple[str, ...]:
    return tuple(f"{stem}{index + 1}" for index in range(count))


def array_targets(task: Task, inputs: int, outputs: int) -> tuple[str, ...]:
    """The names of an array's targets: y, or y1, y2, …, or those of the features."""
    if task == "reconstruction":
        return numbered("x", inputs)
    return numbered("y", outputs) if outputs > 1 and task != "classification" else ("y",)


def array_columns(
    task: Task, features: Sequence[str], targets: Sequence[str]
) -> tuple[tuple[Column, ...], tuple[Column, ...]]:
    """The feature and target columns that a table needs, for a model trained on arrays."""
    read = () if task == "reconstruction" else targets
    return (
        tuple(Column(name=name, type="number") for name in features),
        tuple(Column(name=name, type=TARGET_TYPES[task]) for name in read),
    )
