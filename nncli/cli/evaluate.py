"""`nncli evaluate`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from nncli.cli import output
from nncli.cli.parameters import AsJson, Require, RunPath, Threshold


def evaluate(
    run: RunPath,
    data: Annotated[
        Path | None,
        Argument(metavar="DATA", help="Rows with targets; by default the run's held-out rows."),
    ] = None,
    require: Require = None,
    threshold: Threshold = None,
    as_json: AsJson = False,
) -> int:
    """Score a trained model, with a confusion matrix for a classifier."""
    from nncli.runs.stored import open_run
    from nncli.workflows import evaluate as workflow

    report = workflow.evaluate(open_run(run), data, require or (), threshold)
    for note in report["notes"]:
        output.note(note)
    if as_json:
        output.show_json(report)
    else:
        _show(report, data)
    for caveat in report["caveats"]:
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
    if "targets" in report:
        grid = tables.table("target", "rmse", "mae", "r2")
        for target, metrics in report["targets"].items():
            grid.add_row(tables.label(target), *(tables.number(v, 4) for v in metrics.values()))
        output.show("", grid)
