"""A sweep's ranking on the screen."""

from __future__ import annotations

import math
from typing import Any

from rich.table import Table
from rich.text import Text

from nncli.cli import output
from nncli.cli.tables import label, number, table
from nncli.sweep.ranking import SIGNIFICANCE
from nncli.sweep.report import caption, short_names, trouble
from nncli.sweep.values import spelled

Report = dict[str, Any]
MOST_ROWS, MOST_REASONS, MOST_KEY_COLUMNS = 30, 6, 4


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
    lines += [Text(output.printable(line), "dim") for line in (*_legend(shown), *_reasons(shown))]
    lines.append("")
    if best:
        lines += [Text(output.printable(_verdict(ranking, seeds))), ""]
    files = {
        "Best config": best and best["config"],
        "Its run": best and best["run"],
        "All trials": report["results"],
        "Curves": report["curves"],
    }
    output.show(*lines, *(f"{name:12}{path}" for name, path in files.items() if path))


def _table(ranking: list[Report], by: Report) -> Table:
    keys = list(ranking[0]["settings"])
    is_crowded = len(keys) > MOST_KEY_COLUMNS
    words = ["setting"] if is_crowded else short_names(keys)
    words += ["formula"] if _has_formula_column(ranking) else []
    metrics = [by["metric"], by["then"]]
    grid = table("", *words, *metrics, left=1 + len(words))
    for column in (grid.columns[0], *grid.columns[-2:]):
        column.no_wrap = True
    for row in ranking:
        values = [spelled(value) for value in row["settings"].values()]
        cells = [
            label(text, 200) for text in ([caption(row["settings"])] if is_crowded else values)
        ]
        if _has_formula_column(ranking):
            cells.append("".join(row["formulas"].values()).replace("; ", ";\n"))
        scores = [_spread(row["mean"][name], row["std"][name]) for name in metrics]
        if remark := trouble(row["statuses"]):
            scores[1] = remark
        style = "bold" if row["rank"] == 1 and not remark else "dim" if remark else ""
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
    """Their first sentences; the cures are in the CSV."""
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
    best = "Best: " + ", ".join(f"{key}={spelled(value)}" for key, value in leader.items())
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
