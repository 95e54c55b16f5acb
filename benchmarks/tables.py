"""The default model against other tools' defaults: `python -m benchmarks.tables FOLDER`.

FOLDER holds NAME.train.csv.gz and NAME.test.csv.gz for each table, and an index.json:
[{name, target, task, peers: {PEER: {error}}}]. An error is the error rate, or the RMSE over the
target's standard deviation. Every training has a new process and one thread, and is timed by its
CPU seconds. nncli's include imports, reading and saving; RealMLP's are fit and predict alone.
"""

import argparse
import json
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import yaml

from benchmarks import reading

OFFSET = 0.01
"""Added to both sides of a ratio of errors, so that a nearly perfect score cannot dominate."""
CALIBRATION_BINS = 10


class Case(NamedTuple):
    train: Path
    test: Path
    target: str
    task: str
    seed: int = 0


class Score(NamedTuple):
    error: float
    seconds: float
    log_loss: float = np.nan
    calibration: float = np.nan


def read(path: Path) -> pl.DataFrame:
    return pl.read_csv(path, infer_schema_length=None)


def scored(case: Case, answers: Any, classes: Any, seconds: float) -> Score:
    """`answers` are a classifier's probabilities of `classes`, or the predicted numbers."""
    truth = read(case.test)[case.target].to_numpy()
    if case.task == "regression":
        return Score(np.sqrt(np.mean((answers - truth) ** 2)) / truth.std(), seconds)
    is_true = truth.astype(str)[:, None] == np.asarray(classes).astype(str)
    right = np.take_along_axis(is_true, answers.argmax(axis=1)[:, None], 1)[:, 0]
    log_loss = -np.log((answers * is_true).sum(axis=1).clip(1e-15)).mean()
    return Score(1 - right.mean(), seconds, log_loss, calibration_error(answers.max(axis=1), right))


def calibration_error(confidence: Any, right: Any) -> float:
    """The gap between confidence and accuracy, averaged over bins with equal numbers of rows."""
    bins = np.array_split((confidence - right)[np.argsort(confidence)], CALIBRATION_BINS)
    return sum(abs(gaps.sum()) for gaps in bins) / len(right)


def ours(case: Case, settings: dict[str, Any]) -> Score:
    import nncli

    data = {"path": case.train, "target": case.target, "task": case.task}
    with tempfile.TemporaryDirectory() as folder:
        run = nncli.train({"seed": case.seed, "data": data}, Path(folder, "run"), settings=settings)
        answers = (run.predict if case.task == "regression" else run.probabilities)(case.test)
    return scored(case, answers, run.classes, time.process_time())


def realmlp(case: Case, settings: dict[str, Any]) -> Score:
    import pandas as pd
    from pytabkit import RealMLP_TD_Classifier, RealMLP_TD_Regressor

    train, test = pd.read_csv(case.train), pd.read_csv(case.test)
    y, regression = train.pop(case.target), case.task == "regression"
    medians = train.median(numeric_only=True)
    texts = [name for name in train if name not in medians]
    train, test = (
        rows[train.columns].fillna(medians.to_dict() | dict.fromkeys(texts, "missing"))
        for rows in (train, test)
    )
    kind = RealMLP_TD_Regressor if regression else RealMLP_TD_Classifier
    model, start = kind(device="cpu", n_threads=1, random_state=case.seed), time.process_time()
    model.fit(train, y.to_numpy(), cat_col_names=texts)
    answers = model.predict(test) if regression else model.predict_proba(test)
    return scored(case, answers, getattr(model, "classes_", None), time.process_time() - start)


def apart(tool: Callable[..., Score], *arguments: Any) -> Score:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(tool, *arguments).result()


def held_out(case: Case, scratch: Path) -> Case:
    """The case with a random quarter of its training rows in place of its test file."""
    rows = read(case.train).sample(fraction=1, shuffle=True, seed=case.seed)
    case = case._replace(train=scratch / "train.csv", test=scratch / "held-out.csv")
    rows[: len(rows) // 4].write_csv(case.test)
    rows[len(rows) // 4 :].write_csv(case.train)
    return case


def generated(scratch: Path, rows: int) -> dict[str, Any]:
    """A table of 50 columns, and its index entry."""
    reading.write_table(scratch / "generated.train.csv", rows)
    reading.table(min(rows, 50_000), seed=1).write_csv(scratch / "generated.test.csv")
    return {"name": "generated", "target": "y", "task": "classification", "peers": {}}


def geometric_mean(values: Any) -> float:
    return float(np.exp(np.mean(np.log(values))))


def compare(options: argparse.Namespace, scratch: Path) -> None:
    if options.folder:
        folder, suffix = options.folder, "csv.gz"
        index = json.loads((folder / "index.json").read_text())
        index = [entry for entry in index if not options.only or entry["name"] in options.only]
    else:
        folder, suffix = scratch, "csv"
        index = [generated(scratch, 300 if options.toy else 1_000_000)]
    settings = {k: yaml.safe_load(v) for k, v in (text.split("=", 1) for text in options.set)}
    peers = [] if options.held_out else list(index[0]["peers"])
    print(f"{'':20}", *(f"{name:>11}" for name in [*Score._fields, *peers]))
    scores = []
    for entry in index:
        files = [folder / f"{entry['name']}.{part}.{suffix}" for part in ("train", "test")]
        cases = (Case(*files, entry["target"], entry["task"], seed) for seed in options.seeds)
        cases = (held_out(case, scratch) if options.held_out else case for case in cases)
        tool = realmlp if options.realmlp else ours
        scores.append(Score(*np.mean([apart(tool, case, settings) for case in cases], axis=0)))
        cells = [*scores[-1], *(entry["peers"][peer]["error"] for peer in peers)]
        print(f"{entry['name']:20}", *(f"{cell:11.4f}" for cell in cells), flush=True)
    mean = geometric_mean([score.error + OFFSET for score in scores])
    print(f"{sum(score.seconds for score in scores):.0f} CPU seconds in all")
    print(f"Geometric mean of (error + {OFFSET}): {mean:.4f}")
    for peer in peers:
        theirs = geometric_mean([entry["peers"][peer]["error"] + OFFSET for entry in index])
        print(f"  over {peer}'s: {mean / theirs:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    rows = parser.add_mutually_exclusive_group(required=True)
    rows.add_argument("folder", nargs="?", type=Path)
    rows.add_argument("--large", action="store_true", help="1,000,000 generated rows")
    rows.add_argument("--toy", action="store_true", help="a few rows, to check that it runs")
    parser.add_argument("--realmlp", action="store_true", help="run pytabkit's RealMLP-TD instead")
    parser.add_argument("--held-out", action="store_true", help="leave the test files unread")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="scores are their mean")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these tables alone")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", POLARS_MAX_THREADS="1")
    with tempfile.TemporaryDirectory() as scratch:
        compare(parser.parse_args(), Path(scratch))


if __name__ == "__main__":
    main()
