"""Write docs/reference.md from the commands and the config's models."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import typer

from nncli.base.options import SWITCH, Component, Options, plain
from nncli.cli.app import build
from nncli.config.schema import FAMILIES, catalogue, field_help
from nncli.config.sections import Config
from nncli.config.writing import inline

PAGE = Path(__file__).parents[1] / "reference.md"


def page() -> str:
    intro = (
        "Every command, config key and method. `make docs` writes this page from the code.\n"
        "[Detailed rules](rules.md) has the limits, the file formats and the unusual cases."
    )
    parts = ["# Reference", intro, "## Commands", *_commands()]
    parts += ["## Config keys", *_keys(), "## Methods", *_methods()]
    return "\n\n".join(parts) + "\n"


def _table(header: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    lines = (header, ("---",) * len(header), *rows)
    return "\n".join(f"| {' | '.join(c.replace('|', '&#124;') for c in line)} |" for line in lines)


def _commands() -> Iterator[str]:
    group: Any = typer.main.get_command(build())
    for name, command in group.commands.items():
        rows, arguments = [], []
        for parameter in command.params:
            if parameter.param_type_name == "argument":
                arguments.append(written := parameter.metavar or parameter.name.upper())
            else:
                value = "" if parameter.is_flag else parameter.metavar or parameter.name.upper()
                written = f"{parameter.opts[0]} {value}".strip()
            if not parameter.hidden:
                rows.append((f"`{written}`", parameter.help or ""))
        yield f"### `{' '.join(['nncli', name, *arguments])}`"
        yield " ".join(command.help.split())
        if rows:
            yield _table(("Argument", "Meaning"), rows)


def _default(cls: type[Options], name: str) -> str:
    field = cls.model_fields[name]
    if field.is_required():
        return "required"
    value = plain(field.get_default(call_default_factory=True))
    if value is None:
        return "`false`" if field.json_schema_extra == SWITCH else ""
    is_section = isinstance(value, dict) and "type" not in value
    return "" if is_section or value == [] else f"`{inline(value)}`"


def _sections(annotation: Any) -> Iterator[type[Options]]:
    is_model = inspect.isclass(annotation) and issubclass(annotation, Options)
    if is_model and not issubclass(annotation, Component):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections(argument)


def _rows(cls: type[Options], prefix: str) -> Iterator[tuple[str, ...]]:
    for name, field in cls.model_fields.items():
        yield f"`{prefix}{name}`", _default(cls, name), field_help(cls)[name]
        if cls is not Config:
            for section in _sections(field.annotation):
                yield from _rows(section, f"{prefix}{name}.")


def _keys() -> Iterator[str]:
    header = ("Key", "Default", "Meaning")
    yield _table(header, list(_rows(Config, "")))
    for name, field in Config.model_fields.items():
        for section in _sections(field.annotation):
            yield f"### `{name}`"
            yield _table(header, list(_rows(section, "")))


def _methods() -> Iterator[str]:
    yield "`N(σ)` is a normal with mean 0. Weights have the shape (n_out, n_in)."
    for title, methods in catalogue().items():
        rows = []
        for method in methods:
            cls = FAMILIES[title].members()[method["name"]]
            options = (
                f"`{name}` ({_default(cls, name) or 'optional'}): {field_help(cls)[name]}"
                for name in method["options"]
            )
            formula = method["formula"] or ""
            rows.append((f"`{method['name']}`", formula, method["about"], "<br>".join(options)))
        yield f"### {title.capitalize()}"
        yield _table(("Name", "Formula", "About", "Options"), rows)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
