"""`nncli drift`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from nncli.base.text import printable
from nncli.cli import output
from nncli.cli.parameters import AsJson, RunPath

MOST_SHOWN = 20


def drift(
    run: RunPath,
    data: Annotated[Path, Argument(metavar="DATA", help="The new rows. They need no targets.")],
    check: Annotated[bool, Option("--check", help="Exit 1 if anything has drifted.")] = False,
    as_json: AsJson = False,
) -> int:
    """Compare new rows with the training data, and name the columns that moved."""
    from nncli.runs.stored import open_run
    from nncli.workflows import drift as workflow
    from nncli.workflows.predict import warn_if_unfinished

    model = open_run(run).model
    warn_if_unfinished(model, output.warn)
    report = workflow.drift(model, data)
    for note in report["notes"]:
        output.note(note)
    if as_json:
        output.show_json(report)
    else:
        _show(report)
    return int(check and report["drifted"])


def _show(report: dict[str, Any]) -> None:
    from nncli.base.text import counted
    from nncli.cli import tables

    moved = [column for column in report["columns"] if column["drifted"]]
    output.show(
        f"{len(moved) or 'None'} of {counted(len(report['columns']), 'column')} drifted, in "
        f"{counted(report['rows'], 'row')} against {report['training_rows']:,} of training."
    )
    if moved:
        grid = tables.table("column", "change", left=2)
        for column in moved[:MOST_SHOWN]:
            grid.add_row(tables.label(column["column"]), printable(column["message"]))
        if more := len(moved[MOST_SHOWN:]):
            grid.add_row("…", f"{more:,} more, which --json lists.")
        output.show("", grid, "")
    output.show(f"Predictions: {report['predictions']['message'] or 'no drift.'}")
