"""`nncli inspect` and `plot`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nncli.cli import output
from nncli.cli.parameters import AsJson, Force, RunPath, path_option
from nncli.errors import InputError

FEW_RECORDS = 6
Plot = Annotated[Path | None, path_option("FILE", "Draw it, as .png or .svg.")]


def inspect(run: RunPath, plot: Plot = None, force: Force = False, as_json: AsJson = False) -> None:
    """Show a trained network's weights beside its first ones, and its stuck units."""
    from nncli.runs.stored import open_run

    stored = open_run(run)
    layers = stored.model.layers()
    if plot:
        from nncli.plots.filters import first_filters
        from nncli.plots.sheet import check_picture
        from nncli.plots.trained import plot_movement

        check_picture(plot, force, stored.files())
        plot_movement(layers, plot, first_filters(stored.model))
    if as_json:
        output.show_json({"layers": layers})
    else:
        from nncli.cli import layer_tables

        output.show(layer_tables.movement(layers))
    if plot:
        output.note(f"Drew {plot}")


def plot(
    run: Annotated[Path, Argument(metavar="RUN", help="A run's folder.")],
    layers: Annotated[
        bool, Option("--layers", help="Draw each layer's course instead, from layers.csv.")
    ] = False,
    out: Annotated[
        Path | None,
        path_option("FILE", "A .png or .svg; by default RUN/curves.png, or RUN/layers.png."),
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Draw a run's learning curves, or what its layers did."""
    from nncli.plots.courses import plot_courses
    from nncli.plots.sheet import check_picture
    from nncli.plots.trained import plot_history
    from nncli.runs.stored import is_own_picture, open_run

    stored = open_run(run)
    if not (rows := stored.layer_history() if layers else stored.history()):
        raise InputError(f"{run} has no finished epoch to draw. Train it for one or more.")
    path = out or run / ("layers.png" if layers else "curves.png")
    check_picture(path, force or (out is None and is_own_picture(path)), stored.files())
    if layers:
        plot_courses(rows, path)
        if len({row["step"] for row in rows}) < FEW_RECORDS:
            output.note("This run has few records. For more, train with `training.watch: STEPS`.")
    else:
        summary = stored.record.summary
        plot_history(rows, summary.best_epoch if summary else None, path)
    if as_json:
        output.show_json({"plot": str(path)})
    else:
        output.show(f"Drew {path}")
