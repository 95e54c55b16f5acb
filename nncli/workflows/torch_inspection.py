"""From a PyTorch module to its diagnosis and its fix."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

from nncli.diagnosis.examination import examine, search
from nncli.diagnosis.rehearsal import FEWEST_STEPS, SECOND
from nncli.diagnosis.report import rehearsal_report, report
from nncli.diagnosis.torch import rates
from nncli.diagnosis.torch.arguments import as_subject, checked_model
from nncli.diagnosis.torch.copies import Parts, isolated
from nncli.diagnosis.torch.subject import OPTIONS, TorchSubject
from nncli.diagnosis.torch.wording import reworded
from nncli.diagnosis.verdict import FAILS, VERDICTS, Diagnosis
from nncli.model.statistics import Report

BY_PRODUCTS = {"frozen", "rate_too_low", "no_signal", "slow_training", "unsuited_output"}
"""What a mistake in the code looks like to findings that cannot see the code."""


class TorchInspection:
    def __init__(self, model: Any, data: Any, quick: bool = False, **training: Any) -> None:
        self.model, self.optimizer = checked_model(model), training.get("optimizer")
        with isolated(self.model):
            self.subject = as_subject(self.model, data, **training)
            self.diagnosis = examine(self.subject, detailed=True, quick=quick)
        self.assumed = {key for key in ("loss", "optimizer", "steps") if training.get(key) is None}

    def report(self) -> Report:
        notes = [*self._assumptions(), *self.subject.wiring.notes]
        return report(self._with_wiring(self.diagnosis)) | {"notes": notes}

    def fix(self) -> Report:
        """Change the model and the optimiser: what changed, and the verdict before and after."""
        subject, before = self.subject, self.diagnosis
        with isolated(self.model):
            if before.rehearsal is None and subject.step_cost <= SECOND / 2:
                # Weights are not overwritten untried merely to keep within the usual budget.
                cost = min(subject.step_cost, SECOND / (2 * FEWEST_STEPS))
                before = examine(subject := replace(subject, step_cost=cost))
            subject = replace(subject, is_fixing=True)
            is_tried = before.rehearsal is not None and before.rehearsal.is_telling
            is_open = is_tried or before.verdict == "failing"
            fixed, diagnosis = search(subject, before) if is_open else (subject, before)
        changes = [] if fixed is subject else [*self._apply(fixed)]
        diagnosis = self._with_wiring(diagnosis)
        return {
            "changes": changes,
            "verdict_before": self._with_wiring(before).verdict,
            "verdict": diagnosis.verdict,
            "findings": [asdict(finding) for finding in diagnosis.findings],
            "rehearsal": rehearsal_report(diagnosis),
            "auto": [],
        }

    def _apply(self, fixed: TorchSubject) -> Iterator[Report]:
        own, new = Parts(self.model, self.optimizer, None).parameters(), fixed.parts.parameters()
        for name, each in own.items():
            if fixed.start_method and not each.equal(new[name]):
                each.detach().copy_(new[name].detach())
                if self.optimizer:
                    self.optimizer.state.pop(each, None)
                yield {"key": f"model.{name}", "from": "own", "to": fixed.start_method}
        groups = self.optimizer.param_groups if self.optimizer else []
        for index, group in enumerate(groups):
            where = f"optimizer.param_groups.{index}" if len(groups) > 1 else "optimizer"
            for key in (key for key in (*rates.RATE_KEYS, *OPTIONS, "betas") if key in group):
                if (old := group[key]) != (value := fixed.parts.optimizer.param_groups[index][key]):
                    group[key] = value
                    old, value = (list(v) if key == "betas" else float(v) for v in (old, value))
                    yield {"key": f"{where}.{key}", "from": old, "to": value}

    def _with_wiring(self, diagnosis: Diagnosis) -> Diagnosis:
        wiring, rehearsal = self.subject.wiring, diagnosis.rehearsal
        verdict, found = diagnosis.verdict, list(wiring.findings)
        if wiring.frozen and (wiring.is_fatal or (verdict != "healthy" and not self._is_cured())):
            found.append(wiring.frozen)
        # A twin that keeps the mistake is no measure of what the layers could learn.
        if wiring.is_fatal or (not wiring.is_mendable and rehearsal and rehearsal.skill < FAILS):
            verdict = "failing"
        elif found:
            verdict = max(verdict, "warning", key=VERDICTS.index)
        hidden = BY_PRODUCTS if found and not self._is_cured() else {each.kind for each in found}
        found += [reworded(each) for each in diagnosis.findings if each.kind not in hidden]
        return replace(diagnosis, verdict=verdict, findings=found)

    def _is_cured(self) -> bool:
        return bool(self.diagnosis.rehearsal and self.diagnosis.rehearsal.cured_by)

    def _assumptions(self) -> Iterator[str]:
        own = self.subject
        values = {
            "loss": own.objective.name,
            "optimizer": f"Adam at {rates.top_rate(own.parts.optimizer):g}",
            "steps": f"{own.steps:,}",
        }
        if assumed := [f"{key}: {value}" for key, value in values.items() if key in self.assumed]:
            yield f"Assumed {'; '.join(assumed)}."
        if "initial_lr" in own.parts.optimizer.param_groups[0]:
            yield "The scheduler is left out: the rehearsal runs at the full rate throughout."
