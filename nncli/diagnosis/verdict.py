"""From measurements to a verdict: the limits decide it, and the causes explain it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nncli.diagnosis import causes
from nncli.diagnosis.findings import Finding, finding
from nncli.diagnosis.limits import worst_strain
from nncli.diagnosis.mismatch import mismatch
from nncli.diagnosis.probe import Probe
from nncli.planning import Plan

VERDICTS = ("healthy", "warning", "failing")
CLOSE = 0.5
"""The strain on a limit from which it gets a warning."""
REACH = 20
"""The factor by which the rate or the number of steps might reasonably change."""


@dataclass
class Diagnosis:
    probe: Probe
    verdict: str
    findings: list[Finding]
    """Causes come before their effects."""
    strain: float
    """How close the network is to the nearest limit, which is at 1."""

    def summary(self) -> str | None:
        """The main finding, for a command that has other things to say."""
        if not self.findings:
            return None
        outlook = "will probably not learn" if self.verdict == "failing" else "may learn badly"
        return (
            f"This network {outlook}. {self.findings[0].message} "
            "`nncli inspect-init` says more, and its --fix suggests a cure."
        )


def diagnose(plan: Plan) -> Diagnosis:
    with plan.threads(), np.errstate(all="ignore"):
        probe = Probe(plan)
        found = [each for check in causes.CHECKS if (each := check(probe))]
        found += filter(None, [mismatch(probe, found)])
        strain, kind = (np.inf, "") if causes.overflows(probe) else worst_strain(probe)
    is_stuck = causes.is_stuck(probe)
    if kind == "rate_too_low" and strain > CLOSE and (narrow := causes.bottleneck(probe)):
        found.insert(0, narrow)
    # Beside a poor start, the rate is worth a finding if it is unusual, or if another would do.
    unusual = (plan.lr / probe.stepper.optimizer.usual_lr) ** (-1 if kind == "rate_too_low" else 1)
    decides = 1 <= strain < REACH and not is_stuck
    if kind and strain > CLOSE and (not found or unusual > REACH or decides):
        found.append(_rate_finding(probe, kind))
    verdict = "failing" if strain >= 1 or is_stuck else "warning" if found else "healthy"
    return Diagnosis(probe, verdict, found, strain)


def _rate_finding(probe: Probe, kind: str) -> Finding:
    rate, steps = probe.plan.lr, probe.stepper.steps
    layers = [each for each in probe.layers if each.layer.lr_scale] or probe.layers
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
    is_auto = probe.plan.written.training.optimizer.lr == "auto"
    return finding(kind, layers, text, f"{more}." if is_auto else f"{more}, or set `lr: auto`.")
