"""`nncli export`."""

from pathlib import Path
from typing import Annotated, Any

from nncli.cli import output
from nncli.cli.parameters import AsJson, Force, Interval, RunPath, Threshold, path_option

MOST_SHOWN = 20


def export(
    run: RunPath,
    out: Annotated[Path, path_option("FILE", "The file to write.")] = Path("model.onnx"),
    threshold: Threshold = None,
    interval: Interval = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write a trained model, with its preprocessing, as an ONNX file that takes raw columns."""
    from nncli.base.files import check_output, replacing
    from nncli.errors import import_extra
    from nncli.runs.stored import open_run
    from nncli.workflows.predict import warn_if_unfinished

    import_extra("onnx", "onnx")
    from nncli.model.onnx.model import input_names, signature, to_onnx

    stored = open_run(run)
    check_output(out, force, stored.files())
    model = stored.model
    warn_if_unfinished(model, output.warn)
    exported = to_onnx(model, threshold, interval)
    with replacing(out) as partial:
        partial.write_bytes(exported.SerializeToString())
    names = input_names(model.encoding, interval)
    for column, name in zip(model.encoding.columns, names, strict=False):
        if name != column.name:
            output.warn(f"An output is named '{column.name}', so feed that column as '{name}'.")
    report = {"file": str(out), **signature(exported), "classes": model.encoding.classes}
    if as_json:
        output.show_json(report)
    else:
        _show(report)


def _show(report: dict[str, Any]) -> None:
    from nncli.cli import tables

    for side in ("input", "output"):
        grid, values = tables.table(side, "type", "shape"), report[f"{side}s"]
        for value in values[:MOST_SHOWN]:
            shape = f"[{', '.join(map(str, value['shape']))}]"
            grid.add_row(tables.label(value["name"]), value["type"], shape)
        if len(values) > MOST_SHOWN:
            grid.add_row(f"… and {len(values) - MOST_SHOWN:,} more")
        output.show(grid, "")
    output.show(f"Wrote {report['file']}")
