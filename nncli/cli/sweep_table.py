"""A sweep's ranking on the screen."""

import math
import sys
from typing import Any

from rich.table import Table
from rich.text import Text

from nncli.base.text import printable
from nncli.cli import output
from nncli.cli.tables import label, number, table
from nncli.model.statistics import Report
from nncli.workflows.sweep.report import caption, short_names, trouble
from nncli.workflows.sweep.significance import SIGNIFICANCE
from nncli.workflows.sweep.values import assignments, spelled

MOST_ROWS, MOST_REASONS = 30, 6


def show_ranking(report: Report) -> None:
    ranking, by, best = report["ranking"], report["ranked_by"], report["best"]
    shown, seeds = ranking[:MOST_ROWS], len(ranking[0]["statuses"])
    over = f"mean ± std of {seeds} seeds" if seeds > 1 else "one seed"
    rows = "training" if by["part"] == "train" else by["part"]
    lines: list[Any] = [
        "",
        Text(f"Ranked by {by['metric']} on {by['rows']:,} {rows} rows: {over}", "bold"),
        _table(shown, by),
    ]
    if rest := len(ranking) - len(shown):
        lines.append(Text(f"… and {rest:,} more in the CSV.", "dim"))
    lines += [Text(printable(line), "dim") for line in (*_legend(shown), *_reasons(shown))]
    lines.append("")
    if best:
        lines += [Text(printable(_verdict(ranking, seeds))), ""]
    files = {
        "Best config": best and best["config"],
        "Its run": best and best["run"],
        "All trials": report["results"],
        "Curves": report["curves"],
    }
    output.show(*lines, *(f"{name:12}{path}" for name, path in files.items() if path))


def _table(ranking: list[Report], by: Report) -> Table:
    """A column per key if they fit the screen, and else one for the whole setting."""
    keys, screen = list(ranking[0]["settings"]), output.console(sys.stdout)
    words = [[spelled(value) for value in row["settings"].values()] for row in ranking]
    grid = _grid(ranking, by, short_names(keys), words)
    unlimited = screen.options.update_width(10_000)
    if len(keys) > 1 and screen.measure(grid, options=unlimited).maximum > screen.width:
        return _grid(ranking, by, ["setting"], [[caption(row["settings"])] for row in ranking])
    return grid


def _grid(ranking: list[Report], by: Report, headers: list[str], words: list[list[str]]) -> Table:
    has_formulas, metrics = _has_formula_column(ranking), [by["metric"], by["then"]]
    headers = [*headers, "formula"] if has_formulas else headers
    grid = table("", *headers, *metrics, left=1 + len(headers))
    for column in (grid.columns[0], *grid.columns[-2:]):
        column.no_wrap = True
    for row, texts in zip(ranking, words, strict=True):
        cells = [label(text, 200) for text in texts]
        if has_formulas:
            cells.append("".join(row["formulas"].values()).replace("; ", ";\n"))
        scores = [_spread(row["mean"][name], row["std"][name]) for name in metrics]
        if remark := trouble(row["statuses"]):
            scores[1] = remark
        style = "dim" if remark else "bold" if row["rank"] == 1 else ""
        grid.add_row(f"{row['rank']}{'≈' if row['tied'] else ''}", *cells, *scores, style=style)
    return grid


def _has_formula_column(ranking: list[Report]) -> bool:
    return len(ranking[0]["settings"]) == 1 and any(row["formulas"] for row in ranking)


def _spread(mean: float, std: float) -> str:
    """The spread has as many decimals as the mean."""
    text = number(mean, 4)
    if not (math.isfinite(mean) and math.isfinite(std)):
        return text
    if "e" in text:
        mantissa, exponent = f"{std:.1e}".split("e")
        return f"{text} ± {mantissa}e{int(exponent)}"
    return f"{text} ± {std:.{len(text.partition('.')[2])}f}"


def _legend(ranking: list[Report]) -> list[str]:
    if _has_formula_column(ranking):
        return []
    lines = (
        f"{spelled(row['settings'][key])} = {formula}" + (" (biases)" if "biases" in key else "")
        for row in ranking
        for key, formula in row["formulas"].items()
    )
    return list(dict.fromkeys(lines))


def _reasons(ranking: list[Report]) -> list[str]:
    """Their first sentences; the fixes are in the CSV."""
    places: dict[str, list[str]] = {}
    for row in ranking:
        if row["reason"]:
            places.setdefault(row["reason"].partition(". ")[0], []).append(str(row["rank"]))
    lines = [f"{', '.join(ranks)}: {reason.rstrip('.')}." for reason, ranks in places.items()]
    more = ["The CSV has the other reasons."] if len(lines) > MOST_REASONS else []
    return lines[:MOST_REASONS] + more


def _verdict(ranking: list[Report], seeds: int) -> str:
    leader = ranking[0]["settings"]
    if len(ranking) == 1:
        return "There is one setting, so the spread is that of the seeds alone."
    best = f"Best: {assignments(leader)}"
    if remark := trouble(ranking[0]["statuses"]):
        return f"{best}\nNo setting finished on every seed; this one had {remark}."
    if seeds == 1:
        return f"{best}\nOne seed cannot tell a real lead from luck. Use --seeds 3 or more."
    test = f"Welch's t-test at {SIGNIFICANCE:.0%}"
    if tied := sum(row["tied"] for row in ranking):
        others = "setting" if tied == 1 else f"{tied:,} settings"
        return (
            f"{best}\nIt cannot be told apart from the {others} marked ≈ "
            f"({test}).\nMore --seeds may separate them."
        )
    if trouble(ranking[1]["statuses"]):
        return f"{best}\nNo other setting finished on every seed."
    return f"{best}\nIts lead is more than the seeds' luck explains ({test})."
