"""Ordinary networks with one everyday mistake or none, labelled by training them.

A run's skill is its test score, from 0 for a constant guess to 1 for a sound network's on that
data. It `learns` at 0.75 or more and `fails` at a third or less, or if it diverges.
"""

import gzip
import json
import math
import random
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nncli.config.loading import config_from
from nncli.config.sections import Config
from nncli.data.dataset import Dataset
from nncli.experiment.experiment import Experiment
from nncli.experiment.loading import DataRequest, load_experiment
from nncli.experiment.resolving import resolve
from nncli.training.ensemble import train_ensemble

Case = dict[str, Any]
LEARNS, FAILS = 0.75, 1 / 3
FASHION = Path("/usr/share/datasets/fashion-mnist")
ROWS = 5000
TRAINING_ROWS = {"student_dropout": 2100, "spambase": 2200, "concrete": 500, "abalone": 2000}
CLASSES = ["pendigits", "pendigits", "letter", "spambase", "adult", "student_dropout", "spirals"]
NUMBERS = ["concrete", "california_housing", "bike_sharing", "abalone", "friedman"]
DATA = [*CLASSES, *NUMBERS, *["labels", "copy", "fashion"] * 2, "fashion-copy"]
MISTAKES = [
    *["none", "high rate", "weights"] * 3,
    *["low rate", "weight decay"] * 2,
    *["dropout", "momentum", "batch", "clipping", "eps", "schedule", "output", "biases"],
    *["frozen", "unscaled", "softmax"],
]
WEIGHTS = [
    *[
        "zeros",
        "one",
        "constant",
        "small_random",
        "normal_random",
        "uniform_random",
        "he",
        "xavier",
    ],
    *({"type": "normal", "std": std} for std in (1e-3, 0.01, 0.5, 3)),
]
RATES = {"adam": 1e-3, "adamw": 1e-3, "rmsprop": 1e-3, "muon": 4e-3, "sgd": 0.02}
MOST_WORK = 2e10
"""Multiply-adds in a forward direction, over a run: two seconds or so."""


