"""`nncli predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nncli.cli import output
from nncli.cli.parameters import Force, Interval, RunPath, Threshold, path_option


def predict(
    run: RunPath,
    data: Annotated[
        Path | None,
        Argument(metavar="DATA", help="Rows or images; by default the run's held-out rows."),
    ] = None,
    out: Annotated[Path | None, path_option("FILE", "Write the CSV here, not to stdout.")] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="A,B", help="More columns to carry into the result.")
    ] = None,
    threshold: Threshold = None,
    interval: Interval = None,
    force: Force = False,
) -> None:
    """Write a CSV with one prediction per row, in order."""
    from nncli.base.files import check_output
    from nncli.data.writing import prediction_frames, write_frames
    from nncli.runs.stored import open_run
    from nncli.workflows.predict import held_out_predictions, predictions, warn_if_unfinished

    stored = open_run(run)
    if out:
        check_output(out, force, [*([data] if data else stored.data_files()), *stored.files()])
    model = stored.model
    warn_if_unfinished(model, output.warn)
    carried = [name.strip() for names in keep or () for name in names.split(",")]
    asked = output.warn, carried, threshold, interval
    results = predictions(model, data, *asked) if data else held_out_predictions(stored, *asked)
    if not interval:  # probabilities are written with the digits that mean something
        precision = model.members[0].values.dtype
        results = (
            (chunk, prediction, None if shares is None else shares.astype(precision))
            for chunk, prediction, shares in results
        )
    with output.file_or_stdout(out) as file:
        write_frames(file, prediction_frames(model.encoding, results))
