"""Which training in a folder a config continues, if any."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from pydantic import ValidationError

from nncli.base.options import check_plugins, plain
from nncli.config.resolved import open_choices
from nncli.config.sections import Config
from nncli.config.writing import WATCHING, differences, inline, portable, with_paths
from nncli.data.fingerprint import fingerprints
from nncli.errors import InputError
from nncli.experiment.experiment import Experiment
from nncli.experiment.finetuning import load_pretrained
from nncli.experiment.loading import load_experiment
from nncli.model.model import Model
from nncli.model.tensorfile import damaged
from nncli.runs.folder import RunFolder
from nncli.runs.record import RunRecord
from nncli.runs.stored import RECORD, changed_data, open_run

MAY_DIFFER = ("training.epochs", "training.threads", "training.compile")


class Resumption(NamedTuple):
    config: Config
    """As the training began, whatever the defaults are now, but for its epochs and paths."""
    folder: RunFolder
    record: RunRecord

    @property
    def epochs_before(self) -> int:
        return int(self.record.config["training"]["epochs"])

    @property
    def is_done(self) -> bool:
        has_arrived = self.record.status == "finished" and self.folder.replaces is None
        is_same = plain(self.config.model.threshold) == self.record.config["model"].get("threshold")
        return has_arrived and is_same and self.config.training.epochs == self.epochs_before

    def is_outdated(self) -> bool:
        """Whether another training has written to the folder since this was found."""
        return not self.folder.holds_run() or self.folder.record() != self.record

    def model(self) -> Model | None:
        """The one saved so far, which knows how the data was read and split."""
        continued = self.folder.replaces if self.folder.continues else None
        for folder in filter(None, (self.folder, continued)):
            with suppress(InputError):
                return open_run(folder.path).scored_model
        return None

    def note(self, experiment: Experiment) -> str | None:
        before = self.epochs_before
        if experiment.epochs == before:
            return None
        summary = self.record.summary
        if summary and summary.stopped_by and experiment.config.model.ensemble == 1:
            return f"This run was ended by {summary.stopped_by}, so it takes no more epochs."
        schedule, epochs = experiment.config.training.schedule, experiment.epochs
        multiplier = schedule.bind(epochs, experiment.steps_per_epoch)(
            before * experiment.steps_per_epoch
        )
        return (
            f"Going from {before} to {epochs} epochs: the {schedule.type} schedule is laid "
            f"over all {epochs}, so epoch {before + 1} starts at a learning rate of "
            f"{experiment.lr * multiplier:.3g}."
        )


def find_resumption(written: Config, home: RunFolder) -> Resumption | None:
    """None if the folder holds no run; a refusal if it holds only others."""
    refusals = []
    for folder in (home.next(), home):
        if folder.holds_run():
            record = folder.record()
            began = _stored_config(folder, record)
            if not (changes := _changes(written, began, record)):
                folder = replace(folder, continues=record.continues)
                return Resumption(_continued(written, began), folder, record)
            refusals.append(changes)
    if not refusals:
        return None
    changes = min(refusals, key=len)
    more = f"; and {len(changes) - 5} more" if len(changes) > 5 else ""
    raise InputError(
        f"Cannot resume {home.path}: {'; '.join(changes[:5])}{more}. Undo the change, name "
        "another folder, or start afresh with --force in place of --resume."
    )


def _stored_config(folder: RunFolder, record: RunRecord) -> Config:
    for key in open_choices(record.config):
        raise damaged(folder.path / RECORD, f"it has no `{key}`")
    try:
        config = Config.model_validate(record.config)
        if config.data and isinstance(config.training.epochs, int):
            return config.as_stored()
    except ValidationError as error:
        check_plugins(error, folder.path)
    raise damaged(folder.path / RECORD, "its config cannot be read")


def _changes(written: Config, began: Config, record: RunRecord) -> list[str]:
    assert written.data
    if changed := changed_data(record.data, fingerprints(written.data)):
        return [f"the contents of {key} have changed" for key in changed]
    pretrained = load_pretrained(written)
    if record.weights_from != (pretrained.fingerprint if pretrained else None):
        return ["model.weights_from is another model"]
    found = []
    for old, new in _ways_to_agree(written, began, record):
        found.append(_described(old, new))
        if not found[-1]:
            break
    changes = min(reversed(found), key=len)
    asked, before = written.training.epochs, int(began.training.epochs)
    if isinstance(asked, int) and asked < before:
        changes.append(f"training.epochs was {before} and is now {asked}, fewer")
    return changes


def _ways_to_agree(written: Config, began: Config, record: RunRecord) -> Iterator[tuple[Any, Any]]:
    """The same was written, or it is the run's own config.yaml, or the same follows from it."""
    if record.written:
        yield record.written, portable(written, written_only=True)
    assert written.data and began.data
    if "time" not in written.data.model_fields_set and not began.data.time:
        written = written.replace(data=written.data.replace(time=False))
    if written.training.refit == "auto" and not began.training.refit:
        written = written.replace(training=written.training.replace(refit=False))
    if not _described(portable(began), portable(written)):
        yield portable(began), portable(written)
    yield portable(began), portable(load_experiment(written).config)


def _described(old: Any, new: Any) -> list[str]:
    def shown(value: Any) -> str:
        return "left out" if value is None else inline(value)

    return [
        f"{key} was {shown(before)} and is now {shown(after)}"
        for key, before, after in differences(old, new)
        if key not in MAY_DIFFER and not key.startswith("model.threshold")
    ]


def _continued(written: Config, began: Config) -> Config:
    asked, began = written.training.epochs, with_paths(began, written)
    training = began.training.replace(**{key: getattr(written.training, key) for key in WATCHING})
    return began.replace(
        model=began.model.replace(threshold=written.model.threshold),
        training=training if asked == "auto" else training.replace(epochs=asked),
    )
