"""The output and the loss of the default model for a regression."""

from typing import Any

from nncli.data.dataset import Dataset
from nncli.nn.architecture import Architecture


def default_output(dataset: Dataset, written: Architecture) -> dict[str, Any]:
    if not any(dataset.encoding.never_negative):
        return {}
    model: dict[str, Any] = {"output": {"bounded": True}}
    if not written.output.activation:
        if "loss" not in written.model_fields_set and _is_skewed(dataset):
            model["loss"] = "poisson"
        model["calibrate"] = "loss" in model or bool(written.loss and written.loss.is_for_amounts)
    return {"model": model}


def _is_skewed(dataset: Dataset) -> bool:
    """The scaling has decided that: it leaves skewed amounts uncentred, to keep them positive."""
    encoding = dataset.encoding
    is_uncentred = dataset.config.preprocess != "none" and not any(encoding.target_center)
    return is_uncentred and all(encoding.never_negative) and min(encoding.target_max) > 0
