"""A config as YAML again."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePath
from typing import Any

import yaml

from nncli.base.options import as_written
from nncli.config.sections import Config

WATCHING = ("watch", "tensorboard")
"""The keys of `training` that change none of its numbers."""
_ONLY_IN_USE = (
    ("data", "time", False),
    ("data", "text", False),
    ("data", "wild_targets", "keep"),
    ("training", "refit", False),
)
"""Keys that a stored config lacks where they have these values."""


def portable(config: Config, written_only: bool = False) -> dict[str, Any]:
    """What decides a training, without its paths: files may move, and are known by their hashes."""
    sections: dict[str, Any] = as_written(config) if written_only else config.plain()
    for name, key, _ in _paths(config):
        sections[name][key] = "a file"
    for name, key, unused in () if written_only else _ONLY_IN_USE:
        if sections.get(name, {}).get(key) == unused:
            del sections[name][key]
    for key in WATCHING:
        sections.get("training", {}).pop(key, None)
    if config.training.compile is not True:  # as in the stored configs that lack the key
        sections.get("training", {}).pop("compile", None)
    return {name: section for name, section in sections.items() if name != "sweep"}


def with_paths(stored: Config, written: Config) -> Config:
    """A config that `portable` stored, with the paths of `written` and no choice left open."""
    assert stored.data and written.data
    return stored.replace(
        data=stored.data.replace(**written.data.inputs()),
        model=stored.model.replace(weights_from=written.model.weights_from),
        training=stored.training.replace(compile=stored.training.compile is True),
    )


def _paths(config: Config) -> Iterator[tuple[str, str, Path]]:
    for name, section in (("data", config.data), ("model", config.model)):
        yield from ((name, key, value) for key, value in section or () if isinstance(value, Path))


def to_yaml(config: Config, folder: Path) -> str:
    """Every key, for a file in `folder`. Paths become relative, so a project can be moved."""
    sections = config.plain()
    for name, key, path in _paths(config):
        sections[name][key] = rebased(path, folder.resolve())
    # Leaving these out means the same, and they have nothing to say once the layers are resolved.
    init = {
        key: method for key, method in sections["model"].pop("init").items() if method != "auto"
    }
    sections["model"] = ({"init": init} if init else {}) | sections["model"]
    # PyYAML may lack libyaml, which in turn cannot escape the bytes of a path that is not UTF-8.
    is_plain = all(str(path).isprintable() for *_, path in _paths(config))
    base = yaml.CSafeDumper if yaml.__with_libyaml__ and is_plain else yaml.SafeDumper
    style: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": 1000}
    return str(yaml.dump(sections, Dumper=_dumper(base), **style))


def rebased(path: PurePath, folder: PurePath) -> str:
    """With slashes, which every system reads.

    A path on another drive, or one that shares nothing with `folder` but the root, stays absolute.
    """
    shared = next((base for base in (folder, *folder.parents) if path.is_relative_to(base)), None)
    if shared is None or len(shared.parts) < 2:
        return path.as_posix()
    up = [".."] * (len(folder.parts) - len(shared.parts))
    return "/".join([*(up or ["."]), *path.relative_to(shared).parts])


def inline(value: Any) -> str:
    """A plain value as it would be typed on one line."""
    text = yaml.safe_dump(
        [value], default_flow_style=True, sort_keys=False, allow_unicode=True, width=10**9
    )
    return text.strip()[1:-1]


def differences(old: Any, new: Any, key: str = "") -> Iterator[tuple[str, Any, Any]]:
    """The dotted keys at which two plain values differ, with both sides."""
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old or new, dict) and None in (old, new):  # a whole section was left out
        old, new = old or {}, new or {}
    if isinstance(old, dict) and isinstance(new, dict) and old.get("type") == new.get("type"):
        for name in old | new:
            yield from differences(old.get(name), new.get(name), f"{key}.{name}".lstrip("."))
    elif old != new:
        yield key, old, new


@cache
def _dumper(base: Any) -> Any:
    """Writes a method or a layer on one line, as people do."""
    dumper: Any = type("Dumper", (base,), {"ignore_aliases": lambda *_: True})
    dumper.add_representer(dict, _mapping)
    dumper.add_representer(list, _list)
    return dumper


def _mapping(dumper: Any, value: dict[str, Any]) -> Any:
    one_line = "type" in value and "layers" not in value
    return dumper.represent_mapping("tag:yaml.org,2002:map", value.items(), flow_style=one_line)


def _list(dumper: Any, value: list[Any]) -> Any:
    one_line = not any(isinstance(item, dict) for item in value)
    return dumper.represent_sequence("tag:yaml.org,2002:seq", value, flow_style=one_line)
