"""The output and the loss of the default model for a regression."""

from typing import Any

from nncli.data.encoding.schema import Encoding
from nncli.nn.architecture import Architecture


def default_output(encoding: Encoding, written: Architecture) -> dict[str, Any]:
    if not any(encoding.never_negative):
        return {}
    model: dict[str, Any] = {"output": {"bounded": True}}
    if encoding.is_skewed and not (written.loss or written.output.activation):
        model["loss"] = "poisson"
    return {"model": model}
