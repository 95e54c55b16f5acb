"""A compiled training step of convolutional networks, beside PyTorch's (channels last, fused Adam).

python -m benchmarks.convolutions [--threads 1 2] [--only NAME …] [--memory] [--toy]

The two take turns, and each one's median step counts. One thread is timed by the processor time
of the process, and more by the clock. `--memory` gives each one's peak, in a process of its own.
"""

import argparse
import statistics
import subprocess
import sys
import time

import numpy as np

from nncli.base import machine
from nncli.config.loading import config_from
from nncli.experiment.loading import load_experiment
from nncli.nn.optimizers import Updater
from nncli.training.stepping import CompiledStepper

MYSELF = sys.executable, "-m", "benchmarks.convolutions"
MEAN = "global_avgpool"


def normed(channels, activation="relu", **options):
    conv = {"type": "conv", "channels": channels, "activation": "none", "biases": "none"}
    return [conv | options, {"type": "batchnorm", "activation": activation}]


def block(channels, stride=1):
    layers = normed(channels, stride=stride) + normed(channels, "none")
    return {"type": "residual", "layers": layers, "activation": "relu"}


def conv(channels, **options):
    return {"type": "conv", "channels": channels, **options}


def pooled(channels):
    return [*normed(channels, biases="zeros"), "maxpool"]


NETWORKS = {
    "fashion": ([1, 28, 28], 128, [*pooled(32), *pooled(64), {"units": 128}]),
    "resnet": ([3, 32, 32], 64, [*normed(16), block(16), block(32, 2), block(64, 2), MEAN]),
    # These were written after the last tuning.
    "oblong": (
        [3, 36, 52],
        50,
        [conv(20, kernel=5), "maxpool", conv(40, kernel=5, padding=0), "avgpool", {"units": 64}],
    ),
    "strided": ([3, 64, 64], 32, [*normed(24, stride=2), *normed(48, stride=2), conv(96), MEAN]),
    "vgg": (
        [3, 32, 32],
        32,
        [conv(32, repeat=2), "maxpool", conv(64, repeat=2), "maxpool", conv(128), {"units": 128}],
    ),
    "signal": ([6, 300], 100, [conv(24, kernel=9, activation="tanh"), *pooled(48), conv(48), MEAN]),
}
"""The input's shape, the batch size and the layers."""


def ours(name):
    """A call that takes one step."""
    shape, rows, layers = NETWORKS[name]
    model = {"input": shape, "layers": layers, "output": 10, "init": {"weights": "pytorch"}}
    config = {"model": model, "training": {"optimizer": {"type": "adam", "lr": 1e-3}}}
    experiment = load_experiment(config_from(config))
    network, rng = experiment.new_network(), np.random.default_rng(0)
    updater = Updater(experiment.config.training.optimizer, network.parameters, network.gradients)
    stepper = CompiledStepper(network, updater, rng, machine.current_threads())
    x = rng.standard_normal((8, rows, np.prod(shape)), np.float32)
    labels = rng.integers(10, size=(1000, rows))

    def step(number):
        targets = network.objective.targets(labels[number % 1000])
        stepper.differentiate((x[number % 8], targets, None))
        stepper.update(number + 1, 1e-3)

    return step


def torch_module(nodes):
    """The same layers in PyTorch."""
    from torch import nn

    class Block(nn.Module):
        def __init__(self, node):
            super().__init__()
            self.layers, self.shortcut = torch_module(node.children), torch_module(node.shortcut)

        def forward(self, x):
            return self.layers(x) + self.shortcut(x)

    modules = []
    for node in nodes:
        layer, channels, axes = node.spec, node.in_shape[0], f"{max(1, len(node.in_shape) - 1)}d"
        match layer.type:
            case "conv":
                padding = layer.kernel // 2 if layer.padding == "same" else layer.padding
                sizes = channels, layer.channels, layer.kernel, layer.stride, padding
                modules += [getattr(nn, f"Conv{axes}")(*sizes, bias=layer.has_biases)]
            case "batchnorm":
                modules += [getattr(nn, f"BatchNorm{axes}")(channels)]
            case "maxpool" | "avgpool":
                kind = getattr(nn, f"{layer.type[:3].title()}Pool{axes}")
                modules += [kind(layer.size, layer.stride, layer.padding)]
            case "global_avgpool":
                modules += [getattr(nn, f"AdaptiveAvgPool{axes}")(1), nn.Flatten()]
            case "dense":
                modules += [nn.Flatten(), nn.Linear(node.n_in, layer.units)]
            case "residual":
                modules += [Block(node)]
        activation = layer.own_activation()
        if activation and activation.type != "none" and not node.is_output:
            modules += [nn.Tanh() if activation.type == "tanh" else nn.ReLU(inplace=True)]
    return nn.Sequential(*modules)


def pytorch(name):
    import torch

    shape, rows, layers = NETWORKS[name]
    model = {"input": shape, "layers": layers, "output": 10}
    experiment = load_experiment(config_from({"model": model}))
    layout = torch.channels_last if len(shape) == 3 else torch.contiguous_format
    module = torch_module(experiment.config.model.place(experiment.layout)[1:])
    module = module.to(memory_format=layout)
    optimizer = torch.optim.Adam(module.parameters(), 1e-3, fused=True)
    x = [torch.randn(rows, *shape).to(memory_format=layout) for _ in range(8)]
    labels = torch.randint(10, (1000, rows))

    def step(number):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(module(x[number % 8]), labels[number % 1000]).backward()
        optimizer.step()

    return step


def race(name, threads, turns):
    """The median milliseconds of our step and of PyTorch's."""
    import torch

    torch.set_num_threads(threads)
    clock = time.process_time if threads == 1 else time.perf_counter
    with machine.using_threads(threads):
        steps, times = [ours(name), pytorch(name)], ([], [])
        for turn in range(turns):
            for step, found in zip(steps, times, strict=True):
                time.sleep(0.15 * (threads > 1))  # the other's idle threads spin for a while
                for number in range(4 * turn, 4 * turn + 4):
                    start = clock()
                    step(number)
                    found += [clock() - start] if number % 4 else []
    return [1000 * statistics.median(found) for found in times]


def print_peak(who, name):
    """In MB: the process's peak, and how much of it came after the imports."""
    import resource

    if who == "pytorch":
        import torch._dynamo  # noqa: F401  (its optimisers import this)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    step = {"nncli": ours, "pytorch": pytorch}[who](name)
    for number in range(3):
        step(number)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{name:10} {who:8} {peak / 1024:5.0f} MB, {(peak - before) / 1024:4.0f} after imports")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--only", nargs="+", choices=NETWORKS, default=list(NETWORKS))
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--memory", action="store_true", help="on Linux")
    parser.add_argument("--toy", action="store_true")
    parser.add_argument("--peak", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peak:
        print_peak(*options.peak)
        return
    if options.toy:
        for name in options.only:  # without PyTorch, which is optional
            ours(name)(0)
        print(f"Took a step of {', '.join(options.only)}.")
        return
    for name in options.only:
        for who in ("nncli", "pytorch") if options.memory else ():
            subprocess.run([*MYSELF, "--peak", who, name], check=True)
        for threads in () if options.memory else options.threads:
            own, peer = race(name, threads, options.turns)
            print(
                f"{name:10} {threads} thread(s): nncli {own:6.1f} ms, PyTorch {peer:6.1f} ms, "
                f"speed {peer / own:.2f} of PyTorch's",
                flush=True,
            )


if __name__ == "__main__":
    main()
