"""From a space of settings to a folder of runs, and their ranking."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from nncli.base import machine
from nncli.errors import InputError
from nncli.executors import Executor, open_executor
from nncli.experiment.loading import input_files
from nncli.experiment.resources import jobs_that_fit
from nncli.runs.folder import RunFolder
from nncli.workflows.sweep import worker
from nncli.workflows.sweep.criterion import Criterion, choose_criterion
from nncli.workflows.sweep.folder import SweepFolder
from nncli.workflows.sweep.ranking import Standing, hopeless, rank
from nncli.workflows.sweep.resuming import as_begun
from nncli.workflows.sweep.settings import resolve_settings
from nncli.workflows.sweep.space import Space
from nncli.workflows.sweep.trials import Trial

PAUSES = (0.25, 0.5)
"""The fractions of their epochs at which trials are compared, if hopeless ones are to stop."""


class SweepObserver:
    """Hears how a sweep goes. This one keeps quiet."""

    def warn(self, text: str) -> None:
        pass

    def began(self, sweep: Sweep, workers: int) -> None:
        pass

    def rung_began(self, sweep: Sweep) -> None:
        """The trials that are left now train on to their next pause, or to the end."""

    def advanced(self, sweep: Sweep, trial: Trial) -> None:
        """`trial` has just paused or ended."""


@dataclass
class SweepRequest:
    space: Space
    out: Path | None = None
    jobs: int | None = None
    scheduler: str | None = None
    resume: bool = False
    force: bool = False
    observer: SweepObserver = field(default_factory=SweepObserver)

    def inputs(self) -> list[Path]:
        configs = (config for _, config in self.space.variants)
        return list({path for config in configs for path in input_files(config, self.space.path)})


@dataclass
class Sweep:
    folder: SweepFolder
    criterion: Criterion
    groups: list[list[Trial]]
    """Each setting's trials, one per seed."""
    fractions: tuple[float, ...]

    @property
    def trials(self) -> list[Trial]:
        return [trial for group in self.groups for trial in group]

    @property
    def notes(self) -> list[str]:
        """What reading and splitting the data gave cause to say, such as rows left out."""
        notes = (note for group in self.groups for note in group[0].setting.experiment.notes)
        return list(dict.fromkeys(notes))

    def standings(self) -> list[Standing]:
        return rank(self.groups, self.criterion)


@contextmanager
def run_sweep(request: SweepRequest) -> Iterator[Sweep]:
    """Train, and keep the folder locked while the caller writes to it. Bad input writes nothing."""
    space, out, search = request.space, request.out, request.space.search
    if request.resume and out is None:
        raise InputError("--resume needs the sweep's folder. Add --out DIR.")
    afresh = request.force and not request.resume
    if out:  # before the data is read; only the check under the lock is final
        SweepFolder(out).check(request.resume, request.force, request.inputs())
    earlier = SweepFolder(out).earlier() if out and not afresh else None
    auto_time, warn = not earlier or earlier.auto_time, request.observer.warn
    jobs = request.jobs
    if request.scheduler is None:
        jobs = min(jobs or machine.cores(), len(space.variants) * len(space.seeds))
    with ExitStack() as working:
        executor = working.enter_context(open_executor(jobs, request.scheduler, worker.train))
        settings, shared = resolve_settings(space, space.variants, warn, auto_time)
        if out and earlier and (begun := as_begun(SweepFolder(out), earlier, settings, warn)):
            as_today = settings
            settings, shared = resolve_settings(space, begun, lambda _: None, auto_time)
            for setting, today in zip(settings, as_today, strict=True):
                setting.experiment = replace(setting.experiment, written=today.experiment.written)
        criterion = choose_criterion(search.metric, [setting.experiment for setting in settings])
        executor.check_reach(any(each.data.config.stream for each in shared))
        is_automatic = not (executor.is_remote or request.jobs)
        largest = max(setting.training_bytes for setting in settings)
        if is_automatic and (room := jobs_that_fit(largest)) < executor.workers():
            working.close()
            executor = working.enter_context(open_executor(room, preload=worker.train))
        folder = RunFolder(out) if out else RunFolder.new(f"{space.path.stem}-sweep")
        groups = [[Trial(setting, seed) for seed in space.seeds] for setting in settings]
        fractions = (*PAUSES, 1.0) if search.stop_hopeless else (1.0,)
        sweep = Sweep(SweepFolder(folder.path), criterion, groups, fractions)
        with folder.locked():
            sweep.folder.check(request.resume, request.force, request.inputs())
            sweep.folder.begin(groups, fractions, criterion, afresh)
            request.observer.began(sweep, executor.workers())
            executor.share(shared)
            if search.skip_failing:
                _skip_failing(sweep, executor)
            for rung in range(len(fractions)):
                _run_rung(sweep, rung, executor, request.observer)
                _stop_hopeless(sweep, rung)
            working.close()
            with sweep.folder.reporting():
                yield sweep


def _skip_failing(sweep: Sweep, executor: Executor) -> None:
    """A setting is judged by its first seed, so that its seeds train or are skipped together."""
    tasks = (group[0].task() for group in sweep.groups)
    for index, reason in executor.map(worker.why_failing, tasks):
        for trial in sweep.groups[index] if reason else ():
            trial.now = trial.now.replace(status="skipped", reason=reason)


def _run_rung(sweep: Sweep, rung: int, executor: Executor, observer: SweepObserver) -> None:
    due = []
    for trial in sweep.trials:
        if trial.status in ("waiting", "paused"):
            if rung < len(trial.rungs):
                trial.now = trial.rungs[rung]
            else:
                due.append(trial)
    observer.rung_began(sweep)
    due.sort(key=lambda trial: -trial.setting.work)  # so that no long one is left running alone
    tasks = (trial.task(sweep.fractions[rung], sweep.folder.checkpoints(trial)) for trial in due)
    for index, result in executor.map(worker.train, tasks):
        trial = due[index]
        sweep.folder.save(trial, trial.experiment, result)
        trial.now = trial.rungs[rung]
        observer.advanced(sweep, trial)


def _stop_hopeless(sweep: Sweep, rung: int) -> None:
    """Only once all have paused, so that no fate depends on which trials finished first."""
    # A setting that went on before the sweep was extended keeps what it has reached.
    went_on = {trial.setting for trial in sweep.trials if len(trial.rungs) > rung + 1}
    reason = f"Scored after {sweep.fractions[rung]:.0%} of the epochs, and in the worse half then."
    for trial in hopeless(sweep.groups, sweep.criterion):
        if trial.setting not in went_on:
            trial.now = trial.now.replace(status="stopped", reason=reason)
