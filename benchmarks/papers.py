"""Three published results: `python -m benchmarks.papers pendigits.train.csv.gz`."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from nncli.config.loading import config_from
from nncli.diagnosis import diagnose
from nncli.experiment.experiment import Experiment
from nncli.experiment.loading import load_experiment
from nncli.nn.optimizers import Sgd, Updater
from nncli.training.ensemble import new_trainer

Mapping = dict[str, Any]
SAXE_WIDTH, SAXE_STEPS = 32, 300


def experiment_of(data: Mapping, layer: Mapping, weights: str, **training: Any) -> Experiment:
    model = {"init": {"weights": weights}, "layers": [layer]}
    return load_experiment(config_from({"data": data, "model": model, "training": training}))


def glorot(data: Mapping, units: int) -> None:
    print("Glorot and Bengio 2010: mean singular value of a square tanh layer's Jacobian")
    for weights, published in (("xavier_uniform", 0.8), ("lecun", 0.5)):
        experiment = experiment_of(
            data, {"units": units, "activation": "tanh", "repeat": 5}, weights
        )
        run = experiment.new_network().bind(4, np.random.default_rng(0))
        run.forward(experiment.sample()[:4])
        jacobians = [
            slope[:, None] * site.values[0]
            for step, site in zip(
                run.steps[2:-1], experiment.new_network().sites[1:-1], strict=True
            )
            for slope in np.asarray(step.slope).T
        ]
        mean = np.linalg.svd(jacobians, compute_uv=False).mean()
        print(f"  {weights:<15} {mean:.2f} (published: about {published})")


def he(data: Mapping, units: int, epochs: int) -> None:
    print("He et al. 2015: 30 ReLU layers, SGD at 0.001 with momentum 0.9")
    optimizer = {"type": "sgd", "lr": 0.001, "momentum": 0.9}
    for weights in ("he_normal", "xavier_normal"):
        layer = {"units": units, "activation": "relu", "repeat": 30}
        training = {"epochs": epochs, "batch_size": 64, "schedule": "constant"}
        experiment = experiment_of(data, layer, weights, optimizer=optimizer, **training)
        (trainer := new_trainer(experiment)).run()
        accuracy = trainer.progress.history[-1]["validation_accuracy"]
        verdict = diagnose(experiment).verdict
        print(f"  {weights:<15} {accuracy:.1%} after {trainer.progress.step} steps ({verdict})")


def saxe(depths: list[int]) -> None:
    print("Saxe et al. 2014: steps until a linear network has 10% of its loss, at the best rate")
    for weights in ("orthogonal", "lecun_normal"):
        cells = []
        for depth in depths:
            layer = {"units": SAXE_WIDTH, "activation": "none", "repeat": depth}
            model = {"input": SAXE_WIDTH, "init": {"weights": weights}, "layers": [layer]}
            model |= {"output": {"units": 10, "activation": "none"}, "loss": "mse"}
            experiment = load_experiment(config_from({"model": model}))
            best = SAXE_STEPS
            for rate in np.geomspace(10, 0.003, 15) / depth:
                best = linear_steps(experiment, float(rate), best)
            cells.append(f"{depth} layers: {best if best < SAXE_STEPS else f'>{SAXE_STEPS}'}")
        print(f"  {weights:<15} {', '.join(cells)}")


def linear_steps(experiment: Experiment, rate: float, limit: int) -> int:
    """Full-batch gradient descent towards a random linear map of whitened inputs."""
    network, rng = experiment.new_network(), np.random.default_rng(0)
    x = np.vstack([np.eye(SAXE_WIDTH), -np.eye(SAXE_WIDTH)]) * SAXE_WIDTH**0.5
    y = x @ rng.standard_normal((SAXE_WIDTH, 10)) / SAXE_WIDTH**0.5
    run, updater = network.bind(len(x), rng), Updater(Sgd(), network.parameters, network.gradients)
    measure = network.objective.bind(run.logits.value, run.logits.grad)
    with np.errstate(all="ignore"):
        for step in range(limit):
            run.forward(x)
            if not np.isfinite(loss := measure(y, None)):
                break
            if loss < 0.1 * np.mean(y**2):
                return step
            run.backward()
            updater.step(step + 1, rate)
    return limit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, nargs="?")
    parser.add_argument("--target", default="class")
    parser.add_argument("--toy", action="store_true")
    options = parser.parse_args()
    if not (options.table or options.toy):
        parser.error("pass a table, or --toy")
    data: Mapping = {"path": options.table, "target": options.target, "task": "classification"}
    data = {"builtin": "blobs"} if options.toy else data
    glorot(data, 32 if options.toy else 256)
    he(data, *((16, 1) if options.toy else (128, 5)))
    saxe([2, 4] if options.toy else [3, 10, 30, 100])


if __name__ == "__main__":
    main()
