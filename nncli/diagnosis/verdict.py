"""From measurements to a verdict: the limits decide it, and the causes explain it."""

from dataclasses import dataclass, replace
from math import inf

from nncli.diagnosis import causes
from nncli.diagnosis.findings import Finding, finding
from nncli.diagnosis.limits import worst_risk
from nncli.diagnosis.measurements import Measurements, Rehearsal
from nncli.diagnosis.mismatch import mismatch

VERDICTS = ("healthy", "warning", "failing")
FAILS, SLOW = 0.48, 0.7
"""The shares of a sound twin's skill below which a network fails, and gets a warning."""
CLOSE = 0.5
"""The risk from which a network gets a warning."""
REACH = 20
"""The factor by which the rate or the number of steps might reasonably change."""


@dataclass(frozen=True)
class Diagnosis:
    measurements: Measurements
    verdict: str
    findings: list[Finding]
    """Causes come before their effects."""
    risk: float
    """How close the network is to the nearest limit, which is at 1."""
    rehearsal: Rehearsal | None = None

    def summary(self) -> str | None:
        """The main finding, for a command that has other things to say."""
        if not self.findings:
            return None
        outlook = "will probably not learn" if self.verdict == "failing" else "may learn badly"
        return (
            f"This network {outlook}. {self.findings[0].message} "
            "`nncli inspect-init` says more, and its --fix suggests a change."
        )


def judge(measured: Measurements, rehearsal: Rehearsal | None = None) -> Diagnosis:
    probed = _by_probe(measured)
    if rehearsal is None or not (rehearsal.diverged or rehearsal.is_telling):
        return replace(probed, rehearsal=rehearsal)
    if rehearsal.share >= SLOW:
        return Diagnosis(measured, "healthy", [], probed.risk, rehearsal)
    kind = "rate_too_high" if rehearsal.diverged else worst_risk(measured)[1]
    found = probed.findings or [_rate_finding(measured, kind)]
    verdict = "failing" if rehearsal.share < FAILS else "warning"
    return Diagnosis(measured, verdict, found, probed.risk, rehearsal)


def _by_probe(measured: Measurements) -> Diagnosis:
    found = [each for check in causes.CHECKS if (each := check(measured))]
    found += filter(None, [mismatch(measured, found)])
    risk, kind = (inf, "") if causes.overflows(measured) else worst_risk(measured)
    is_stuck = causes.is_stuck(measured)
    if kind == "rate_too_low" and risk > CLOSE and (narrow := causes.bottleneck(measured)):
        found.insert(0, narrow)
    # Beside poor weights, the rate is worth a finding if it is unusual, or if another would do.
    unusual = (measured.setup.lr / measured.setup.usual_lr) ** (-1 if kind == "rate_too_low" else 1)
    decides = 1 <= risk < REACH and not is_stuck
    if kind and risk > CLOSE and (not found or unusual > REACH or decides):
        found.append(_rate_finding(measured, kind))
    verdict = "failing" if risk >= 1 or is_stuck else "warning" if found else "healthy"
    return Diagnosis(measured, verdict, found, risk)


def _rate_finding(measured: Measurements, kind: str) -> Finding:
    rate, steps = measured.setup.lr, measured.setup.steps
    layers = [each for each in measured.layers if each.lr_scale] or measured.layers
    if kind == "rate_too_low":
        text = (
            f"The learning rate {rate:g} is too low for this start: {steps:,} steps hardly move "
            "the weights of {where}."
        )
        more = "Train for more epochs"
    else:
        text = (
            f"The learning rate {rate:g} is too high for this start: the steps of {{where}} add up "
            "to more than the signal survives."
        )
        more = "Set a lower `lr`"
    is_auto = measured.setup.is_lr_auto
    return finding(kind, layers, text, f"{more}." if is_auto else f"{more}, or set `lr: auto`.")
