"""Whole `train` commands, from start to saved model."""

import json
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import yaml

from benchmarks.race.commands import table
from benchmarks.race.jobs import LONG, SHAPES, Job
from benchmarks.race.measure import NNCLI, Outcome, Setup, heading, medians, peer, row, run

PEERS = {"scikit-learn": "with_sklearn", "PyTorch": "with_torch", "JAX": "with_jax"}
TRAIN = [*NNCLI, "train", "--out", "run", "--force"]
FASHION = Path(__file__).parents[2] / "configs" / "fashion-mnist.yaml"

Results = dict[str, dict[str, list[Outcome]]]
"""By job and contestant."""


def short_jobs(setup: Setup) -> None:
    results = _race(SHAPES, PEERS, setup)
    _table("Short jobs: the whole command, s", results, lambda outcome: outcome.seconds)
    _table("Short jobs: peak memory, MB", results, lambda outcome: outcome.megabytes)


def long_jobs(setup: Setup) -> None:
    """Beside JAX alone, since the others take up to forty times as long."""
    results = _race(LONG, ["JAX"], setup)
    _table("Long jobs: the training loop, s", results, lambda outcome: outcome.json["seconds"])
    _table("Long jobs: the whole command, s", results, lambda outcome: outcome.seconds)


def two_at_once(setup: Setup) -> None:
    heading("Two trainings at once, s", "job", "default", "one thread each", "ratio")
    table(300 if setup.toy else 15_000).write_csv(setup.folder / "rows.csv")
    configs: dict[str, Any] = {"default model": {"data": {"path": "rows.csv", "target": "y"}}}
    for name, compiles in () if setup.toy else (("table", True), ("image", True), ("image", False)):
        job, title = LONG[name], name if compiles else f"{name}, not compiled"
        data = job.write_data(setup.folder / f"{name}.npz")
        configs[title] = job.config(data, epochs=job.epochs // 2, compile=compiles)

    def both(*options: str) -> float:
        commands = [[*NNCLI, "train", "config.yaml", "--force", "--out", n, *options] for n in "ab"]
        with ThreadPoolExecutor(2) as pool:
            return max(each.seconds for each in pool.map(run, commands, [setup.folder] * 2))

    alone = "--set", "training.threads=1", "--jobs", "1"
    for name, config in setup.chosen(configs).items():
        (setup.folder / "config.yaml").write_text(yaml.safe_dump(config))
        rounds = [(both(), both(*alone)) for _ in range(setup.rounds)]
        default, single = map(statistics.median, zip(*rounds, strict=True))
        row(name, default, single, default / single)


def _race(jobs: dict[str, Job], peers: Iterable[str], setup: Setup) -> Results:
    results: Results = {}
    for name, job in setup.chosen(jobs).items():
        job = job._replace(epochs=1) if setup.toy else job
        data = job.write_data(setup.folder / "rows.npz")
        (setup.folder / "config.yaml").write_text(yaml.safe_dump(job.config(data)))
        commands = _peers(job._asdict() | {"data": str(data)})
        outcomes = results[f"{name}, {job.batches * job.epochs:,} steps"] = defaultdict(list)
        for _ in range(setup.rounds):
            # Timed as users run it, with its tables; the loop's time is in the run's record.
            ours = run([*TRAIN, "config.yaml"], setup.folder)
            record = (setup.folder / "run" / "run.json").read_text()
            outcomes["nncli"].append(ours._replace(out=record))
            for contestant in peers:
                outcomes[contestant].append(run(commands[contestant], setup.folder))
    return results


def _table(title: str, results: Results, figure: Callable[[Outcome], float]) -> None:
    contestants, ratios = [*next(iter(results.values()), [])], []
    heading(title, "job", *contestants, "best other / nncli")
    for name, outcomes in results.items():
        ours, *theirs = medians(outcomes, figure).values()
        ratios.append(min(theirs) / ours)
        row(name, ours, *theirs, ratios[-1])
    if ratios:
        row("geometric mean", *[""] * len(contestants), statistics.geometric_mean(ratios))


def fashion(setup: Setup) -> None:
    if setup.toy or not setup.fashion.is_dir():
        return
    config = yaml.safe_load(FASHION.read_text())
    training, data = config["training"], {"data": str(setup.fashion)}
    usual = {
        "widths": (784, 256, 128, 10),
        "batch": 128,
        "epochs": 30,
        "goal": 0.88,
        "centre": False,
    }
    ours = {
        "widths": (784, *(layer["units"] for layer in config["model"]["layers"]), 10),
        "batch": training["batch_size"],
        "epochs": training["epochs"],
        "lr": float(training["optimizer"]["lr"]),
        "warmup": training["schedule"]["warmup"],
        "smoothing": training["label_smoothing"],
        "muon": training["optimizer"]["type"] == "muon",
    }
    outcomes: dict[str, list[Outcome]] = {}
    for seed in range(setup.rounds):
        settings = ["--set", f"seed={seed}", "--set", f"data.path={setup.fashion}", "--json"]
        commands = {"nncli": [*TRAIN, FASHION, *settings]}
        for title, settings in (("usual settings", usual), ("our settings", ours)):
            peers = _peers(settings | data | {"seed": seed})
            commands |= {f"{name}, {title}": command for name, command in peers.items()}
        for name, command in commands.items():
            outcomes.setdefault(name, []).append(run(command, setup.folder))
    heading("Fashion-MNIST", "", "s", "/ nncli", "MB", "epochs", "test accuracy by seed")
    seconds, megabytes = medians(outcomes), medians(outcomes, lambda outcome: outcome.megabytes)
    for name, runs in outcomes.items():
        reports = [outcome.json for outcome in runs]
        accuracies = [r.get("accuracy") or r["metrics"]["test"]["accuracy"] for r in reports]
        epochs = statistics.median(report["epochs"] for report in reports)
        listed = ", ".join(f"{accuracy:.1%}" for accuracy in accuracies)
        row(name, seconds[name], seconds[name] / seconds["nncli"], megabytes[name], epochs, listed)


def _peers(job: dict[str, Any]) -> dict[str, list[Any]]:
    return {name: peer(script, json.dumps(job)) for name, script in PEERS.items()}
