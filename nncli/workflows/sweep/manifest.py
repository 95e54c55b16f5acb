"""What a folder remembers of its sweep, and whether another may continue it."""

from collections.abc import Callable

from nncli.config.writing import differences, inline, portable
from nncli.workflows.sweep.records import Manifest, SettingInputs
from nncli.workflows.sweep.settings import Setting
from nncli.workflows.sweep.trials import Trial
from nncli.workflows.sweep.values import assignments


def describe(groups: list[list[Trial]], fractions: tuple[float, ...]) -> Manifest:
    settings = [group[0].setting for group in groups]
    return Manifest(
        finished=False,
        shares=list(fractions),
        seeds=[trial.seed for trial in groups[0]],
        settings={setting.name: assignments(setting.values) for setting in settings},
        first=_inputs(settings[0]),
    )


def changed(
    earlier: Manifest,
    groups: list[list[Trial]],
    fractions: tuple[float, ...],
    has_begun: Callable[[str], object],
) -> str | None:
    """Why the earlier trials are not all among these."""
    if earlier.shares != list(fractions):
        return f"it ran {'without' if len(fractions) > 1 else 'with'} --stop-hopeless"
    if lost := sorted({*earlier.seeds} - {trial.seed for trial in groups[0]}):
        return f"it has the seed {lost[0]}, which is now left out"
    settings = {assignments(group[0].setting.values): group[0].setting for group in groups}
    for place, (name, values) in enumerate(earlier.settings.items()):
        if values not in settings:
            return f"it has the setting {values or 'with nothing varied'}, which is now left out"
        if settings[values].name != name and has_begun(name):
            now = _inputs(settings[values]) if place == 0 else earlier.first
            if now.data != earlier.first.data:
                return "the data has changed"
            for key, old, new in differences(earlier.first.config, now.config):
                return f"{key} was {inline(old)} and is now {inline(new)}"
            return f"the config or the data of the setting {values} has changed"
    return None


def _inputs(setting: Setting) -> SettingInputs:
    experiment = setting.experiment
    return SettingInputs(
        config=portable(experiment.config),
        data=experiment.data.fingerprint,
        written=portable(experiment.written, written_only=True),
    )
