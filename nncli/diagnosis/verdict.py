"""From measurements to a verdict: a rehearsal decides it, or else the limits. Causes explain it."""

from dataclasses import dataclass, replace
from math import inf

from nncli.diagnosis import causes, design, settings
from nncli.diagnosis.findings import Finding, finding, use_auto
from nncli.diagnosis.limits import risks
from nncli.diagnosis.measurements import Measurements, Rehearsal
from nncli.diagnosis.mismatch import mismatch

VERDICTS = ("healthy", "warning", "failing")
FAILS, SLOW, HELD_BACK, NEARLY_SOUND = 0.48, 0.7, 0.8, 0.89
"""Shares of a sound twin's skill. Below them a network fails, gets a warning, gets one if the probe
has found a cause, and gets one if that cause is lasting."""
CLOSE = 0.5
"""The risk from which the probe gives a warning."""
REACH = 20
"""The factor by which the rate or the number of steps might reasonably change."""
BOLD = 50
"""At this many times the usual rate, a smaller risk is worth a warning."""
LASTING = {"symmetry", "hidden_softmax"}
"""The faults that no training outgrows."""
INSTEAD_OF_THE_RATE = {
    "rate_too_low": ("frozen", "eps", "clipping", "schedule", "dropout_noise"),
    "rate_too_high": ("momentum",),
}


@dataclass(frozen=True)
class Diagnosis:
    measurements: Measurements
    verdict: str
    findings: list[Finding]
    """Causes come before their effects."""
    risk: float
    """How close the probe puts the network to the nearest limit, which is at 1."""
    rehearsal: Rehearsal | None = None
    overcome: tuple[str, ...] = ()
    """The kinds of finding that the probe had, and that did the rehearsal no harm."""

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
    probed = replace(_by_probe(measured), rehearsal=rehearsal)
    if rehearsal is None:
        return probed
    if not (rehearsal.diverged or rehearsal.is_telling):
        return _unlearnable(probed, rehearsal)
    if _is_too_short(probed, rehearsal):
        return probed
    if rehearsal.share < SLOW:
        verdict = "failing" if rehearsal.share < FAILS else "warning"
        return replace(probed, verdict=verdict, findings=_explained(probed, rehearsal))
    # Made-up rows are easy, so a fault that they forgive may still count on real ones.
    share, seen = rehearsal.share if measured.setup.has_data else 0, _seen(measured)
    found = [each for each in seen if share < (NEARLY_SOUND if each.kind in LASTING else HELD_BACK)]
    if rehearsal.last < FAILS * rehearsal.skill:
        found.insert(0, _collapse(measured, rehearsal))
    overcome = tuple(each.kind for each in seen if each not in found)
    verdict = "warning" if found else "healthy"
    return replace(probed, verdict=verdict, findings=found, overcome=overcome)


def _is_too_short(probed: Diagnosis, rehearsal: Rehearsal) -> bool:
    """Whether the probe has seen something whose outcome a part of the run cannot show."""
    setup, is_part = probed.measurements.setup, rehearsal.steps < rehearsal.of
    if rehearsal.diverged or not is_part:
        return False
    if rehearsal.share < FAILS:  # a poor start can take long to overcome
        is_glimpse = 5 * rehearsal.steps < rehearsal.of and set(rehearsal.cured_by) <= {"start"}
        is_poor = bool(causes.of_the_start(probed.measurements))
        return is_glimpse and is_poor and probed.verdict == "warning"
    is_building = (
        setup.momentum > settings.HIGH_MOMENTUM and rehearsal.steps * (1 - setup.momentum) < 5
    )
    return probed.verdict == "failing" and (
        is_building or (setup.norm_batch == 2 and rehearsal.share < SLOW)
    )


def _seen(measured: Measurements) -> list[Finding]:
    """What one batch shows directly."""
    found = [causes.unscaled_inputs(measured), design.hidden_softmax(measured)]
    start = causes.of_the_start(measured)
    found += [*start, mismatch(measured, start)]
    found += [settings.explain(kind, measured) for kind in settings.harmful(measured)]
    return [*filter(None, found)]


