"""Pictures of a run: its learning curves, and how far its layers moved."""

from itertools import groupby
from pathlib import Path

from nncli.base.arrays import Array
from nncli.model.statistics import Report
from nncli.plots.filters import draw_filters
from nncli.plots.layers import by_depth, from_zero, histograms, spaced
from nncli.plots.sheet import frame_score, sheet

HEADLINE_METRICS = ("accuracy", "r2", "f1", "rmse")


def plot_movement(layers: list[Report], path: Path, filters: Array | None = None) -> None:
    heights = (2, 3.4) if filters is None else (2, 3.4, 1.8)
    with sheet(path, (11, sum(heights))) as figure:
        top, bottom, *below = figure.subfigures(len(heights), height_ratios=heights)
        if filters is not None:
            draw_filters(below[0], filters)
        top.suptitle("Weights at the start (grey) and now (blue)", fontweight="bold")
        shown = spaced(layers)
        panels = top.subplots(1, len(shown), squeeze=False)[0]
        first = [layer["initial"]["weights"] for layer in shown]
        now = [layer["weights"] for layer in shown]
        histograms(panels, first, now, color="0.7")
        histograms(panels, now, first, color="C0", alpha=0.6)
        for axes, layer in zip(panels, shown, strict=True):
            axes.set_title(layer["name"], fontsize=10)
        units = [layer["activations"] for layer in layers]
        spread, moved, *stuck = bottom.subplots(1, 2 + all(units))
        for axes in stuck:
            by_depth(axes, [each["dead"] + each["saturated"] for each in units], False)
            axes.set(title="Dead or saturated units", ylim=(-0.03, 1.03))
            axes.yaxis.set_major_formatter(lambda value, _: f"{value:z.0%}")
        by_depth(spread, [each["initial"]["weights"]["std"] for each in layers], False, color="0.6")
        by_depth(spread, [layer["weights"]["std"] for layer in layers], False, color="C0")
        by_depth(moved, [layer["moved"] for layer in layers], False)
        spread.set_title("Standard deviation")
        moved.set_title("Length of the change ÷ first length")
        from_zero(spread)
        from_zero(moved, least=0.5)


def plot_history(history: list[dict[str, float]], kept: int | None, path: Path) -> None:
    """An ensemble gets a line per member. `kept` is the epoch that the first was saved at."""
    scores = [name for name in HEADLINE_METRICS if f"validation_{name}" in history[0]][:1]
    panels = {
        "Loss": {"train_loss": "C0", "validation_loss": "C1"},
        **{f"Validation {name}": {f"validation_{name}": "C1"} for name in scores},
        "Learning rate": {"lr": "0.4"},
    }
    members = [list(rows) for _, rows in groupby(history, lambda row: row.get("member"))]
    with sheet(path, (3.8 * len(panels), 3.6)) as figure:
        grid = figure.subplots(1, len(panels))
        if len(members) > 1:
            figure.suptitle(f"One line for each of the ensemble's {len(members)} members")
        mark = f"kept: epoch {kept}{' of member 0' if len(members) > 1 else ''}"
        for axes, (title, colours) in zip(grid, panels.items(), strict=True):
            for key in (key for key in colours if key in history[0]):
                for rows in members:
                    label = key.removesuffix("_loss") if rows is members[0] else None
                    points = ([row[column] for row in rows] for column in ("epoch", key))
                    axes.plot(*points, ".-" if len(rows) < 30 else "-", c=colours[key], label=label)
            if kept is not None:
                axes.axvline(kept, color="0.4", linestyle=":", label=mark)
            axes.set(title=title, xlabel="epoch")
            axes.locator_params("x", integer=True)
            axes.grid(alpha=0.25)
        losses = [row["train_loss"] for row in history]
        if 0 < 20 * min(losses) < max(losses):
            grid[0].set_yscale("log")
        for axes, metric in zip(grid, ["loss", *scores], strict=False):
            frame_score(axes, metric)
        from_zero(grid[-1])
        grid[0].legend()
