"""A PyTorch module with its data and optimiser, as the subject of a rehearsal."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import torch
from torch import nn

from nncli.diagnosis import causes, settings
from nncli.diagnosis.measurements import Measurements
from nncli.diagnosis.rehearsal import Causes
from nncli.diagnosis.skill import Skill
from nncli.diagnosis.torch import rates
from nncli.diagnosis.torch.batches import Batch, Batches
from nncli.diagnosis.torch.copies import Parts, seed
from nncli.diagnosis.torch.objective import OF_NUMBERS, TorchObjective
from nncli.diagnosis.torch.passes import CostCounter, Stepper
from nncli.diagnosis.torch.probe import TorchProbe
from nncli.diagnosis.torch.starts import redraw
from nncli.diagnosis.torch.wiring import Wiring

OPTIONS = ("weight_decay", "momentum", "eps")
"""The suspects that lie in the optimiser. The others lie in code, out of `fix`'s reach."""
DROPOUTS = nn.Dropout, nn.Dropout1d, nn.Dropout2d, nn.Dropout3d, nn.AlphaDropout
RATE_FACTORS = (3, 10, 1, 0.2, 40)
"""Times the optimiser's usual rate, the likeliest first."""


class TorchLearner:
    def __init__(self, subject: TorchSubject, speed: float) -> None:
        self.subject, self.done = subject, 0
        self.stepper = Stepper(subject.parts.copy(), subject.objective)
        for group in self.stepper.parts.optimizer.param_groups:
            group["lr"] = rates.rate(group) * speed
        self.batches = self._order(subject.batches)

    def _order(self, batches: Batches) -> Iterator[Batch]:
        generator, count = torch.Generator().manual_seed(0), len(batches.training)
        while True:
            order = torch.randperm(count, generator=generator).tolist()
            yield from (
                batches.training[at] for at in (order if batches.is_shuffled else range(count))
            )

    def train(self, steps: int) -> bool:
        seed(self.done, self.subject.batches.sample[0].y.device)
        self.done += steps
        return all(map(self.stepper.step, islice(self.batches, steps)))

    def skill(self) -> Skill:
        own = self.subject
        scored = own.objective.score(self.stepper.parts, self.stepper.answers(own.batches.sample))
        return scored._replace(is_held_out=own.batches.is_held_out)


