"""The full diagnosis of any network, and the search for the least change that cures it."""

from dataclasses import replace
from typing import TypeVar

from nncli.diagnosis import design
from nncli.diagnosis.measurements import Measurements, Rehearsal
from nncli.diagnosis.rehearsal import CLEAR, SECOND, Subject, attempt, budget_of, rehearse
from nncli.diagnosis.verdict import FAILS, SLOW, VERDICTS, Diagnosis, judge

T = TypeVar("T", bound=Subject)
GAIN = 0.1
"""The share of a sound twin's skill that a change must add to be worth making."""
LOW_RISK = 0.02
"""Without a rehearsal, a partial fix is enough only this far from the probe's limits."""


def examine(subject: Subject, detailed: bool = False, quick: bool = False) -> Diagnosis:
    """`quick` leaves the rehearsal out. A report needs a `detailed` diagnosis."""
    measured = subject.measure(detailed)
    rehearsal = None if quick else rehearse(subject, measured)
    if rehearsal and rehearsal.is_telling and rehearsal.share < SLOW:
        rehearsal = replace(rehearsal, cured_by=_cure(subject, measured, rehearsal))
    return judge(measured, rehearsal)


def _cure(subject: Subject, measured: Measurements, own: Rehearsal) -> tuple[str, ...]:
    """The change that cures a network is the best evidence of what ails it."""
    whole, goal = budget_of(subject, measured), own.goal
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
    if all(each.kind == "no_signal" for each in diagnosis.findings):
        return best
    if own is None or not own.is_telling:
        return _by_probe(subject, diagnosis)
    goal, learns = own.goal, own.share >= SLOW
    if learns and diagnosis.verdict == "failing":  # the rehearsal was too short to see why
        own, learns = replace(own, skill=0.0, sound=goal), False
    if learns and design.hidden_softmax(diagnosis.measurements):  # no setting ends that warning
        return best
    # One that learns is changed only to be rid of its warning, and one that does not for a gain.
    bar = _steady(own) if learns else max(own.share, 0) + GAIN
    whole = budget_of(subject, diagnosis.measurements)
    for _, changed in subject.remedies(diagnosis.measurements):
        attempts = (
            attempt(changed, each, lambda: goal) for each in (max(SECOND, whole / 3), whole)
        )
        if not (tried := next(filter(None, attempts), None)):
            continue
        tried = replace(tried, sound=goal if own.sound else None)
        if (share := _steady(tried)) < bar:
            continue
        after = judge(changed.measure(), tried)
        if after.verdict == "healthy" and (learns or share == CLEAR):
            return changed, after
        is_better = best[0] is subject or share > bar
        if not learns and is_better and (after.verdict != "failing" or share < FAILS):
            bar, best = min(share + GAIN / 4, CLEAR), (changed, after)
    return best


def _steady(rehearsal: Rehearsal) -> float:
    """Its share, up to where more is a matter of chance. A run that collapses counts for less."""
    kept, last = rehearsal.skill, min(rehearsal.skill, rehearsal.last)
    return min(CLEAR, (kept + last) / 2 / rehearsal.goal)


def _by_probe(subject: T, diagnosis: Diagnosis) -> tuple[T, Diagnosis]:
    """Where a rehearsal was not run, or told nothing."""
    best = subject, diagnosis
    for _, changed in subject.remedies(diagnosis.measurements):
        tried = judge(changed.measure())
        gain = VERDICTS.index(best[1].verdict) - VERDICTS.index(tried.verdict)
        is_safer = best[0] is not subject and tried.risk < best[1].risk / 2
        if gain > 0 or (gain == 0 and is_safer):
            best = changed, tried
        if tried.verdict == "healthy" and tried.risk < LOW_RISK:
            break
    return best
