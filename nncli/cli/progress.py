"""What `train` says on stderr while it works."""

from __future__ import annotations

import itertools
import math
import sys
import textwrap
from time import perf_counter
from typing import TYPE_CHECKING, Any

from nncli.cli import output
from nncli.config.writing import differences, inline
from nncli.experiment.auto import describe_choices
from nncli.experiment.experiment import Experiment
from nncli.model.background import has_columns
from nncli.nn.layers import Layer
from nncli.nn.network import count_values
from nncli.runs.checkpoints import Progress
from nncli.runs.folder import Stage
from nncli.training.session import TrainObserver

if TYPE_CHECKING:
    from rich.progress import Progress as Bar

LOG_SECONDS = 10.0


class TrainingNarrator(TrainObserver):
    """Draws a progress bar on a terminal. A log gets a plain line every ten seconds."""

    def __init__(self) -> None:
        self._epochs = self._members = 0
        self._bar: Bar | None = None
        self._logged = perf_counter()

    def note(self, text: str) -> None:
        output.note(text)

    def warn(self, text: str) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None
        output.warn(text)

    def began(self, experiment: Experiment) -> None:
        self._epochs, self._members = experiment.epochs, experiment.config.model.ensemble
        notes = [note for note in experiment.notes if note not in experiment.data.left_out]
        lines = [("Data", _data(experiment)), *(("", note) for note in notes)]
        lines += [("Network", _network(experiment)), ("Chosen", _choices(experiment))]
        for title, text in lines:
            if text:
                wrapped = textwrap.wrap(text, 70, break_long_words=False, break_on_hyphens=False)
                output.note(f"\n{'':9}".join(wrapped), f"{title:9}", "bold")

    def refitting(self, experiment: Experiment) -> None:
        self._epochs = experiment.epochs

    def advanced(self, done: float, progress: Progress, member: int, fold: Stage) -> None:
        super().advanced(done, progress, member, fold)
        last = progress.history[-1] if progress.history else {}
        words = [f"fold {fold + 1}"] if isinstance(fold, int) else ["refit"] if fold else []
        words += [f"member {member}"] if self._members > 1 else []
        words.append(f"epoch {min(len(progress.history) + 1, self._epochs)}/{self._epochs}")
        live = [(name, last.get(key)) for key, name in _LIVE.items()]
        shown = [f"{name} {v:.3g}" for name, v in live if v is not None and math.isfinite(v)]
        if len(words) > 1:
            del shown[1:-1]  # the line has no room for all
        text = "  ".join([" ".join(words), *shown])
        if sys.stderr.isatty():
            bar = self._bar or self._start()
            bar.update(bar.task_ids[0], completed=done, description=text, refresh=True)
        elif perf_counter() - self._logged > LOG_SECONDS:
            self._logged = perf_counter()
            output.note(f"{done:4.0%} {text}")

    def _start(self) -> Bar:
        from rich.progress import BarColumn, TextColumn, TimeRemainingColumn
        from rich.progress import Progress as Bar

        self._bar = Bar(
            BarColumn(None),
            TimeRemainingColumn(compact=True),
            TextColumn("left  {task.description}", markup=False),
            console=output.console(sys.stderr),
            auto_refresh=False,
            transient=True,
            expand=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._bar.add_task("", total=1)
        self._bar.start()
        return self._bar

    def close(self, learnt: bool) -> None:
        if not learnt:
            self.voice_doubt()
        if self._bar:
            self._bar.stop()


_LIVE = {
    "train_loss": "loss",
    "validation_loss": "val loss",
    "validation_accuracy": "val acc",
    "validation_r2": "val r2",
}


def _data(experiment: Experiment) -> str:
    dataset, encoding = experiment.data, experiment.data.encoding
    what: str = encoding.task
    if encoding.task != "reconstruction":
        what += f" of {', '.join(encoding.targets[:5])}{', …' if encoding.targets[5:] else ''}"
    if encoding.classes:
        what += f" ({len(encoding.classes)} classes)"
    return f"{what}; {', '.join(f'{len(rows):,} {n}' for n, rows in dataset.parts().items())} rows"


def _network(experiment: Experiment) -> str:
    model = experiment.config.model
    objective = model.objective()
    stages = [
        "×".join(map(str, model.input.shape or [model.input.units])),
        *_stack(model.layers or []),
    ]
    stages.append(f"{objective.units} {objective.activation.type}")
    copies = f"{model.ensemble} × " if model.ensemble > 1 else ""
    parameters, _ = count_values(model.place(experiment.layout))
    return f"{' → '.join(stages)}; {copies}{parameters:,} parameters"


def _stack(layers: list[Layer]) -> list[str]:
    stages = []
    for name, run in itertools.groupby(layers, _name):
        count = sum(layer.repeat for layer in run)
        stages.append(f"{count:,}×({name})" if count > 1 else name)
    return stages if len(stages) <= 12 else [*stages[:6], "…", *stages[-3:]]


def _name(layer: Layer) -> str:
    return f"+[{' → '.join(_stack(layer.branch()))}]" if layer.branch() else layer.label()


def _choices(experiment: Experiment) -> str:
    """The defaults and `auto`s that the line on the network does not show."""
    shown: tuple[str, ...] = ("data.preprocess", "data.positive", "model.", "training.")
    hidden: tuple[str, ...] = ("model.layers", "model.input", "model.output", "model.init")
    hidden += ("training.optimizer.lr", "training.watch")
    hidden += () if experiment.config.training.refit else ("training.refit",)
    is_plain = experiment.written.model.is_default and has_columns(experiment.data.encoding)
    if is_plain:  # whoever wrote no layers is spared how they are trained
        shown = ("data.positive",) if experiment.data.encoding.classes else ("model.loss",)
    keys = [
        f"{key.partition('.')[2]} {_brief(value)}"
        for key, _, value in differences(experiment.written.plain(), experiment.config.plain())
        if key.startswith(shown) and not key.startswith(hidden)
    ]
    methods = [] if is_plain else describe_choices(experiment.written, experiment.config)
    return "; ".join([*methods, *keys])


def _brief(value: Any) -> str:
    if isinstance(value, dict):
        options = ", ".join(f"{k} {_brief(v)}" for k, v in value.items() if k != "type" and v != 0)
        return f"{value.get('type', '')} {f'({options})' if options else ''}".strip()
    return f"{value:.3g}" if isinstance(value, float) else inline(value)
