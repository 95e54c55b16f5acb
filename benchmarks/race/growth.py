"""Every other command, on a small job and on ten times that."""

import gzip
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from benchmarks.race.commands import table
from benchmarks.race.measure import NNCLI, Setup, heading, medians, race, row, run

TRAIN = [*NNCLI, "train", "config.yaml", "--out", "run", "--force"]
ON_A_TERMINAL = [sys.executable, "-c", "import pty, sys; sys.exit(pty.spawn(sys.argv[1:]))"]
Case = Callable[[Path, int], list[Any]]
"""Prepares a folder for a job of some size, 1 or 10, and gives its command."""


def commands(setup: Setup) -> None:
    heading("Growth, s", "command", "small job", "small", "ten times that", "ratio")
    for name, (job, case) in setup.chosen(CASES).items():
        seconds = []
        for size in (1, 1 if setup.toy else 10):
            folder = setup.folder / f"{name} {len(seconds)}"
            folder.mkdir()
            command = case(folder, size)
            seconds += medians(race({name: command}, setup._replace(folder=folder))).values()
        row(name, job, *seconds, seconds[1] / seconds[0])


def _configure(folder: Path, data: Any, layers: Any = None, **training: Any) -> None:
    config = {"data": data, "model": {"layers": layers} if layers else {}, "training": training}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))


def _reading(suffix: str, rows: int, command: list[Any] | None = None) -> tuple[str, Case]:
    def case(folder: Path, size: int) -> list[Any]:
        frame, path = table(rows * size), folder / f"rows.{suffix}"
        writers = {
            "csv": frame.write_csv,
            "csv.gz": lambda path: path.write_bytes(gzip.compress(frame.write_csv().encode(), 1)),
            "parquet": frame.write_parquet,
            "xlsx": frame.write_excel,
        }
        writers[suffix](path)
        _configure(folder, {"path": path.name, "target": "y"})
        return command or [*NNCLI, "validate", "config.yaml"]

    return f"{rows:,} rows", case


def _epochs(validation: float, before: list[Any]) -> tuple[str, Case]:
    def case(folder: Path, size: int) -> list[Any]:
        data = {"builtin": "blobs", "validation": validation, "test": 0.2 - validation}
        _configure(folder, data, [{"units": 32}, {"units": 16}], epochs=100 * size)
        return [*before, *TRAIN]

    return "100 epochs", case


def _deep(*arguments: Any, trained: bool = True) -> tuple[str, Case]:
    def case(folder: Path, size: int) -> list[Any]:
        data = {"builtin": {"type": "blobs", "rows": 200}}
        _configure(folder, data, [{"units": 64, "repeat": 50 * size}], epochs=1)
        if trained:
            run(TRAIN, folder)
        return [*NNCLI, *arguments]

    return "50 layers", case


def _saving(folder: Path, size: int) -> list[Any]:
    layers = [{"units": 1000, "weights": "he_uniform", "repeat": size + 1}]
    _configure(folder, {"builtin": {"type": "blobs", "rows": 20}}, layers, epochs=0)
    return TRAIN


def _curves(folder: Path, size: int) -> list[Any]:
    run(_epochs(0.2, [])[1](folder, size), folder)
    return [*NNCLI, "plot", "run", "--out", "curves.png", "--force"]


CASES = {
    "train": _epochs(0, []),
    "train, validating each epoch": _epochs(0.2, []),
    "train, with the progress bar": _epochs(0, ON_A_TERMINAL),
    "train, the default model": _reading("csv", 1000, TRAIN),
    "train, saving only": ("1,000,000 weights", _saving),
    **{f"validate, {suffix}": _reading(suffix, 50_000) for suffix in ("csv", "csv.gz", "parquet")},
    "validate, xlsx": _reading("xlsx", 3000),
    "new": _reading("csv", 50_000, [*NNCLI, "new", "rows.csv", "--target", "y", "--force"]),
    "inspect-init --quick": _deep("inspect-init", "--quick", trained=False),
    "inspect-init --quick --plot": _deep(
        "inspect-init", "--quick", "--plot", "a.png", "--force", trained=False
    ),
    "inspect": _deep("inspect", "run"),
    "inspect --plot": _deep("inspect", "run", "--plot", "a.png", "--force"),
    "plot": ("100 epochs", _curves),
    "export": _deep("export", "run", "--out", "a.onnx", "--force"),
}
