"""How often prediction intervals hold the truth: `python -m benchmarks.intervals FOLDER…`.

A FOLDER is as for benchmarks/tables.py, and its regressions are measured on their test files. A
config is measured on a fifth of its own rows, and with neither, so are tables of known noise.
`width` is the mean width over the target's standard deviation. `narrow` and `wide` are the coverage
among the third of the rows with the narrowest and the widest intervals.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import nncli

NOISES = ("even", "growing", "by_group", "skewed", "slight", "counts")
Job = tuple[str, Any, dict[str, Any]]


def generated(noise: str, rows: int, seed: int) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    x, group = rng.uniform(-2, 2, (8, rows)), rng.integers(6, size=rows)
    mean, normal = 2 * np.sin(2 * x[0]) + x[1] * x[2] + group % 2, rng.normal(size=rows)
    y = {
        "even": mean + 0.5 * normal,
        "growing": mean + (1.1 + 0.5 * x[3]) * normal,
        "by_group": mean + np.array([0.2, 1.5, 0.5, 0.2, 3, 1])[group] * normal,
        "skewed": mean + (0.2 + 0.5 * np.abs(x[3])) * (rng.exponential(size=rows) - 1),
        "slight": mean + 0.02 * normal,
        "counts": rng.poisson(np.exp(1 + mean / 2 + 0.3 * normal)),
    }[noise]
    columns = {f"x{at}": column for at, column in enumerate(x)}
    return pl.DataFrame(columns | {"group": np.array([*"abcdef"])[group], "y": y})


def jobs(options: argparse.Namespace, scratch: Path) -> Iterator[Job]:
    """Each table's name, its config, and the settings that give it test rows."""
    for path in options.paths:
        if path.is_file():
            yield path.stem, path, {"data.test": 0.2}
            continue
        for entry in json.loads((path / "index.json").read_text()):
            if entry["task"] == "regression":
                train, test = (path / f"{entry['name']}.{p}.csv.gz" for p in ("train", "test"))
                data = {"path": train, "target": entry["target"], "task": "regression"}
                yield (
                    entry["name"],
                    {"data": data},
                    {"data.test": 0.2 if options.held_out else test},
                )
    for noise in () if options.paths else NOISES[:1] if options.toy else NOISES:
        train, test = scratch / "train.csv", scratch / "test.csv"
        generated(noise, 200 if options.toy else 2000, 0).write_csv(train)
        generated(noise, 10_000, 1).write_csv(test)
        yield noise, {"data": {"path": train, "target": "y"}}, {"data.test": test}


def measured(run: nncli.Run, level: float) -> list[list[float]]:
    """For each target: the rows, the coverage, that of narrow and of wide intervals, the width."""
    columns, found = run.held_out(interval=level), []
    for target in run.targets:
        end = f"_{target}" * (len(run.targets) > 1)
        truth, lower, upper = columns[target], columns[f"lower{end}"], columns[f"upper{end}"]
        holds = ((lower <= truth) & (truth <= upper))[np.argsort((upper - lower).round(9))]
        narrow, _, wide = map(np.mean, np.array_split(holds, 3))
        found.append([len(truth), holds.mean(), narrow, wide, np.mean(upper - lower) / truth.std()])
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, metavar="FOLDER_OR_CONFIG")
    parser.add_argument("--level", type=float, default=0.9)
    parser.add_argument("--held-out", action="store_true", help="leave the test files unread")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="scores are their mean")
    parser.add_argument("--toy", action="store_true", help="a few rows, to check that it runs")
    options = parser.parse_args()
    print(f"{'':28}", *(f"{name:>8}" for name in ("rows", "coverage", "narrow", "wide", "width")))
    with tempfile.TemporaryDirectory() as scratch:
        for name, config, settings in jobs(options, Path(scratch)):
            scores = []
            for seed in options.seeds:
                out = Path(scratch, f"{name}-{seed}")
                run = nncli.train(config, out, settings=settings | {"seed": seed}, force=True)
                scores.append(measured(run, options.level))
            for target, (rows, *shares) in zip(run.targets, np.mean(scores, axis=0), strict=True):
                label = f"{name} {target}" if len(run.targets) > 1 else name
                print(f"{label:28} {rows:8.0f}", *(f"{each:8.3f}" for each in shares), flush=True)


if __name__ == "__main__":
    main()
