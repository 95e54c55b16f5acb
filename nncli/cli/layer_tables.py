"""Per-layer tables of a network before and after training. Each fits 80 columns."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from rich.console import Group
from rich.table import Table
from rich.text import Text

from nncli.base.text import short_name
from nncli.cli.findings import STYLES
from nncli.cli.tables import BARS, folded, number, table
from nncli.model.statistics import Report, shared_range

MOST_ROWS = 12
KINDS = ("dead", "saturated")


def sparklines(summaries: list[Report], width: int = 8) -> Callable[[Report], Text]:
    """Draws any of these histograms on the axis that they share, with 0 in a bar's middle."""
    low, high = shared_range(summaries)
    size = (high - low) / (width - 1)
    start = (math.floor(low / size + 0.5) - 0.5) * size

    def draw(summary: Report) -> Text:
        counts, span = np.array(summary["histogram"]), summary["max"] - summary["min"]
        if not math.isfinite(span):
            return Text("–", justify="left")
        middles = summary["min"] + span * (np.arange(len(counts)) + 0.5) / len(counts)
        places = ((middles - start) / size).astype(int).clip(0, width - 1)
        bins = np.bincount(places, counts, width)
        bars = "".join(BARS[math.ceil(8 * count / bins.max())] for count in bins)
        return Text(bars, "cyan", justify="left")  # set to the right, it would lose its last blanks

    return draw


def _shown(layers: list[Report]) -> list[Report]:
    return [layer for layer in folded(layers, MOST_ROWS) if not isinstance(layer, int)]


def initial_weights(layers: list[Report]) -> Group:
    parts: list[Any] = [Text("Weights", "bold"), _drawn(layers, "weights")]
    parts += [_formulas(layers, "weights"), ""]
    if any(layer["biases"]["zero_fraction"] < 1 for layer in layers):
        parts += [Text("Biases", "bold"), _drawn(layers, "biases"), _formulas(layers, "biases")]
    else:
        parts.append(Text.assemble(("Biases", "bold"), " are all 0."))
    return Group(*parts)


def _drawn(layers: list[Report], part: str) -> Table:
    sparkline = sparklines([layer[part] for layer in _shown(layers)])

    def cells(layer: Report) -> list[Any]:
        numbers = _numbers(layer[part], "mean", "std", "expected_std", "min", "max")
        return [*_size_and_method(layer, part), *numbers, sparkline(layer[part])]

    size = "out×in" if part == "weights" else "n"
    headers = "layer", size, "init", "mean", "std", "theory", "min", "max", "shape"
    return _filled(table(*headers, left=3), layers, cells)


def signals(report: Report) -> Group:
    layers, probe, network = report["layers"], report["probe"], report["network"]
    # Large logits get a wider axis, or they would hide the shapes of the hidden layers.
    shown = [layer["activations"] for layer in _shown(layers)]
    hidden, logits = sparklines(shown[:-1], 7), sparklines(shown, 7)

    def cells(layer: Report) -> list[Any]:
        values, gradients = layer["activations"], layer["gradients"]
        return [
            "logits" if layer is layers[-1] else layer["activation"].removesuffix("_relu"),
            *_numbers(values, "mean", "std"),
            (logits if layer is layers[-1] else hidden)(values),
            _percent(values["dead"] + values["saturated"]),
            _percent(values["duplicate"]),
            _fixed(values["correlation"], 2),
            _fixed(values["effective_rank"], 0),
            *_numbers(gradients, "rms", "update_ratio"),
        ]

    headers = "layer", "", "mean", "std", "shape", "stuck", "twin", "corr", "rank", "grad", "step"
    rows = "training" if probe["source"] == "data" else "standard normal"
    low, high = _numbers(network["jacobian"], "min", "max")
    singular = f"value {low}" if low == high else f"values {low} to {high}"
    return Group(
        Text(f"Activations and gradients on {probe['rows']} {rows} rows", "bold"),
        _filled(table(*headers, left=2), layers, cells),
        Text(
            "stuck: dead or saturated. twin: copies of another unit. corr, rank: how alike the "
            "rows are, and in how many directions they differ. step: update ÷ weights.",
            "dim",
        ),
        *_stream(layers),
        "",
        f"First loss {number(network['loss'])}, against {number(network['chance_loss'])} by "
        f"chance. Jacobian's singular {singular}.",
    )


def _stream(layers: list[Report]) -> list[Any]:
    if not (sizes := [layer["stream"]["std"] for layer in layers if "stream" in layer]):
        return []
    first, last = number(sizes[0], 2), number(sizes[-1], 2)
    if len(sizes) == 1:
        return ["", f"Residual stream: std {first} after the block."]
    lead = f"Residual stream: std {first} after the first block "
    return ["", Text.assemble(lead, _profile(sizes), f" {last} after the last.")]


