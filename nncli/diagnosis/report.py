"""Everything that the probe saw, as plain values."""

from __future__ import annotations

from dataclasses import asdict

import numpy as np

from nncli.arrays import Array
from nncli.auto import describe_choices
from nncli.diagnosis import measures
from nncli.diagnosis.probe import LayerProbe
from nncli.diagnosis.verdict import Diagnosis
from nncli.statistics import Report, describe, summarize

JACOBIAN_OUTPUTS = 32
JACOBIAN_ROWS = 4


def report(diagnosis: Diagnosis) -> Report:
    """What `inspect-init --json` prints."""
    probe = diagnosis.probe
    plan = probe.plan
    with plan.threads(), np.errstate(all="ignore"):
        pairs = zip(describe(plan.start), probe.layers, strict=True)
        layers = [start | _signals(layer) for start, layer in pairs]
        singular = jacobian_spectrum(diagnosis)
    return {
        "verdict": diagnosis.verdict,
        "findings": [asdict(finding) for finding in diagnosis.findings],
        "layers": layers,
        "network": {
            "loss": probe.loss,
            "chance_loss": probe.chance,
            "jacobian": singular,
            "travel": probe.travel,
            "jolt": probe.jolt,
        },
        "probe": {"rows": len(probe.x), "source": "data" if plan.dataset else "normal"},
        "training": {
            "optimizer": plan.config.training.optimizer.type,
            "lr": plan.lr,
            "steps": probe.stepper.steps,
        },
        "auto": describe_choices(plan.written, plan.config, plan.layout),
    }


def _signals(layer: LayerProbe) -> Report:
    units = len(layer.values)
    return {
        "lr_scale": layer.layer.lr_scale,
        "activations": summarize(layer.values)
        | {
            "signal": layer.signal,
            "dead": layer.dead,
            "saturated": layer.saturated,
            "duplicate": 1 - layer.distinct / units,
            "correlation": measures.correlation(layer.values),
            "effective_rank": measures.effective_rank(layer.values),
        },
        "gradients": {
            "rms": layer.gradient,
            "update_ratio": measures.ratio(layer.update.size, layer.weight, np.nan),
        },
    }


def jacobian_spectrum(diagnosis: Diagnosis) -> Report:
    """The singular values of d(logits)/d(input) at a few rows. It overwrites the probe's values.

    One pass each way gives them all: each row enters once per output, and asks for that output.
    """
    probe = diagnosis.probe
    rows, grad = len(probe.x), probe.run.logits.grad
    outputs = min(len(grad), JACOBIAN_OUTPUTS, max(1, rows // 2))
    points = max(1, min(JACOBIAN_ROWS, rows // (2 * outputs)))
    copies = np.arange(points * outputs)
    x = probe.x.copy()
    x[copies] = probe.x[copies // outputs]
    probe.forward(x)
    grad.fill(0)
    grad[copies % outputs, copies] = 1
    probe.run.backward()
    jacobians: Array = probe.entry.grad.T[copies].reshape(points, outputs, -1).astype(np.float64)
    if not np.isfinite(jacobians).all():
        return dict.fromkeys(("min", "mean", "max"), np.nan)
    singular = np.linalg.svd(jacobians, compute_uv=False)
    ends = {"min": singular[:, -1], "mean": singular, "max": singular[:, 0]}
    return {name: float(values.mean()) for name, values in ends.items()}
