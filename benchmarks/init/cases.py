"""Random networks, labelled by training them.

A network's skill runs from 0 at chance to 1 at a sound 3-layer network's score, by balanced
accuracy or R². It `learns` at 0.73 or more on every seed and `fails` at 0.34 or less, which on
pendigits are accuracies of 0.75 and 0.40. Networks in between are left out.
"""

import json
import random
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nncli.config.loading import config_from
from nncli.config.sections import Config
from nncli.data.dataset import Dataset
from nncli.errors import DivergedError
from nncli.experiment.experiment import Experiment
from nncli.experiment.loading import load_experiment
from nncli.experiment.resolving import resolve
from nncli.training.ensemble import new_trainer

Case = dict[str, Any]
LEARNS, FAILS = 0.73, 0.34
ROWS = 3200
"""Every table is cut or repeated to this, so that an epoch is a round number of steps."""
TABLES = [
    *["pendigits"] * 5,
    *["letter", "spambase"] * 2,
    *["student_dropout", "adult", "concrete", "california_housing", "bike_sharing"],
]
ACTIVATIONS = [
    *["relu", "tanh", "sigmoid", "selu", "silu", "none"] * 2,
    *["relu", "leaky_relu", "elu", "gelu", "mish", "softplus"],
]
WEIGHTS = [
    *["orthogonal", "xavier_uniform", "he_normal", "lecun_normal"] * 3,
    *["one", "xavier", "normal_random", "uniform_random", "sparse", "zeros", "small_random"],
    *["he", "lecun", "lecun", "he_uniform", "xavier_normal", "constant", "lsuv", "looks_linear"],
]
EXTRAS = {
    "batchnorm": {"type": "batchnorm"},
    "layernorm": {"type": "layernorm"},
    "dropout": {"type": "dropout", "rate": 0.2},
}
SOUND = {"depth": 3, "units": 64, "activation": "relu", "weights": "he_normal", "optimizer": "adam"}