def _by_probe(measured: Measurements) -> Diagnosis:
    found, is_stuck = _seen(measured), causes.is_stuck(measured)
    risk, kind = (inf, "") if causes.overflows(measured) else _worst(risks(measured))
    is_bold = measured.setup.lr > BOLD * measured.setup.usual_lr and kind == "rate_too_high"
    if kind and risk > CLOSE / (5 if is_bold else 1):
        narrow = kind == "rate_too_low" and design.bottleneck(measured)
        suspects = [*settings.suspects(measured)]
        blamed = [
            each for each in INSTEAD_OF_THE_RATE.get(kind, [kind]) if each in (kind, *suspects)
        ]
        named = [narrow, *(settings.explain(each, measured) for each in blamed)]
        found = [*(each for each in named if each and each not in found), *found]
        # Beside another cause, the rate is named if it is unusual, or if another would do.
        unusual = measured.setup.lr / measured.setup.usual_lr
        unusual **= -1 if kind == "rate_too_low" else 1
        decides = 1 <= risk < REACH and not (is_stuck or blamed)
        if kind in INSTEAD_OF_THE_RATE and (not found or unusual > REACH or decides):
            found.append(settings.rate_finding(kind, measured))
    verdict = "failing" if risk >= 1 or is_stuck else "warning" if found else "healthy"
    return Diagnosis(measured, verdict, found, risk)


def _worst(by_kind: dict[str, float]) -> tuple[float, str]:
    return max((risk, kind) for kind, risk in by_kind.items())


def _explained(probed: Diagnosis, rehearsal: Rehearsal) -> list[Finding]:
    """Why it learnt badly: by what cured it if anything did, or else by what the probe saw."""
    measured, cured_by = probed.measurements, rehearsal.cured_by
    found = [design.hidden_softmax(measured)]
    for cause in cured_by:
        if cause == "start":
            start = causes.of_the_start(measured)
            found += [*start, mismatch(measured, start)]
        elif cause == "unscaled_inputs":
            found.append(causes.unscaled_inputs(measured))
        elif cause.startswith("rate"):
            kind = "rate_too_high" if rehearsal.diverged else cause
            found.append(settings.rate_finding(kind, measured))
        else:
            found.append(settings.explain(cause, measured))
    if not cured_by:
        if rehearsal.is_sound_plain:
            found += [design.bottleneck(measured) or design.too_little(measured)]
            found += _seen(measured)
        else:
            found += [design.output(measured), *probed.findings]
        if not any(found):
            found += [settings.explain(kind, measured) for kind in settings.suspects(measured)]
    unusual = measured.setup.lr / measured.setup.usual_lr
    if not any(found) and (rehearsal.diverged or not 1 / REACH < unusual < REACH):
        kind = "rate_too_high" if rehearsal.diverged or unusual > 1 else "rate_too_low"
        found.append(settings.rate_finding(kind, measured))
    distinct = {each.kind: each for each in found if each}
    return [*distinct.values()] or [_unexplained(measured, cured_by)]


def _unexplained(measured: Measurements, cured_by: tuple[str, ...]) -> Finding:
    if cured_by:
        text = "The initial weights of {where} hold it back: from others, it learns."
        fix = use_auto(measured, "weights", "biases")
        return finding("poor_start", measured.layers, text, fix)
    text = "These layers learn much better from `auto` weights, under Adam and without dropout."
    fix = "Set `optimizer: adam` with `lr: auto`, or train for more epochs."
    return finding("slow_training", measured.layers, text, fix)


def _collapse(measured: Measurements, rehearsal: Rehearsal) -> Finding:
    suspects = (settings.explain(kind, measured) for kind in settings.suspects(measured))
    fix = next((each.fix for each in suspects if each), "Set a lower `lr`, or `schedule: auto`.")
    text = (
        f"It learns and then collapses: its skill falls from {rehearsal.skill:.2f} to "
        f"{rehearsal.last:.2f}, so the run would keep an early epoch."
    )
    return finding("collapse", measured.layers, text, fix)


def _unlearnable(probed: Diagnosis, rehearsal: Rehearsal) -> Diagnosis:
    """Where nothing learns, the rehearsal says nothing of the network. The probe's word stands."""
    if (rehearsal.sound or 0) > 0.2 or not probed.measurements.setup.has_data:
        return probed
    rows = "validation" if rehearsal.is_held_out else "training"
    text = (
        f"The data may be at fault: a sound network hardly beats a constant guess on the {rows} "
        "rows."
    )
    fix = "Check the target, and that the features say something about it. More rows may help."
    found = [*probed.findings, finding("no_signal", probed.measurements.layers, text, fix)]
    return replace(
        probed, verdict=max(probed.verdict, "warning", key=VERDICTS.index), findings=found
    )
