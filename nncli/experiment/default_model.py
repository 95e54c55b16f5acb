"""The default model, for a config without `model.layers`.

It depends only on the task, the number and shape of the rows, and the rarest class's frequency.
docs/default-model.md gives the reasons for its parts, and benchmarks/tables.py measures it.
"""

import math
from typing import Any

from nncli.config.sections import Config, Training
from nncli.data.dataset import Dataset
from nncli.data.grid import Grid
from nncli.experiment.default_image_model import convolutions
from nncli.model.output_layer import with_output
from nncli.nn.architecture import Architecture
from nncli.nn.layers.base import place_all
from nncli.nn.layers.entry import InputStage

Section = dict[str, Any]

PREPROCESS = "robust"
MEMBERS = 5
"""With a fifth of the rows for validation, each row is then held out by exactly one member."""
SHAPES = {2000: (96, 2), 30_000: (128, 3), 100_000: (192, 3), math.inf: (256, 3)}
"""The width and number of hidden layers, up to each number of training rows."""
MOST_BINS = 1200
"""Over all the numbers."""
EPOCHS = 30
TEXT_EPOCHS = 10
FEWEST_STEPS = 400
MOST_WORK = 1.3e12
"""Weights times rows visited, over all members: a few minutes on one core."""
MOST_IMAGE_WORK = 7e11
"""Multiply-adds of a forward pass times images visited: about a minute and a half on one core."""
FEWEST_IMAGE_STEPS = 200


def default_model(dataset: Dataset, written: Config) -> Section:
    """Defaults for the `model` and `training` sections; a key in `written` wins over them."""
    rows, grid = len(dataset.train), dataset.encoding.grid
    is_dense = _reconstructs(dataset) or dataset.config.preprocess == "pixels"
    if grid and grid.suits_convolutions and not is_dense:
        return _image_model(dataset, grid, written)
    model, weights = (_autoencoder if _reconstructs(dataset) else _predictor)(dataset)
    # A large data set loses members first, and then epochs.
    passes = int(MOST_WORK / (weights * rows))
    members = 1 if _reconstructs(dataset) else min(MEMBERS, max(1, passes // (EPOCHS * 2 // 3)))
    asked, usual = written.training, max(32, min(rows // 16, 512), min(rows // 256, 2048))
    batch_size, steps_per_epoch = _batches(rows, usual, asked)
    most = TEXT_EPOCHS if _is_all_text(dataset) else EPOCHS
    epochs = max(min(most, passes // members), 2, math.ceil(FEWEST_STEPS / steps_per_epoch))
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


def _image_model(dataset: Dataset, grid: Grid, written: Config) -> Section:
    rows, encoding = len(dataset.train), dataset.encoding
    layers = convolutions(grid, len(encoding.classes or encoding.targets))
    nodes = place_all(
        Architecture.model_validate({"layers": layers}).layers or [], "layers", grid.shape
    )
    passes = round(MOST_IMAGE_WORK / (rows * sum(n.spec.multiply_adds(n) for n in nodes)))
    batch_size, steps_per_epoch = _batches(rows, max(32, min(rows // 32, 128)), written.training)
    calibrates = dataset.validation is not None and _has_logits(dataset, written)
    # No flips, which would turn a b into a d. A shift would change a target that is a position.
    shift = min(grid.shape[1:]) // 16 * (encoding.task != "regression")
    return {
        "model": {"layers": layers, "init": {"weights": "lecun_normal"}, "calibrate": calibrates},
        "training": {
            "optimizer": {"type": "muon", "lr": 0.015, "weight_decay": 0.25},
            "epochs": max(min(EPOCHS, passes), 3, math.ceil(FEWEST_IMAGE_STEPS / steps_per_epoch)),
            "batch_size": batch_size,
            "schedule": {"type": "linear", "warmup": 0.05},
            "label_smoothing": _smoothing(dataset) if calibrates else 0,
            "augment": {"shift": shift} if shift else None,
        },
    }


def _predictor(dataset: Dataset) -> tuple[Section, int]:
    """The network's shape, and about how many weights it has."""
    rows, layout = len(dataset.train), dataset.encoding.layout
    is_image = dataset.config.preprocess in ("pixels", "channels")
    width, depth = next(
        shape for most, shape in SHAPES.items() if rows <= most or _is_all_text(dataset)
    )
    bins = max(24, min(128, MOST_BINS // max(1, layout.numbers), math.isqrt(rows)))
    functions = {"units": 4, "peaks": 0.25} if layout.numbers <= 100 else {"units": 1}
    numbers = {"bins": bins, "centered": True, **functions}
    embeddings = {
        "numbers": not is_image and layout.numbers <= 400 and numbers,
        "categories": True,
        "lr_scale": 2,
    }
    dense = {"units": width, "activation": "silu"}
    hidden = [dense, {"type": "dropout", "rate": 0.1}, *[dense] * (depth - 1)]
    layers = hidden if is_image else [{"type": "scale", "screen": True}, *hidden]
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


def _is_all_text(dataset: Dataset) -> bool:
    """Then the text's own scores have done most of the work, and the smallest network suffices."""
    return {column.type for column in dataset.encoding.columns} == {"text"}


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


def _batches(rows: int, usual: int, asked: Training) -> tuple[int | str, int]:
    """The batch size, and the steps of an epoch.

    Unless it is written, it leaves the last batch nearly full, as a few rows make a wild step.
    """
    sizes = range(usual - usual // 8, usual + usual // 8 + 1, max(1, usual // 64))
    if asked.batch_size == "auto":
        asked = asked.replace(batch_size=min(sizes, key=lambda n: abs(rows % n / n - 0.8)))
    return asked.batch_size, asked.steps_per_epoch(rows)
