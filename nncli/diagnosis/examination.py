"""The full diagnosis of any network, and the search for the least change that cures it."""

from dataclasses import replace
from typing import TypeVar

from nncli.diagnosis.measurements import Measurements, Rehearsal
from nncli.diagnosis.rehearsal import CLEAR, Subject, attempt, budget_of, rehearse
from nncli.diagnosis.verdict import SLOW, VERDICTS, Diagnosis, judge

T = TypeVar("T", bound=Subject)
GAIN = 0.1
"""The share of a sound twin's skill that a change must add to be worth making."""
LOW_RISK = 0.02
"""Without a rehearsal, a partial fix is enough only this far from the probe's limits."""


def examine(subject: Subject, detailed: bool = False, quick: bool = False) -> Diagnosis:
    """`quick` leaves the rehearsal out. A report needs a `detailed` diagnosis."""
    measured = subject.measure(detailed)
    rehearsal = None if quick else rehearse(subject, measured)
    if rehearsal and (rehearsal.diverged or rehearsal.is_telling) and rehearsal.share < SLOW:
        rehearsal = replace(rehearsal, cured_by=_cure(subject, measured, rehearsal))
    return judge(measured, rehearsal)


def _cure(subject: Subject, measured: Measurements, own: Rehearsal) -> tuple[str, ...]:
    """The change that cures a network is the best evidence of what ails it."""
    whole, goal = budget_of(subject), own.goal
    left, best, causes = whole / 2, max(own.share + 2 * GAIN, 0.5), tuple[str, ...]()
    for removed, changed in subject.remedies(measured):
        if left <= 0 or not (tried := attempt(changed, whole / 4, lambda: goal)):
            break
        left -= tried.steps * changed.step_cost
        if (share := tried.skill / goal) > best:
            best, causes = share + GAIN, removed
        if share >= max(SLOW, own.share + 2 * GAIN):
            break
    return causes


def search(subject: T, diagnosis: Diagnosis) -> tuple[T, Diagnosis]:
    """The first remedy that cures, or else the best. It is `subject` itself if none does better."""
    own, best = diagnosis.rehearsal, (subject, diagnosis)
    if diagnosis.verdict == "healthy":
        return best
    if own is None or not (own.diverged or own.is_telling):
        return _by_probe(subject, diagnosis)
    bar, goal = max(own.share, 0) + GAIN, own.goal
    for _, changed in subject.remedies(diagnosis.measurements) if bar < 1 else ():
        if not (tried := attempt(changed, budget_of(subject), lambda: goal)):
            continue
        tried = replace(tried, sound=own.sound, is_sound_plain=own.is_sound_plain)
        # One that learns and then collapses is saved only by the luck of an early epoch.
        if (share := (tried.skill + min(tried.skill, tried.last)) / 2 / goal) > bar:
            bar, best = share + GAIN / 4, (changed, judge(changed.measure(), tried))
            if share >= CLEAR and best[1].verdict == "healthy":
                break
    return best


def _by_probe(subject: T, diagnosis: Diagnosis) -> tuple[T, Diagnosis]:
    best = subject, diagnosis
    for _, changed in subject.remedies(diagnosis.measurements):
        tried = judge(changed.measure())
        if VERDICTS.index(tried.verdict) < VERDICTS.index(best[1].verdict) or (
            best[0] is not subject
            and tried.verdict == best[1].verdict
            and tried.risk < best[1].risk / 2
        ):
            best = changed, tried
        if tried.verdict == "healthy" and tried.risk < LOW_RISK:
            break
    return best
