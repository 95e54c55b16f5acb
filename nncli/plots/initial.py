"""The picture of an untrained network, or of several methods side by side."""

from pathlib import Path
from typing import Any

from nncli.base.text import short_name
from nncli.plots.layers import by_depth, from_zero, histograms, spaced
from nncli.plots.sheet import sheet

PARTS = ("weights", "activations", "gradients")
CURVES = (
    ("Signal: spread between rows", "activations", "signal", True),
    ("Gradient of the weights", "gradients", "rms", True),
    ("Effective rank", "activations", "effective_rank", False),
)


def plot_initial(report: dict[str, Any], path: Path) -> None:
    compared = report.get("comparison")
    if compared:
        rows = [(each["weights"], spaced(each["layers"]), "activations") for each in compared]
        title = "Activations before training"
    else:
        shown = spaced(report["layers"])
        parts = (part for part in PARTS if all("histogram" in layer[part] for layer in shown))
        rows = [(part, shown, part) for part in parts]
        kinds = ", ".join(finding["kind"].replace("_", " ") for finding in report["findings"])
        title = f"Before training: {report['verdict']}{f' ({kinds})' if kinds else ''}"
    heights = (0.5 + 1.15 * len(rows), 3.4)
    with sheet(path, (11, sum(heights))) as figure:
        top, bottom = figure.subfigures(2, height_ratios=heights)
        top.suptitle(title, fontweight="bold")
        grid = top.subplots(len(rows), len(rows[0][1]), squeeze=False)
        for index, (name, layers, part) in enumerate(rows):
            grid[index, 0].set_ylabel(name, fontsize=9)
            # Large logits get a wider axis, or they would hide the shapes of the hidden layers.
            *hidden, last = (layer[part] for layer in layers)
            beside = [] if part == "activations" else [last]
            histograms(grid[index, :-1], hidden, beside, color=f"C{index}")
            histograms(grid[index, -1:], [last], hidden, color=f"C{index}")
        for axes, layer in zip(grid[0], rows[0][1], strict=True):
            axes.set_title(short_name(layer["name"], 22), fontsize=10)
        panels = bottom.subplots(1, len(CURVES))
        for axes, (heading, part, key, log) in zip(panels, CURVES, strict=True):
            for each in compared or [report]:
                label = f"{each.get('weights')}: {each['verdict']}"
                by_depth(axes, [layer[part][key] for layer in each["layers"]], log, label=label)
            axes.set_title(heading)
        for index, each in enumerate(compared or [report]):
            stream = [layer.get("stream", {}).get("std") for layer in each["layers"]]
            if any(stream):
                by_depth(panels[0], stream, color=f"C{index}", linestyle="--")
                panels[0].set_title("Signal, and residual stream (dashed)")
        from_zero(panels[-1])
        if compared:
            entries = panels[0].get_legend_handles_labels()
            bottom.legend(*entries, loc="outside lower center", ncols=4)
