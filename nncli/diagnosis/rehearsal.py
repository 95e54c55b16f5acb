"""Training a copy of any network briefly, beside a sound twin where that is needed to judge it.

Costs are counted in operations, never by the clock, so that a verdict repeats.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from math import inf
from typing import Protocol, Self

from nncli.diagnosis.measurements import Measurements, Rehearsal
from nncli.diagnosis.settings import HIGH_MOMENTUM
from nncli.diagnosis.skill import Skill

SECOND = 2.5e10
"""The multiply-adds that one core does in about a second."""
FEWEST_STEPS, TWIN_STEPS, CHECKS = 40, 1500, 8
CLEAR = 0.9
"""The share of a sound twin's skill that leaves no doubt."""

Causes = tuple[str, ...]
"""What a change removes: kinds of finding, or `start` for the initial weights."""


class Learner(Protocol):
    """A copy in training."""

    def train(self, steps: int) -> bool:
        """Take that many more steps. False if it diverged."""

    def skill(self) -> Skill: ...


class Subject(Protocol):
    """A network with its data and its planned training. Nothing here changes it."""

    @property
    def steps(self) -> int:
        """Of the whole run."""

    @property
    def step_cost(self) -> float:
        """In multiply-adds, with overheads counted as those that would take as long."""

    @property
    def saves(self) -> int:
        """The run keeps the best of this many evenly spaced states; 1 is just the last."""

    def measure(self, detailed: bool = False) -> Measurements: ...

    def start(self, steps: int, speed: float = 1.0) -> Learner:
        """A fresh copy, with the schedule squeezed into `steps` and the rates times `speed`."""

    def twin(self, measured: Measurements) -> Subject:
        """The same layers and data, started and trained soundly."""

    def plain(self, measured: Measurements) -> Subject | None:
        """A small, ordinary network on the same data, if there is such a thing."""

    def remedies(self, measured: Measurements) -> Iterator[tuple[Causes, Self]]:
        """Changes that might help: the least and likeliest first, and the fullest last."""


def budget_of(subject: Subject, measured: Measurements) -> float:
    """A second, or a twentieth of a long run, up to half a minute. Made-up rows merit less."""
    if not measured.setup.has_data:
        return SECOND / 2
    return min(max(SECOND, subject.steps * subject.step_cost / 20), 30 * SECOND)


def rehearse(subject: Subject, measured: Measurements) -> Rehearsal | None:
    """None if the budget buys too few steps to tell."""
    budget = budget_of(subject, measured)

    @cache
    def twin() -> Rehearsal:
        sound = subject.twin(measured)
        return _run(sound, _affordable(sound, budget / 3, min(subject.steps, TWIN_STEPS)))

    def goal() -> float:
        return twin().skill if twin().is_telling else 1.0

    # High momentum builds up slowly, and may wreck a run long after it has learnt.
    own = attempt(subject, budget, goal, may_stop=measured.setup.momentum <= HIGH_MOMENTUM)
    if own is None or own.skill >= CLEAR:
        return own
    sound, is_plain = twin(), False
    # Only a twin that does badly too can hide a fault of the layers, or too short a run.
    if sound.skill < 0.5 and (small := subject.plain(measured)):
        other = _run(small, _affordable(small, budget / 4, TWIN_STEPS))
        if other.skill > max(2 * sound.skill, other.luck):
            sound, is_plain = other, True
    return replace(own, sound=sound.skill, is_sound_plain=is_plain)


def attempt(
    subject: Subject, budget: float, goal: Callable[[], float], may_stop: bool = True
) -> Rehearsal | None:
    """The real run if the budget buys it, or else a short one that stands for it.

    A short run makes a slow learner look bad. So it is repeated at higher rates, which take the
    weights as far as all the real steps would.
    """
    stop_at = goal if may_stop else None
    if subject.steps * subject.step_cost <= 1.5 * budget:  # most end early
        return _run(subject, subject.steps, stop_at) if subject.steps else None
    if budget / subject.step_cost < 1.5 * FEWEST_STEPS:
        return None
    best = _run(subject, _affordable(subject, budget / 2, subject.steps), stop_at)
    steps, spent = _affordable(subject, budget / 4, subject.steps), best.steps
    for speed in (subject.steps / steps) ** 0.5, subject.steps / steps:
        if best.diverged or best.skill >= CLEAR or best.skill >= CLEAR * goal():
            break
        faster = _run(subject, steps, goal, speed)
        spent += faster.steps
        if faster.skill > best.skill:
            best = replace(faster, last=max(faster.last, faster.skill))
    return replace(best, steps=min(spent, subject.steps - 1))


def _affordable(subject: Subject, budget: float, most: int) -> int:
    return min(most, max(FEWEST_STEPS, int(budget / subject.step_cost)))


def _run(
    subject: Subject, steps: int, goal: Callable[[], float] | None = lambda: 1.0, speed: float = 1.0
) -> Rehearsal:
    """Train until the end, or until the skill has stayed near the `goal` for a while."""
    learner, done, kept, good = subject.start(steps, speed), 0, None, 0
    saves = {-(-steps * each // subject.saves) for each in _spread(subject.saves)}
    for stop in sorted(saves | {-(-steps * each // 8) for each in range(2, 9)}):
        is_finite, done = learner.train(stop - done), stop
        if not is_finite or not (now := learner.skill()).loss < inf:
            return Rehearsal(done, subject.steps, -1.0, -1.0, diverged=True)
        if stop in saves and (kept is None or now.loss <= kept.loss):
            kept = now
        # By the second of these checks, any warm-up is over and the highest rate has been felt.
        if goal and 4 * done >= steps:
            good = good + 1 if now.value >= CLEAR or now.value >= CLEAR * goal() else 0
            if good >= 2 and 8 * done >= 3 * steps:
                kept = now
                break
    assert kept
    # Fitting the training rows is learning, however few they are.
    luck = kept.luck if kept.is_held_out else min(kept.luck, 0.25)
    return Rehearsal(done, subject.steps, kept.value, now.value, luck, kept.is_held_out)


def _spread(count: int) -> set[int]:
    """Some of 1 to `count`: the first few, where a run that collapses is best, and then evenly."""
    early = (2**power for power in range(0, count.bit_length(), 1 + count // 100))
    return {*early, *(-(-count * each // CHECKS) for each in range(1, CHECKS + 1))}
