"""Applying settings to a config's text, so that its comments and layout stay."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from nncli.config import overrides
from nncli.config.document import parse
from nncli.config.loading import parse_config
from nncli.config.sections import Config
from nncli.config.writing import inline, rebased
from nncli.errors import ConfigError

Splice = tuple[int, int, str]


def edited(text: str, folder: Path, settings: Sequence[str]) -> tuple[str, bool]:
    """The text of a config in `folder` with `KEY=VALUE` settings, and whether its comments stay."""
    wanted = parse_config(text, "config", folder, settings)
    values = dict(_as_in_file(setting, wanted, folder) for setting in settings)
    with suppress(ConfigError, yaml.YAMLError, LookupError, ValueError):
        root, spliced = yaml.compose(text, yaml.CSafeLoader), text
        splices = {_splice(text, root, key.split("."), value) for key, value in values.items()}
        for start, end, new in sorted(splices, reverse=True):
            spliced = spliced[:start] + new + spliced[end:]
        # An alias can carry an edit to places where it does not belong.
        if parse_config(spliced, "config", folder) == wanted:
            return spliced, True
    document = parse(text, "config")
    for key, value in values.items():
        overrides.apply(document, f"{key}={value}")
    return yaml.dump(document.value, Dumper=_AsTyped, sort_keys=False, allow_unicode=True), False


def _as_in_file(setting: str, config: Config, folder: Path) -> tuple[str, str]:
    """A path in a setting starts from the working directory, and in a file from its folder."""
    key, _, value = map(str.strip, setting.partition("="))
    found: Any = config
    for part in key.split("."):
        found = getattr(found, part, None)
    return key, inline(rebased(found, folder.resolve())) if isinstance(found, Path) else value


def _splice(text: str, node: Any, path: list[str], value: str) -> Splice:
    part, *rest = path
    if isinstance(node, yaml.SequenceNode):
        key, child = None, node.value[int(part)]
    elif not isinstance(node, yaml.MappingNode):
        raise LookupError(part)
    elif found := [pair for pair in node.value if pair[0].value == part]:
        key, child = found[0]
    else:
        return _insertion(text, node, path, value)
    if rest:
        return _splice(text, child, rest, value)
    start, end = child.start_mark.index, _end(child)
    if anchor := re.match(r"&\S+", text[start:end]):
        value = f"{anchor[0]} {value}"
    if key and isinstance(child, yaml.CollectionNode) and not child.flow_style:
        return key.end_mark.index, end, f": {value}"
    return start, end, value


def _insertion(text: str, mapping: Any, path: list[str], value: str) -> Splice:
    for part in reversed(path[1:]):
        value = f"{{{part}: {value}}}"
    first = mapping.value[0][0].start_mark
    newline = "\r\n" if "\r\n" in text else "\n"
    gap = ", " if mapping.flow_style else newline + " " * first.column
    return first.index, first.index, f"{path[0]}: {value}{gap}"


def _end(node: Any) -> int:
    """Where a value's own text ends. A block's mark lies beyond the comments that follow it."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return int(node.end_mark.index)


class _AsTyped(yaml.SafeDumper):
    """Writes the text of scalars without the quotes that would mark it as no number."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [pair for pair in pairs if pair[0].endswith("null")]
        for first, pairs in yaml.SafeDumper.yaml_implicit_resolvers.items()
    }


_AsTyped.add_multi_representer(str, lambda dumper, value: dumper.represent_str(str(value)))
