"""YAML as mappings, lists and the text that was typed, with the line of every value."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from nncli.errors import ConfigError

MAX_BYTES = 4_000_000
MAX_VALUES = 500_000
MAX_DEPTH = 40
NULLS = ("", "~", "null", "Null", "NULL")
_PASTED_SPACES = re.compile("(?:^|(?<=[:,-]))[ \xa0]+", re.MULTILINE)
"""Text copied from a web page has no-break spaces where YAML needs plain ones."""

Location = tuple[str | int, ...]


@dataclass
class Document:
    name: str
    value: Any = None
    lines: dict[Location, int] = field(default_factory=dict)
    overridden: set[Location] = field(default_factory=set)
    duplicates: list[str] = field(default_factory=list)
    aliases: list[tuple[int, int, Any]] = field(default_factory=list)
    """Where each starts and ends in the text, and what it stands for."""

    def source_of(self, location: Location) -> str:
        """Where a value, or else the nearest one around it, was written."""
        around = [location[:depth] for depth in range(len(location), 0, -1)]
        if self.overridden.intersection(around):
            return "--set"
        line = next((self.lines[place] for place in around if place in self.lines), None)
        return f"{self.name}:{line}" if line else self.name


def parse(text: str, name: str, scalar: type[str] = str) -> Document:
    """Read one YAML document. Its scalars become `scalar`s, or None."""
    document = Document(name)
    text = _PASTED_SPACES.sub(lambda match: " " * len(match[0]), text)
    try:
        _Builder(document, yaml.parse(text, loader_for(text)), scalar).build()
    except yaml.MarkedYAMLError as error:
        if "nesting" in str(error.problem):  # the scanner looks ahead, and has its own limit
            raise ConfigError(f"{name}: nested deeper than the limit of {MAX_DEPTH}.") from None
        mark = error.problem_mark or error.context_mark
        line = mark.line if mark else 0
        typed = "".join(text.splitlines()[line : line + 1])
        hint = "Use spaces, not tabs." if "\t" in typed else "Check indents, brackets and quotes."
        place = f" in '{typed.strip()[:60]}'" if typed.strip() else ""
        raise ConfigError(
            f"{name}:{line + 1}: not valid YAML{place}: {error.problem}. {hint}"
        ) from None
    except (yaml.YAMLError, UnicodeError):
        raise ConfigError(f"{name} is not YAML text. Pass a config file.") from None
    return document


def loader_for(text: str) -> Any:
    """PyYAML may lack libyaml, which refuses the escaped bytes of a path that is not UTF-8."""
    return yaml.CSafeLoader if yaml.__with_libyaml__ and r"\uDC" not in text else yaml.SafeLoader


class _Builder:
    """Builds from the parser's events, so that the limits apply before the work is done."""

    def __init__(self, document: Document, events: Iterator[Any], scalar: type[str]) -> None:
        self.document, self.events, self.scalar = document, events, scalar
        self.anchors: dict[str, Any] = {}
        self.count = 0

    def build(self) -> None:
        for event in self.events:
            if isinstance(event, yaml.NodeEvent):
                value = self.value(event, ())
                if value is not None and self.document.value is not None:
                    raise self.error(event, "a second document starts here. Remove the `---`.")
                self.document.value = self.document.value if value is None else value

    def value(self, event: Any, location: Location) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.error(event, f"*{event.anchor} names no finished &anchor above it.")
            copy = self.copy(self.anchors[event.anchor], event, len(location))
            self.document.aliases.append((*_span(event), copy))
            return copy
        self.admit(event, len(location))
        if (event.tag or "").removeprefix("tag:yaml.org,2002:") not in _PLAIN_TAGS:
            raise self.error(event, "a config holds plain values. Remove the `!` tag.")
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = None if not event.style and event.value in NULLS else self.scalar(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            while not isinstance(item := next(self.events), yaml.SequenceEndEvent):
                self.document.lines[*location, len(value)] = _line(item)
                value.append(self.value(item, (*location, len(value))))
        else:
            value = self.mapping(location)
        if event.anchor:
            self.anchors[event.anchor] = value
        return value

    def mapping(self, location: Location) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(key := next(self.events), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise self.error(key, "a key should be a plain name.")
            place, line = (*location, key.value), _line(key)
            if key.value in own:
                self.document.duplicates.append(
                    f"{self.document.name}:{line}: {dotted(place)}: given twice, on lines "
                    f"{self.document.lines[place]} and {line}. Remove one."
                )
            self.document.lines[place] = line
            value = self.value(next(self.events), place)
            bases = value if isinstance(value, list) else [value]
            if key.value == "<<" and all(isinstance(base, dict) for base in bases):
                for base in bases:
                    merged = base | merged
            else:
                own[key.value] = value
        return merged | own

    def copy(self, value: Any, event: Any, depth: int) -> Any:
        self.admit(event, depth)
        if isinstance(value, dict):
            return {key: self.copy(item, event, depth + 1) for key, item in value.items()}
        if isinstance(value, list):
            return [self.copy(item, event, depth + 1) for item in value]
        return value

    def admit(self, event: Any, depth: int) -> None:
        self.count += 1
        if depth > MAX_DEPTH:
            raise self.error(event, f"nested deeper than the limit of {MAX_DEPTH}.")
        if self.count > MAX_VALUES:
            raise self.error(
                event,
                f"more than the limit of {MAX_VALUES:,} values, with aliases written out. "
                "Use `repeat` for long stacks.",
            )

    def error(self, event: Any, message: str) -> ConfigError:
        return ConfigError(f"{self.document.name}:{_line(event)}: {message}")


_PLAIN_TAGS = ("", "!", "str", "int", "float", "bool", "null", "map", "seq")


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _span(event: Any) -> tuple[int, int]:
    return event.start_mark.index, event.end_mark.index


def dotted(location: Location) -> str:
    return ".".join(map(str, location))
