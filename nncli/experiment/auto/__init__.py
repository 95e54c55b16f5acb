"""What `auto` means for weights, biases and the learning rate."""

from nncli.experiment.auto.resolving import describe_choices, resolve_auto

__all__ = ["describe_choices", "resolve_auto"]
