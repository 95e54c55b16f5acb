"""Faults in the choice of layers, which no start or training setting cures."""

from nncli.diagnosis.findings import Finding, finding
from nncli.diagnosis.measurements import Measurements

SHORT_RUN = 1000


def hidden_softmax(measured: Measurements) -> Finding | None:
    if not (layers := [layer for layer in measured.trunk if layer.activation == "softmax"]):
        return None
    text = (
        "A softmax in {where} squeezes the signal: its values must sum to 1, and little gradient "
        "passes back through it."
    )
    fix = "Use `activation: relu` there. The output layer has the softmax that classes need."
    return finding("hidden_softmax", layers, text, fix)


def bottleneck(measured: Measurements) -> Finding | None:
    """A narrow layer may be meant, so this only explains why a network is slow."""
    if not (layers := [each for each in measured.trunk if each.n_out <= measured.target_rank / 2]):
        return None
    units = min(layer.n_out for layer in layers)
    text = (
        f"The network is too narrow in {{where}}: all it knows of a row passes through {units} "
        f"unit{'s' * (units > 1)}, where the answers differ in {measured.target_rank} directions."
    )
    return finding("bottleneck", layers, text, f"Raise `units` to {measured.target_rank} or more.")


def output(measured: Measurements) -> Finding | None:
    """For a network that learns badly, where its twin with the usual output does well."""
    if not (name := measured.setup.unusual_output):
        return None
    text = f"The {name} output does not suit this task: where it is flat, no gradient passes."
    fix = "Leave out `model.output.activation` and `model.loss`."
    return finding("unsuited_output", measured.layers[-1:], text, fix)


def too_little(measured: Measurements) -> Finding:
    """For layers that learn badly however they are trained, where a plain network does well."""
    is_linear = all(layer.activation == "none" for layer in measured.layers[:-1])
    if (steps := measured.setup.steps) < SHORT_RUN and not is_linear:
        text = f"The run is too short for this task: {steps:,} steps are too few, even on `auto`."
        return finding("too_few_steps", measured.layers, text, "Train for more epochs.")
    why = "without activations they are linear" if is_linear else "even on `auto` they learn little"
    text = f"These layers do not suit the task: {why}, where two plain ones of 64 units do well."
    return finding("unsuited_layers", measured.layers, text, "Try `layers: [64, 64]`.")
