"""Very deep plain networks under `auto`: `python -m benchmarks.depth pendigits.train.csv.gz`.

The config names nothing but the layers, two epochs and batches of 64.
"""

import argparse
import time
from pathlib import Path
from typing import Any

from nncli.config.loading import config_from
from nncli.diagnosis import diagnose
from nncli.experiment.loading import load_experiment
from nncli.nn.activations import Activation
from nncli.training.ensemble import new_trainer

HIDDEN = [name for name in Activation.members() if name not in ("softmax", "linear", "exp")]


def run(data: dict[str, Any], layer: dict[str, Any]) -> str:
    started, training = time.process_time(), {"epochs": 2, "batch_size": 64}
    experiment = load_experiment(
        config_from({"data": data, "model": {"layers": [layer]}, "training": training})
    )
    verdict, trainer = diagnose(experiment).verdict, new_trainer(experiment)
    trainer.run()
    return (
        f"{layer['repeat']:>6,} × {layer['units']} {layer['activation']:<11}{verdict:<8} "
        f"{trainer.progress.history[-1]['validation_accuracy']:.1%} of validation rows after "
        f"{trainer.progress.step} steps, {time.process_time() - started:.0f} CPU s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, nargs="?")
    parser.add_argument("--target", default="class")
    parser.add_argument("--activations", nargs="+", default=HIDDEN)
    parser.add_argument("--layers", type=int, default=1000)
    parser.add_argument("--units", type=int, default=64)
    parser.add_argument("--toy", action="store_true")
    options = parser.parse_args()
    if not (options.table or options.toy):
        parser.error("pass a table, or --toy")
    data = {"path": options.table, "target": options.target, "task": "classification"}
    size = {"units": options.units, "repeat": options.layers}
    if options.toy:
        data, size = {"builtin": "blobs"}, {"units": 16, "repeat": 20}
    for activation in options.activations:
        print(run(data, size | {"activation": activation}), flush=True)


if __name__ == "__main__":
    main()
