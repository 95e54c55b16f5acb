"""Which training in a folder a config continues, if any."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from pydantic import ValidationError

from nncli.config.sections import Config
from nncli.config.writing import differences, inline, portable
from nncli.errors import InputError
from nncli.planning import Plan
from nncli.runs import RECORD, changed_data
from nncli.tensorfile import damaged
from nncli.training.folder import RunFolder

MAY_DIFFER = ("training.epochs", "training.threads")


class Resumption(NamedTuple):
    plan: Plan
    """As the training began, but for its epochs."""
    folder: RunFolder
    record: dict[str, Any]

    @property
    def epochs_before(self) -> int:
        return int(self.record["config"]["training"]["epochs"])

    @property
    def is_done(self) -> bool:
        has_arrived = self.record["status"] == "finished" and self.folder.replaces is None
        return has_arrived and self.plan.epochs == self.epochs_before

    def note(self) -> str | None:
        plan, before = self.plan, self.epochs_before
        if plan.epochs == before:
            return None
        if self.record.get("stopped_by") and plan.config.model.ensemble == 1:
            return f"This run was ended by {self.record['stopped_by']}, so it takes no more epochs."
        schedule = plan.config.training.schedule
        share = schedule.bind(plan.epochs, plan.steps_per_epoch)(before * plan.steps_per_epoch)
        return (
            f"Going from {before} to {plan.epochs} epochs: the {schedule.type} schedule is laid "
            f"over all {plan.epochs}, so epoch {before + 1} starts at a learning rate of "
            f"{plan.lr * share:.3g}."
        )


def find_resumption(plan: Plan, home: RunFolder) -> Resumption | None:
    """None if the folder holds no run; a refusal if it holds only others."""
    refusals = []
    for folder in (home.next(), home):
        if folder.holds_run():
            record = folder.record()
            began = _stored_config(folder, record)
            if not (changes := _changes(plan, began, record)):
                folder = replace(folder, continues=bool(record.get("continues")))
                return Resumption(_continued(plan, began), folder, record)
            refusals.append(changes)
    if not refusals:
        return None
    changes = min(refusals, key=len)
    more = f"; and {len(changes) - 5} more" if len(changes) > 5 else ""
    raise InputError(
        f"Cannot resume {home.path}: {'; '.join(changes[:5])}{more}. Undo the change, name "
        "another folder, or start afresh with --force in place of --resume."
    )


def _stored_config(folder: RunFolder, record: dict[str, Any]) -> Config:
    try:
        config = Config.model_validate(record.get("config"))
        return config.replace(
            data=config.data and config.data.replace(time=config.data.time_column)
        )
    except ValidationError:
        raise damaged(folder.path / RECORD, "its config cannot be read") from None


def _changes(plan: Plan, began: Config, record: dict[str, Any]) -> list[str]:
    if changed := changed_data(record["data"], plan.data.fingerprint):
        return [f"the contents of {key} have changed" for key in changed]
    if record.get("weights_from") != plan.base_fingerprint:
        return ["model.weights_from is another model"]
    # Either the same was written or the same follows from it. The first alone would refuse the
    # run's own config.yaml, and the second more epochs, on which an `auto` may depend.
    pairs = [
        (portable(began), portable(plan.config)),
        (record.get("written"), portable(plan.written, written_only=True)),
    ]
    changes = min((_described(old, new) for old, new in pairs if old), key=len)
    asked, before = plan.written.training.epochs, int(began.training.epochs)
    if isinstance(asked, int) and asked < before:
        changes.append(f"training.epochs was {before} and is now {asked}, fewer")
    return changes


def _described(old: Any, new: Any) -> list[str]:
    def shown(value: Any) -> str:
        return "left out" if value is None else inline(value)

    return [
        f"{key} was {shown(before)} and is now {shown(after)}"
        for key, before, after in differences(old, new)
        if key not in MAY_DIFFER
    ]


def _continued(plan: Plan, began: Config) -> Plan:
    asked = plan.written.training.epochs
    config = began.replace(
        data=plan.config.data,
        model=began.model.replace(weights_from=plan.config.model.weights_from),
        training=began.training if asked == "auto" else began.training.replace(epochs=asked),
    )
    return replace(plan, config=config)
