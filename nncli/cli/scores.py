"""Showing scores. Each one names its rows."""

import math

from rich.console import Group
from rich.table import Table
from rich.text import Text

from nncli.cli.tables import label, number, table
from nncli.model.statistics import Report

MATRIX_WIDTH = 80


def metrics_table(columns: dict[str, Report]) -> Table:
    grid = table("", *columns)
    for name in next(iter(columns.values())):
        values = [metrics.get(name) for metrics in columns.values()]
        if name == "loss" or any(v is not None and math.isfinite(v) for v in values):
            grid.add_row(name, *(number(value, 4) for value in values))
    return grid


def baseline_header(task: str, baseline: Report) -> str:
    if "pinball" in baseline:
        return "always the\nquantile"
    return (
        "always the\ncommonest" if task in ("classification", "multilabel") else "always\nthe mean"
    )


def footnotes(report: Report, validation: bool, by_member: bool) -> list[Text]:
    lines = []
    if report.get("positive") is not None:
        lines.append(f"Precision, recall and F1 are of the class '{label(report['positive'])}'.")
    if report.get("threshold") not in (None, 0.5):
        lines.append(f"A row counts as positive from a probability of {report['threshold']:.3g}.")
    if validation:
        lines.append("The validation rows chose the epoch, so their scores lean high.")
    if validation and by_member:
        lines.append("They are member 0's alone: the other members trained on those rows.")
    return [Text(line, "dim") for line in lines]


def thresholds(rows: list[Report], in_use: float) -> Group:
    names = ("precision", "recall", "f1", "accuracy")
    grid = table("threshold", "predicted", *names, "")
    for row in rows:
        is_used = row["threshold"] == in_use
        cells = [f"{row['threshold']:.3g}", f"{row['predicted']:,}"]
        cells += [f"{row[name]:.3f}" for name in names]
        grid.add_row(*cells, "in use" * is_used, style="bold" if is_used else None)
    hint = "To change it, pass --threshold, or set model.threshold in the config."
    return Group(Text("What other thresholds would give", "bold"), grid, Text(hint, "dim"))


def confusion(classes: list[str], matrix: list[list[int]]) -> Group:
    cell = len(str(max(map(max, matrix)))) + 2
    names = [label(name, 18) for name in classes]
    room = (MATRIX_WIDTH - max(map(len, names)) - 5) // len(classes)
    if room < max(cell, len(str(len(classes))) + 2):
        return _worst_confusions(classes, matrix)
    headers = names
    if max(map(len, names)) + 2 > room:
        headers = [str(index + 1) for index in range(len(names))]
        names = [f"{header:>2} {name}" for header, name in zip(headers, names, strict=True)]
    grid = table("", *headers)
    for actual, row in enumerate(matrix):
        styles = ["green" if said == actual else "" if n else "dim" for said, n in enumerate(row)]
        grid.add_row(names[actual], *map(Text, map(str, row), styles))
    return Group(Text("Confusion matrix: true class down, prediction across", "bold"), grid)


def _worst_confusions(classes: list[str], matrix: list[list[int]]) -> Group:
    cells = [(n, a, s) for a, row in enumerate(matrix) for s, n in enumerate(row) if n and a != s]
    grid = table("true class", "prediction", "rows", left=2)
    for count, actual, said in sorted(cells, reverse=True)[:10]:
        grid.add_row(label(classes[actual]), label(classes[said]), f"{count:,}")
    return Group(Text("Commonest confusions (--json has the whole matrix)", "bold"), grid)
