"""How often `outcome.learnt` is right: `python -m benchmarks.outcome TABLES`.

It trains random everyday networks, and labels each by its test score beside a sound network's.
`--cost` instead measures the share of a training's time that `training.watch: auto` takes.
"""

import argparse
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.init.everyday import DATA, FAILS, LEARNS, Everyday, everyday_case
from nncli.config.loading import config_from
from nncli.diagnosis.outcome import judge_outcome
from nncli.errors import ConfigError
from nncli.experiment.loading import load_experiment
from nncli.runs.layer_log import LayerLog
from nncli.training.ensemble import train_ensemble, watched_trainer

NETWORKS = {
    "tiny": (2, [4], {"epochs": 150}),
    "small": (16, [32, 16], {"epochs": 100}),
    "wide": (784, [1024, 1024], {"epochs": 4, "batch_size": 128}),
    "1,000 layers": (16, [{"units": 32, "repeat": 1000}], {"epochs": 4, "batch_size": 64}),
}


def accuracy(bench: Everyday, cases: list[dict[str, Any]]) -> None:
    counts: Counter[tuple[bool, bool]] = Counter()
    for case in cases:
        try:
            experiment = bench.experiment(bench.config(case))
        except ConfigError:  # such as an output that cannot reach the targets
            continue
        trained, skill = train_ensemble(experiment), -1.0
        if trained.scores:
            own, guess = trained.scores.metrics["test"], trained.scores.baseline["test"]
            name = "r2" if "r2" in own else "accuracy"
            skill = np.nan_to_num(own[name] - guess[name], nan=-1) / bench.sound_score(case["data"])
        if not FAILS < skill < LEARNS:
            learns, outcome = bool(skill >= LEARNS), judge_outcome(experiment, trained)
            counts[learns, outcome.learnt] += 1
            if learns != outcome.learnt:
                seed, said = case["config"]["seed"], [f["message"] for f in outcome.findings][:1]
                print(f"Wrong: seed {seed}, {case['data']}, skill {skill:.2f} {said}", flush=True)
    for learns, label in ((True, "learn"), (False, "fail")):
        right, wrong = counts[learns, learns], counts[learns, not learns]
        print(f"Right for {right} of {right + wrong} networks that {label}")


def cost(name: str, features: int, layers: list[Any], training: dict[str, Any]) -> None:
    data = {"builtin": {"type": "blobs", "rows": 3200, "features": features}, "validation": 0}
    config = {"data": data, "model": {"layers": layers}, "training": training | {"threads": 1}}
    trainer, spent = watched_trainer(load_experiment(config_from(config))), [0.0]
    assert trainer.watcher
    record = trainer.watcher.record

    def timed(sign: int, function: Callable[[], Any]) -> Any:
        began, result = time.process_time(), function()
        spent[0] += sign * (time.process_time() - began)
        return result

    trainer.watcher.record = lambda step, update: timed(
        1, lambda: record(step, lambda: timed(-1, update))
    )
    began = time.process_time()
    trainer.run()
    timed(1, LayerLog(["layer"] * len(trainer.network.sites), [trainer.records]).as_csv)
    share, records = spent[0] / (time.process_time() - began), len(trainer.records)
    print(f"{name}: {records} records in {trainer.progress.step:,} steps take {share:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, nargs="?")
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=50_000)
    parser.add_argument("--cost", action="store_true")
    parser.add_argument("--toy", action="store_true")
    options = parser.parse_args()
    if not (options.tables or options.cost or options.toy):
        parser.error("pass TABLES, --cost or --toy")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if options.toy:
            (scratch / "index.json").write_text("[]")
            cost("toy", 2, [4], {"epochs": 3})
            accuracy(
                Everyday(scratch, scratch), [everyday_case(s, ["spirals"], 300) for s in range(4)]
            )
        elif options.cost:
            for label, network in NETWORKS.items():
                cost(label, *network)
        else:
            seeds = range(options.first_seed, options.first_seed + options.cases)
            accuracy(Everyday(options.tables, scratch), [everyday_case(s, DATA) for s in seeds])


if __name__ == "__main__":
    main()
