"""Applying settings to a config's text, so that its comments and layout stay."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from nncli.base.files import decode
from nncli.config import overrides
from nncli.config.document import loader_for, parse
from nncli.config.loading import parse_config
from nncli.config.sections import Config
from nncli.config.writing import inline, rebased
from nncli.errors import ConfigError

Splice = tuple[int, int, str]
Spelling = Callable[[Any], str]
_UNICODE = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
_STAND_INS = {byte: 0xE000 + byte for byte in range(0x80, 0x100)}
"""A private character for each byte beyond ASCII, which YAML takes and leaves as it is."""


def edited(text: str, folder: Path, settings: Sequence[str]) -> tuple[str, bool]:
    """The text of a config in `folder` with `KEY=VALUE` settings, and whether its comments stay."""
    wanted = parse_config(text, "config", folder, settings)
    values = dict(_as_in_file(setting, wanted, folder) for setting in settings)
    document = parse(text, "config")
    for key, value in values.items():
        overrides.apply(document, f"{key}={value}")
    spell = _as_json if _is_json(text) else _as_yaml
    # An alias can carry an edit to places where it does not belong, unless it is written out.
    for aliases in ([], parse(text, "config").aliases):
        with suppress(ConfigError, yaml.YAMLError, LookupError, ValueError):
            new = _spliced(text, {(start, end, spell(value)) for start, end, value in aliases})
            root = yaml.compose(new, loader_for(new))
            splices = {_splice(new, root, key.split("."), document.value, spell) for key in values}
            new = _spliced(new, splices | _rescued_comments(new, splices))
            if parse_config(new, "config", folder) == wanted:
                return new, True
    if spell is _as_json:
        return f"{_as_json(document.value)}\n", True
    anew = yaml.dump(document.value, Dumper=_AsTyped, sort_keys=False, allow_unicode=True)
    return anew, "#" not in text


def edited_bytes(raw: bytes, folder: Path, settings: Sequence[str]) -> bytes | None:
    """The file with only the edited values changed, whatever its encoding; else None."""
    text = decode(raw)
    wanted = parse_config(text, "config", folder, settings)
    with suppress(ConfigError, UnicodeError):
        if form := unicode_form(raw):
            mark, encoding = form
            new, has_comments = edited(text, folder, settings)
            result = mark + new.encode(encoding)
        else:
            new, has_comments = edited(
                raw.decode("latin-1").translate(_STAND_INS), folder, settings
            )
            result = new.translate({v: k for k, v in _STAND_INS.items()}).encode("latin-1")
        if has_comments and parse_config(decode(result), "config", folder) == wanted:
            return result
    return None


def unicode_form(raw: bytes) -> tuple[bytes, str] | None:
    """The byte-order mark, if any, and the encoding, which give these very bytes again."""
    text = decode(raw)
    forms = ((mark.encode(name), name) for name in _UNICODE for mark in ("", "\ufeff"))
    return next(((mark, name) for mark, name in forms if mark + text.encode(name) == raw), None)


def _spliced(text: str, splices: set[Splice]) -> str:
    for start, end, new in sorted(splices, reverse=True):
        text = text[:start] + new + text[end:]
    return text


def _as_in_file(setting: str, config: Config, folder: Path) -> tuple[str, str]:
    """A path in a setting starts from the working directory, and in a file from its folder."""
    key, _, value = map(str.strip, setting.partition("="))
    found: Any = config
    for part in key.split("."):
        found = getattr(found, part, None)
    return key, inline(rebased(found, folder.resolve())) if isinstance(found, Path) else value


def _splice(text: str, node: Any, path: list[str], value: Any, spell: Spelling) -> Splice:
    """The edit that makes `node` say what its new `value` has at the end of `path`."""
    part, *rest = path
    if isinstance(node, yaml.SequenceNode):
        key, child, value = None, node.value[int(part)], value[int(part)]
    elif found := [pair for pair in node.value if pair[0].value == part]:
        (key, child), value = found[0], value[part]
    else:
        first = node.value[0][0].start_mark
        gap = ", " if node.flow_style else _newline(text) + " " * first.column
        return first.index, first.index, f"{spell(part)}: {spell(value[part])}{gap}"
    if rest and isinstance(child, yaml.CollectionNode) and child.value:
        return _splice(text, child, rest, value, spell)
    start, end, new = child.start_mark.index, _end(child), spell(value)
    if anchor := re.match(r"&\S+", text[start:end]):
        new = f"{anchor[0]} {new}"
    if key and (start == end or (isinstance(child, yaml.CollectionNode) and not child.flow_style)):
        return key.end_mark.index, end, f": {new}"
    return start, end, new


def _rescued_comments(text: str, splices: set[Splice]) -> set[Splice]:
    """The comments inside each replaced value, on lines of their own above it."""
    bare = list(text)  # without its scalars, where a # is no comment
    tokens: Any = yaml.scan(text, loader_for(text))
    for token in tokens:
        if token.id == "<scalar>":
            start, end = token.start_mark.index, token.end_mark.index
            bare[start:end] = " " * (end - start)
    rescued = set()
    for start, end, _ in splices:
        if comments := re.findall(r"#[^\r\n]*", "".join(bare[start:end])):
            line = text.rfind("\n", 0, start) + 1
            indent = " " * (start - line - len(text[line:start].lstrip()))
            rescued.add((line, line, "".join(indent + each + _newline(text) for each in comments)))
    return rescued


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _end(node: Any) -> int:
    """Where a value's own text ends. A block's mark lies beyond the comments that follow it."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return int(node.end_mark.index)


def _is_json(text: str) -> bool:
    with suppress(ValueError):
        return isinstance(json.loads(text), dict)
    return False


def _as_json(value: Any) -> str:
    """Scalars are text by now, so one that JSON reads as it stands needs no quotes."""
    if isinstance(value, dict):
        return f"{{{', '.join(f'{json.dumps(k)}: {_as_json(v)}' for k, v in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_as_json, value))}]"
    is_bare = re.fullmatch(
        r"true|false|-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?", value or ""
    )
    return str(value) if is_bare else json.dumps(value, ensure_ascii=False)


def _as_yaml(value: Any) -> str:
    style: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": 10**9}
    return str(yaml.dump([value], Dumper=_AsTyped, default_flow_style=True, **style)).strip()[1:-1]


class _AsTyped(yaml.SafeDumper):
    """Writes the text of scalars without the quotes that would mark it as no number."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [pair for pair in pairs if pair[0].endswith("null")]
        for first, pairs in yaml.SafeDumper.yaml_implicit_resolvers.items()
    }


_AsTyped.add_multi_representer(str, lambda dumper, value: dumper.represent_str(str(value)))
