"""Reading and preparing large data: `python -m benchmarks.reading [--toy] [CASE ...]`.

Every figure comes from a process of its own, so that its peak memory is its own.
"""

import argparse
import io
import json
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

NUMBERS, CATEGORIES = 40, 9
COLUMNS = NUMBERS + CATEGORIES + 1
CAP_MB = 400


def table(rows: int, seed: int = 0, most_levels: int = 85) -> Any:
    """Numbers to four decimals, categories of 5 levels and more, and a two-class target."""
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(seed)
    columns: dict[str, Any] = {f"n{at}": rng.normal(size=rows).round(4) for at in range(NUMBERS)}
    for at, levels in enumerate([*range(5, 10 * CATEGORIES - 5, 10), most_levels]):
        names = pl.Series([f"level{level}" for level in range(levels)])
        columns[f"c{at}"] = names.gather(rng.integers(levels, size=rows))
    signal = columns["n0"] + columns["n1"] * columns["n2"] + rng.normal(0, 0.5, rows)
    return pl.DataFrame(columns | {"y": (signal > 0).astype(int)})


def write_table(path: Path, rows: int, most_levels: int = 85) -> None:
    import polars as pl

    step = 250_000
    parts = [
        pl.defer(
            lambda start=start: table(min(step, rows - start), start, most_levels),
            schema=table(1).schema,
        )
        for start in range(0, rows, step)
    ]
    whole = pl.concat(parts, parallel=False)
    whole.sink_csv(path) if path.suffix == ".csv" else whole.sink_parquet(path)


def write_arrays(folder: Path, rows: int) -> None:
    import numpy as np

    rng = np.random.default_rng(0)
    x = np.lib.format.open_memmap(folder / "x.npy", "w+", np.float32, (rows, COLUMNS))
    rng.standard_normal(dtype=np.float32, out=x)
    np.save(folder / "y.npy", (x[:, 0] + x[:, 1] * x[:, 2] > 0).astype(np.int8))


def peak_mb() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, ru_maxrss starts from the parent's
        peak = int(status.read_text().partition("VmHWM:")[2].split()[0])
    return peak / (1e6 if sys.platform == "darwin" else 1e3 / 1.024)


def measured(job: Callable[[Path], object], path: Path) -> tuple[float, float, float]:
    """Seconds, processor seconds, and the peak megabytes beyond those of the libraries."""
    import nncli.data.dataset
    import nncli.data.tables.source  # noqa: F401

    before, start, used = peak_mb(), time.perf_counter(), time.process_time()
    job(path)
    return time.perf_counter() - start, time.process_time() - used, peak_mb() - before


def polars_read(path: Path) -> object:
    import polars as pl

    return pl.read_csv(path) if path.suffix == ".csv" else pl.read_parquet(path)


def nncli_load(path: Path) -> object:
    from nncli.data.config import DataConfig
    from nncli.data.dataset import load_dataset

    return load_dataset(DataConfig(path=path, target=("y",)), 0, auto_preprocess="robust")


def command(*arguments: object) -> tuple[float, float]:
    """Seconds and peak megabytes of one nncli command, less the interpreter's start."""
    start = time.perf_counter()
    from nncli.cli.app import run

    with redirect_stderr(io.StringIO()) as errors, redirect_stdout(io.StringIO()):
        status = run([str(argument) for argument in arguments])
    if status:
        raise RuntimeError(errors.getvalue())
    return time.perf_counter() - start, peak_mb()


def apart(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def small_model(folder: Path, data: Path, **keys: object) -> Path:
    config = {
        "data": {"path": str(data), "target": "y", "validation": 0.05, **keys},
        "model": {"layers": [{"units": 32, "activation": "relu"}]},
        "training": {"epochs": 1, "batch_size": 512, "threads": 1},
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    return folder / "config.yaml"


def load(folder: Path, rows: int, repeats: int) -> None:
    size = rows * COLUMNS * 4 / 1e6
    print(f"Reading and preparing {rows:,} x {COLUMNS} ({size:,.0f} MB as float32)")
    for name, levels in (("table.csv", 85), ("levels.csv", 50_000), ("table.parquet", 85)):
        apart(write_table, path := folder / name, rows, levels)
        runs = [
            [apart(measured, job, path) for job in (polars_read, nncli_load)]
            for _ in range(repeats)
        ]
        theirs, ours = ([*map(min, zip(*side, strict=True))] for side in zip(*runs, strict=True))
        print(
            f"  {name:14} {ours[0]:.2f} s against polars' {theirs[0]:.2f} s "
            f"({ours[0] / theirs[0]:.1f}x; processor time {ours[1] / theirs[1]:.1f}x), "
            f"peak {ours[2]:,.0f} MB ({ours[2] / size:.1f}x)"
        )
        path.unlink()


def predict(folder: Path, rows: int, repeats: int) -> None:
    print("The predict command, by the rows in a CSV file")
    apart(write_table, path := folder / "rows.csv", 2000)
    apart(command, "train", small_model(folder, path), "--out", folder / "model")
    for count in (rows // 4, rows) if repeats > 1 else (rows,):
        apart(write_table, path, count)
        arguments = ("predict", folder / "model", path, "--out", folder / "out.csv", "--force")
        seconds, memory = min(apart(command, *arguments) for _ in range(repeats))
        print(f"  {count:>10,} rows {seconds:6.2f} s, peak {memory:,.0f} MB")
    path.unlink()


def stream(folder: Path, rows: int, repeats: int) -> None:
    print(f"The train command with data.stream, one epoch, against a cap of {CAP_MB} MB")
    for name, write in (("x.npy", write_arrays), ("x.parquet", write_table)):
        for count in (rows // 2, 2 * rows) if repeats > 1 else (rows,):
            apart(write, folder if write is write_arrays else folder / name, count)
            config = small_model(folder, folder / name, stream=True)
            seconds, memory = apart(command, "train", config, "--out", folder / "run", "--force")
            print(
                f"  {name:10} {count:>10,} rows ({count * COLUMNS * 4 / 1e6:5,.0f} MB as float32) "
                f"{seconds:6.1f} s, peak {memory:,.0f} MB"
            )
            if memory > CAP_MB:
                print("    over the cap")
        (folder / name).unlink()


def main() -> None:
    cases = {case.__name__: case for case in (load, predict, stream)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(cases))
    parser.add_argument("--toy", action="store_true", help="a few rows, to check that it runs")
    options = parser.parse_args()
    for name in options.cases or cases:
        with tempfile.TemporaryDirectory() as folder:
            cases[name](Path(folder), *((1000, 1) if options.toy else (1_000_000, 3)))


if __name__ == "__main__":
    main()
