"""`explain --rows` against Shapley values and CatBoost's: `python -m benchmarks.explain FOLDER`.

FOLDER is as for benchmarks.tables, and only its training files are read. Seconds are CPU seconds
on one thread for 10,000 rows: nncli's include reading them, and CatBoost's are its SHAP values
alone. The error is the root mean square of the difference from the Shapley values of nncli's own
model, over that of those values. They are sampled, which adds a little to the error.
"""

import argparse
import json
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

import nncli
from benchmarks.tables import Case, generated, read
from nncli.base.arrays import Array
from nncli.data.inputs import read_inputs
from nncli.model.contributions import explained_values
from nncli.model.model import Model
from nncli.runs.stored import open_run


def shapley(model: Model, row: Array, background: Array, output: int) -> Array:
    """Each background row takes on the row's features one by one, in an order and its reverse."""
    origins, count = np.array(model.encoding.origins), len(model.encoding.features)
    turns = np.random.default_rng(0).random((len(background) // 2, count)).argsort(axis=1)
    turns = np.vstack([turns, count - 1 - turns])
    is_taken = turns[:, None, origins] < np.arange(count + 1)[:, None]
    logits = model.logits(np.where(is_taken, row, background[:, None]).reshape(-1, len(origins)))
    values = explained_values(model, model.answer(logits))[:, output].reshape(len(turns), -1)
    return np.take_along_axis(np.diff(values), turns, 1).mean(axis=0)


def ours(case: Case, rows: pl.DataFrame, checked: int, scratch: Path) -> tuple[float, ...]:
    data = {"path": case.train, "target": case.target, "task": case.task}
    run = nncli.train({"data": data}, scratch / "run", force=True)
    rows.write_csv(path := scratch / "rows.csv")
    start = time.process_time()
    lines = run.contributions(path)
    seconds = time.process_time() - start
    model = open_run(run.path).model
    chunks = read_inputs(model.encoding, path, labelled=False, warn=lambda _: None)
    x = np.vstack([chunk.x for chunk in chunks])
    outputs = explained_values(model, model.answer(model.logits(x[:checked]))).argmax(axis=1)
    exact = np.array([shapley(model, x[at], x[-256:], o) for at, o in enumerate(outputs)])
    found = lines[:checked].select("^contribution_.*$").to_numpy()
    error = np.linalg.norm(found - exact) / np.linalg.norm(exact)
    return error, np.corrcoef(found.ravel(), exact.ravel())[0, 1], seconds


def catboost(case: Case, rows: pl.DataFrame) -> float:
    from catboost import CatBoostClassifier, CatBoostRegressor, Pool

    def pool(table: pl.DataFrame) -> Pool:
        x = table.drop(case.target).with_columns(pl.col(pl.String).fill_null(""))
        texts = [at for at, cells in enumerate(x) if cells.dtype == pl.String]
        cells = np.column_stack([each.to_numpy().astype(object) for each in x])
        return Pool(cells, table[case.target].to_numpy(), cat_features=texts)

    kind = CatBoostRegressor if case.task == "regression" else CatBoostClassifier
    model = kind(thread_count=1, verbose=0, allow_writing_files=False).fit(pool(read(case.train)))
    given, start = pool(rows), time.process_time()
    model.get_feature_importance(given, type="ShapValues", thread_count=1)
    return time.process_time() - start


def compare(options: argparse.Namespace, scratch: Path) -> None:
    index = json.loads((options.folder / "index.json").read_text()) if options.folder else []
    count, checked = (300, 2) if options.toy else (10_000, 30)
    print(f"{'':20}", *(f"{name:>11}" for name in ["error", "correlation", "seconds", "catboost"]))
    for entry in index or [generated(scratch, count)]:
        if options.only and entry["name"] not in options.only:
            continue
        table = read(next((options.folder or scratch).glob(f"{entry['name']}.train.*")))
        table = table.sample(min(len(table), options.rows), shuffle=True, seed=0)
        table.write_csv(path := scratch / "train.csv")
        case = Case(path, path, entry["target"], entry["task"])
        rows = table.sample(count, with_replacement=True, shuffle=True, seed=0)
        with threadpool_limits(1):
            cells = [*ours(case, rows, checked, scratch)]
        cells += [catboost(case, rows)] if find_spec("catboost") and not options.toy else []
        print(f"{entry['name']:20}", *(f"{cell:11.3f}" for cell in cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    rows = parser.add_mutually_exclusive_group(required=True)
    rows.add_argument("folder", nargs="?", type=Path)
    rows.add_argument("--toy", action="store_true", help="a few rows, to check that it runs")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these tables alone")
    parser.add_argument("--rows", type=int, default=5000, help="train on at most this many")
    with tempfile.TemporaryDirectory() as scratch:
        compare(parser.parse_args(), Path(scratch))


if __name__ == "__main__":
    main()
