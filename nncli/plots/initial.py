"""The picture of an untrained network, or of several methods side by side."""

from pathlib import Path
from typing import Any

from nncli.plots.layers import by_depth, from_zero, histogram, spaced
from nncli.plots.sheet import sheet

CURVES = (
    ("Signal: spread between rows", "activations", "signal", True),
    ("Gradient of the weights", "gradients", "rms", True),
    ("Effective rank", "activations", "effective_rank", False),
)


def plot_initial(report: dict[str, Any], path: Path) -> None:
    compared = report.get("comparison")
    if compared:
        rows = [(each["weights"], each, "activations") for each in compared]
        title = "Activations before training"
    else:
        rows = [(part, report, part) for part in ("weights", "activations")]
        kinds = ", ".join(finding["kind"].replace("_", " ") for finding in report["findings"])
        title = f"Before training: {report['verdict']}{f' ({kinds})' if kinds else ''}"
    heights = (0.5 + 1.15 * len(rows), 3.4)
    with sheet(path, (11, sum(heights))) as figure:
        top, bottom = figure.subfigures(2, height_ratios=heights)
        top.suptitle(title, fontweight="bold")
        grid = top.subplots(len(rows), len(spaced(report["layers"])), squeeze=False)
        for index, (name, each, part) in enumerate(rows):
            grid[index, 0].set_ylabel(name, fontsize=9)
            for axes, layer in zip(grid[index], spaced(each["layers"]), strict=True):
                histogram(axes, layer[part], color=f"C{index}")
                axes.set_title("" if index else layer["name"], fontsize=10)
        panels = bottom.subplots(1, len(CURVES))
        for axes, (heading, part, key, log) in zip(panels, CURVES, strict=True):
            for each in compared or [report]:
                label = f"{each.get('weights')}: {each['verdict']}"
                by_depth(axes, [layer[part][key] for layer in each["layers"]], log, label=label)
            axes.set_title(heading)
        from_zero(panels[-1])
        if compared:
            entries = panels[0].get_legend_handles_labels()
            bottom.legend(*entries, loc="outside lower center", ncols=4)