@dataclass(frozen=True)
class TorchSubject:
    parts: Parts
    objective: TorchObjective
    batches: Batches
    steps: int
    wiring: Wiring
    step_cost: float
    has_own_optimizer: bool
    is_fixing: bool = False
    """Whether remedies keep to what `fix` can change."""
    start_method: str = ""
    """How a remedy drew the weights."""
    saves = 1

    def measure(self, detailed: bool = False) -> Measurements:
        seed(0, self.batches.sample[0].y.device)
        return TorchProbe(self.parts, self.objective, self.batches, self.steps).measure(detailed)

    def start(self, steps: int, speed: float = 1.0) -> TorchLearner:
        return TorchLearner(self, speed)

    def twin(self, measured: Measurements) -> TorchSubject:
        twin = self._without("dropout_noise") if measured.setup.dropout else self._copy()
        for kind in self._suspects(measured) - {"dropout_noise", *OPTIONS}:
            twin = twin._without(kind)
        parameters = [each for each in twin.parts.parameters().values() if each.is_floating_point()]
        for each in parameters:
            each.requires_grad_(True)
        for module in twin.parts.model.modules():
            if isinstance(module, nn.Embedding | nn.EmbeddingBag):
                module.sparse = False
        widest = max(layer.n_in * layer.kernel for layer in measured.layers[1:] or measured.layers)
        optimizer = torch.optim.Adam(parameters, min(max(0.5 / widest, 3e-4), 5e-3))
        is_mistaken = self.objective.name == "nll_loss" and self.wiring.has("unsuited_output")
        parts = Parts(twin.parts.model, optimizer, None if is_mistaken else twin.parts.loss)
        redraw(parts, twin.batches.sample[0], None, is_scaled=True)
        return replace(twin, parts=parts, objective=self.wiring.mended)

    def plain(self, measured: Measurements) -> None:
        """No one small network suits images, sequences and tables."""

    def remedies(self, measured: Measurements) -> Iterator[tuple[Causes, TorchSubject]]:
        """Each suspect alone, and then more and more changes together."""
        suspects, base = tuple(sorted(self._suspects(measured))), self
        for kind in suspects:
            yield (kind,), self._without(kind)
            base = base._without(kind)
        if len(suspects) > 1:
            yield suspects, base
        blamed = {name for each in causes.of_the_start(measured) for name in each.layers}
        is_rate_usual = 0.1 <= measured.setup.lr / measured.setup.usual_lr <= 10
        if not blamed or not is_rate_usual:
            yield from islice(base._other_rates(suspects), 2)
        # A model with trained layers would lose much by a new start for all.
        if 0 < len(blamed) <= 2 < len(measured.layers) and blamed != {measured.layers[-2].name}:
            own = [name for name in self.parts.parameters() if name.rpartition(".")[0] in blamed]
            yield (*suspects, "start"), base._redrawn(own)
        yield (*suspects, "start"), (fresh := base._redrawn(None))
        yield from islice(fresh._other_rates((*suspects, "start")), 2)
        yield (*suspects, "start"), base._redrawn(None, is_scaled=False)
        yield from islice(base._other_rates(suspects), 0 if blamed and is_rate_usual else 2, 4)

    def _suspects(self, measured: Measurements) -> set[str]:
        found = {*settings.suspects(measured)} - {"frozen"}
        found |= {"unscaled_inputs"} if causes.unscaled_inputs(measured) else set()
        return found & {*OPTIONS} if self.is_fixing else found

    def _copy(self) -> TorchSubject:
        return replace(self, parts=self.parts.copy())

    def _without(self, kind: str) -> TorchSubject:
        copy = self._copy()
        if kind in OPTIONS:
            rates.limit(copy.parts.optimizer, kind)
        elif kind == "dropout_noise":
            for module in copy.parts.model.modules():
                if isinstance(module, DROPOUTS):
                    module.p = min(module.p, 0.1)
        elif kind == "small_batch" and len(self.batches.sample) == 1:
            return replace(copy, batches=self.batches.enlarged())
        elif kind == "unscaled_inputs":
            is_free = self.objective.name in OF_NUMBERS and not self.objective.ending
            return replace(copy, batches=self.batches.standardised(with_targets=is_free))
        return copy

    def _redrawn(self, only: Collection[str] | None, is_scaled: bool = True) -> TorchSubject:
        copy = self._copy()
        redraw(copy.parts, self.batches.sample[0], only, is_scaled)
        return replace(copy, start_method="scaled" if is_scaled else "pytorch")

    def _other_rates(self, removed: Causes) -> Iterator[tuple[Causes, TorchSubject]]:
        if self.is_fixing and not self.has_own_optimizer:
            return
        optimizer = self.parts.optimizer
        own = [rate for group in optimizer.param_groups if (rate := rates.rate(group))] or [0]
        usual = rates.usual_rate(optimizer)
        if not rates.is_adaptive(optimizer) and not rates.greatest(optimizer, "momentum"):
            usual *= 5
        for new in (usual * factor for factor in RATE_FACTORS):
            if all(0.6 * rate < new < 1.7 * rate for rate in own):
                continue
            copy = self._copy()
            for group in copy.parts.optimizer.param_groups:
                # Groups keep their proportions, unless those are extreme. One at 0 is frozen.
                share = rates.rate(group) / max(own) if max(own) else 1
                rates.set_rate(group, new * (share if max(own) <= 30 * min(own) else share > 0))
            is_high = max(own) / new > new / (min(own) or 1e-30)
            yield (*removed, "rate_too_high" if is_high else "rate_too_low"), copy


def step_cost(parts: Parts, objective: TorchObjective, batch: Batch) -> float:
    stepper = Stepper(parts.copy(), objective)
    stepper.step(batch)  # the first also makes the optimiser's state
    with CostCounter() as counter:
        stepper.step(batch)
    return float(counter.cost)
