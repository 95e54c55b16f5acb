"""A traced layer's weights and values as the arrays that the shared statistics read."""

from math import sqrt

import numpy as np
import torch
from torch import Tensor

from nncli.base.arrays import Array
from nncli.diagnosis.signal_stats import some_units
from nncli.diagnosis.torch.objective import as_array
from nncli.diagnosis.torch.tracing import CONVOLUTIONS, RECURRENT, TracedLayer
from nncli.model.statistics import Report, summarize
from nncli.nn.activations import SCRATCH_ARRAYS, Activation

MOST_COLUMNS = 2048


def as_matrix(layer: TracedLayer, tensor: Tensor | None) -> Array:
    """(units, inputs), of the weights or their gradient."""
    tensor = torch.zeros_like(layer.weights) if tensor is None else tensor.to_dense()
    return as_array((tensor.transpose(0, 1) if layer.is_transposed else tensor).flatten(1))


def by_unit(values: Tensor) -> Array:
    """(units, rows), where each position of an image or a sequence counts as a row."""
    rows = values.detach().reshape(-1, values.shape[-1] if values.ndim > 1 else 1)
    if len(rows) > MOST_COLUMNS:
        rows = rows[
            torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))[:MOST_COLUMNS]
        ]
    return np.ascontiguousarray(as_array(rows).T)


def features_of(last: TracedLayer) -> Array:
    x = last.values if last.inputs is None else last.inputs
    is_image = last.inputs is not None and last.kind in CONVOLUTIONS
    return some_units(by_unit(x.movedim(1, -1) if is_image else x))


def slope_of(activation: Activation, layer: TracedLayer) -> Array | None:
    if activation.type in ("none", "softmax"):
        return None
    z = by_unit(layer.values).copy()
    slope, *scratch = np.empty((1 + SCRATCH_ARRAYS, *z.shape), z.dtype)
    activation.apply(z, slope, scratch)
    result: Array = slope
    return result


def shown_activation(layer: TracedLayer) -> str:
    return layer.kind.split("_")[0] if layer.kind in RECURRENT else layer.activation


def described(tensor: Tensor | None, layer: TracedLayer) -> Report:
    """How they were drawn is not on record, so only the plainest cases get a name."""
    summary = summarize(np.zeros(1) if tensor is None else as_array(tensor))
    name, formula = "own", "as the model has them"
    std: float | None = None
    fan = layer.values.shape[-1] if layer.kind in RECURRENT else layer.weights[0].numel()
    bound, largest = 1 / sqrt(fan), max(-summary["min"], summary["max"])
    if tensor is None or not largest:
        name, formula, std = ("none", "left out", 0) if tensor is None else ("zeros", "0", 0)
    elif summary["min"] == summary["max"] and tensor.numel() > 1:
        name, formula, std = "constant", f"{summary['min']:.3g}", 0
    elif 1 - 8 / tensor.numel() < largest / bound < 1.001:
        name, formula, std = "pytorch", "U(±1/√n_in)", bound / sqrt(3)
    mean = None if std is None else summary["mean"] * (name == "constant")
    return {"init": name, "formula": formula, "expected_mean": mean, "expected_std": std} | summary
