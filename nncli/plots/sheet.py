"""A figure that ends up in a file, and the look that all share."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from nncli.base.files import check_output, replacing
from nncli.errors import InputError, import_extra

FORMATS = (".png", ".svg")
STYLE = {
    "text.parse_math": False,  # names from the data stay text
    "font.size": 11,
    "axes.titlesize": 12,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "svg.hashsalt": "nncli",
}
EAST_ASIAN = re.compile("Sans CJK|YaHei|Malgun")
"""The usual fonts of Linux and Windows for the letters that Matplotlib's own lacks."""
NO_FONT = (
    "A box stands for a letter that the fonts lack. For East Asian ones,\n"
    "install Noto Sans CJK and clear Matplotlib's cache."
)


def check_picture(path: Path, force: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work, a picture that could not be drawn or saved."""
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"{path}: a picture's name should end in {' or '.join(FORMATS)}.")
    check_output(path, force, inputs)
    import_extra("matplotlib", "plot")


@contextmanager
def sheet(path: Path, inches: tuple[float, float]) -> Iterator[Any]:
    fonts = import_extra("matplotlib.font_manager", "plot").get_font_names()
    style = STYLE | {"font.family": ["sans-serif", *sorted(filter(EAST_ASIAN.search, fonts))]}
    with import_extra("matplotlib", "plot").rc_context(style), np.errstate(all="ignore"):
        figure = import_extra("matplotlib.figure", "plot").Figure(inches, layout="constrained")
        yield figure
        for axes in figure.axes:
            for axis in (axes.xaxis, axes.yaxis):
                if axis.get_scale() == "log" and not _has_own_ticks(axis):
                    _label_plainly(axis)
        if not _save(figure, path):
            figure.supxlabel(NO_FONT, fontsize=9)
            _save(figure, path)


def _save(figure: Any, path: Path) -> bool:
    """Whether the fonts had every letter."""
    with replacing(path) as partial, warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph")
        figure.savefig(
            partial, format=path.suffix[1:].lower(), dpi=125, metadata={"Creator": "nncli"}
        )
    return not any(str(each.message).startswith("Glyph") for each in caught)


def keep_flat(axes: Any, least: float = 0.0) -> None:
    """Widen the y axis to a span that matters, so that noise does not look like a trend.

    That is a factor of 30 on a log axis, and otherwise `least`, or half the values' size.
    """
    low, high = axes.get_ylim()
    if axes.get_yscale() == "log":
        room = max(1.0, 30 * low / high) ** 0.5
        axes.set_ylim(low / room, high * room)
    else:
        room = max(0.0, (least or abs(low + high) / 4) - (high - low)) / 2
        axes.set_ylim(low - room, high + room)


def frame_score(axes: Any, metric: str) -> None:
    """For a curve of a metric or a loss."""
    if metric.endswith(("loss", "rmse", "mae")):
        if axes.get_yscale() != "log":
            keep_flat(axes)
        return
    keep_flat(axes, 0.25)
    low, high = axes.get_ylim()
    shift = max(0.0, high - 1.02) if metric.endswith("r2") or high > 1.02 else min(0.0, low + 0.02)
    axes.set_ylim(low - shift, high - shift)


def _has_own_ticks(axis: Any) -> bool:
    ticker = import_extra("matplotlib.ticker", "plot")
    return isinstance(axis.get_major_locator(), ticker.FixedLocator)


def _label_plainly(axis: Any) -> None:
    """A log axis labels itself in mathtext, which is switched off."""
    low, high = sorted(axis.get_view_interval())
    axis.set_major_formatter(lambda value, _: f"{value:g}")
    if high < 10 * low:  # it may hold one power of ten, or none
        ticker = import_extra("matplotlib.ticker", "plot")
        axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_minor_locator(ticker.NullLocator())
    digits = "25" if high < 100 * low else ""
    axis.set_minor_formatter(lambda value, _: f"{value:g}" if f"{value:e}"[0] in digits else "")
