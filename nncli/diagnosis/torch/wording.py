"""The shared findings' fixes, as they read for someone who has no config."""

from dataclasses import replace

from nncli.diagnosis.findings import Finding

REDRAW = "Draw other weights, as `nncli.torch.fix` does."
FIXES = {
    "unscaled_inputs": "Standardise the data: subtract its mean, and divide by its spread.",
    "rate_too_low": "Raise the optimiser's `lr`, as `nncli.torch.fix` does, or train for longer.",
    "rate_too_high": "Lower the optimiser's `lr`, as `nncli.torch.fix` does.",
    "collapse": "Lower the optimiser's `lr`, or let a scheduler decay it.",
    "weight_decay": "Lower `weight_decay`, to 0.01 for AdamW or 1e-4 for others.",
    "momentum": "Lower the momentum to 0.9.",
    "eps": "Set `eps=1e-8`.",
    "dropout_noise": "Lower the dropout's `p`, or use fewer dropout layers.",
    "small_batch": "Use batches of 32 rows, or LayerNorm or GroupNorm.",
    "hidden_softmax": "Use a ReLU there.",
    "bottleneck": "Make it wider.",
    "unsuited_output": "Take the last activation out of the model.",
    "slow_training": "Use Adam, or train for longer.",
}


def reworded(finding: Finding) -> Finding:
    """A fix that names no key of a config stays. Any other is about the initial weights."""
    fix = FIXES.get(finding.kind, REDRAW if "`" in finding.fix else finding.fix)
    message = finding.message.replace("`auto` weights", "new weights")
    return replace(finding, message=message, fix=fix)
