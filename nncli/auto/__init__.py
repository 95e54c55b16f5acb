"""What `auto` means for weights, biases and the learning rate."""

from nncli.auto.resolving import auto_parts, describe_choices, left_to_auto, resolve_auto

__all__ = ["auto_parts", "describe_choices", "left_to_auto", "resolve_auto"]
