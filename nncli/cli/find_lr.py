"""`nncli find-lr`."""

import math
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from nncli.cli import output
from nncli.cli.parameters import AsJson, ConfigFile, Force, Settings, path_option
from nncli.errors import NncliError

WIDTH, HEIGHT = 64, 10


def find_lr(
    config: ConfigFile,
    min_lr: Annotated[float, Option(help="The rate to start from.")] = 1e-6,
    max_lr: Annotated[float, Option(help="The rate to rise to.")] = 10.0,
    steps: Annotated[
        int, Option(min=10, max=100_000, help="The steps of the rise, and of each short training.")
    ] = 200,
    plot: Annotated[Path | None, path_option("FILE", "Also draw the chart: .png or .svg.")] = None,
    settings: Settings = None,
    force: Force = False,
    as_json: AsJson = False,
) -> int:
    """Raise the learning rate step by step, chart the loss, and suggest a rate."""
    from nncli.config.loading import load_config
    from nncli.experiment.loading import input_files
    from nncli.plots.rates import plot_rates
    from nncli.plots.sheet import check_picture
    from nncli.workflows import find_lr as workflow

    written = load_config(config, settings or ())
    if plot:
        check_picture(plot, force, input_files(written, config))
    report = workflow.find_lr(written, min_lr, max_lr, steps)
    for note in report["notes"]:
        output.note(note)
    if plot:
        plot_rates(report, plot)
    if report["curve"] and not as_json:
        _show(report)
    if report["lr"] is None:
        raise NncliError(
            f"No rate from {min_lr:g} to {max_lr:g} lowered the loss in {steps:,} steps. See what "
            "`nncli inspect-init` says of the network, or change --min-lr, --max-lr or --steps."
        )
    if as_json:
        output.show_json(report)
    elif report["lr"] == "auto":
        output.show("Suggested: keep `lr: auto`, which scales the rate layer by layer.")
    else:
        output.show(f"Suggested: --set training.optimizer.lr={report['lr']:g}")
    return 0


def _show(report: dict[str, Any]) -> None:
    from rich.text import Text

    from nncli.cli.tables import number, table

    grid = table("rate", f"loss after {report['steps']:,} steps", "", left=0)
    for each in report["tried"]:
        is_chosen = each["lr"] == report["lr"]
        loss = number(each["loss"], 4) if math.isfinite(each["loss"]) else "diverged"
        grid.add_row(str(each["lr"]), loss, "◀" * is_chosen, style="bold" * is_chosen)
    title = f"Training loss as the learning rate of {report['optimizer']} rises"
    output.show(Text(title, "bold"), *_chart(report), "", grid, "")


def _chart(report: dict[str, Any]) -> list[str]:
    """Columns of eighth blocks, over a logarithmic axis of rates."""
    import numpy as np

    from nncli.cli.tables import BARS, number

    rates, losses = (np.array([point[key] for point in report["curve"]]) for key in ("lr", "loss"))
    start, end = math.log10(rates[0]), math.log10(rates[-1])
    top, bottom = 1.25 * report["first_loss"], 0.8 * losses.min()
    columns = np.interp(np.linspace(start, end, WIDTH), np.log10(rates), losses)
    heights = np.ceil((columns - bottom) / ((top - bottom) or 1) * 8 * HEIGHT)
    lines = []
    for row in reversed(range(HEIGHT)):
        value = {HEIGHT - 1: top, HEIGHT // 2: (top + bottom) / 2, 0: bottom}.get(row)
        blocks = "".join(BARS[int(part)] for part in (heights - 8 * row).clip(0, 8))
        lines.append(f"{'' if value is None else number(value):>8} │{blocks}".rstrip())

    def column(exponent: float) -> int:
        return round((exponent - start) / ((end - start) or 1) * (WIDTH - 1))

    axis, names = ["─"] * WIDTH, ""
    for exponent in range(math.ceil(start), math.floor(end) + 1):
        axis[column(exponent)] = "┬"
        if not names or len(names) < column(exponent):
            names = f"{names:{column(exponent)}}{f'1e{exponent}' if exponent else '1'}"
    if (
        isinstance(report["lr"], float)
        and 0 <= (chosen := column(math.log10(report["lr"]))) < WIDTH
    ):
        axis[chosen] = "▲"
    return [*lines, f"{'':9}└{''.join(axis)}", f"{'':10}{names}"]
