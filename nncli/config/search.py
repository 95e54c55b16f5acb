"""The `sweep` section of a config."""

from typing import Annotated, Any, Self

from pydantic import Field, PlainValidator, model_validator

from nncli.base.options import Auto, Options

MAX_TRIALS = 20_000
TrialCount = Annotated[int, Field(ge=1, le=MAX_TRIALS)]


class Range(Options):
    """Numbers to draw from. They are whole if their key takes only whole numbers."""

    min: float
    """The least value."""
    max: float
    """The greatest value."""
    log: bool | Auto = "auto"
    """Draw evenly on a logarithmic scale. `auto`: when `max` is 10 times `min` or more."""

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.min >= self.max:
            raise ValueError("needs a `min` below its `max`.")
        if self.log is True and self.min <= 0:
            raise ValueError("a logarithmic range needs a `min` above 0.")
        return self


def _choices_or_range(value: Any) -> Any:
    if isinstance(value, dict | Range):
        return Range.model_validate(value)
    if not (isinstance(value, list) and value):
        raise ValueError("should be a list of values, or a range such as {min: 1e-4, max: 0.1}")
    return value


Choices = Annotated[list[Any] | Range, PlainValidator(_choices_or_range, list[Any] | Range)]


class Search(Options):
    """What `nncli sweep` compares. The other commands leave it aside."""

    vary: dict[str, Choices] = Field(default_factory=dict)
    """Dotted config keys, each with a list of values or a range {min, max}."""
    samples: TrialCount | None = None
    """How many settings to draw at random. By default 20 if there is a range; else, every
    combination is tried."""
    seeds: TrialCount = 3
    """How often each setting is trained, with seeds that count up from `seed`."""
    metric: str = "auto"
    """The validation metric to rank by. `auto` is the loss where it means the same in all trials,
    else accuracy or rmse."""
    skip_failing: bool = False
    """Leave out the settings that `inspect-init` calls failing."""
    stop_hopeless: bool = False
    """Stop the worse half of the settings after a quarter of their epochs, and again after half."""
