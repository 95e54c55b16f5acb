"""Sound initial weights for a copy of any module."""

from collections.abc import Collection
from math import sqrt

import torch
from torch import Tensor, nn

from nncli.diagnosis.torch.batches import Batch
from nncli.diagnosis.torch.copies import Parts, seed, unregistered
from nncli.diagnosis.torch.passes import trace_model
from nncli.diagnosis.torch.tracing import CONVOLUTIONS, PRODUCTS, Trace, TracedLayer


def redraw(parts: Parts, batch: Batch, only: Collection[str] | None, is_scaled: bool) -> None:
    """As PyTorch draws them, for the parameters that the optimiser trains, or `only` those.

    PyTorch's weights shrink the signal in each layer. If `is_scaled`, each hidden layer that no
    skip connection bypasses is then scaled to give values of size 1 on `batch`.
    """
    named, optimised = parts.parameters(), parts.optimised()
    before = {each: each.detach().clone() for each in named.values()}
    chosen = {
        each
        for name, each in named.items()
        if each.requires_grad and each in optimised and (only is None or name in only)
    }
    seed(1, batch.y.device)
    roots = [parts.model, *(module for _, module in unregistered(parts.model))]
    with torch.no_grad():
        # Children first, as when they were made. Only a module's own method: a container's
        # is the user's, and may be the cause.
        for module in reversed([each for root in roots for each in root.modules()]):
            if not chosen.isdisjoint(module.parameters(recurse=False)):
                _reset(module)
        for each in before.keys() - chosen:
            each.copy_(before[each])
    for each in chosen:
        parts.optimizer.state.pop(each, None)
    if is_scaled:
        _scale(parts, batch, chosen)


def _reset(module: nn.Module) -> None:
    known = next(kind for kind in type(module).__mro__ if kind.__module__.startswith("torch.nn"))
    if reset := getattr(known, "reset_parameters", getattr(known, "_reset_parameters", None)):
        reset(module)
        return
    for name, each in module.named_parameters(recurse=False):
        if sum(size > 1 for size in each.shape) > 1:
            each.normal_(0, 1 / sqrt(3 * max(each.shape)))
        elif name.startswith("b"):
            each.zero_()
        elif name in ("weight", "gamma", "scale", "g"):
            each.fill_(1)


def _scale(parts: Parts, batch: Batch, chosen: set[Tensor]) -> None:
    """Layer by layer in one pass, after Mishkin and Matas's LSUV."""
    buffers = {each: each.clone() for each in parts.model.buffers()}
    flow = trace_model(parts, batch).flow
    hidden = {layer.weights for layer in flow.trunk} & chosen
    hidden -= {flow.latest.weights} if flow.latest else set()

    @torch.no_grad()
    def adjust(layer: TracedLayer) -> bool:
        if layer.weights not in hidden or layer.kind not in {"linear", *CONVOLUTIONS, *PRODUCTS}:
            return False
        values, biases = layer.values.flatten(0, -2).float(), layer.biases
        mean = torch.zeros_like(values[0])
        # Inputs that are far from 0, as a sigmoid's are, would drown what varies.
        if biases in chosen and values.mean(0).square().mean() > 4 * values.var(0).mean():
            mean = values.mean(0)
        if not 0 < (size := float((values - mean).square().mean().sqrt())) < torch.inf:
            return False
        layer.weights /= size
        if biases is not None and biases in chosen:
            biases.sub_(mean).div_(size)
        return True

    trace_model(parts, batch, Trace(adjust))
    with torch.no_grad():
        for each, values in buffers.items():
            each.copy_(values)
