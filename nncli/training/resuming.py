"""Whether a config may continue the training that a folder holds."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from nncli.config.sections import Config
from nncli.config.writing import differences, inline
from nncli.errors import InputError
from nncli.planning import Plan, resolve
from nncli.runs import changed_data
from nncli.training.folder import Earlier


def continued(plan: Plan, earlier: Earlier, folder: Path) -> Plan:
    """The earlier training's plan, with `plan`'s epochs if they are more."""
    assert plan.dataset
    before = earlier.config.training
    # What `auto` chose may depend on the epochs, so compare as if they had not changed.
    pinned = plan.written.training.replace(epochs=before.epochs, threads=before.threads)
    same = resolve(plan.written.replace(training=pinned), plan.dataset, plan.base)
    changes = [
        f"the contents of {key} have changed"
        for key in changed_data(earlier.record["data"], plan.dataset.fingerprint)
    ] or [
        f"{key} was {inline(old)} and is now {inline(new)}"
        for key, old, new in differences(comparable(earlier.config), comparable(same.config))
    ]
    if plan.epochs < int(before.epochs):
        changes.append(f"training.epochs was {before.epochs} and is now {plan.epochs}, fewer")
    if changes:
        more = f"; and {len(changes) - 5} more" if len(changes) > 5 else ""
        raise InputError(
            f"Cannot resume {folder}: {'; '.join(changes[:5])}{more}. Undo the change, name "
            "another folder, or start afresh with --force in place of --resume."
        )
    longer = same.config.training.replace(epochs=plan.epochs)
    return replace(same, config=same.config.replace(training=longer))


def extension_note(plan: Plan, epochs_before: int) -> str:
    schedule = plan.config.training.schedule
    share = schedule.bind(plan.epochs, plan.steps_per_epoch)(epochs_before * plan.steps_per_epoch)
    return (
        f"Going from {epochs_before} to {plan.epochs} epochs: the {schedule.type} schedule is laid "
        f"over all {plan.epochs}, so epoch {epochs_before + 1} starts at a learning rate of "
        f"{plan.lr * share:.3g}."
    )


def comparable(config: Config) -> dict[str, Any]:
    """Files may move, since their contents are compared."""
    sections: dict[str, Any] = config.plain()
    sections.pop("sweep", None)  # it has no bearing on one training
    for name, section in (("data", config.data), ("model", config.model)):
        for key, value in section or ():
            if isinstance(value, Path):
                sections[name][key] = "a file"
    return sections
