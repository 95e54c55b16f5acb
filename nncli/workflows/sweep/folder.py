"""A sweep's folder. Each trial in it is a run like any other, with a record of its rungs beside."""

import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nncli.base.files import check_output, remove_partials, to_json, write_text
from nncli.errors import InputError
from nncli.experiment.experiment import Experiment
from nncli.runs.checkpoints import Checkpoint, save_checkpoint
from nncli.runs.folder import RunFolder, refuse_foreign
from nncli.runs.stored import holds_run
from nncli.training.saving import new_events, new_record, save_run
from nncli.workflows.sweep.criterion import Criterion
from nncli.workflows.sweep.manifest import changed, describe
from nncli.workflows.sweep.records import Manifest, as_rung, read_manifest, read_rungs, write_rungs
from nncli.workflows.sweep.trials import Trial
from nncli.workflows.sweep.worker import TrialResult

MANIFEST, BEST, RESULTS, CURVES = "sweep.json", "best.yaml", "results.csv", "curves.png"
REPORTS = (BEST, RESULTS, CURVES)
TRIALS, RUNGS = "trials", "trial.json"
_SETTING = re.compile(rb'"((?:[\w.-]+-)?[0-9a-f]{8})":')


class SweepFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def check(self, resume: bool, force: bool, inputs: list[Path]) -> None:
        """An unfinished sweep needs no flag to go on, since nothing in it is replaced."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Name a folder for --out.")
        is_ours = self._holds_sweep()
        if is_ours and not (resume or force) and self._manifest().finished:
            raise InputError(
                f"{self.path} already holds a sweep. Pass --resume to show or extend it, --force "
                "to replace it, or name another folder."
            )
        own = (MANIFEST, *self._own_reports()) if is_ours else ()
        for name in (MANIFEST, *REPORTS):
            check_output(self.path / name, True, inputs)
            if name not in own:
                refuse_foreign(self.path / name, "sweep")
        check_output(self.path / TRIALS / RUNGS, force=True)
        trials = (self.path / TRIALS).resolve()
        for source in inputs if force and not resume else ():
            if source.resolve().is_relative_to(trials):
                raise InputError(f"{source} is an input of this sweep. Name another folder.")

    def earlier(self) -> Manifest | None:
        return self._manifest() if self._holds_sweep() else None

    def begin(
        self,
        groups: list[list[Trial]],
        fractions: tuple[float, ...],
        criterion: Criterion,
        afresh: bool,
    ) -> None:
        """Take up what the folder holds. It may be extended by more settings or seeds."""
        trials = list(itertools.chain(*groups))
        if afresh:
            self._clear(trials)
        earlier = None if afresh else self.earlier()
        change = earlier and changed(earlier, groups, fractions, self.first_run)
        if change := change or self._other_base(trials):
            raise self.refusal(change)
        for trial in trials:
            if (path := self.run(trial) / RUNGS).exists():
                trial.rungs = read_rungs(path, len(fractions), criterion)
        kept = {"auto_time": not earlier or earlier.auto_time, "reports": self._present_reports()}
        remove_partials(self.path)
        self._write_manifest(describe(groups, fractions).replace(**kept))

    def refusal(self, change: str) -> InputError:
        return InputError(
            f"Cannot resume {self.path}: {change}. Undo the change, name another folder, or "
            "start afresh with --force alone."
        )

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """The reports' names are claimed first, so that a kill cannot disown one."""
        manifest = self._manifest()
        for name in {*REPORTS} - {*self._own_reports()}:
            refuse_foreign(self.path / name, "sweep")
        self._write_manifest(manifest.replace(reports=[*REPORTS]))
        yield
        self._write_manifest(manifest.replace(finished=True, reports=self._present_reports()))

    def run(self, trial: Trial) -> Path:
        return self.path / TRIALS / trial.setting.name / f"seed-{trial.seed}"

    def first_run(self, name: str) -> RunFolder | None:
        """Of the setting with that name, if it has begun."""
        runs = map(RunFolder, sorted((self.path / TRIALS / name).glob("seed-*")))
        return next((run for run in runs if run.holds_run()), None)

    def checkpoints(self, trial: Trial) -> tuple[Checkpoint, ...]:
        """Those of the trial's last pause. Without them it starts over, to the same numbers."""
        members = range(trial.setting.experiment.config.model.ensemble if trial.rungs else 0)
        found = tuple(filter(None, map(RunFolder(self.run(trial)).last_checkpoint, members)))
        return found if len(found) == len(members) else ()

    def save(self, trial: Trial, experiment: Experiment, result: TrialResult) -> None:
        """The rungs are written last, so one counts only once all of it is on disk."""
        run = RunFolder(self.run(trial))
        for member, checkpoint in enumerate(result.checkpoints):
            save_checkpoint(checkpoint, run.checkpoint_path(member))
        if result.outcome:
            status = "stopped" if result.status == "paused" else result.status
            record = new_record(experiment).replace(status=status, message=result.reason)
            record = record.replace(outcome=result.learning, untrained=result.untrained)
            save_run(run, experiment, record, result.outcome)
            if events := new_events(run, experiment):
                for member, records in enumerate(result.outcome.layers.members):
                    own = [row for row in result.outcome.history if row.get("member", 0) == member]
                    events.catch_up(member, own, records)
        trial.rungs.append(as_rung(result, len(trial.rungs)))
        write_rungs(run.path / RUNGS, trial.rungs)
        if result.status == "finished":
            run.remove_checkpoints()

    def _other_base(self, trials: list[Trial]) -> str | None:
        """A setting's name covers its config and data, but not the model that it starts from."""
        for trial in trials:
            base, run = trial.setting.experiment.pretrained, RunFolder(self.run(trial))
            if base and run.holds_run() and run.record().weights_from != base.fingerprint:
                return "model.weights_from is another model than its trials started from"
        return None

    def _clear(self, coming: list[Trial]) -> None:
        """Remove what the sweep wrote. Its manifest may be damaged, so it is searched as text."""
        listed = {name.decode() for name in _SETTING.findall(self._manifest_bytes())}
        paths = {path for name in listed for path in (self.path / TRIALS / name).glob("seed-*")}
        for path in paths.union(map(self.run, coming)):
            if re.fullmatch("seed-[0-9]+", path.name) and path.is_dir():
                (path / RUNGS).unlink(missing_ok=True)
                RunFolder(path).remove()
                with suppress(OSError):
                    path.parent.rmdir()
        for name in self._present_reports():
            (self.path / name).unlink()

    def _holds_sweep(self) -> bool:
        """Whether nncli wrote the manifest, however damaged. Other tools use the name too."""
        raw = self._manifest_bytes()
        keys = sum(f'"{key}":'.encode() in raw for key in Manifest.model_fields)
        # With too little of it left to tell, the trials beside it answer.
        runs = (path.parent for path in self.path.glob(f"{TRIALS}/*/seed-*/{RUNGS}"))
        return keys >= 4 or ((self.path / MANIFEST).is_file() and any(map(holds_run, runs)))

    def _own_reports(self) -> list[str]:
        with suppress(OSError, InputError):
            if (claimed := self._manifest().reports) is not None:
                return [name for name in REPORTS if name in claimed]
        return [*REPORTS]

    def _present_reports(self) -> list[str]:
        return [name for name in self._own_reports() if (self.path / name).exists()]

    def _manifest_bytes(self) -> bytes:
        path = self.path / MANIFEST
        return path.read_bytes() if path.is_file() else b""

    def _manifest(self) -> Manifest:
        return read_manifest(self.path / MANIFEST)

    def _write_manifest(self, manifest: Manifest) -> None:
        write_text(self.path / MANIFEST, to_json(manifest, indent=2) + "\n")
