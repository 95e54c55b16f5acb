"""The configs with which a stored sweep began, where today's defaults would give others."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from nncli.config.loading import config_from
from nncli.config.sections import Config
from nncli.config.writing import differences, inline, portable
from nncli.errors import InputError
from nncli.runs.folder import RunFolder
from nncli.workflows.sweep.folder import TRIALS, SweepFolder
from nncli.workflows.sweep.records import Manifest
from nncli.workflows.sweep.settings import Setting
from nncli.workflows.sweep.space import Variant
from nncli.workflows.sweep.values import assignments


def as_begun(
    folder: SweepFolder, earlier: Manifest, settings: list[Setting], warn: Callable[[str], None]
) -> list[Variant] | None:
    """None if nothing needs putting back, or that would hide a change of the user's.

    These are only candidates: a setting's name holds a hash of its config, which has the last word.
    """
    if all(each.experiment.data.fingerprint != earlier.first.data for each in settings):
        return None
    names = {values: name for name, values in earlier.settings.items()}
    variants, changes = [], []
    for setting in settings:
        config, name = setting.experiment.written, names.get(assignments(setting.values))
        if name and name != setting.name:
            if not (began := _began(folder, earlier, name, setting)):
                return None
            found = [*differences(portable(began), portable(setting.experiment.config))]
            for key, old, new in found:
                if _is_written(key, config):
                    raise folder.refusal(f"{key} was {inline(old)} and is now {inline(new)}")
            config, changes = began, changes + found
        variants.append(Variant(setting.values, config))
    # Only a manifest of format 2 can tell a changed default from a key that was taken out.
    written = [portable(each.experiment.written, written_only=True) for each in settings]
    if not changes or earlier.first.written not in (None, *written):
        return None
    key, old, new = changes[0]
    warn(f"The sweep goes on as it began: {key} is {inline(old)}, where a new one has {inline(new)}.")
    return variants


def _began(folder: SweepFolder, earlier: Manifest, name: str, setting: Setting) -> Config | None:
    """That of a stored trial, or else the first setting's with this one's values."""
    runs = map(RunFolder, sorted((folder.path / TRIALS / name).glob("seed-*")))
    stored = next((run.record().config for run in runs if run.holds_run()), None)
    values = [f"{key}={inline(value)}" for key, value in setting.values.items()]
    with suppress(InputError):
        began = config_from(stored) if stored else config_from(earlier.first.config, values)
        now = setting.experiment.written
        assert began.data and now.data
        return began.replace(
            seed=earlier.first.config["seed"],
            data=began.data.replace(**now.data.paths()),
            model=began.model.replace(weights_from=now.model.weights_from),
        )
    return None


def _is_written(key: str, config: Config) -> bool:
    value: Any = portable(config, written_only=True)
    for part in key.split("."):
        if isinstance(value, list):
            value = dict(zip(map(str, range(len(value))), value, strict=True))
        value = value.get(part) if isinstance(value, dict) else None
    return value not in (None, "auto", {"type": "auto"})
