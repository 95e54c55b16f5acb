"""The chart of a learning-rate range test."""

from pathlib import Path
from typing import Any

from nncli.plots.sheet import sheet


def plot_rates(report: dict[str, Any], path: Path) -> None:
    rise, tried = (
        [[point[key] for point in report[part] if point["lr"] != "auto"] for key in ("lr", "loss")]
        for part in ("curve", "tried")
    )
    with sheet(path, (8, 4.8)) as figure:
        axes = figure.subplots()
        axes.plot(*rise, label="as the rate rises")
        axes.plot(*tried, "o", label=f"after {report['steps']:,} steps at that rate")
        if report["lr"] == "auto":
            loss = report["tried"][0]["loss"]
            axes.axhline(loss, color="0.3", linestyle="--", label="suggested: lr: auto")
        elif report["lr"]:
            label = f"suggested: {report['lr']:g}"
            axes.axvline(report["lr"], color="0.3", linestyle="--", label=label)
        axes.set(xscale="log", xlabel=f"learning rate of {report['optimizer']}")
        axes.set(ylabel="training loss", title="Learning-rate range test")
        if report["curve"] and report["first_loss"] > 0:
            axes.set_ylim(0, 1.5 * report["first_loss"])
        axes.legend()