def comparison(reports: list[Report]) -> Group:
    headers = "weights", "verdict", "signal by depth", "last\nsignal", "last\nrank", "first\ngrad"
    grid, notes = table(*headers, "loss", left=3), []
    for report in reports:
        layers, word = report["layers"], report["verdict"]
        last = layers[max(0, len(layers) - 2)]["activations"]
        grid.add_row(
            report["weights"],
            Text(word, STYLES[word]),
            _profile([layer["activations"]["signal"] for layer in layers]),
            number(last["signal"], 2),
            _fixed(last["effective_rank"], 0),
            number(layers[0]["gradients"]["rms"], 2),
            number(report["network"]["loss"]),
        )
        for finding in report["findings"][:1]:
            notes.append(Text.assemble((f"{report['weights']}: ", "bold"), finding["message"]))
    everything = [layer for report in reports for layer in report["layers"]]
    key = "signal: how much a layer varies from row to row, drawn from 1e-4 (▁) to 1e4 (█)."
    legend = Text(key, "dim"), _formulas(everything, "weights")
    return Group(grid, *legend, *([Text(), *notes] if notes else []))


def _profile(sizes: list[float], width: int = 15) -> Text:
    count = min(width, len(sizes))
    picked = (sizes[index * (len(sizes) - 1) // max(1, count - 1)] for index in range(count))
    decades = (math.log10(max(size, 1e-4)) if size < 1e4 else 4 for size in picked)
    return Text("".join(BARS[1 + round((decade + 4) * 7 / 8)] for decade in decades), "cyan")


def weight_statistics(layers: list[Report]) -> Group:
    def cells(layer: Report) -> list[Any]:
        weights = _numbers(layer["weights"], "mean", "std", "min", "max")
        return [*_size_and_method(layer), *weights, *_numbers(layer["biases"], "mean", "std")]

    headers = "layer", "out×in", "init", "mean", "std", "min", "max", "bias\nmean", "bias\nstd"
    grid = _filled(table(*headers, left=3), layers, cells)
    return Group(Text("Weights after training", "bold"), grid, _formulas(layers, "weights"))


def movement(layers: list[Report]) -> Group:
    moments = (each for layer in _shown(layers) for each in (layer["initial"], layer))
    sparkline = sparklines([each["weights"] for each in moments])

    def cells(layer: Report) -> list[Any]:
        moments = layer["initial"], layer
        return [
            *_size_and_method(layer),
            *(number(each["weights"]["std"], 2) for each in moments),
            *(sparkline(each["weights"]) for each in moments),
            *(number(each["biases"]["std"], 2) for each in moments),
            number(layer["moved"], 2),
        ]

    pairs = [f"{what}\n{when}" for what in ("std", "shape", "bias") for when in ("start", "now")]
    grid = _filled(table("layer", "out×in", "init", *pairs, "moved", left=3), layers, cells)
    key = "bias: their std. moved: the length of the weights' change ÷ their first length."
    title = Text("Weights at the start and now", "bold")
    return Group(title, grid, Text(key, "dim"), _formulas(layers, "weights"), "", _stuck(layers))


def _stuck(layers: list[Report]) -> Group:
    if not all(layer["activations"] for layer in layers):
        return Group(
            "Dead and saturated units cannot be shown: only a model from this version's "
            "`nncli train` records them."
        )

    def cells(layer: Report) -> list[Any]:
        return [layer["activation"], *(_percent(layer["activations"][k]) for k in KINDS)]

    key = "dead: off for every row. saturated: values on a flat end of tanh or sigmoid."
    grid = _filled(table("layer", "activation", *KINDS, left=2), layers, cells)
    return Group(Text("Stuck units, on training rows", "bold"), grid, Text(key, "dim"))


def _size_and_method(layer: Report, part: str = "weights") -> list[str]:
    shape = layer["shape"] if part == "weights" else layer["shape"][:1]
    return ["×".join(map(str, shape)), layer[part]["init"]]


def _numbers(values: Report, *keys: str) -> list[Any]:
    return [number(values[key], 2) for key in keys]


def _filled(grid: Table, layers: list[Report], cells: Callable[[Report], list[Any]]) -> Table:
    grid.padding = (0, 0, 0, 0)  # the rule between columns is gap enough
    for layer in folded(layers, MOST_ROWS):
        if isinstance(layer, int):
            grid.add_row("⋮", f"+{layer:,}", style="dim")
        else:
            grid.add_row(short_name(layer["name"].replace("layers.", "")), *cells(layer))
    return grid


def _formulas(layers: list[Report], part: str) -> Text:
    formulas: dict[str, dict[str, None]] = {}
    for layer in layers:
        formulas.setdefault(layer[part]["init"], {})[layer[part]["formula"]] = None
    lines = (
        f"{name} = {'; '.join([*forms][:4])}{'; …' if len(forms) > 4 else ''}"
        for name, forms in formulas.items()
    )
    return Text("\n".join(lines), "dim")


def _percent(value: float) -> Text:
    return Text(f"{value:.0%}", "red" if value > 0.5 else "" if value else "dim")


def _fixed(value: float, decimals: int) -> str:
    return f"{value:z.{decimals}f}" if math.isfinite(value) else "–"