def everyday_case(seed: int, names: list[str] = DATA, most_steps: int = 20_000) -> Case:
    rng = random.Random(seed)
    pick, name, mistake = rng.choice, rng.choice(names), rng.choice(MISTAKES)
    kind = pick(["adam", "adam", "adamw", "rmsprop", "muon", "sgd", "sgd", "sgd"])
    kind = {"momentum": "sgd", "eps": pick(["adam", "rmsprop"])}.get(mistake, kind)
    optimizer = {"type": kind, "lr": pick([1, 1, 3]) * RATES[kind]}
    if kind == "sgd":
        optimizer |= pick([{"momentum": 0.9, "lr": pick([0.01, 0.03])}] * 2 + [{"lr": 0.1}])
    steps = round(100 * (most_steps / 100) ** (rng.random() ** 1.4))
    width = pick([16, 32] if steps > 5000 else [32, 64, 64, 128])
    activation = pick(["relu"] * 5 + ["tanh", "tanh", "gelu", "silu", "elu", "selu", "sigmoid"])
    layers = [
        {"units": width, "activation": activation} for _ in range(pick([1, 2, 2, 3, 3, 4, 6]))
    ]
    if name.endswith("copy"):
        layers = _autoencoder(name, layers[0])
    extra = pick([None] * 6 + ["batchnorm", "layernorm", {"type": "dropout", "rate": 0.2}])
    schedule = pick(["auto", "auto", "constant", "constant", "constant", "cosine", "one_cycle"])
    training = {"optimizer": optimizer, "batch_size": pick([32, 32, 64, 128]), "schedule": schedule}
    data, model = {"validation": pick([0.2, 0.2, 0.2, 0])}, {}
    if mistake in ("high rate", "low rate"):
        factors = [10, 30, 100, 300, 1000] if mistake == "high rate" else [0.1, 0.01, 1e-3, 1e-4]
        optimizer["lr"] *= pick(factors)
    elif mistake == "weight decay":
        optimizer["weight_decay"] = pick([0.01, 0.1, 0.3, 0.9, 5]) * (
            20 if kind in ("adamw", "muon") else 1
        )
    elif mistake == "momentum":
        optimizer |= {"momentum": pick([0.99, 0.999]), "lr": pick([0.01, 0.05, 0.1])}
    elif mistake == "eps":
        optimizer["eps"] = pick([0.01, 1, 10, 1000])
    elif mistake == "dropout":
        extra = {"type": "dropout", "rate": pick([0.6, 0.8, 0.9, 0.95, 0.99])}
    elif mistake == "batch":
        training["batch_size"], extra = pick([(1, None), (2, "batchnorm"), (4, "batchnorm")])
    elif mistake == "clipping":
        training["clip_norm"] = pick([0.1, 0.01, 1e-4, 1e-6, 1e-10])
    elif mistake == "schedule":
        training["schedule"] = {"type": "step", "every": 1, "factor": pick([0.1, 1e-3])}
        optimizer["lr"] *= pick([1, 0.1])
    elif mistake == "output":
        fitting = ["relu", "relu", "softplus"] + ["tanh", "sigmoid"] * (name not in NUMBERS)
        if name not in ("copy", "friedman"):
            model = {"output": {"activation": pick(fitting)}, "loss": pick(["mse", "mse", "mae"])}
    elif mistake == "weights":
        model = {"init": {"weights": pick(WEIGHTS)}}
    elif mistake == "biases":
        model = {"init": {"biases": {"type": "constant", "value": pick([-10, -3, -1, 5])}}}
    elif mistake == "frozen":
        layers = [layer | {"lr_scale": 0} for layer in layers]
        model, extra = {"output": {"lr_scale": pick([0, 0, 1])}}, None
    elif mistake == "unscaled":
        data["preprocess"] = "none"
    elif mistake == "softmax":
        layers[-1] = layers[-1] | {"activation": "softmax"}
    if rng.random() < 0.15 and mistake == "none":
        optimizer["lr"] = "auto"
    batch, rows = training["batch_size"], TRAINING_ROWS.get(name, 3000)
    size = width * (width * len(layers) + (800 if "fashion" in name else 50))
    steps = min(steps, MOST_WORK // (size * (batch + 30) * (4 if kind == "muon" else 1)))
    training |= {"epochs": max(1, round(steps / math.ceil(rows / batch))), "threads": 1}
    model["layers"] = [each for layer in layers for each in (layer, extra) if each]
    config = {"seed": seed, "data": data, "model": model, "training": training}
    return {"data": name, "mistake": mistake, "config": config}


def _autoencoder(name: str, outer: dict[str, Any]) -> list[dict[str, Any]]:
    return [outer, {"units": 6 if name == "copy" else 16, "activation": "none"}, outer]


class Everyday:
    """Turns cases into experiments, on the tables of a folder with an index.json."""

    def __init__(self, tables: Path, scratch: Path) -> None:
        self.tables, self.scratch = tables, scratch
        self.index = {t["name"]: t for t in json.loads((tables / "index.json").read_text())}
        self._datasets: dict[str, Dataset | None] = {}
        self.sound_score, self.data = cache(self._sound_score), cache(self._data)

    def whole_config(self, case: Case) -> dict[str, Any]:
        data = self.data(case["data"]) | {"test": 0.2, "split_seed": 0} | case["config"]["data"]
        return dict(case["config"]) | {"data": data}

    def config(self, case: Case) -> Config:
        return config_from(self.whole_config(case))

    def experiment(self, config: Config) -> Experiment:
        if (key := repr(DataRequest.of(config)._replace(seed=0))) not in self._datasets:
            self._datasets[key] = load_experiment(config).dataset
        return resolve(config, self._datasets[key])

    def skill(self, case: Case, experiment: Experiment) -> float:
        return round(max(-1, score(experiment) / self.sound_score(case["data"])), 3)

    def labelled(self, case: Case) -> Case:
        experiment = self.experiment(self.config(case))
        skill, steps = self.skill(case, experiment), experiment.epochs * experiment.steps_per_epoch
        outcome = "learns" if skill >= LEARNS else "fails" if skill <= FAILS else None
        return case | {"steps": steps, "outcome": outcome, "skill": [skill]}

    def _sound_score(self, name: str) -> float:
        layers = _autoencoder(name, {"units": 64}) if name.endswith("copy") else [64, 64]
        training = {"optimizer": {"lr": 3e-3}, "epochs": 20, "batch_size": 32, "threads": 1}
        config = {"data": {}, "model": {"layers": layers}, "training": training}
        return score(self.experiment(self.config({"data": name, "config": config})))

    def _data(self, name: str) -> dict[str, Any]:
        if name in ("spirals", "friedman"):
            return {"builtin": {"type": name, "rows": ROWS}}
        if name in self.index:
            path, table = self.scratch / f"{name}.csv", self.index[name]
            self._table(name).write_csv(path)
            return {"path": str(path), "target": table["target"], "task": table["task"]}
        if name.startswith("fashion"):
            x = _idx("train-images-idx3-ubyte.gz", 16, 784 * ROWS).reshape(-1, 28, 28)
            y = _idx("train-labels-idx1-ubyte.gz", 8, ROWS)
        else:
            digits = self._table("pendigits")
            x, digit = digits.drop("class").to_numpy() * 1.0, digits["class"].to_numpy()
            y = np.column_stack([digit % 2, digit > 4, digit % 3 == 0, digit == 7, digit < 2])
        task = {"labels": "multilabel", "fashion": "classification"}.get(name, "reconstruction")
        path = self.scratch / f"{name}.npz"
        np.savez(path, **({"x": x} if name.endswith("copy") else {"x": x, "y": y}))
        return {"path": str(path), "task": task}

    def _table(self, name: str) -> pl.DataFrame:
        return pl.read_csv(self.tables / f"{name}.train.csv.gz", infer_schema_length=None)[:ROWS]


def _idx(name: str, header: int, count: int) -> np.ndarray:
    with gzip.open(FASHION / name) as file:
        return np.frombuffer(file.read(header + count), np.uint8, offset=header)


def score(experiment: Experiment) -> float:
    """Train as `nncli train` does, and say by how much the test score beats a constant guess's."""
    if not (scores := train_ensemble(experiment, parts=["test"]).scores):
        return -1.0
    own, guess = scores.metrics["test"], scores.baseline["test"]
    name = "r2" if "r2" in own else "accuracy"
    return float(np.nan_to_num(own[name] - guess[name], nan=-1))
