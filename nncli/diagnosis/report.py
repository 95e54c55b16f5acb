"""A detailed diagnosis as the document that `inspect-init --json` prints."""

from dataclasses import asdict
from math import nan

from nncli.diagnosis.measurements import LayerMeasurements
from nncli.diagnosis.signal_stats import ratio
from nncli.diagnosis.verdict import Diagnosis
from nncli.model.statistics import Report


def report(diagnosis: Diagnosis) -> Report:
    measured = diagnosis.measurements
    setup, details, rows = measured.setup, measured.details, measured.inputs.shape[1]
    assert details
    return {
        "verdict": diagnosis.verdict,
        "findings": [asdict(finding) for finding in diagnosis.findings],
        "layers": [*map(_layer, measured.layers, details.parameters, details.activations)],
        "network": {
            "loss": measured.loss,
            "chance_loss": measured.chance_loss,
            "jacobian": details.jacobian,
            "travel": measured.total_update_ratio,
            "jolt": measured.step_update_ratio,
        },
        "probe": {"rows": rows, "source": "data" if setup.has_data else "normal"},
        "rehearsal": rehearsal_report(diagnosis),
        "training": {"optimizer": setup.optimizer, "lr": setup.lr, "steps": setup.steps},
        "auto": details.auto,
    }


def rehearsal_report(diagnosis: Diagnosis) -> Report | None:
    if not (rehearsal := diagnosis.rehearsal):
        return None
    rows = "validation" if rehearsal.is_held_out else "training"
    return {
        "steps": rehearsal.steps,
        "of": rehearsal.of,
        "rows": rows if diagnosis.measurements.setup.has_data else "made-up",
        "diverged": rehearsal.diverged,
        "skill": rehearsal.skill,
        "last_skill": rehearsal.last,
        "sound_skill": rehearsal.sound,
        "overcome": list(diagnosis.overcome),
    }


def _layer(layer: LayerMeasurements, parameters: Report, activations: Report) -> Report:
    units = {
        "signal": layer.signal,
        "dead": layer.dead,
        "saturated": layer.saturated,
        "duplicate": 1 - layer.distinct_units / layer.n_out,
    }
    return parameters | {
        "lr_scale": layer.lr_scale,
        "activations": activations["distribution"] | units | activations["rows"],
        "gradients": {
            **parameters.get("gradients", {}),
            "rms": layer.gradient_rms,
            "update_ratio": ratio(layer.update_rms, layer.weight_rms, nan),
        },
    }
