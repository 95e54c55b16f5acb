"""The configs with which a stored sweep began, where today's defaults would give others."""

from collections.abc import Callable
from typing import Any

from nncli.config.loading import config_from
from nncli.config.sections import Config
from nncli.config.writing import differences, inline, portable, with_paths
from nncli.workflows.sweep.folder import SweepFolder
from nncli.workflows.sweep.records import Manifest
from nncli.workflows.sweep.settings import Setting
from nncli.workflows.sweep.space import Variant
from nncli.workflows.sweep.values import assignments


def as_begun(
    folder: SweepFolder, earlier: Manifest, settings: list[Setting], warn: Callable[[str], None]
) -> list[Variant] | None:
    """None if nothing needs putting back, or that would hide a change of the user's."""
    if all(each.experiment.data.fingerprint != earlier.first.data for each in settings):
        return None
    # Format 1 cannot tell a changed default from a key that was taken out, so both are put back.
    written = [portable(each.experiment.written, written_only=True) for each in settings]
    if earlier.first.written not in (None, *written):
        return None
    names = {values: name for name, values in earlier.settings.items()}
    variants, changes = [], []
    for setting in settings:
        config, name = setting.experiment.written, names.get(assignments(setting.values))
        if name and name != setting.name and (run := folder.first_run(name)):
            began = _of_setting(config_from(run.record().config), config)
            for key, old, new in differences(portable(began), portable(setting.experiment.config)):
                if _is_written(key, config):
                    raise folder.refusal(f"{key} was {inline(old)} and is now {inline(new)}")
                changes.append(f"{key} is {inline(old)}, where a new sweep has {inline(new)}")
            config = began
        elif name != setting.name and config.data and config.data.preprocess == "auto":
            # The default model follows it, and must be of one kind in all settings.
            preprocess = earlier.first.config["data"]["preprocess"]
            config = config.replace(data=config.data.replace(preprocess=preprocess))
        if (
            config.data
            and config.data.text == "auto"
            and not earlier.first.config["data"].get("text")
        ):
            config = config.replace(data=config.data.replace(text=False))
        variants.append(Variant(setting.values, config))
    if not changes:
        return None
    warn(f"The settings that have begun go on as they began: {changes[0]}.")
    return variants


def _of_setting(stored: Config, written: Config) -> Config:
    """A trial's config holds no paths, and has that trial's seed."""
    return with_paths(stored.as_stored().replace(seed=written.seed), written)


def _is_written(key: str, config: Config) -> bool:
    value: Any = portable(config, written_only=True)
    for part in key.split("."):
        if isinstance(value, list):
            value = {str(index): item for index, item in enumerate(value)}
        value = value.get(part) if isinstance(value, dict) else None
    return value not in (None, "auto", {"type": "auto"})
