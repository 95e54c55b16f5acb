"""Writing a first config for a data file."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from nncli.base.text import counted, listed
from nncli.config.loading import config_from
from nncli.config.writing import inline, rebased
from nncli.data.config import DataConfig
from nncli.data.dataset import Dataset, load_dataset, read_source
from nncli.data.source import ColumnError, ColumnProfile, Source
from nncli.data.spelling import numeric
from nncli.errors import DataError, InputError

TEST_SHARE = 0.2


class Scaffold(NamedTuple):
    text: str
    dataset: Dataset
    profiles: list[ColumnProfile]
    """Empty for arrays."""


def scaffold(data: Path, targets: Sequence[str], settings: Sequence[str], folder: Path) -> Scaffold:
    """A commented config for `data`, to be saved in `folder`."""
    for setting in settings:
        if not setting.startswith("data."):
            raise InputError(f"`new` takes only keys under data, not {setting}. Edit the config.")
    config = config_from({"data": {"path": str(data), "target": list(targets)}}, settings).data
    assert config is not None
    source, comments = _read(config), {}
    if source.features.columns and "missing" not in config.model_fields_set:
        from nncli.data.tables.sentinels import sentinels

        if markers := sentinels(source):
            source = _read(config.replace(missing=markers))
            comments["missing"] = "far from the other numbers, in many cells"
            note = (
                f"Read {', '.join(markers)} as missing, being far from the other numbers in many "
                "cells. If that is wrong, remove `missing` from the config."
            )
            source = replace(source, notes=[*source.notes, note])
    if source.config.time != config.time:
        comments["time"] = "one row per date, so the latest are held out; false splits at random"
    if "test" not in config.model_fields_set and "test" not in source.held_out:
        source = replace(source, config=source.config.replace(test=TEST_SHARE))
    dataset = load_dataset(source.config, seed=0, source=source)
    # With every column left out, there would be nothing to train on.
    leaks = dataset.leaks_by_column
    leaks = leaks if len(leaks) < len(source.features.columns) else {}
    profiles = [
        found._replace(role="ignored", detail="gives the target away")
        if found.name in leaks
        else found
        for found in source.profiles
    ]
    lines = _lines(source, dataset, leaks, comments, folder.resolve())
    return Scaffold("\n".join(lines) + "\n", dataset, profiles)


def _read(config: DataConfig) -> Source:
    try:
        return read_source(config)
    except DataError as error:
        split = [name for names in config.target for name in names.split(",")]
        if isinstance(error, ColumnError) and len(split) > len(config.target):
            return _read(config.replace(target=split))
        hint = " With `new`, a key is given as --set data.KEY=VALUE." * (" data." in str(error))
        raise DataError(f"{error}{hint}") from None


def _lines(
    source: Source, dataset: Dataset, leaks: dict[str, str], comments: dict[str, str], folder: Path
) -> list[str]:
    config, classes = source.config, dataset.encoding.classes
    written = _written(config, folder)
    lines = [
        "# `nncli train` chooses the model and the training, and shows what it chose.",
        "data:",
    ]

    def add(key: str, value: Any, comment: str = "") -> None:
        written.pop(key, None)
        lines.append(f"  {key}: {inline(value)}" + (f"  # {comment}" if comment else ""))

    add(
        "path", written["path"], "relative to this file" * (not Path(written["path"]).is_absolute())
    )
    if config.target:
        add("target", config.target[0] if len(config.target) == 1 else list(config.target))
    add("task", source.target.task, _about(classes, are_folders=bool(config.image_size)))
    if config.image_size:
        add("image_size", written["image_size"], "height and width; every image is resized to this")
    if "validation" in written or "validation" not in source.held_out:
        share = written.get("validation", config.validation)
        add("validation", share, "these rows choose the epoch")
    if "test" in written:
        add("test", written["test"], "these rows give the final score, and nothing else")
    if leaks:
        written.pop("ignore", None)
        lines += ["  ignore:", *(f"    - {inline(name)}" for name in config.ignore)]
        lines += [f"    - {inline(name)}  # {reason}" for name, reason in leaks.items()]
    if "missing" in comments:  # as numbers, which need no quotes
        written["missing"] = [float(text) if "." in text else int(text) for text in config.missing]
    for key, value in list(written.items()):
        add(key, value, comments.get(key, ""))
    dates = [column.name for column in source.features.columns if column.type == "date"]
    dates = [name for name in dates if name not in leaks]
    if dates and not (config.time_column or config.group or config.folds):
        lines.append(f"  # time: {inline(dates[0])}  # to forecast, hold out the latest rows")
    unused = [each for each in source.profiles if each.role == "left out"]
    if left_out := [each.name for each in unused if each.detail != "ignored"]:
        note = (
            f"Left out {counted(len(left_out), 'column')} with nothing to learn from: "
            f"{listed(left_out, 10)}. To keep one, give it a type: types: {{NAME: category}}"
        )
        lines += textwrap.wrap(note, 96, initial_indent="  # ", subsequent_indent="  # ")
    return lines


def _about(classes: Sequence[str], are_folders: bool) -> str:
    may_be_counts = len(classes) > 2 and all(numeric(label) is not None for label in classes)
    doubt = "; for counts or amounts, write regression" * (may_be_counts and not are_folders)
    return f"{len(classes)} classes: {listed(classes, 3)}{doubt}" if classes else ""


def _written(config: DataConfig, folder: Path) -> dict[str, Any]:
    """The keys that were set, with paths as seen from `folder`."""
    plain = config.plain() | {key: rebased(path, folder) for key, path in config.paths().items()}
    return {key: value for key, value in plain.items() if key in config.model_fields_set}
