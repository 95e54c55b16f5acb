"""A sweep's folder. Each trial in it is a run like any other, with a record of its legs beside."""

from __future__ import annotations

import itertools
import json
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from nncli.config.sections import Config
from nncli.errors import InputError
from nncli.files import check_output, to_json, write_text
from nncli.runs import CHECKPOINTS
from nncli.sweep.manifest import KEYS, changed, describe
from nncli.sweep.trials import Leg, Trial
from nncli.sweep.worker import Trained
from nncli.training import results
from nncli.training.checkpoints import Checkpoint, load_checkpoint, save_checkpoint
from nncli.training.folder import RunFolder

MANIFEST, BEST, RESULTS, CURVES = "sweep.json", "best.yaml", "results.csv", "curves.png"
TRIALS, LEGS = "trials", "trial.json"


class SweepFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def check(self, resume: bool, force: bool, inputs: list[Path]) -> None:
        """An unfinished sweep needs no flag to go on, since nothing in it is replaced."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Name a folder for --out.")
        earlier = (self.path / MANIFEST).exists()
        if earlier and not (resume or force) and self._manifest()["finished"]:
            raise InputError(
                f"{self.path} already holds a sweep. Pass --resume to show or extend it, --force "
                "to replace it, or name another folder."
            )
        for name in (MANIFEST, BEST, RESULTS, CURVES):
            check_output(self.path / name, force or earlier, inputs)
        trials = (self.path / TRIALS).resolve()
        for source in inputs if force and not resume else ():
            if source.resolve().is_relative_to(trials):
                raise InputError(f"{source} is an input of this sweep. Name another folder.")

    def begin(self, groups: list[list[Trial]], shares: tuple[float, ...], afresh: bool) -> None:
        """Take up what the folder holds. It may be extended by more settings or seeds."""
        is_taken = (self.path / MANIFEST).exists()
        if afresh:
            self._clear()
        elif is_taken and (change := changed(self._manifest(), groups, shares)):
            raise InputError(
                f"Cannot resume {self.path}: {change}. Undo the change, name another folder, or "
                "start afresh with --force alone."
            )
        self._write_manifest(describe(groups, shares))
        for trial in itertools.chain(*groups):
            if (path := self.run(trial) / LEGS).exists():
                trial.legs = _read(path, ("legs",))["legs"]

    def end(self) -> None:
        self._write_manifest(self._manifest() | {"finished": True})

    def run(self, trial: Trial) -> Path:
        return self.path / TRIALS / trial.setting.name / f"seed-{trial.seed}"

    def checkpoints(self, trial: Trial) -> tuple[Checkpoint, ...]:
        """Those of the trial's last pause. Without them it starts over, to the same numbers."""
        members = range(trial.setting.plan.config.model.ensemble)
        paths = [self._checkpoint(trial, member) for member in members]
        usable = trial.legs and all(path.exists() for path in paths)
        return tuple(map(load_checkpoint, paths)) if usable else ()

    def save(self, trial: Trial, config: Config, trained: Trained) -> None:
        """The record of legs is written last, so a leg counts only once all of it is on disk."""
        path, plan, report = self.run(trial), trial.setting.plan, trained.report
        if trained.model:
            status = "stopped" if trained.status == "paused" else trained.status
            record = results.record(plan, status) | report
            for member, checkpoint in enumerate(trained.checkpoints):
                save_checkpoint(checkpoint, self._checkpoint(trial, member))
            rows = plan.data.trained_rows(len(trained.model.members))
            RunFolder(path).publish(config, record, trained.model, list(trained.history), rows)
        # Through JSON, so that a leg is the same whether it is fresh or read back.
        trial.legs.append(json.loads(to_json(_leg(trained, len(trial.legs)))))
        write_text(path / LEGS, to_json({"legs": trial.legs}))
        if trained.status == "finished":
            shutil.rmtree(path / CHECKPOINTS, ignore_errors=True)

    def _checkpoint(self, trial: Trial, member: int) -> Path:
        return RunFolder(self.run(trial)).checkpoint_path(member)

    def _clear(self) -> None:
        """Only what a sweep wrote is removed."""
        for path in list((self.path / TRIALS).glob(f"*/seed-*/{LEGS}")):
            shutil.rmtree(path.parent)
            if not any(path.parent.parent.iterdir()):
                path.parent.parent.rmdir()
        for name in (BEST, RESULTS, CURVES):
            (self.path / name).unlink(missing_ok=True)

    def _manifest(self) -> dict[str, Any]:
        return _read(self.path / MANIFEST, KEYS)

    def _write_manifest(self, manifest: dict[str, Any]) -> None:
        write_text(self.path / MANIFEST, to_json(manifest, indent=2) + "\n")


def _leg(trained: Trained, number: int) -> Leg:
    report = trained.report
    return {
        "leg": number,
        "status": trained.status,
        "reason": report.get("message"),
        "metrics": {part: m for part, m in report.get("metrics", {}).items() if part != "test"},
        **{key: report.get(key) for key in ("epochs", "best_epoch", "seconds")},
    }


def _read(path: Path, keys: Iterable[str]) -> dict[str, Any]:
    try:
        document = json.loads(path.read_bytes())
        return {key: document[key] for key in keys}
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(
            f"{path} is damaged, or is not a sweep's. Remove it, or name another folder."
        ) from None