def random_case(seed: int, tables: list[str] = TABLES) -> Case:
    rng = random.Random(seed)
    pick = rng.choice
    optimizer = pick([*["adam", "sgd"] * 4, "rmsprop"])
    written = [
        {"type": "normal", "std": pick([0.03, 0.05, 0.1, 0.2, 0.3, 0.5])},
        {"type": "orthogonal", "gain": pick([0.5, 0.8, 1.2, 1.41, 2])},
    ]
    factor = pick([*[1] * 6, 0.01, 0.1, 0.1, 0.3, 0.3, 3, 3, 10, 10, 100])
    case: Case = {
        "data": pick(tables),
        "depth": pick([1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 25, 30, 40, 50]),
        "units": pick([16, 32, 32, 48, 64, 64, 96, 128]),
        "activation": pick(ACTIVATIONS),
        "weights": pick([*WEIGHTS, *written]),
        "optimizer": optimizer,
        "lr": round(factor * (0.01 if optimizer == "sgd" else 0.001), 9),
        "momentum": pick([0.9, 0.9, 0.9, 0]),
        "steps": pick([*[300] * 5, 100, 200, 600, 1000]),
        "batch": pick([64, 64, 64, 64, 32, 128]),
        "raw": rng.random() < 0.08,
        "extra": pick([None] * 16 + [*EXTRAS, "residual"]),
    }
    while case["depth"] * case["steps"] * case["batch"] * (case["units"] + 30) ** 2 > 1e10:
        case["steps"] = 100 * max(1, case["steps"] // 200)
        case["units"] = case["units"] * 3 // 4
    return case


class Bench:
    """Turns cases into experiments, on the tables of a folder with an index.json."""

    def __init__(self, tables: Path, scratch: Path) -> None:
        self.tables, self.scratch = tables, scratch
        self.index = {t["name"]: t for t in json.loads((tables / "index.json").read_text())}
        self._datasets: dict[Any, Dataset | None] = {}
        self.sound_score = cache(self._sound_score)

    def config(self, case: Case, seed: int = 0) -> Config:
        table, batch = self.index[case.get("data", "pendigits")], case.get("batch", 64)
        dense = {"units": case["units"], "activation": case["activation"]}
        layers: list[Any] = [dense | {"repeat": case["depth"]}]
        if (extra := case.get("extra")) == "residual":
            layers = [dense, {"type": "residual", "layers": [dense], "repeat": case["depth"]}]
        elif extra:
            layers = [dense, EXTRAS[extra]] * case["depth"]
        is_sgd = case["optimizer"] == "sgd"
        optimizer = {"type": case["optimizer"], "lr": case.get("lr", 0.01 if is_sgd else 0.001)}
        data = {"path": self._file(table), "target": table["target"], "task": table["task"]}
        scaling = "none" if case.get("raw") else "standard"
        return config_from(
            {
                "seed": seed,
                "data": data | {"validation": 0, "preprocess": scaling},
                "model": {
                    "init": {"weights": case["weights"]},
                    "layers": layers,
                    "output": {"weights": case.get("out", "xavier_uniform")},
                },
                "training": {
                    "optimizer": optimizer
                    | ({"momentum": case.get("momentum", 0.9)} if is_sgd else {}),
                    "epochs": round(case.get("steps", 300) * batch / ROWS),
                    "batch_size": batch,
                    "schedule": "constant",
                    "threads": 1,
                },
            }
        )

    def experiment(self, config: Config) -> Experiment:
        assert config.data
        key = config.data.path, config.data.preprocess
        if key not in self._datasets:
            self._datasets[key] = load_experiment(config).dataset
        return resolve(config, self._datasets[key])

    def skill(self, case: Case, experiment: Experiment) -> float:
        return round(score(experiment) / self.sound_score(case.get("data", "pendigits")), 3)

    def labelled(self, case: Case, seeds: int = 2) -> Case:
        skills: list[float] = []
        while len(skills) < seeds and not any(FAILS < skill < LEARNS for skill in skills):
            skills.append(self.skill(case, self.experiment(self.config(case, len(skills)))))
        outcome = "learns" if min(skills) >= LEARNS else "fails" if max(skills) <= FAILS else None
        return case | {"outcome": outcome, "skill": skills}

    def _sound_score(self, table: str) -> float:
        return score(self.experiment(self.config(SOUND | {"data": table})))

    def _file(self, table: dict[str, str]) -> Path:
        path = self.scratch / f"{table['name']}.csv"
        if not path.exists():
            source = self.tables / f"{table['name']}.train.csv.gz"
            frame = pl.read_csv(source, infer_schema_length=None)
            if table["task"] == "regression":  # so that `raw` leaves only the features unscaled
                target = pl.col(table["target"])
                frame = frame.with_columns((target - target.mean()) / target.std())
            frame[np.arange(ROWS) % len(frame)].write_csv(path)
        return path


def score(experiment: Experiment) -> float:
    """Train, and score on training rows: 0 at chance, 1 if perfect, and −1 at worst."""
    assert experiment.dataset
    trainer = new_trainer(experiment)
    try:
        trainer.run()
    except DivergedError:
        return -1.0
    x, y, _ = experiment.dataset.train.sample(1000, np.random.default_rng(0))
    with np.errstate(all="ignore"):
        logits = trainer.network.logits(x).astype(np.float64)
    if not np.isfinite(logits).all():
        return -1.0
    if experiment.dataset.encoding.task == "regression":
        return max(-1.0, float(1 - np.mean((logits - y) ** 2) / y.var()))
    guess = logits.argmax(axis=1) if logits.shape[1] > 1 else logits[:, 0] > 0
    recalls = [np.mean(guess[y == label] == label) for label in np.unique(y)]
    return float((np.mean(recalls) * len(recalls) - 1) / (len(recalls) - 1))
