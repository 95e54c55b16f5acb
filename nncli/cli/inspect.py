"""`nncli inspect-init`."""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from nncli.cli import output
from nncli.cli.parameters import AsJson, Force, Settings, path_option
from nncli.errors import InputError

if TYPE_CHECKING:
    from nncli.workflows.inspection import Inspection

DEFAULT_CONFIG = Path("config.yaml")
Plot = Annotated[Path | None, path_option("FILE", "Draw it, as .png or .svg.")]


def _flag(metavar: str, text: str) -> Any:
    return Option(
        metavar=metavar, help=text, rich_help_panel="A network without a file, or changes to one"
    )


def inspect_init(
    config: Annotated[
        Path | None, Argument(metavar="CONFIG", help="A YAML config; by default ./config.yaml.")
    ] = None,
    check: Annotated[bool, Option("--check", help="Exit 1 if the network will not learn.")] = False,
    quick: Annotated[
        bool, Option("--quick", help="Judge from one batch, without a rehearsal.")
    ] = False,
    fix: Annotated[bool, Option("--fix", help="Print a config that fixes the findings.")] = False,
    write: Annotated[bool, Option("--write", help="With --fix, edit the file in place.")] = False,
    compare: Annotated[
        str | None, Option(metavar="A,B", help="Set these weight methods side by side.")
    ] = None,
    torch: Annotated[
        str | None,
        Option(metavar="FILE:FUNCTION", help="Inspect the PyTorch model that a function returns."),
    ] = None,
    plot: Plot = None,
    layers: Annotated[str | None, _flag("N,N,…", "Widths, from input to output.")] = None,
    activation: Annotated[str | None, _flag("NAME", "The hidden layers' activation.")] = None,
    weights: Annotated[str | None, _flag("NAME", "The method for all weights.")] = None,
    biases: Annotated[str | None, _flag("NAME", "The method for all biases.")] = None,
    settings: Settings = None,
    force: Force = False,
    as_json: AsJson = False,
) -> int:
    """Say before training whether a network will learn, why not, and how to fix it."""
    named = {"activation": activation, "weights": weights, "biases": biases}
    flags = {key: value for key, value in named.items() if value is not None}
    if torch is not None:
        if config or write or settings or flags or compare is not None or layers is not None:
            raise InputError(
                "--torch takes the network from its function. Leave out the config, and the "
                "options that change one."
            )
        return _inspect_torch(torch, check, quick, fix, plot, force, as_json)
    inspection = _inspection(config, layers, flags, settings or [])
    inspection.quick = quick
    if write and not (fix and inspection.path):
        raise InputError("--write edits a config file with the fix. Pass the file, and --fix.")
    if write and (settings or flags):
        raise InputError(
            f"--write would keep the values of --{next(iter(flags), 'set')} in the file. Put them "
            "there yourself, or leave out --write to print the fixed config."
        )
    if check and compare is not None:
        raise InputError("--check judges one network, and --compare shows others. Leave one out.")
    if plot:
        from nncli.plots.sheet import check_picture

        check_picture(plot, force, inspection.inputs())
    report = inspection.report()
    for note in report["notes"]:
        output.note(note)
    if compare is not None:
        report["comparison"] = inspection.compare(compare)
    if fix:
        report["fix"] = inspection.fix()
    if write and report["fix"]["changes"]:
        inspection.write(report["fix"]["changes"])
    if plot:
        from nncli.plots.initial import plot_initial

        plot_initial(report, plot)
    if as_json:
        output.show_json(report)
    else:
        _show(report, inspection, inspection.path if write else None)
    if plot:
        output.note(f"Drew {plot}")
    # Once the file is fixed, the check is of what it now holds.
    return int(check and (report["fix"] if write else report)["verdict"] == "failing")


def _inspect_torch(
    source: str, check: bool, quick: bool, fix: bool, plot: Path | None, force: bool, as_json: bool
) -> int:
    from nncli.cli import findings, layer_tables
    from nncli.workflows.torch_function import arguments_from
    from nncli.workflows.torch_inspection import TorchInspection

    if plot:
        from nncli.plots.sheet import check_picture

        check_picture(plot, force, [])
    with redirect_stdout(sys.stderr):  # what the user's code prints is no part of the report
        inspection = TorchInspection(**arguments_from(source), quick=quick)
        report = inspection.report()
        if fix:
            report["fix"] = inspection.fix()
    for note in report["notes"]:
        output.note(note)
    if plot:
        from nncli.plots.initial import plot_initial

        plot_initial(report, plot)
    if as_json:
        output.show_json(report)
    elif fix:
        output.show(findings.verdict(report), "", findings.fix_summary(report["fix"], None))
    else:
        tables = layer_tables.initial_weights(report["layers"]), "", layer_tables.signals(report)
        output.show(*tables, "", findings.verdict(report))
    if fix and report["fix"]["changes"]:
        output.note("To keep these changes, call nncli.torch.fix(…) in your code before training.")
    if plot:
        output.note(f"Drew {plot}")
    return int(check and report["verdict"] == "failing")


def _inspection(
    path: Path | None, layers: str | None, flags: dict[str, str], settings: list[str]
) -> Inspection:
    from nncli.workflows.inspection import EXAMPLE, EXAMPLE_LAYERS, Inspection, described

    if path and layers is not None:
        raise InputError(
            f"--layers describes a network without a file. To change the layers of {path}, use "
            "--set KEY=VALUE."
        )
    if path and flags:
        return Inspection.of_file(path, settings).with_flags(flags)
    if flags or layers is not None:
        if layers is None:
            output.note(f"No config or --layers, so these are the example's: {EXAMPLE_LAYERS}.")
        text = described(EXAMPLE_LAYERS if layers is None else layers, **flags)
        return Inspection(text, None, settings)
    if path or DEFAULT_CONFIG.exists():
        return Inspection.of_file(path or DEFAULT_CONFIG, settings)
    output.note(f"There is no {DEFAULT_CONFIG} here, so this is the 8→32→16→3 example.")
    return Inspection(EXAMPLE, None, settings)


def _show(report: dict[str, Any], inspection: Inspection, written: Path | None) -> None:
    from nncli.cli import findings, layer_tables

    if "fix" in report:
        shown = (
            [layer_tables.comparison(report["comparison"]), ""] if "comparison" in report else []
        )
        for part in (
            *shown,
            findings.verdict(report),
            "",
            findings.fix_summary(report["fix"], written),
        ):
            output.console(sys.stderr).print(part)
        if not written:
            with output.binary_stdout() as stdout:
                stdout.write(inspection.printed(report["fix"]))
    elif "comparison" in report:
        output.show(layer_tables.comparison(report["comparison"]))
    else:
        tables = layer_tables.initial_weights(report["layers"]), "", layer_tables.signals(report)
        output.show(*tables, "", findings.verdict(report))
