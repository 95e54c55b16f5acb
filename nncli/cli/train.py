"""`nncli train`."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from nncli.base.text import counted
from nncli.cli import output
from nncli.cli.parameters import MAX_JOBS, AsJson, ConfigFile, Force, Require, Settings, path_option
from nncli.cli.stopping import with_resume_command
from nncli.errors import Resumable

MAIN_COLUMNS = 8


def train(
    config: ConfigFile,
    out: Annotated[
        Path | None, path_option("DIR", "The run's folder; by default a new one in runs/.")
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Continue the run in --out, or start it if there is none.")
    ] = False,
    require: Require = None,
    settings: Settings = None,
    jobs: Annotated[
        int | None,
        Option(min=1, max=MAX_JOBS, help="Folds or members at once; by default one per core."),
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Train them on this Dask cluster.")
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> int:
    """Train a network, save the run, and print its scores, and its main columns or weights."""
    from nncli.cli.progress import TrainingNarrator
    from nncli.config.loading import load_config
    from nncli.workflows import train as workflow

    narrator = TrainingNarrator()
    written = load_config(config, settings or ())
    request = workflow.TrainRequest(written, config, out, resume, force, require or (), narrator)
    learnt = False
    try:
        with ExitStack() as stack:
            request.jobs = jobs
            if scheduler is not None:
                from nncli.executors import open_executor

                request.cluster = stack.enter_context(open_executor(jobs, scheduler))
            report = workflow.train(request)
            learnt = report["outcome"]["learnt"]
    except Resumable as stop:
        lead = "Stopped. Continue from the last checkpoint with:"
        options = {"set": settings, "require": require, "jobs": jobs, "scheduler": scheduler}
        raise with_resume_command(stop, lead, "train", config, **options) from None
    finally:
        narrator.close(learnt)
    if as_json:
        output.show_json(report)
    else:
        _show(report, written.model.is_default)
    for caveat in report["caveats"]:
        output.warn(caveat)
    _tell_outcome(report)
    return output.status_of(report["requirements"])


def _tell_outcome(report: dict[str, Any]) -> None:
    if report["outcome"]["learnt"] and report["verdict"] == "failing":
        doubts = " ".join(each["message"] for each in report["findings"][:1])
        output.note(f"This network learnt, although its start looked poor. {doubts}")
    fixes = set()
    for at, finding in enumerate(report["outcome"]["findings"]):
        lead = (" • ", "bold") if at else ("Warning: ", "bold yellow")
        output.note(finding["message"], *lead)
        if finding["fix"] not in fixes:
            fixes.add(finding["fix"])
            output.note(finding["fix"], "   Fix: ", "bold")


def _refit_lines(report: dict[str, Any]) -> Iterator[str]:
    if refit := report.get("refit"):
        epochs = counted(refit["epochs"], "epoch")
        yield f"Refitted on all {refit['rows']:,} rows for {epochs} in {refit['seconds']:.2f} s."


def _show(report: dict[str, Any], is_default_model: bool) -> None:
    from nncli.cli import explain, layer_tables, scores

    metrics, rows = report["metrics"], report["rows"]
    columns = {f"{part}\n{rows[part]:,} rows": values for part, values in metrics.items()}
    if folds := report.get("cross_validation"):
        columns[f"mean of\n{len(folds['folds'])} folds"] = folds["mean"]
        columns["their\nstd"] = folds["std"]
    last = [*metrics][-1]
    baseline = report["baseline"][last]
    columns[f"{scores.baseline_header(report['task'], baseline)}\n({last})"] = baseline
    stopped = f", stopped by {report['stopped_by']}" if report["stopped_by"] else ""
    members = f"{report['members']} members, the first for " if report["members"] > 1 else ""
    epochs = counted(report["epochs"], "epoch")
    if is_default_model and report["explanation"]:
        details = explain.main_columns(report["explanation"], MAIN_COLUMNS)
    else:
        details = [layer_tables.weight_statistics(report["layers"])]
    output.show(
        "",
        scores.metrics_table(columns),
        *scores.footnotes(report, "validation" in metrics, report["validated_by"] != "model"),
        "",
        *details,
        "",
        f"Trained {members}{epochs} in {report['seconds']:.2f} s{stopped}; "
        f"kept epoch {report['best_epoch']:,}.",
        *_refit_lines(report),
        f"Saved to {report['run']}",
    )
