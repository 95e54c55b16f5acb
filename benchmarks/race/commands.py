"""Start-up, and using a stored model."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.race.measure import NNCLI, Setup, heading, medians, peer, race, row, run

ONE_COMMAND = """
import typer
app = typer.Typer()
@app.command()
def greet(name: str):
    print(name)
app()
"""
ONE_MODEL = """
import numpy, pydantic, rich, typer, yaml
class Config(pydantic.BaseModel):
    seed: int = 0
"""
LIBRARIES_ALONE = """
import numpy, polars, pydantic, safetensors.numpy, typer
class Config(pydantic.BaseModel):
    seed: int = 0
polars.read_csv("rows.csv")
"""
EXAMPLE = Path(__file__).parents[2] / "configs" / "classifier.yaml"
TABLE_CONFIG = """
data: {path: train.csv, target: y}
model: {layers: [{units: 128}, {units: 64}]}
training: {epochs: 2}
"""


def table(rows: int, seed: int = 0) -> pl.DataFrame:
    """Sixteen numbers, three categories and a target of two classes."""
    rng = np.random.default_rng(seed)
    columns: dict[str, Any] = {f"n{at}": rng.normal(size=rows).round(4) for at in range(16)}
    levels = pl.Series([f"level {level}" for level in range(6)])
    columns |= {f"c{at}": levels.gather(rng.integers(6, size=rows)) for at in range(3)}
    signal = columns["n0"] + columns["n1"] * columns["n2"] + rng.normal(0, 0.5, rows)
    return pl.DataFrame(columns | {"y": pl.Series(["no", "yes"]).gather((signal > 0).astype(int))})


def startup(setup: Setup) -> None:
    heading("Start-up, ms", "command", "nncli", "floor", "nncli / floor")
    for title, arguments, floor in (
        ("`--help`", ["--help"], [ONE_COMMAND, "--help"]),
        ("`validate --no-data`", ["validate", "--no-data", EXAMPLE], [ONE_MODEL]),
    ):
        commands = {"nncli": [*NNCLI, *arguments], "floor": [sys.executable, "-c", *floor]}
        ours, theirs = medians(race(commands, setup, rounds=5)).values()
        row(title, 1000 * ours, 1000 * theirs, ours / theirs)


def predict(setup: Setup) -> None:
    folder = setup.folder
    table(2000).write_csv(folder / "train.csv")
    (folder / "config.yaml").write_text(TABLE_CONFIG)
    run([*NNCLI, "train", "config.yaml", "--out", "run"], folder)
    run(peer("table_sklearn", "fit", "train.csv"), folder)
    columns = ("command", "nncli s", "scikit-learn s", "ratio", "nncli MB", "scikit-learn MB")
    heading("A stored model on a CSV file", *columns)
    cases = [("predict", 1), ("predict", 10**5), ("predict", 10**6), ("evaluate", 10**6)]
    for action, rows in [("predict", 1), ("evaluate", 100)] if setup.toy else cases:
        table(rows, seed=1).write_csv(folder / "rows.csv")
        out = ["--out", "predictions.csv", "--force"] if action == "predict" else []
        commands = {
            "nncli": [*NNCLI, action, "run", "rows.csv", *out],
            "peer": peer("table_sklearn", action, "rows.csv"),
        }
        if rows == 1:
            commands["floor"] = [sys.executable, "-c", LIBRARIES_ALONE]
        outcomes = race(commands, setup, rounds=3 if rows == 1 else 1)
        seconds, memory = medians(outcomes), medians(outcomes, lambda outcome: outcome.megabytes)
        titles = {"nncli": f"`{action}`, rows: {rows:,}", "floor": "Our libraries alone, rows: 1"}
        for name in filter(outcomes.__contains__, titles):
            ours, theirs = seconds[name], seconds["peer"]
            row(titles[name], ours, theirs, theirs / ours, memory[name], memory["peer"])
