"""The default model, for a config without `model.layers`."""

from __future__ import annotations

from typing import Any

from nncli.data.dataset import Dataset

PREPROCESS = "robust"


def recipe(dataset: Dataset) -> dict[str, Any]:
    """Defaults for the `model` and `training` sections; a key that the user wrote wins."""
    return {"model": {"layers": [{"units": 256, "activation": "relu", "repeat": 2}]}}
