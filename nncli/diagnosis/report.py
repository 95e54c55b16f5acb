"""Everything that the probe saw, as plain values."""

from __future__ import annotations

from dataclasses import asdict

import numpy as np

from nncli.arrays import Array
from nncli.auto import describe_choices
from nncli.diagnosis import measures
from nncli.diagnosis.probe import LayerProbe, Probe
from nncli.diagnosis.verdict import Diagnosis
from nncli.statistics import Report, describe, summarize

JACOBIAN_OUTPUTS = 32
JACOBIAN_ROWS = 4
TRAINED = {
    "init": "trained",
    "formula": "taken from model.weights_from",
    "expected_mean": None,
    "expected_std": None,
}


def report(diagnosis: Diagnosis) -> Report:
    """What `inspect-init --json` prints."""
    probe = diagnosis.probe
    plan = probe.plan
    with plan.threads(), np.errstate(all="ignore"):
        parts = zip(describe(plan.start), probe.layers, probe.activations(), strict=True)
        layers = [_layer(*each) for each in parts]
        singular = jacobian_spectrum(probe)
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


def _layer(start: Report, layer: LayerProbe, values: Array) -> Report:
    if layer.is_trained:
        start = start | {part: start[part] | TRAINED for part in ("weights", "biases")}
    return start | {
        "lr_scale": layer.layer.lr_scale,
        "activations": summarize(values)
        | {
            "signal": layer.signal,
            "dead": layer.dead,
            "saturated": layer.saturated,
            "duplicate": 1 - layer.distinct / len(values),
            "correlation": measures.correlation(values),
            "effective_rank": measures.effective_rank(values),
        },
        "gradients": {
            "rms": layer.gradient,
            "update_ratio": measures.ratio(layer.update.size, layer.weight, np.nan),
        },
    }


def jacobian_spectrum(probe: Probe) -> Report:
    """The singular values of d(logits)/d(input) at a few rows.

    One pass each way gives them all: each row enters once per output, and asks for that output.
    """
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
