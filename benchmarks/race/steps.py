"""One training step, in this process, beside PyTorch's."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.race.jobs import Job
from benchmarks.race.measure import Setup, heading, race_calls, row
from nncli.config.loading import config_from
from nncli.experiment.experiment import Experiment
from nncli.experiment.loading import load_experiment
from nncli.training.ensemble import new_trainer


def parts(setup: Setup) -> None:
    """Each activation, layer type and optimiser in turn, in an otherwise plain network."""
    import torch
    from torch import nn

    class Residual(nn.Sequential):
        def forward(self, x: Any) -> Any:
            return x + super().forward(x)

    activations = {
        "relu": nn.ReLU, "none": nn.Identity, "leaky_relu": nn.LeakyReLU, "sigmoid": nn.Sigmoid,
        "tanh": nn.Tanh, "elu": nn.ELU, "selu": nn.SELU, "gelu": nn.GELU, "silu": nn.SiLU,
        "mish": nn.Mish, "softplus": nn.Softplus, "softmax": lambda: nn.Softmax(1),
    }  # fmt: skip
    layers = {
        "dropout": lambda units: nn.Dropout(),
        "batchnorm": nn.BatchNorm1d,
        "layernorm": nn.LayerNorm,
        "residual": lambda units: Residual(nn.Linear(units, units), nn.ReLU()),
    }
    optimizers = {
        "sgd": lambda parameters: torch.optim.SGD(parameters, 1e-3, 0.9, fused=True),
        "adamw": lambda parameters: torch.optim.AdamW(parameters, fused=True),
        "rmsprop": lambda parameters: torch.optim.RMSprop(parameters, 1e-3),
    }
    jobs = Job((20, 64, 64, 5), 64, 50, 1), Job((54, 256, 256, 7), 256, 10, 1)
    heading(
        "Parts, µs a step", "part", "64 units", "PyTorch / nncli", "256 units", "PyTorch / nncli"
    )
    for name in setup.chosen(activations | layers | optimizers):
        cells = []
        for job in jobs:
            config, units = _endless(job, setup), job.widths[1]
            hidden = [{"units": units, "activation": name if name in activations else "relu"}]
            after = [activations.get(name, nn.ReLU)]
            if name in layers:
                hidden += [
                    {"type": name, "layers": [{"units": units}]} if name == "residual" else name
                ]
                after += [lambda name=name, units=units: layers[name](units)]
            config["model"]["layers"] = hidden * 2
            if name in optimizers:
                momentum = {"momentum": 0.9} if name == "sgd" else {}
                config["training"]["optimizer"] = {"type": name, "lr": 1e-3, **momentum}
            calls = {
                "nncli": _epoch(load_experiment(config_from(config))),
                "torch": _torch_epoch(job, after, optimizers.get(name)),
            }
            ours, theirs = race_calls(calls, setup).values()
            cells += [1e6 * ours / job.batches, theirs / ours]
        row(name, *cells)


def _endless(job: Job, setup: Setup) -> dict[str, Any]:
    return job.config(job.write_data(setup.folder / "rows.npz"), epochs=10**6)


def _epoch(experiment: Experiment) -> Callable[[], None]:
    """The real loop, with its shuffling and bookkeeping."""
    trainer = new_trainer(experiment)

    def epoch() -> None:
        with experiment.config.training.thread_limit(), np.errstate(all="ignore"):
            trainer.train_epoch()

    return epoch


def _torch_epoch(job: Job, after: Any, make_optimizer: Any) -> Callable[[], None]:
    import torch

    from benchmarks.race.peers.with_torch import adam, network, train_epoch

    model = network(job.widths, after)
    optimizer = (make_optimizer or adam)(model.parameters())
    x = torch.randn(job.batch * job.batches, job.widths[0])
    y = (x @ torch.randn(job.widths[0], job.widths[-1])).argmax(1)
    return lambda: train_epoch(model, optimizer, x, y, job.batch)
