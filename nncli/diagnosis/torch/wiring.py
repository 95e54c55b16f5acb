"""Mistakes that only code can make: in what the optimiser holds, in `forward`, and in the loss."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass

import torch
from torch import Tensor

from nncli.diagnosis.findings import Finding
from nncli.diagnosis.torch.batches import Batch
from nncli.diagnosis.torch.copies import Parts, seed
from nncli.diagnosis.torch.objective import OF_NUMBERS, TorchObjective, main_output
from nncli.diagnosis.torch.passes import Stepper, TracedPass, trace_loss, trace_model
from nncli.diagnosis.torch.tracing import STEPS, Call

CUTS = {
    "no_grad": "`torch.no_grad()`",
    "data": "`.data`",
    "tensor": "`torch.tensor()`",
    "": "a step outside PyTorch, such as `.numpy()` or `.item()`,",
}
UNDONE = {"detach", "data", "no_grad", "tensor", *STEPS}
"""The cuts that a twin can leave out."""
WANTS = {
    "cross_entropy": "CrossEntropyLoss",
    "binary_cross_entropy_with_logits": "BCEWithLogitsLoss",
}


@dataclass(frozen=True)
class Wiring:
    findings: list[Finding]
    frozen: Finding | None
    """Often meant, so it only explains a model that learns badly."""
    notes: list[str]
    is_fatal: bool
    """Whether it is certain without a rehearsal that the model will not learn."""
    is_mendable: bool
    mended: TorchObjective
    """For a twin without those mistakes."""

    def has(self, kind: str) -> bool:
        return any(each.kind == kind for each in self.findings)


def check_wiring(parts: Parts, objective: TorchObjective, batch: Batch) -> Wiring:
    parts = parts.copy()
    run = trace_model(parts, batch)
    trace_loss(parts, objective, run, batch.y)
    names = {each: name for name, each in parts.parameters().items()}
    flow, optimised = run.trace.flow(run.loss), parts.optimised()
    outside = run.trace.escaped - flow.parameters if _is_detached(run) else set()
    used = flow.parameters | outside
    names |= {each: "(made in forward)" for each in used if each not in names}

    def named(chosen: Set[Tensor]) -> list[str]:
        found = (name for each, name in names.items() if each in chosen)
        return [*dict.fromkeys(name.rpartition(".")[0] or name for name in found)]

    frozen = {each for each in used if not each.requires_grad}
    lacking = used - frozen - optimised.keys()
    cuts = {"": outside} if outside else {}
    calls = set()
    for call, before in sorted(flow.cuts, key=lambda cut: cut[0]):
        if lost := {each for each in before - frozen if _has_no_gradient(each, call)}:
            cuts[call.name] = cuts.get(call.name, set()) | lost
            calls.add(call)
    found = [_lacking(named(lacking), used.isdisjoint(optimised))] if lacking else []
    if cut := set().union(*cuts.values()):
        found.append(_cut(named(cut), max(cuts, key=lambda name: len(cuts[name]))))
    output = named({run.flow.latest.weights} if run.flow.latest else set())
    ending = [*_of_the_ending(run, objective, batch.y, output)]
    found += ending
    if run.broadcast:
        found.append(_broadcast(output, *run.broadcast))
    if is_mixed := _mixes_rows(parts, objective, batch, run):
        found.append(_mixed(named(used)))
    if ending and run.flow.ending:
        calls.add(run.flow.maker)

    notes = [f"Frozen: {_listed(named(frozen))}."] if frozen else []
    if unused := names.keys() - used:
        notes.append(f"The loss does not depend on {_listed(named(unused))}.")
    is_mended = [call.name in UNDONE or (ending and call == run.flow.maker) for call in calls]
    mended = TorchObjective(
        objective.name,
        "" if ending else objective.ending,
        frozenset(call for call, holds in zip(calls, is_mended, strict=True) if holds),
        bool(run.broadcast),
    )
    return Wiring(
        findings=found,
        frozen=_frozen(named(frozen)) if frozen else None,
        notes=notes,
        is_fatal=bool(run.broadcast) or not used - frozen - lacking - cut,
        is_mendable=all(is_mended) and not (is_mixed or outside),
        mended=mended,
    )


def _is_detached(run: TracedPass) -> bool:
    """Whether the loss has lost track of the inputs. Otherwise what left was only looked at."""
    return not run.trace.flow(run.loss).is_data


def _has_no_gradient(parameter: Tensor, call: Call) -> bool:
    return parameter.grad is None or (call.name in STEPS and not parameter.grad.any())


def _listed(names: list[str]) -> str:
    if len(names) > 3:
        return f"{len(names):,} modules from {names[0]} to {names[-1]}"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _lacking(names: list[str], is_foreign: bool) -> Finding:
    text = f"The optimiser lacks the parameters of {_listed(names)}, so they never change."
    if is_foreign:
        text = "The optimiser holds none of this model's parameters, so nothing ever changes."
    fix = (
        "Make the optimiser from `model.parameters()` once the model is complete. Make layers in "
        "`__init__`, and keep lists of them in an `nn.ModuleList`."
    )
    return Finding("missing_from_optimizer", names, text, fix)


def _cut(names: list[str], cause: str) -> Finding:
    text = f"No gradient reaches {_listed(names)}: {CUTS.get(cause, f'`{cause}`')} cuts it off."
    fix = "Take that out of the way to the loss. If it is meant, set `requires_grad = False` there."
    return Finding("gradient_cut", names, text, fix)


def _frozen(names: list[str]) -> Finding:
    text = f"No gradient reaches {_listed(names)}, frozen by `requires_grad = False`."
    return Finding("frozen", names, text, "Call `requires_grad_(True)` on what should learn.")


def _broadcast(names: list[str], outputs: Iterable[int], targets: Iterable[int]) -> Finding:
    text = (
        f"The loss broadcasts outputs of shape {outputs} against targets of {targets}: it compares "
        "every row with every target, so the best answer is their mean."
    )
    return Finding("broadcast_targets", names, text, "Give them one shape: `y.view_as(outputs)`.")


def _mixed(names: list[str]) -> Finding:
    text = "Rows leak into each other: a row's output changes with the other rows of its batch."
    fix = "Check `batch_first=True`, each softmax's `dim`, and any `view` that should be `permute`."
    return Finding("mixed_rows", names, text, fix)


def _of_the_ending(
    run: TracedPass, objective: TorchObjective, y: Tensor, names: list[str]
) -> Iterator[Finding]:
    ending, loss = objective.ending, run.loss_name
    if not run.is_loss_direct:
        return
    lowest = {"relu": 0, "sigmoid": 0, "softmax": 0, "softplus": 0, "tanh": -1}.get(ending)
    if loss in WANTS and ending in ("softmax", "sigmoid", "relu", "tanh"):
        text = (
            f"The model ends in a {ending}, but {WANTS[loss]} takes raw logits. Squeezed twice, "
            "the answers can never be sure, and gradients are faint."
        )
        if ending == "relu":
            text = f"The model ends in a relu, but {WANTS[loss]} takes logits of either sign."
        yield Finding("unsuited_output", names, text, f"Take the last {ending} out of the model.")
    elif loss == "nll_loss" and _is_not_logarithm(run.main):
        text = f"NLLLoss takes log-probabilities, but gets {f'a {ending}' if ending else 'logits'}."
        fix = "End the model in `log_softmax`, or use CrossEntropyLoss on logits."
        yield Finding("unsuited_output", names, text, fix)
    elif loss in OF_NUMBERS and lowest is not None:
        highest = torch.inf if ending in ("relu", "softplus") else 1
        if (share := float(((y < lowest - 0.01) | (y > highest + 0.01)).float().mean())) > 0.05:
            text = f"The model ends in a {ending}, which cannot reach {share:.0%} of the targets."
            yield Finding("unsuited_output", names, text, f"Take the last {ending} out.")


def _is_not_logarithm(outputs: Tensor) -> bool:
    return all(outputs.detach().logsumexp(axis).abs().max() > 0.01 for axis in (1, -1))


def _mixes_rows(parts: Parts, objective: TorchObjective, batch: Batch, run: TracedPass) -> bool:
    """In evaluation mode, where batch norm does not mix them."""
    x, rows = batch.x, len(batch.y)
    keeps_statistics = all(getattr(m, "track_running_stats", True) for m in parts.model.modules())
    if not (isinstance(x, Tensor) and len(x) == len(run.main) == rows > 2 and keeps_statistics):
        return False
    other, outputs = x.clone(), []
    other[: rows // 2] = x[-1]
    for each in (x, other):
        seed(0, x.device)
        stepper = Stepper(parts.copy(), objective)  # a model may keep a state
        outputs.append(main_output(stepper.answers([Batch(each, batch.y)])[0][0]))
    kept, moved = (each[rows // 2 :].double() for each in outputs)
    return bool((kept - moved).abs().max() > 1e-3 * kept.abs().max())
