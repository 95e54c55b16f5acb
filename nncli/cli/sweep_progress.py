"""What `sweep` says on stderr while it works."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from nncli.base.text import counted, printable
from nncli.cli import output
from nncli.workflows.sweep.report import caption
from nncli.workflows.sweep.running import Sweep, SweepObserver
from nncli.workflows.sweep.trials import Trial

if TYPE_CHECKING:
    from rich.progress import Progress


class SweepNarrator(SweepObserver):
    """Draws a progress bar on a terminal. A log gets a line per trial."""

    def __init__(self) -> None:
        self._bar: Progress | None = None
        self._done: dict[Trial, float] = {}
        self._ended = 0

    def warn(self, text: str) -> None:
        output.warn(text)

    def began(self, sweep: Sweep, workers: int) -> None:
        folder, trials = sweep.folder.path, sweep.trials
        for note in sweep.notes:
            output.note(note)
        seeds = counted(len(sweep.groups[0]), "seed")
        output.note(
            f"{counted(len(sweep.groups), 'setting')} × {seeds} = {counted(len(trials), 'trial')}"
            f"{f', {workers} at a time' if workers else ''}\nSaving to {folder}"
        )
        if kept := sum(bool(t.rungs) and t.rungs[-1].status != "paused" for t in trials):
            output.note(f"Resuming: {kept:,} of them are done already.")
        if not workers:
            output.warn("The cluster has no workers yet. Waiting for some.")
        if sys.stderr.isatty():
            self._bar = _bar()
            self._bar.add_task("", total=len(trials))
            self._bar.start()

    def rung_began(self, sweep: Sweep) -> None:
        self._done = {trial: _done(sweep, trial) for trial in sweep.trials}
        self._ended = sum(done == 1 for done in self._done.values())
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=sum(self._done.values()))

    def advanced(self, sweep: Sweep, trial: Trial) -> None:
        (part, metric, _), result = sweep.criterion, trial.status
        if metrics := trial.now.metrics:
            rows = "val" if part == "validation" else part
            result = f"{rows} {metric} {sweep.criterion.score(metrics, metric):.4g}"
        if trial.status == "paused":
            result += f" at epoch {trial.now.epochs:,}"
        else:
            self._ended += 1
        total = str(len(self._done))
        text = f"{self._ended:{len(total)}}/{total}  {result}: {caption(trial.setting.values)}"
        text += f", seed {trial.seed}"
        if self._bar:
            gain = _done(sweep, trial) - self._done[trial]
            self._bar.update(self._bar.task_ids[0], advance=gain, description=printable(text))
        else:
            output.note(text)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()


def _done(sweep: Sweep, trial: Trial) -> float:
    if trial.status == "paused":
        return sweep.fractions[trial.now.index]
    return float(trial.status != "waiting")


def _bar() -> Progress:
    from rich import progress
    from rich.table import Column

    text = Column(no_wrap=True, overflow="ellipsis", ratio=1)
    return progress.Progress(
        progress.BarColumn(12),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False, table_column=text),
        console=output.console(sys.stderr),
        refresh_per_second=2,
        transient=True,
        expand=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
