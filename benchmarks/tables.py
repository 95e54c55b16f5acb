"""The default model against other tools' defaults: `python -m benchmarks.tables FOLDER`.

FOLDER holds NAME.train.csv.gz and NAME.test.csv.gz for each table, and an index.json:
[{name, target, task, peers: {PEER: {error}}}]. An error is the error rate, or the RMSE over that of
the best constant. In its place, `errors` may give that and the log loss, or the MAE over that of
the best constant. Seconds are those of the whole `train` command, with every core.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import nncli
from benchmarks import reading
from benchmarks.race import measure

OFFSET = 0.01
"""Added to both sides of a ratio of errors, so that a nearly perfect score cannot dominate."""


class Case(NamedTuple):
    train: Path
    test: Path
    target: str
    task: str
    seed: int = 0


def read(path: Path) -> pl.DataFrame:
    return pl.read_csv(path, infer_schema_length=None)


def errors(case: Case, model: nncli.TrainedModel) -> list[float]:
    truth = read(case.test)[case.target].to_numpy()
    if case.task == "regression":
        misses, spread = model.predict(case.test) - truth, abs(truth - np.median(truth)).mean()
        return [np.sqrt(np.mean(misses**2)) / truth.std(), abs(misses).mean() / spread]
    answers = model.probabilities(case.test)
    is_true = truth.astype(str)[:, None] == np.asarray(model.classes).astype(str)
    right = is_true[np.arange(len(truth)), answers.argmax(axis=1)]
    return [1 - right.mean(), -np.log((answers * is_true).sum(axis=1).clip(1e-15)).mean()]


def measured(case: Case, options: argparse.Namespace, scratch: Path) -> list[float]:
    """nncli's two errors, its seconds, and CatBoost's seconds."""
    data = {"path": str(case.train.resolve()), "target": case.target, "task": case.task}
    (scratch / "config.yaml").write_text(json.dumps({"seed": case.seed, "data": data}))
    train = [*measure.NNCLI, "train", "config.yaml", "--out", "run", "--force"]
    ours, theirs = measure.run([*train, *(f"--set={each}" for each in options.set)], scratch), None
    if options.catboost:
        _, *script = measure.peer("with_catboost", *data.values())
        theirs = measure.run([options.catboost.absolute(), *script], scratch)
    found = errors(case, nncli.load(scratch / "run"))
    return [*found, ours.seconds, theirs.seconds if theirs else np.nan]


def held_out(case: Case, scratch: Path) -> Case:
    """The case with a random quarter of its training rows in place of its test file."""
    rows = read(case.train).sample(fraction=1, shuffle=True, seed=case.seed)
    case = case._replace(train=scratch / "train.csv", test=scratch / "held-out.csv")
    rows[: len(rows) // 4].write_csv(case.test)
    rows[len(rows) // 4 :].write_csv(case.train)
    return case


def with_noise(case: Case, columns: int, scratch: Path) -> Case:
    rng = np.random.default_rng(case.seed)
    noisy = case._replace(train=scratch / "noisy.train.csv", test=scratch / "noisy.test.csv")
    for source, path in zip(case[:2], noisy[:2], strict=True):
        rows = read(source)
        noise = {f"noise {at}": rng.normal(size=len(rows)).round(4) for at in range(columns)}
        rows.hstack(pl.DataFrame(noise)).write_csv(path)
    return noisy


def generated(scratch: Path, rows: int) -> dict[str, Any]:
    """A table of 50 columns, and its index entry."""
    reading.write_table(scratch / "generated.train.csv", rows)
    reading.table(min(rows, 50_000), seed=1).write_csv(scratch / "generated.test.csv")
    return {"name": "generated", "target": "y", "task": "classification", "peers": {}}


def geometric_mean(values: Any) -> float:
    return float(np.exp(np.mean(np.log(values))))


def ratio(ours: Any, peer: dict[str, Any]) -> float:
    theirs = np.array(peer.get("errors") or [peer["error"]])
    return geometric_mean((ours[: len(theirs)] + OFFSET) / (theirs + OFFSET))


def compare(options: argparse.Namespace, scratch: Path) -> None:
    if options.folder:
        folder, suffix = options.folder, "csv.gz"
        index = json.loads((folder / "index.json").read_text())
        index = [entry for entry in index if not options.only or entry["name"] in options.only]
    else:
        folder, suffix = scratch, "csv"
        index = [generated(scratch, 300 if options.toy else 1_000_000)]
    peers = [] if options.held_out else list(index[0]["peers"])
    heads = ["error", "second error", "seconds", "CatBoost's"]
    heads += [f"÷ {peer}" for peer in [*peers, "the best"] if peers]
    print(f"{'':20}", *(f"{head:>13}" for head in heads))
    lines = []
    for entry in index:
        files = [folder / f"{entry['name']}.{part}.{suffix}" for part in ("train", "test")]
        cases = (Case(*files, entry["target"], entry["task"], seed) for seed in options.seeds)
        cases = (held_out(case, scratch) if options.held_out else case for case in cases)
        if options.noise:
            cases = (with_noise(case, options.noise, scratch) for case in cases)
        means = np.mean([measured(case, options, scratch) for case in cases], axis=0)
        ratios = [ratio(means, entry["peers"][peer]) for peer in peers]
        lines.append([*means, *ratios, *([max(ratios)] if ratios else [])])
        print(f"{entry['name']:20}", *(f"{cell:13.4f}" for cell in lines[-1]), flush=True)
    columns = np.transpose(lines)
    means = [geometric_mean(column + OFFSET) - OFFSET for column in columns[:2]]
    totals = [*means, *columns[2:4].sum(axis=1), *map(geometric_mean, columns[4:])]
    print(f"{'mean; seconds in all':20}", *(f"{cell:13.4f}" for cell in totals))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    rows = parser.add_mutually_exclusive_group(required=True)
    rows.add_argument("folder", nargs="?", type=Path)
    rows.add_argument("--large", action="store_true", help="1,000,000 generated rows")
    rows.add_argument("--toy", action="store_true", help="a few rows, to check that it runs")
    parser.add_argument("--catboost", type=Path, metavar="PYTHON", help="time it with this Python")
    parser.add_argument("--held-out", action="store_true", help="leave the test files unread")
    parser.add_argument("--noise", type=int, metavar="N", help="add N columns of normal noise")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="figures are their mean")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these tables alone")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    with tempfile.TemporaryDirectory() as scratch:
        compare(parser.parse_args(), Path(scratch))


if __name__ == "__main__":
    main()
