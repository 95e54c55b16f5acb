"""The ranking of a model's columns, and how its prediction follows the main ones."""

from pathlib import Path
from typing import Any

import numpy as np

from nncli.base.arrays import Array, stream
from nncli.data.encoding.encoder import decoded
from nncli.data.encoding.schema import Column, Encoding, array_columns
from nncli.errors import import_extra
from nncli.model.background import Importance, explained_names, subject
from nncli.model.contributions import Explainer, target_spreads
from nncli.plots.sheet import sheet

BARS, PANELS, CURVES, LEVELS, BINS, ROWS = 20, 6, 6, 12, 20, 2000


def plot_effects(
    explainer: Explainer, importance: Importance, x: Array, output: int | None, path: Path
) -> None:
    encoding = explainer.model.encoding
    title = f"How far each column moves {subject(encoding, output)}"
    if encoding.grid:
        with sheet(path, (7, 6)) as figure:
            _draw_map(figure, encoding, importance.mean, title.replace("column", "position"))
        return
    order, x = np.argsort(-importance.mean, stable=True), x[:ROWS]
    columns = encoding.columns or array_columns(encoding.task, encoding.features, ())[0]
    main = [at for at in order if columns[at].type != "text"]
    main = main[:PANELS] if len(x) else []
    effects = _effects(explainer, x, output)
    across = min(3, -(-len(main) // 2))
    with sheet(path, (5 + 3.4 * across, 7)) as figure:
        left, right = figure.subfigures(1, 2, width_ratios=[5, 3.4 * across + 0.01])
        left.suptitle(title.replace(" moves ", " moves\n"), fontweight="bold")
        _draw_ranking(left.add_subplot(), encoding, importance, order[:BARS])
        first = None
        for place, at in enumerate(main):
            axes = right.add_subplot(-(-len(main) // across), across, place + 1, sharey=first)
            first, cells = first or axes, decoded(encoding, x, at)
            _draw_effect(axes, columns[at], cells, {k: v[:, at] for k, v in effects.items()})
            if place % across == 0:
                axes.set_ylabel("contribution")
        if first:
            right.suptitle("What a value adds, compared with the average row", fontweight="bold")
        if first and len(effects) > 1:
            lines = first.get_lines()[1 : 1 + len(effects)]
            right.legend(lines, map(_short, effects), loc="outside lower center", ncols=3)


def _effects(explainer: Explainer, x: Array, output: int | None) -> dict[str, Array]:
    """The contributions to one output, or to the first few targets or the commonest classes."""
    model, names = explainer.model, explained_names(explainer.model.encoding)
    if output is not None:
        return {names[output]: explainer.lines(x, output).contributions}
    is_ranked = model.encoding.classes and model.guess is not None
    outputs = np.argsort(-np.asarray(model.guess)) if is_ranked else range(len(names))
    return {
        names[at]: explainer.lines(x, at).contributions / target_spreads(model)[at]
        for at in sorted(outputs[:CURVES])
    }


def _draw_ranking(axes: Any, encoding: Encoding, importance: Importance, order: Array) -> None:
    places = np.arange(len(order))
    axes.barh(places, importance.mean[order], xerr=importance.spread[order], ecolor="0.2")
    axes.set_yticks(places, [_short(encoding.features[at]) for at in order])
    axes.set_ylim(max(len(order), 6) - 0.5, -0.5)
    axes.set_xlabel(f"importance on {importance.rows:,} rows")
    axes.set_xlim(left=0)
    axes.locator_params("x", nbins=5)


def _draw_effect(axes: Any, column: Column, cells: Array, effects: dict[str, Array]) -> None:
    """A dot per row where there is one output, and a line through the means."""
    axes.axhline(0, color="0.8", linewidth=1)
    axes.set_xlabel(_short(column.name, 32) + (f" ({column.unit})" if column.unit else ""))
    is_missing, dots = np.isnan(cells), cells
    if column.is_coded:
        groups = _level_groups(axes, column, cells.astype(np.intp), next(iter(effects.values())))
        cells, dots = groups, groups + stream(0, "dots").uniform(-0.25, 0.25, len(cells))
    else:
        cells = dots = _frame_numbers(axes, column, cells)
        distinct = np.unique(cells[~is_missing])
        edges = distinct[:: max(1, len(distinct) // BINS)]
        groups = np.where(is_missing, -1, np.searchsorted(edges, cells, "right"))
    members = [groups == group for group in np.unique(groups[groups >= 0])]
    style = {"marker": "D", "linestyle": "", "markersize": 5} if column.is_coded else {}
    for at, effect in enumerate(effects.values()):
        means = [np.median(cells[m]) for m in members], [effect[m].mean() for m in members]
        axes.plot(*means, color=f"C{at if len(effects) > 1 else 1}", **style)
    for at, effect in enumerate(effects.values()):
        if len(effects) == 1:
            axes.scatter(dots, effect, 6, alpha=0.25, linewidths=0, rasterized=True)
        if is_missing.any():
            spot, frame = (1, effect[is_missing].mean()), axes.get_yaxis_transform()
            color = f"C{at if len(effects) > 1 else 1}"
            axes.plot(*spot, "x", color=color, transform=frame, clip_on=False)
            if not at:
                axes.annotate("missing", spot, (0, 6), frame, "offset points", ha="right", size=9)


def _level_groups(axes: Any, column: Column, codes: Array, effect: Array) -> Array:
    """Each row's place: the commonest levels by their effect, and then all others as one."""
    counts = np.bincount(codes, minlength=len(column.levels) + 1)[:-1]
    shown = [at for at in np.argsort(-counts, stable=True)[:LEVELS] if counts[at]]
    shown.sort(key=lambda at: effect[codes == at].mean())
    places = np.full(len(counts) + 1, len(shown))
    places[shown] = range(len(shown))
    names = [_short(column.levels[at] or "missing", 20) for at in shown]
    names += ["all others"] * bool((places[codes] == len(shown)).any())
    is_tight = sum(map(len, names)) > 22
    turned = {"rotation": 50, "ha": "right", "rotation_mode": "anchor", "size": 9}
    axes.set_xticks(range(len(names)), names, **turned if is_tight else {})
    axes.set_xlim(-0.5, len(names) - 0.5)
    return np.asarray(places[codes], np.float64)


def _frame_numbers(axes: Any, column: Column, cells: Array) -> Array:
    """The numbers in the axis's units. A few far ones are left outside the frame."""
    if column.type == "date" and not column.is_clock:
        dates = import_extra("matplotlib.dates", "plot")
        cells = cells / 86_400 + dates.date2num(np.datetime64("1970"))
        axes.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=2, maxticks=6))
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    elif column.is_clock:
        cells = cells % 86_400 / 3600
        axes.xaxis.set_major_formatter(lambda hour, _: f"{hour // 1:.0f}:{hour % 1 * 60:02.0f}")
    else:
        axes.locator_params("x", nbins=5)
    if not np.isnan(cells).all():
        least, low, high, most = np.nanquantile(cells, [0, 0.01, 0.99, 1])
        if room := (high - low) / 3:
            axes.set_xlim(max(least, low - room) - room / 8, min(most, high + room) + room / 8)
    return cells


def _draw_map(figure: Any, encoding: Encoding, importance: Array, title: str) -> None:
    assert encoding.grid
    sizes = importance[encoding.grid.order()].reshape(encoding.grid.shape)
    axes, is_signal = figure.add_subplot(), sizes.ndim == 2
    figure.suptitle(title, fontweight="bold")
    picture = sizes if is_signal else sizes.sum(axis=0)
    figure.colorbar(axes.imshow(picture, aspect="auto" if is_signal else "equal", vmin=0))


def _short(name: str, width: int = 24) -> str:
    """Without its middle, since long names often differ only at one end."""
    name = "".join(each if each.isprintable() else " " for each in name)
    return name if len(name) <= width else f"{name[: width // 2 - 1]}…{name[-width // 2 :]}"
