"""From a file, text or mapping to a validated config, with every error at once."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from nncli.base.files import decode
from nncli.base.machine import in_bytes
from nncli.config import overrides
from nncli.config.document import MAX_BYTES, Document, Location, dotted, parse
from nncli.config.sections import Config
from nncli.errors import ConfigError, metric_hint, suggestion

MAX_ERRORS = 20
_PLAIN_WORDS = {
    "int_parsing": "should be a whole number",
    "int_type": "should be a whole number",
    "float_parsing": "should be a number",
    "float_type": "should be a number",
    "bool_parsing": "should be true or false",
    "bool_type": "should be true or false",
    "model_type": "should be a mapping of keys",
    "dict_type": "should be a mapping",
    "list_type": "should be a list",
    "tuple_type": "should be a list",
    "string_type": "should be text",
    "path_type": "should be a path",
    "missing": "is missing. Add it.",
}


def read_text(path: Path) -> str:
    return decode(read_bytes(path))


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(
            f"Cannot read the config {path}: {error.strerror}. `nncli new` writes one."
        ) from None
    if len(raw) > MAX_BYTES:
        raise ConfigError(
            f"{path} is {in_bytes(max(path.stat().st_size, len(raw)))}, over the limit of "
            f"{in_bytes(MAX_BYTES)} for a config. Use `repeat` for long stacks."
        )
    return raw


def load_config(path: Path, settings: Iterable[str] = ()) -> Config:
    return parse_config(read_text(path), str(path), path.parent, settings)


def config_from(mapping: Mapping[str, Any], settings: Iterable[str] = ()) -> Config:
    """Read a mapping by the same rules as a file. Its paths start from the working directory."""
    document = parse(yaml.dump(dict(mapping), Dumper=_TextDumper), "config")
    document.lines.clear()
    return _validated(document, Path(), settings)


def parse_config(text: str, name: str, folder: Path, settings: Iterable[str] = ()) -> Config:
    return _validated(parse(text, name), folder, settings)


def _validated(document: Document, folder: Path, settings: Iterable[str]) -> Config:
    if not isinstance(document.value, dict):
        found = "empty" if document.value is None else "not a config"
        raise ConfigError(
            f"{document.name} is {found}: it should hold the sections `data`, `model` and "
            "`training`. `nncli new DATA --target COLUMN` writes one."
        )
    for setting in settings:
        overrides.apply(document, setting)
    problems = document.duplicates
    try:
        config = Config.model_validate(_without_blanks(document.value), context={"folder": folder})
    except ValidationError as error:
        problems = problems + _explain(error.errors(), document)
    if len(problems) > MAX_ERRORS:
        problems = [*problems[:MAX_ERRORS], f"… and {len(problems) - MAX_ERRORS:,} more."]
    if problems:
        raise ConfigError("\n".join(problems))
    return config


def _without_blanks(sections: dict[str, Any]) -> dict[str, Any]:
    """A section whose keys are all commented out is one that was left out."""
    return {
        name: section
        for name, section in sections.items()
        if section is not None or name not in Config.model_fields
    }


def _explain(details: list[ErrorDetails], document: Document) -> list[str]:
    """One line per place. A value that fits no side of a union gets one line for all sides."""
    by_place: dict[Location, list[ErrorDetails]] = {}
    for detail in details:
        by_place.setdefault(_as_written(detail, document.value), []).append(detail)
    lines = []
    for place, failures in by_place.items():
        wishes = [
            _PLAIN_WORDS.get(failure["type"], failure["msg"].removeprefix("Input "))
            for failure in failures
        ]
        message = " or ".join([wishes[0], *(w.removeprefix("should be ") for w in wishes[1:])])
        value = failures[0]["input"]
        if message.startswith("should") and not message.endswith((".", "?")):
            message += f", not {_quoted(value)}."
            if len(names := re.findall(r"'(\w+)'", " ".join(wishes))) > 3:
                hint = metric_hint if place[-1:] == ("metric",) else suggestion
                message = f"unknown name {_quoted(value)}. {hint(str(value), names)}"
        lines.append(f"{document.source_of(place)}: {dotted(place) or 'config'}: {message}")
    return lines


def _as_written(detail: ErrorDetails, value: Any) -> Location:
    """An error's location without the steps that Pydantic adds for unions and shorthands."""
    place: list[str | int] = []
    for step in detail["loc"]:
        keys = value if isinstance(value, dict) else range(len(value or ()))
        if isinstance(value, dict | list) and step in keys:
            place.append(step)
            value = value[step]  # type: ignore[index]
    return (*place, detail["loc"][-1]) if detail["type"] == "missing" else tuple(place)


def _quoted(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return "blank" if value is None else f"'{str(value)[:60]}'"


class _TextDumper(yaml.SafeDumper):
    """Writes paths, NumPy numbers and the like as their text."""


_TextDumper.add_multi_representer(object, lambda dumper, value: dumper.represent_str(str(value)))
_TextDumper.add_multi_representer(dict, yaml.SafeDumper.represent_dict)
