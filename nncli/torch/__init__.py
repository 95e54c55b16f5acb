"""`inspect-init` for any PyTorch module. PyTorch itself is imported by the first call."""

from __future__ import annotations

from typing import Any

__all__ = ["fix", "inspect_init"]


def inspect_init(
    model: Any,
    data: Any,
    loss: Any = None,
    optimizer: Any = None,
    steps: int | None = None,
    batch_size: int | None = None,
    *,
    quick: bool = False,
) -> dict[str, Any]:
    """Whether `model` will learn, and why not: the document of `inspect-init --json`.

    `data` is `(x, y)` or a DataLoader, and `steps` is the length of the planned run. Left out,
    the loss follows the targets, and the run is 2,000 steps of Adam at 0.001 on batches of 32.
    `quick` skips the rehearsal. Neither the model nor the optimiser changes.
    """
    from nncli.workflows.torch_inspection import TorchInspection

    training = {"loss": loss, "optimizer": optimizer, "steps": steps, "batch_size": batch_size}
    return TorchInspection(model, data, quick, **training).report()


def fix(
    model: Any,
    data: Any,
    loss: Any = None,
    optimizer: Any = None,
    steps: int | None = None,
    batch_size: int | None = None,
) -> dict[str, Any]:
    """Change the model's weights and the optimiser's rates in place, if a rehearsal does better.

    It returns the `changes`, and the `verdict` and `findings` that remain.
    """
    from nncli.workflows.torch_inspection import TorchInspection

    training = {"loss": loss, "optimizer": optimizer, "steps": steps, "batch_size": batch_size}
    return TorchInspection(model, data, **training).fix()
