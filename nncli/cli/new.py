"""`nncli new`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from nncli.cli import output
from nncli.cli.parameters import AsJson, Force, path_option
from nncli.errors import InputError

if TYPE_CHECKING:
    from nncli.workflows.new import Scaffold

_FIXED_WIDTH = 31
"""What the type, role and missing columns of the table take, with the gaps."""


def new(
    data: Annotated[
        Path | None, Argument(metavar="DATA", help="A data file, or a folder of images.")
    ] = None,
    target: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="The column to predict. Repeat it for several."),
    ] = None,
    example: Annotated[
        str | None, Option(metavar="NAME", help="Write an example config instead, such as xor.")
    ] = None,
    out: Annotated[Path, path_option("FILE", "Where to write.")] = Path("config.yaml"),
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Add a data key: data.date_order=day_first."),
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Show what a data file holds, and write a commented config for it."""
    from nncli.base.files import check_output, write_text
    from nncli.workflows.examples import example_names, example_text

    if example is not None and not (data or target or settings):
        text = example_text(example)
        check_output(out, force)
        write_text(out, text)
        report: dict[str, object] = {"config": str(out)}
    elif data is not None and example is None:
        from nncli.workflows.new import scaffold

        check_output(out, force, [data])
        found = scaffold(data, target or (), settings or (), out.parent)
        check_output(out, force, found.dataset.config.files())
        write_text(out, found.text)
        report = {"config": str(out), **_report(found)}
        if not as_json:
            _show(found)
    else:
        raise InputError(
            "Give either DATA, with --target COLUMN for a table, or --example NAME by itself. "
            f"The examples are {', '.join(example_names())}."
        )
    if as_json:
        output.show_json(report)
    else:
        output.show(f"Wrote {out}. Next: {output.command_line(['nncli', 'train', out])}")


def _report(found: Scaffold) -> dict[str, object]:
    dataset = found.dataset
    return {
        "rows": dataset.rows,
        "task": dataset.encoding.task,
        "classes": dataset.encoding.classes,
        "columns": [profile._asdict() for profile in found.profiles],
        "leaks": dataset.leaks,
        "notes": dataset.notes,
    }


def _show(found: Scaffold) -> None:
    from nncli.cli.tables import folded, label, table

    grid = table("column", "type", "role", "missing", "found", left=5)
    grid.columns[3].justify = "right"
    names = max((len(label(profile.name)) for profile in found.profiles), default=0)
    room = max(24, output.console(sys.stdout).width - max(6, names) - _FIXED_WIDTH)
    for profile in folded(found.profiles, most=90):
        if isinstance(profile, int):
            grid.add_row("⋮", "", "", "", f"{profile:,} more", style="dim")
            continue
        name, kind, role, missing, detail = profile
        style = {"target": "bold", "ignored": "yellow", "left out": "dim"}.get(role)
        grid.add_row(
            label(name),
            kind,
            role,
            f"{missing:,}" if missing else "",
            label(detail, room),
            style=style,
        )
    dataset = found.dataset
    output.show(*([grid, ""] if found.profiles else []))
    rows = "images" if dataset.config.image_size else "rows"
    output.show(f"{dataset.rows:,} usable {rows}, for {dataset.encoding.task}.", *dataset.notes)
    for leak in dataset.leaks:
        output.warn(leak)
