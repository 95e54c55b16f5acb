"""The verdict, its findings and the fix, for the terminal."""

from pathlib import Path
from typing import Any

from rich.console import Group
from rich.table import Table
from rich.text import Text

from nncli.base.text import printable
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
    return Group(*_chosen(report), *_rehearsed(report), headline, *_findings(report))


def fix_summary(fix: dict[str, Any], written: Path | None) -> Group:
    if not fix["changes"]:
        sound = fix["verdict"] == "healthy"
        none = "No cure found: none of the changes that --fix may make does better."
        return Group("Nothing to change." if sound else none)
    lines: list[Any] = [Text(printable(f"Changed in {written}" if written else "Changed"), "bold")]
    for change in fix["changes"]:
        line = f"  {change['key']}: {inline(change['from'])} → {inline(change['to'])}"
        lines.append(Text(printable(line)))
    if not fix.get("comments_kept", True):
        lines.append("The comments could not be kept.")
    now = Text.assemble("The verdict is now: ", (fix["verdict"], STYLES[fix["verdict"]]), ".")
    if fix["verdict"] == "failing":
        now.append(" These changes help, but are no cure.")
    return Group(*lines, *_chosen(fix), *_rehearsed(fix), now, *_findings(fix))


def _rehearsed(report: dict[str, Any]) -> list[Text]:
    if not (seen := report.get("rehearsal")):
        is_planned = report.get("training", {}).get("steps", True)
        return [Text("Judged from one batch, without a rehearsal.", "dim")] if is_planned else []
    text = f"Rehearsed {seen['steps']:,} of {seen['of']:,} steps: "
    if seen["diverged"]:
        return [Text(f"{text}it diverged.")]
    text += f"a skill of {_skill(seen['skill'])} on {seen['rows']} rows"
    if seen["sound_skill"] is not None:
        text += f", where a sound network reaches {_skill(seen['sound_skill'])}"
    text += " (0 is a constant guess, and 1 is perfect)."
    if seen["overcome"]:
        text += f" It overcame: {', '.join(seen['overcome'])}."
    return [Text(text)]


def _skill(value: float) -> str:
    return "−1 or less" if value <= -1 else f"{value:z.2f}"


def _chosen(report: dict[str, Any]) -> list[Text]:
    return [Text(f"auto chose: {'; '.join(report['auto'])}.", "dim")] if report["auto"] else []


def _findings(report: dict[str, Any]) -> list[Table]:
    grid = Table.grid(padding=(0, 1))
    for finding in report["findings"]:
        grid.add_row(Text(" •", STYLES[report["verdict"]]), finding["message"])
        grid.add_row("", Text.assemble(("Fix: ", "bold"), finding["fix"]))
    return [grid] if report["findings"] else []
