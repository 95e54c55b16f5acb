"""`nncli evaluate`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from nncli.cli import output
from nncli.cli.parameters import AsJson, Force, Require, RunPath, Threshold, path_option


def evaluate(
    run: RunPath,
    data: Annotated[
        Path | None,
        Argument(metavar="DATA", help="Rows with targets; by default the run's held-out rows."),
    ] = None,
    require: Require = None,
    threshold: Threshold = None,
    plot: Annotated[
        Path | None, path_option("FILE", "Also draw the curves or the residuals: .png or .svg.")
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> int:
    """Score a trained model, with a confusion matrix and thresholds for a classifier."""
    from nncli.runs.stored import open_run
    from nncli.workflows import evaluate as workflow

    stored = open_run(run)
    if plot:
        from nncli.plots.sheet import check_picture

        check_picture(plot, force, [data] if data else ())
    report = workflow.evaluate(stored, data, require or (), threshold, plot)
    for note in report["notes"]:
        output.note(note)
    if as_json:
        output.show_json(report)
    else:
        _show(report, data)
    if plot:
        output.note(f"Drew {plot}")
    for caveat in filter(None, [*report["caveats"], report["advice"]]):
        output.warn(caveat)
    return output.status_of(report["requirements"])


def _show(report: dict[str, Any], data: Path | None) -> None:
    from nncli.cli import scores, tables

    part = report["part"]
    name = tables.label(data.name) if data and part == "data" else part
    columns = {f"{name}\n{report['rows']:,} rows": report["metrics"]}
    columns[scores.baseline_header(report["task"], report["baseline"])] = report["baseline"]
    output.show(
        scores.metrics_table(columns),
        *scores.footnotes(report, part == "validation", report["validated_by"] != "model"),
    )
    if "confusion" in report:
        output.show("", scores.confusion(**report["confusion"]))
    if report.get("thresholds"):
        output.show("", scores.thresholds(report["thresholds"], report["threshold"]))
    if "targets" in report:
        grid = tables.table("target", "rmse", "mae", "r2")
        for target, metrics in report["targets"].items():
            grid.add_row(tables.label(target), *(tables.number(v, 4) for v in metrics.values()))
        output.show("", grid)
