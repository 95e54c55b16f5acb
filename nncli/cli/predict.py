"""`nncli predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nncli.cli import output
from nncli.cli.parameters import Force, RunPath, Threshold, path_option


def predict(
    run: RunPath,
    data: Annotated[Path, Argument(metavar="DATA", help="The rows to predict for, or images.")],
    out: Annotated[Path | None, path_option("FILE", "Write the CSV here, not to stdout.")] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="A,B", help="More columns to carry into the result.")
    ] = None,
    threshold: Threshold = None,
    force: Force = False,
) -> None:
    """Write a CSV with one prediction per row, in order."""
    from nncli.base.files import check_output, replacing
    from nncli.data.writing import write_predictions
    from nncli.runs.stored import open_run
    from nncli.workflows.predict import predictions, warn_if_unfinished

    stored = open_run(run)
    if out:
        check_output(out, force, [data, *stored.files()])
    model = stored.model
    warn_if_unfinished(model, output.warn)
    carried = [name.strip() for names in keep or () for name in names.split(",")]
    # Probabilities are written with the digits that mean something.
    precision = model.members[0].values.dtype
    results = (
        (chunk, prediction, None if shares is None else shares.astype(precision))
        for chunk, prediction, shares in predictions(model, data, output.warn, carried, threshold)
    )
    if out:
        with replacing(out) as partial, partial.open("wb") as file:
            write_predictions(file, model.encoding, results)
        output.note(f"Wrote {out}")
        return
    with output.binary_stdout() as stdout:
        write_predictions(stdout, model.encoding, results)
