"""`nncli sweep`."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from nncli.cli import output
from nncli.cli.parameters import MAX_JOBS, AsJson, ConfigFile, Force, Settings, path_option
from nncli.cli.stopping import with_resume_command
from nncli.errors import InputError, NncliError, Resumable

if TYPE_CHECKING:
    from nncli.workflows.sweep.running import Sweep


def sweep(
    config: ConfigFile,
    vary: Annotated[
        list[str] | None,
        Option(metavar="KEY=A,B", help="Try each value. Repeat it for every combination."),
    ] = None,
    seeds: Annotated[
        int | None, Option(metavar="N", min=1, help="Trials per setting; 3 by default.")
    ] = None,
    metric: Annotated[
        str | None, Option(metavar="NAME", help="The validation metric to rank by.")
    ] = None,
    skip_failing: Annotated[
        bool, Option("--skip-failing", help="Leave out what inspect-init calls failing.")
    ] = False,
    stop_hopeless: Annotated[
        bool, Option("--stop-hopeless", help="Stop the worse half of the settings early.")
    ] = False,
    jobs: Annotated[
        int | None,
        Option(metavar="N", min=1, max=MAX_JOBS, help="Trials at once; by default one per core."),
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Train on this Dask scheduler's workers.")
    ] = None,
    out: Annotated[
        Path | None,
        path_option("DIR", "The sweep's folder; by default a new one in runs/."),
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Keep the trials in --out, and train only the others.")
    ] = False,
    settings: Settings = None,
    force: Force = False,
    as_json: AsJson = False,
) -> int:
    """Train many settings on several seeds, and rank them."""
    from nncli.cli.sweep_progress import SweepNarrator
    from nncli.workflows.sweep.report import save_results, summarize
    from nncli.workflows.sweep.running import SweepRequest, run_sweep
    from nncli.workflows.sweep.space import Space

    flags = {"seeds": seeds, "metric": metric}
    flags |= {"skip_failing": skip_failing, "stop_hopeless": stop_hopeless}
    changes = [*(settings or ()), *(f"sweep.{k}={v}" for k, v in flags.items() if v)]
    space, narrator = Space(config, vary or (), changes), SweepNarrator()
    request = SweepRequest(space, out, jobs, scheduler, resume, force, narrator)
    try:
        with closing(narrator), run_sweep(request) as done:
            save_results(done)
            report: dict[str, Any] = summarize(done) | {"curves": _draw(done)}
    except Resumable as stop:
        lead = "Stopped. The finished trials are saved. Continue with:"
        options = {"vary": vary, "set": settings, "jobs": jobs, "scheduler": scheduler, **flags}
        raise with_resume_command(stop, lead, "sweep", config, **options) from None
    if not as_json:
        from nncli.cli.sweep_table import show_ranking

        show_ranking(report)
    if report["best"] is None:
        raise NncliError(f"No trial finished. {report['results']} has each one's reason.")
    if as_json:
        output.show_json(report)
    for caveat in report["caveats"]:
        output.warn(caveat)
    return 0


def _draw(done: "Sweep") -> str | None:
    """The picture is left out where it cannot be drawn, since the ranking stands without it."""
    from nncli.plots.sweep_curves import plot_curves
    from nncli.workflows.sweep.curves import learning_curves
    from nncli.workflows.sweep.folder import CURVES

    try:
        plot_curves(learning_curves(done), done.folder.path / CURVES)
    except InputError as error:
        output.warn(f"The learning curves are not drawn. {error}")
        return None
    return str(done.folder.path / CURVES)
