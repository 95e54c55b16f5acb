"""From what a user passes to a subject, or to a short error."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import torch
from torch import nn

from nncli.diagnosis.torch.batches import Batches, read_batches
from nncli.diagnosis.torch.copies import Parts, first_line
from nncli.diagnosis.torch.objective import TorchObjective
from nncli.diagnosis.torch.passes import trace_loss, trace_model
from nncli.diagnosis.torch.subject import TorchSubject, step_cost
from nncli.diagnosis.torch.wiring import check_wiring
from nncli.errors import InputError

STEPS, RATE = 2000, 1e-3


def checked_model(model: Any) -> nn.Module:
    """Without the wrappers that compile it or spread it over devices."""
    if not isinstance(model, nn.Module):
        raise InputError(f"model should be a torch.nn.Module, not {_kind(model)}.")
    model = getattr(model, "_orig_mod", model)
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        model = model.module
    if isinstance(model, torch.jit.ScriptModule):
        raise InputError("TorchScript hides the layers. Pass the model from before torch.jit.")
    if not (parameters := list(model.parameters())):
        raise InputError(
            "The model has no parameters. Keep any list of layers in an nn.ModuleList."
        )
    if any(nn.parameter.is_lazy(each) or each.is_meta for each in parameters):
        raise InputError("The model has no weights yet. Run one batch through it first.")
    return model


def as_subject(
    model: nn.Module,
    data: Any,
    loss: Any = None,
    optimizer: Any = None,
    steps: Any = None,
    batch_size: Any = None,
) -> TorchSubject:
    for name, count in ("steps", steps), ("batch_size", batch_size):
        if not (count is None or (isinstance(count, Integral) and int(count) > 0)):
            raise InputError(f"{name} should be a whole number above 0, not {count!r}.")
    if not (loss is None or callable(loss)) or isinstance(loss, type):
        raise InputError(f"loss should be like nn.CrossEntropyLoss(), not {_kind(loss)}.")
    if not (optimizer is None or isinstance(optimizer, torch.optim.Optimizer)):
        raise InputError(
            f"optimizer should be like optim.Adam(model.parameters()), not {_kind(optimizer)}."
        )
    parts = Parts(model, optimizer or torch.optim.Adam(model.parameters(), RATE), loss).copy()
    if not model.training:  # otherwise, any part in evaluation mode is meant to be
        parts.model.train()
    batches = read_batches(data, batch_size and int(batch_size), next(model.parameters()))
    objective, first = _objective(parts.copy(), batches), batches.training[0]
    try:
        cost = step_cost(parts, objective, first)
    except Exception as error:
        raise InputError(f"A step of training fails. {first_line(error)}") from error
    batches = _joined(parts.copy(), objective, batches)
    wiring = check_wiring(parts, objective, batches.sample[0])
    has_optimizer = optimizer is not None
    return TorchSubject(parts, objective, batches, int(steps or STEPS), wiring, cost, has_optimizer)


def _kind(value: Any) -> str:
    return f"the class {value.__name__}" if isinstance(value, type) else f"a {type(value).__name__}"


def _objective(parts: Parts, batches: Batches) -> TorchObjective:
    run = trace_model(parts, batch := batches.training[0])
    if not run.trace.layers:
        raise InputError("The model's forward uses no linear, convolution or embedding weights.")
    objective = TorchObjective(ending=run.flow.ending)
    if parts.loss is None and not objective.class_axis(run.main, batch.y):
        targets = torch.cat([each.y.flatten() for each in batches.sample])
        objective = replace(objective, name=objective.default_name(targets))
    trace_loss(parts, objective, run, batch.y)
    return replace(objective, name=run.loss_name)


def _joined(parts: Parts, objective: TorchObjective, batches: Batches) -> Batches:
    """One large batch is faster to score and tells more, but not every model takes one."""
    try:
        batch = (joined := batches.joined()).sample[0]
        objective.loss(parts, objective.outputs(parts, batch.x), batch.y)
    except Exception:
        return batches
    return joined
