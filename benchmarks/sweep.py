"""`nncli sweep` on one and two cores, beside GridSearchCV: `python -m benchmarks.sweep [--toy]`.

Every time is that of a whole command, with its start-up, its saved runs and its picture.
"""

import argparse
import compileall
import json
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

import nncli
from benchmarks.race.measure import NNCLI, Setup, hardware, heading, medians, peer, race, row, run

RATES, ACTIVATIONS, SEEDS = [3e-4, 1e-3, 3e-3, 1e-2], ["relu", "tanh"], 3


class Shape(NamedTuple):
    layers: list[int]
    rows: int
    batch_size: int
    epochs: int


SHAPES = {
    "small": Shape([20, 64, 64, 5], rows=10_000, batch_size=32, epochs=75),
    "table": Shape([54, 256, 256, 256, 7], rows=20_000, batch_size=256, epochs=8),
}
TOY = Shape([4, 8, 3], rows=100, batch_size=32, epochs=1)


def write_case(shape: Shape, folder: Path) -> None:
    """Rows that a random network has labelled, and a config for them."""
    features, *hidden, classes = shape.layers
    rng = np.random.default_rng(0)
    x = rng.standard_normal((shape.rows, features), np.float32)
    scores = np.tanh(x @ rng.normal(0, features**-0.5, (features, 16))) @ rng.normal(
        size=(16, classes)
    )
    np.savez(folder / "rows.npz", x=x, y=scores.argmax(axis=1))
    config = {
        "data": {"path": "rows.npz", "preprocess": "none"},
        "model": {
            "init": {"weights": "xavier_uniform"},
            "layers": [{"units": hidden[0], "repeat": len(hidden)}],
        },
        "training": {
            "optimizer": "adam",
            "schedule": "constant",
            "batch_size": shape.batch_size,
            "epochs": shape.epochs,
        },
    }
    (folder / "config.yaml").write_text(json.dumps(config))


def sweep(seeds: int, *options: object) -> list[object]:
    grid = {"training.optimizer.lr": RATES, "model.layers.0.activation": ACTIVATIONS}
    vary = [f"--vary={key}={','.join(map(str, values))}" for key, values in grid.items()]
    return [*NNCLI, "sweep", "config.yaml", *vary, "--seeds", seeds, "--json", *options]


def speed(setup: Setup) -> None:
    seeds = 1 if setup.toy else SEEDS
    heading(
        f"{len(RATES) * len(ACTIVATIONS) * seeds} trials, seconds",
        *("Network", "Shortest trial", "`--jobs 1`", "`--jobs 2`", "GridSearchCV"),
        *("Against one job", "Against GridSearchCV", "Best accuracy, nncli / GridSearchCV"),
    )
    for name, shape in setup.chosen(SHAPES).items():
        shape = TOY if setup.toy else shape
        write_case(shape, setup.folder)
        grid = {"learning_rate_init": RATES, "activation": ACTIVATIONS}
        case = shape._asdict() | {"grid": grid | {"random_state": list(range(seeds))}}
        commands = {
            "one": sweep(seeds, "--jobs", 1),
            "two": sweep(seeds, "--jobs", 2),
            "peer": peer("grid_search", "rows.npz", json.dumps(case)),
        }
        outcomes = race(commands, setup)
        one, two, theirs = medians(outcomes).values()
        trials = outcomes["one"][0].json["trials"]
        accuracy = max(trial["metrics"]["validation"]["accuracy"] for trial in trials)
        row(
            f"{name}: {'-'.join(map(str, shape.layers))}, batch {shape.batch_size}",
            *(min(trial["seconds"] for trial in trials), one, two, theirs),
            *(f"{one / two:.2f}×", f"{theirs / two:.2f}×"),
            f"{accuracy:.3f} / {outcomes['peer'][0].json:.3f}",
        )


def overhead(setup: Setup) -> None:
    """Trials of three steps are all overhead, and two sizes of sweep part it from the start-up."""
    from distributed import LocalCluster

    heading("Overhead", "Executor", "Start and end, s", "Per trial, ms")
    write_case(TOY, setup.folder)
    few, many = (1, 2) if setup.toy else (3, 43)
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        executors = {
            "`--jobs 1`": ["--jobs", 1],
            "`--jobs 2`": ["--jobs", 2],
            "Dask, two workers": ["--scheduler", cluster.scheduler_address],
        }
        if not setup.toy:
            run(sweep(1, *executors["Dask, two workers"]), setup.folder)  # workers import nncli
        for name, options in list(executors.items())[-1 if setup.toy else 0 :]:
            commands = {str(seeds): sweep(seeds, *options) for seeds in (few, many)}
            short, long = medians(race(commands, setup)).values()
            per_seed = (long - short) / (many - few)
            row(name, short - few * per_seed, 1000 * per_seed / (len(RATES) * len(ACTIVATIONS)))


def main() -> None:
    sections = {"speed": speed, "overhead": overhead}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(sections))
    parser.add_argument("--toy", action="store_true", help="tiny sizes, only to see that it runs")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--only", nargs="+", default=[], help=", ".join(SHAPES))
    options = parser.parse_args()
    compileall.compile_dir(nncli.__path__[0], quiet=1)  # as an install does, and did for the peer
    print(hardware())
    for name in options.sections or sections:
        with tempfile.TemporaryDirectory() as folder:
            sections[name](Setup(Path(folder), options.toy, options.rounds, options.only, Path()))


if __name__ == "__main__":
    main()
