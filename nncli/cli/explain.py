"""`nncli explain`."""

import math
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from nncli.base.text import counted, printable
from nncli.cli import output
from nncli.cli.parameters import AsJson, Force, RunPath, path_option
from nncli.errors import InputError

SHOWN, BAR = 20, 24


def explain(
    run: RunPath,
    data: Annotated[
        Path | None,
        Argument(metavar="DATA", help="Rows, which need no target; by default held-out rows."),
    ] = None,
    rows: Annotated[
        bool, Option("--rows", help="Write a CSV of what each column adds to each prediction.")
    ] = False,
    out: Annotated[Path | None, path_option("FILE", "Write that CSV here, not to stdout.")] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="A,B", help="More columns to carry into that CSV.")
    ] = None,
    target: Annotated[
        str | None, Option(metavar="NAME", help="Explain this one of several classes or targets.")
    ] = None,
    plot: Annotated[
        Path | None, path_option("FILE", "Draw the main columns' effects, as .png or .svg.")
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Show which columns a model goes by, or with --rows why it says what it does of each row."""
    from nncli.runs.stored import open_run
    from nncli.workflows.explain import Explanation
    from nncli.workflows.predict import warn_if_unfinished

    if not rows and (out or keep):
        raise InputError("--out and --keep are for the CSV of contributions. Add --rows.")
    if rows and data is None:
        raise InputError("--rows needs the rows to explain: nncli explain RUN DATA --rows.")
    if rows and (plot or as_json):
        raise InputError("--rows writes a CSV. For --plot or --json, run this again without it.")
    stored = open_run(run)
    inputs = [*stored.files(), *([data] if data else [])]
    explanation = Explanation(stored, target, output.warn)
    warn_if_unfinished(stored.model, output.warn)
    if rows:
        from nncli.base.files import check_output
        from nncli.data.writing import write_frames

        if out:
            check_output(out, force, inputs)
        carried = [name.strip() for names in keep or () for name in names.split(",")]
        with output.file_or_stdout(out) as file:
            write_frames(file, explanation.contributions(data, carried))
        return
    if plot:
        from nncli.plots.sheet import check_picture

        check_picture(plot, force, inputs)
    report = explanation.importance(data, plot)
    if as_json:
        output.show_json(report)
    else:
        output.show(*main_columns(report, SHOWN))
    if plot:
        output.note(f"Drew {plot}")


def main_columns(report: dict[str, Any], most: int) -> list[Any]:
    from rich.text import Text

    from nncli.cli.tables import label, table

    ranking, grid = report["importance"], table("column", "importance", "spread", "")
    grid.columns[-1].justify = "left"
    top = ranking[0]["importance"] or 1.0
    style = f",.{max(0, 2 - math.floor(math.log10(top)))}f" if 1e-4 < top < 1e9 else ".2e"
    for entry in ranking[:most]:
        halves = round(2 * BAR * entry["importance"] / top)
        numbers = f"{entry['importance']:{style}}", f"± {entry['spread']:{style}}"
        bar = Text("█" * (halves // 2) + "▌" * (halves % 2), "cyan")
        grid.add_row(label(entry["column"], 30), *numbers, bar)
    lines = [f"and {len(ranking) - most:,} more, in `nncli explain --json`"] * (len(ranking) > most)
    part = {"data": "given", "train": "training"}.get(report["part"], report["part"])
    lines.append(f"Importance is how far a column moves {printable(report['of'])},")
    held = ", as far as their targets bear it out" if report["checked"] else ""
    lines.append(f"on average over {counted(report['rows'], f'{part} row')}{held}.")
    return [grid, *(Text(line, "dim") for line in lines)]
