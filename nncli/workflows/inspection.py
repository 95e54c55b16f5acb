"""From a config, or from flags that describe one, to its diagnosis and its fix."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from nncli.base.files import decode, replacing
from nncli.base.options import Component
from nncli.config.document import parse
from nncli.config.editing import edited, edited_bytes, unicode_form
from nncli.config.loading import parse_config, read_bytes
from nncli.config.sections import Config
from nncli.config.writing import differences, inline
from nncli.diagnosis import Diagnosis
from nncli.diagnosis.examination import examine, search
from nncli.diagnosis.remedies import with_methods
from nncli.diagnosis.report import rehearsal_report, report
from nncli.diagnosis.subject import ExperimentSubject
from nncli.errors import InputError
from nncli.experiment.auto import describe_choices
from nncli.experiment.experiment import Experiment
from nncli.experiment.loading import input_files, load_experiment
from nncli.experiment.resolving import resolve
from nncli.model.statistics import Report
from nncli.nn.activations import IDENTITY, Activation
from nncli.nn.architecture import OUTPUT
from nncli.nn.initializers import BiasInitializer, Initializer
from nncli.nn.layers import Layer
from nncli.nn.schedules import AutoSchedule

EXAMPLE = """\
model:
  input: 8
  layers:
    - {units: 32, activation: relu, weights: he, biases: zeros}
    - {units: 16, activation: relu, weights: he, biases: zeros}
  output: {units: 3, activation: softmax, weights: xavier, biases: zeros}
