"""The verdict, its findings and the fix, for the terminal."""

from pathlib import Path
from typing import Any

from rich.console import Group
from rich.table import Table
from rich.text import Text

from nncli.cli.output import printable
from nncli.cli.tables import folded
from nncli.config.writing import inline

STYLES = {"healthy": "bold green", "warning": "bold yellow", "failing": "bold red"}
_MEANINGS = {
    "healthy": "nothing stands in the way of learning",
    "warning": "this network may learn slowly or badly",
    "failing": "this network will probably not learn",
}


def verdict(report: dict[str, Any]) -> Group:
    word, training = report["verdict"], report["training"]
    how = f"in {training['steps']:,} steps of {training['optimizer']} at {training['lr']:g}"
    meaning = f"{_MEANINGS[word]} {how}"
    if not training["steps"]:
        meaning = "only the start is judged, since `training.epochs` is 0"
    headline = Text.assemble((word.capitalize(), STYLES[word]), f": {meaning}.")
    return Group(*_chosen(report), headline, *_findings(report))


def fix_summary(fix: dict[str, Any], written: Path | None) -> Group:
    if not fix["changes"]:
        sound = fix["verdict"] == "healthy"
        return Group("Nothing to change." if sound else "No other start or rate does better.")
    lines: list[Any] = [Text(printable(f"Changed in {written}" if written else "Changed"), "bold")]
    for change in folded(fix["changes"], 12):
        if isinstance(change, int):
            lines.append(f"  ⋮ {change:,} more")
        else:
            lines.append(f"  {change['key']}: {inline(change['from'])} → {inline(change['to'])}")
    if not fix["comments_kept"]:
        lines.append("The comments could not be kept.")
    now = Text.assemble("The verdict is now: ", (fix["verdict"], STYLES[fix["verdict"]]), ".")
    return Group(*lines, *_chosen(fix), now, *_findings(fix))


def _chosen(report: dict[str, Any]) -> list[Text]:
    return [Text(f"auto chose: {'; '.join(report['auto'])}.", "dim")] if report["auto"] else []


def _findings(report: dict[str, Any]) -> list[Table]:
    grid = Table.grid(padding=(0, 1))
    for finding in report["findings"]:
        grid.add_row(Text(" •", STYLES[report["verdict"]]), finding["message"])
        grid.add_row("", Text.assemble(("Fix: ", "bold"), finding["fix"]))
    return [grid] if report["findings"] else []
