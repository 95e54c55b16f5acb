"""Learning-rate schedules: what multiplies the optimiser's rate at each step."""

import math
from collections.abc import Callable
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from nncli.base.options import Component, Count, Fraction, OneOf, Positive


class Schedule(Component):
    default_type = "auto"
    formula: ClassVar[str]
    decays: ClassVar[bool] = True
    warmup: Fraction = 0.0
    """The fraction of all steps over which the rate first rises from zero."""

    def multiplier(self, progress: float, epoch: int) -> float:
        """`progress` runs from 0 to 1 over the steps after the warm-up; `epoch` counts from 0."""
        raise NotImplementedError

    def bind(self, epochs: int, steps_per_epoch: int) -> Callable[[int], float]:
        """The multiplier as a function of the number of steps taken so far."""
        steps = epochs * steps_per_epoch
        rising = int(self.warmup * steps)
        multiplier = self.multiplier

        def multiplier_at(step: int) -> float:
            if step < rising:
                return (step + 1) / (rising + 1)
            return multiplier((step - rising) / (steps - rising), step // steps_per_epoch)

        return multiplier_at


AnySchedule = Annotated[Schedule, OneOf(Schedule)]


class ConstantRate(Schedule):
    """The same rate throughout."""

    type: Literal["constant"] = "constant"
    formula = "1"
    decays = False

    def multiplier(self, progress: float, epoch: int) -> float:
        return 1.0


class Linear(Schedule):
    """Falls to zero in a straight line."""

    type: Literal["linear"] = "linear"
    formula = "1 − progress"

    def multiplier(self, progress: float, epoch: int) -> float:
        return 1 - progress


class AutoSchedule(Schedule):
    """Stands for `linear` with a short warm-up."""

    type: Literal["auto"] = "auto"
    warmup: Fraction = 0.05
    """The fraction of all steps over which the rate first rises from zero."""
    formula = "linear, after a warm-up"

    def resolved(self) -> Schedule:
        return Linear(warmup=self.warmup)


class Cosine(Schedule):
    """Falls to zero along half a cosine wave."""

    type: Literal["cosine"] = "cosine"
    formula = "(1 + cos(π·progress))/2"

    def multiplier(self, progress: float, epoch: int) -> float:
        return (1 + math.cos(math.pi * progress)) / 2


class StepDecay(Schedule):
    """Drops by a factor at fixed intervals."""

    type: Literal["step"] = "step"
    every: Count | None = None
    """Epochs between drops. Left out, the rate drops after each third of the training."""
    factor: Annotated[Positive, Field(le=1)] = 0.1
    """What each drop multiplies the rate by."""
    formula = "factor^drops"

    def multiplier(self, progress: float, epoch: int) -> float:
        return self.factor ** (epoch // self.every if self.every else int(3 * progress))


class OneCycle(Schedule):
    """Rises from a 25th of the rate and falls to nearly zero, both along cosines."""

    type: Literal["one_cycle"] = "one_cycle"
    peak: Fraction = 0.3
    """The fraction of the steps after which the rate is highest."""
    formula = "1/25 → 1 → 1/250,000"

    def multiplier(self, progress: float, epoch: int) -> float:
        if progress < self.peak:
            lowest, distance = 1 / 25, 1 - progress / self.peak
        else:
            lowest, distance = 1 / 250_000, (progress - self.peak) / (1 - self.peak)
        return lowest + (1 - lowest) * (1 + math.cos(math.pi * distance)) / 2
