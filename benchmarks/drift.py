"""False alarms and power of `drift` and of the range warning: `python -m benchmarks.drift`.

Each table is made up, from kinds of columns that include heavy tails, rare counts, gaps and long
lists of levels. A small ensemble trains on it, and is then shown fresh rows from the same source:
as they are, and with one column changed.
"""

import argparse
import time
import warnings
from collections.abc import Callable

import numpy as np
import polars as pl

import nncli
from nncli.sklearn import Regressor

KINDS: dict[str, Callable[[np.random.Generator, int], np.ndarray]] = {
    "age": lambda rng, n: rng.normal(45, 12, n).round().clip(18),
    "income": lambda rng, n: rng.lognormal(10, 1, n).round(),
    "plan": lambda rng, n: rng.choice(4, n, p=[0.5, 0.3, 0.15, 0.05]),
    "wealth": lambda rng, n: rng.pareto(1, n),
    "gaps": lambda rng, n: np.where(rng.random(n) < 0.1, np.nan, rng.random(n)),
    "town": lambda rng, n: rng.zipf(1.6, n),
    "return": lambda rng, n: rng.standard_cauchy(n),
    "claims": lambda rng, n: rng.poisson(0.03, n),
    "gain": lambda rng, n: (rng.random(n) < 0.05) * rng.lognormal(7, 2, n).round(),
    "day": lambda rng, n: np.datetime64("2020-01-01") + rng.integers(0, 1000, n),
}
CHANGES = {
    "age × 12": ("age", pl.col("age") * 12),
    "income × 2.2": ("income", pl.col("income") * 2.2),
    "age + ½ std": ("age", pl.col("age") + 6),
    "new level in 15%": ("plan", pl.col("plan").replace("no. 2", "other")),
    "gaps 10% → 37%": ("gaps", pl.when(pl.col("age") > 38).then("gaps")),
}
CASES = [
    (300, 5, 200),
    (300, 10, 200_000),
    (300, 800, 200),
    (5000, 10, 200),
    (5000, 10, 2000),
    (5000, 800, 2000),
    (1_000_000, 10, 200),
    (1_000_000, 10, 200_000),
]
"""Training rows, columns and new rows."""


def table(rows: int, columns: int, rng: np.random.Generator) -> pl.DataFrame:
    kinds, found = list(KINDS), {}
    for at in range(columns):
        kind = kinds[at % len(kinds)]
        cells = pl.Series(KINDS[kind](rng, rows))
        is_label = kind in ("plan", "town")
        found[kind if at < len(kinds) else f"{kind} {at}"] = (
            "no. " + cells.cast(str) if is_label else cells
        )
    return pl.DataFrame(found)


def fitted(rows: int, columns: int, rng: np.random.Generator) -> nncli.TrainedModel:
    x = table(rows, columns, rng)
    y = x["age"].to_numpy() / 12 + rng.normal(size=rows)
    options = {"epochs": 1 + 5000 // rows, "ensemble": 5 if rows < 10**5 else 1, "n_jobs": 1}
    return Regressor({"data": {"preprocess": "robust"}}, layers=[16], **options).fit(x, y).model_


def warns(model: nncli.TrainedModel, rows: pl.DataFrame) -> bool:
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.predict(rows)
    return any("training range" in str(each.message) for each in caught)


def names(model: nncli.TrainedModel, rows: pl.DataFrame, name: str, cells: pl.Expr) -> bool:
    report = model.drift(rows.with_columns(cells.alias(name)))
    return any(each["drifted"] for each in report["columns"] if each["column"] == name)


def measure(rows: int, columns: int, new: int, seconds: float) -> str:
    """As many models and samples as there is time for. Every fifth sample is also changed."""
    rng, started = np.random.default_rng([rows, columns, new]), time.process_time()
    alarms, warned, found = [], [], []
    while not alarms or time.process_time() - started < seconds:
        began = time.process_time()
        model = fitted(rows, columns, rng)
        until = 3 * time.process_time() - 2 * began  # a third of the time goes to training
        for sample in range(100):
            fresh = table(new, columns, rng)
            alarms.append(model.drift(fresh)["drifted"])
            warned.append(warns(model, fresh))
            if sample % 5 == 0:
                some = fresh[:2000]
                months = warns(model, some.with_columns(pl.col("age") * 12))
                found.append([months, *(names(model, some, *each) for each in CHANGES.values())])
            if time.process_time() > until:
                break
    cells = [f"{n:,}" for n in (rows, columns, new)]
    cells += [f"{sum(each)} of {len(each)}" for each in (alarms, warned, *np.transpose(found))]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="For each line of the table.")
    parser.add_argument("--toy", action="store_true")
    options = parser.parse_args()
    head = ["Trained on", "Columns", "New rows", "False drift", "False warning", "Months warned of"]
    print("|", " | ".join([*head, *CHANGES]), "|")
    for case in CASES[:1] if options.toy else CASES:
        print(measure(*case, 0 if options.toy else options.seconds), flush=True)


if __name__ == "__main__":
    main()
