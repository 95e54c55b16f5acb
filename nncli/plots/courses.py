"""Each layer's course through a training, as in Glorot and Bengio 2010."""

from pathlib import Path
from typing import Any

import numpy as np

from nncli.errors import import_extra
from nncli.plots.layers import spaced
from nncli.plots.sheet import keep_flat, sheet

MOST_LAYERS = 8
PANELS = {
    "activation_mean": "Activations: mean ± std",
    "activation_std": "Activations: std",
    "stuck": "Dead or saturated units",
    "weight_std": "Weights: std",
    "gradient_rms": "Gradient of the weights",
    "update_ratio": "Update ÷ weights",
}


def plot_courses(rows: list[dict[str, Any]], path: Path) -> None:
    """Of member 0. A deep network is shown by evenly spaced layers, and its most stuck one."""
    by_layer: dict[str, list[dict[str, Any]]] = {}
    for row in rows:
        if row["member"] == rows[0]["member"]:
            by_layer.setdefault(row["layer"], []).append(row | {"stuck": _stuck(row)})
    names = spaced([*by_layer], MOST_LAYERS)
    worst = max(by_layer, key=lambda name: max(row["stuck"] for row in by_layer[name]))
    names = [name for name in by_layer if name in names or name == worst]
    blocks = [name for name, own in by_layer.items() if np.isfinite(own[0]["stream_std"])]
    shades = import_extra("matplotlib", "plot").colormaps["viridis"]
    depths = {name: 0.9 * at / max(1, len(by_layer) - 2) for at, name in enumerate(by_layer)}
    colours = {name: shades(depth) for name, depth in depths.items()} | {names[-1]: "#d55e00"}

    def draw(axes: Any, name: str, key: str, **style: Any) -> Any:
        steps, values = (np.array([row[k] for row in by_layer[name]]) for k in ("step", key))
        if axes.get_yscale() == "log":
            values = np.where(values > 0, values, np.nan)
        marker = "o" if len(steps) < 30 else ""
        return axes.plot(steps, values, color=colours[name], marker=marker, ms=3, **style)[0]

    with sheet(path, (12.5, 6.8)) as figure:
        panels = dict(zip(PANELS, figure.subplots(2, 3, sharex=True).flat, strict=True))
        for key, axes in panels.items():
            is_positive = any(0 < row[key] < np.inf for name in names for row in by_layer[name])
            if key not in ("activation_mean", "stuck") and is_positive:
                axes.set_yscale("log")
            # The logits are no activations, and would dwarf those of the hidden layers.
            for name in (names[:-1] or names) if key == "activation_mean" else names:
                draw(axes, name, key, label=name)
            axes.set_title(PANELS[key])
            if axes.get_yscale() == "log" and any(by_layer[n][-1][key] == 0 for n in names):
                note = {"transform": axes.transAxes, "ha": "right", "size": 9, "color": "0.4"}
                axes.text(0.98, 0.02, "a line that ends has fallen to 0", **note)
            axes.set_xlabel("step" if axes.get_subplotspec().is_last_row() else "")
            axes.grid(alpha=0.25)
        for name in names[:-1] or names:
            columns = ("step", "activation_mean", "activation_std")
            steps, mean, std = np.array([[row[k] for k in columns] for row in by_layer[name]]).T
            band = {"color": colours[name], "alpha": 0.1, "linewidth": 0}
            panels["activation_mean"].fill_between(steps, mean - std, mean + std, **band)
        if blocks:
            for name in spaced(blocks, MOST_LAYERS):
                draw(panels["activation_std"], name, "stream_std", linestyle="--")
            panels["activation_std"].set_title("Their std; residual stream dashed")
        for axes in panels.values():
            keep_flat(axes)
        panels["stuck"].locator_params("x", integer=True, min_n_ticks=1, nbins=5)
        panels["stuck"].set_ylim(-0.03, 1.03)
        panels["stuck"].yaxis.set_major_formatter(lambda value, _: f"{value:z.0%}")
        title = f"{len(names)} of {len(by_layer):,} layers" if len(by_layer) > len(names) else None
        entries = panels["stuck"].get_legend_handles_labels()
        figure.legend(*entries, loc="outside right center", title=title)
        whose = ", in member 0" if rows[-1]["member"] != rows[0]["member"] else ""
        figure.suptitle(f"Each layer during training{whose}", fontweight="bold")


def _stuck(row: dict[str, Any]) -> float:
    return float(row["dead"] + row["saturated"])
