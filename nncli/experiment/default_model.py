"""The default model, for a config without `model.layers`.

It depends only on the task, the numbers of rows and columns, and the rarest class's frequency.
docs/default-model.md gives the reasons for its parts, and benchmarks/tables.py measures it.
"""

import math
from typing import Any

from nncli.config.sections import Config
from nncli.data.dataset import Dataset
from nncli.model.output_layer import with_output
from nncli.nn.layers.entry import InputStage

Section = dict[str, Any]

PREPROCESS = "robust"
MEMBERS = 5
"""With a fifth of the rows for validation, each row is then held out by exactly one member."""
SHAPES = {2000: (96, 2), 30_000: (128, 3), 100_000: (192, 3), math.inf: (256, 3)}
"""The width and number of hidden layers, up to each number of training rows."""
EPOCHS = 30
FEWEST_STEPS = 400
MOST_WORK = 1.3e12
"""Weights times rows visited, over all members: a few minutes on one core."""


def default_model(dataset: Dataset, written: Config) -> Section:
    """Defaults for the `model` and `training` sections; a key in `written` wins over them."""
    rows = len(dataset.train)
    model, weights = (_autoencoder if _reconstructs(dataset) else _predictor)(dataset)
    # A large data set loses members first, and then epochs.
    passes = int(MOST_WORK / (weights * rows))
    members = 1 if _reconstructs(dataset) else min(MEMBERS, max(1, passes // (EPOCHS * 2 // 3)))
    asked = written.training
    batch_size = _batch_size(rows) if asked.batch_size == "auto" else asked.batch_size
    steps_per_epoch = asked.replace(batch_size=batch_size).steps_per_epoch(rows)
    epochs = max(min(EPOCHS, passes // members), 2, math.ceil(FEWEST_STEPS / steps_per_epoch))
    if asked.epochs != "auto":
        epochs = asked.epochs
    validated = dataset.validation is not None
    calibrates = validated and _has_logits(dataset, written)
    return {
        "model": {
            **model,
            "init": {"weights": "lecun_normal", "biases": "zeros"},
            "ensemble": members,
            "calibrate": calibrates,
        },
        "training": {
            "optimizer": {"type": "muon", "lr": 0.015, "weight_decay": 0.25},
            "epochs": epochs,
            "batch_size": batch_size,
            "schedule": {"type": "linear", "warmup": 0.05},
            "early_stopping": validated and {"patience": max(10, epochs * 2 // 5)},
            "label_smoothing": _smoothing(dataset) if calibrates else 0,
            # The average spans the last twentieth of the steps.
            "averaging": {"decay": round(1 - 1 / (2 + epochs * steps_per_epoch / 20), 6)},
        },
    }


def _predictor(dataset: Dataset) -> tuple[Section, int]:
    """The network's shape, and about how many weights it has."""
    rows, layout = len(dataset.train), dataset.encoding.layout
    is_image = dataset.config.preprocess in ("pixels", "channels")
    width, depth = next(shape for most, shape in SHAPES.items() if rows <= most)
    numbers: Any = {"bins": 48, "units": 4} if layout.numbers <= 100 else {"bins": 16, "units": 1}
    embeddings = {
        "numbers": not is_image and layout.numbers <= 400 and numbers,
        "categories": True,
        "lr_scale": 2,
    }
    hidden = [{"units": width, "activation": "silu"}, {"type": "dropout", "rate": 0.1}] * depth
    layers = hidden if is_image else [{"type": "scale", "lr_scale": 3}, *hidden]
    inputs = InputStage.model_validate({"layout": layout, "embeddings": embeddings}).place().n_out
    outputs = len(dataset.encoding.classes or dataset.encoding.targets)
    weights = width * (inputs + (depth - 1) * width + outputs)
    return {"embeddings": embeddings, "layers": layers}, weights


def _autoencoder(dataset: Dataset) -> tuple[Section, int]:
    """Without a narrow middle, a network would only learn to copy its input."""
    features = len(dataset.encoding.targets)
    width, middle = 256 if features > 128 else 128, min(32, math.ceil(features / 4))
    outer = {"units": width, "activation": "silu"}
    layers = [outer, {"units": middle, "activation": "none"}, outer]
    return {"layers": layers}, 2 * width * (features + middle)


def _reconstructs(dataset: Dataset) -> bool:
    return dataset.encoding.task == "reconstruction"


def _has_logits(dataset: Dataset, written: Config) -> bool:
    """Whether the outputs are probabilities of labels, trained by a cross-entropy."""
    loss = with_output(written.model, dataset.encoding, dataset.target_range).loss
    has_labels = dataset.encoding.task in ("classification", "multilabel")
    return has_labels and bool(loss and loss.fused_with)


def _smoothing(dataset: Dataset) -> float:
    """Calibration undoes it only roughly, so it fades with a rare class and with many rows."""
    choices = len(dataset.encoding.classes) or 2
    rarest = float(min(dataset.target_mean.min(), 1 - dataset.target_mean.max()))
    return round(min(0.05, choices * rarest / 10, 1000 / len(dataset.train)), 4)


def _batch_size(rows: int) -> int:
    """A size that leaves the last batch nearly full, since a few rows would make a wild step."""
    usual = max(32, min(rows // 16, 512), min(rows // 256, 2048))
    sizes = range(usual - usual // 8, usual + usual // 8 + 1, max(1, usual // 64))
    return min(sizes, key=lambda size: abs(rows % size / size - 0.8))