"""
EXAMPLE_LAYERS = "8,32,16,3"
MOST_COMPARED = 12


def inspect_config(config: Config, quick: bool = False) -> Report:
    return inspect_init(ExperimentSubject(load_experiment(config)), quick)


def inspect_init(subject: ExperimentSubject, quick: bool = False) -> Report:
    """What `inspect-init --json` prints."""
    return _report(subject.experiment, examine(subject, detailed=True, quick=quick))


def _report(experiment: Experiment, diagnosis: Diagnosis) -> Report:
    return report(diagnosis) | {"notes": experiment.notes}


def described(
    layers: str, activation: str = "relu", weights: str = "auto", biases: str = "auto"
) -> str:
    """The config of a plain network with widths such as `784,256,10`."""
    widths = [width.strip() for width in layers.split(",")]
    if len(widths) < 2 or not all(width.isdecimal() and width.strip("0") for width in widths):
        raise InputError(
            f"--layers {layers[:60]}: should be the widths from the input to the output, as in "
            "784,256,10."
        )
    _flagged({"activation": activation, "weights": weights, "biases": biases})
    hidden = [f"\n    - {{units: {width}, activation: {activation}}}" for width in widths[1:-1]]
    return (
        f"model:\n  input: {widths[0]}\n  init: {{weights: {weights}, biases: {biases}}}\n"
        f"  layers:{''.join(hidden) or ' []'}\n  output: {widths[-1]}\n"
    )


def _flagged(flags: Mapping[str, str]) -> dict[str, Component]:
    families = {"activation": Activation, "weights": Initializer, "biases": BiasInitializer}
    return {
        key: _method(families[key], f"--{key}", parse(text, f"--{key}").value)
        for key, text in flags.items()
    }


@dataclass
class Inspection:
    text: str
    path: Path | None = None
    settings: Sequence[str] = ()
    raw: bytes = b""
    """The file as it was read."""
    quick: bool = False

    @classmethod
    def of_file(cls, path: Path, settings: Sequence[str]) -> Inspection:
        raw = read_bytes(path)
        return cls(decode(raw), path, settings, raw)

    def with_flags(self, flags: Mapping[str, str]) -> Inspection:
        """With one `activation` for all hidden layers, and one method for `weights` or `biases`."""
        methods, model = _flagged(flags), self.config.model
        if model.weights_from:
            raise InputError(
                f"--{next(iter(flags))} describes new layers, but this config starts from those of "
                "model.weights_from. Leave one of the two out."
            )
        if (activation := methods.pop("activation", None)) and model.layers is None:
            raise InputError("--activation needs `model.layers`, which this config leaves out.")

        def edit(layer: Layer, names: list[str]) -> dict[str, Any]:
            # A layer that is linear on purpose, as before a norm, stays so.
            is_activated = names != [OUTPUT] and layer.own_activation() not in (None, IDENTITY)
            return {"activation": activation} if activation and is_activated else {}

        config = self.config.replace(model=model.edited(edit))
        config = with_methods(config, **methods) if methods else config
        return replace(self, settings=self._with(self._changes_to(config)))

    @property
    def folder(self) -> Path:
        return self.path.parent if self.path else Path()

    @cached_property
    def config(self) -> Config:
        return parse_config(self.text, str(self.path or "flags"), self.folder, self.settings)

    @cached_property
    def experiment(self) -> Experiment:
        return load_experiment(self.config)

    @cached_property
    def diagnosis(self) -> Diagnosis:
        return examine(ExperimentSubject(self.experiment), detailed=True, quick=self.quick)

    def report(self) -> Report:
        return _report(self.experiment, self.diagnosis)

    def inputs(self) -> list[Path]:
        return input_files(self.config, self.path)

    def compare(self, methods: str) -> list[Report]:
        """A report for each of the comma-separated weight methods, used in every layer."""
        if self.config.model.weights_from:
            raise InputError(
                "--compare draws new weights, but this config starts from those of "
                "model.weights_from. Leave one of the two out."
            )
        values = parse(f"[{methods}]", "--compare").value
        parsed = [_method(Initializer, "--compare", value) for value in values]
        if not 0 < len(parsed) <= MOST_COMPARED:
            raise InputError(f"--compare takes 1 to {MOST_COMPARED} methods, as in he,orthogonal.")
        reports = []
        for method in parsed:
            experiment = resolve(with_methods(self.config, weights=method), self.experiment.dataset)
            diagnosis = examine(ExperimentSubject(experiment), detailed=True, quick=self.quick)
            reports.append({"weights": _name(method)} | report(diagnosis))
        return reports

    def fix(self) -> Report:
        """The fixed config as text, what changed in it, and its own verdict."""
        fixed, diagnosis = search(ExperimentSubject(self.experiment), self.diagnosis)
        experiment, changes = fixed.experiment, self._changes_to(fixed.experiment.written)
        text, has_comments = edited(self.text, self.folder, self._with(changes))
        return {
            "changes": changes,
            "config": text,
            "comments_kept": has_comments,
            "verdict": diagnosis.verdict,
            "findings": [asdict(finding) for finding in diagnosis.findings],
            "rehearsal": rehearsal_report(diagnosis),
            "auto": describe_choices(experiment.written, experiment.config),
        }

    def printed(self, fixed: Report) -> bytes:
        """UTF-8, unless the file's encoding is a guess, by which its comments could be garbled."""
        settings, is_unicode = self._with(fixed["changes"]), unicode_form(self.raw)
        own = None if is_unicode else edited_bytes(self.raw, self.folder, settings)
        return own or str(fixed["config"]).encode()

    def write(self, changes: list[Report]) -> None:
        assert self.path
        if (fixed := edited_bytes(self.raw, self.folder, self._with(changes))) is None:
            raise InputError(
                f"{self.path} cannot be edited without losing its comments, so it is left as it "
                f"is. Make these changes by hand: {'; '.join(self._with(changes[:12]))}"
                f"{'; … (--fix without --write prints all)' if changes[12:] else ''}."
            )
        with replacing(self.path) as partial:
            partial.write_bytes(fixed)

    def _changes_to(self, config: Config) -> list[Report]:
        changes = differences(self.config.plain(), config.plain())
        return [{"key": key, "from": old, "to": _short(new)} for key, old, new in changes]

    def _with(self, changes: list[Report]) -> list[str]:
        return [*self.settings, *(f"{each['key']}={inline(each['to'])}" for each in changes)]


def _short(value: Any) -> Any:
    return "auto" if value == AutoSchedule().plain() else value


def _method(family: type[Component], flag: str, value: Any) -> Component:
    try:
        return family.parse(value)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{flag}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from None


def _name(method: Component) -> str:
    options = (
        f"{key}={value}" for key, value in method if key in method.model_fields_set - {"type"}
    )
    return " ".join([method.type, *options])
