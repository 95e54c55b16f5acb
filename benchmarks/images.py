"""Whole trainings on images, beside PyTorch: `python -m benchmarks.images [--cifar DIR]`.

nncli's time is that of the command, with start-up, reading and scoring. PyTorch's is that of its
training steps alone, in channels-last with a fused Adam. Without --full, a few hundred of those
steps are timed and scaled to the whole training, so there is no accuracy.
"""

import argparse
import itertools
import math
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from benchmarks.convolutions import torch_module
from benchmarks.race.measure import NNCLI, hardware, heading, row, run
from nncli.base import machine
from nncli.config.loading import config_from, load_config
from nncli.experiment.loading import load_experiment
from nncli.nn.optimizers.muon import CUBIC, LINEAR, QUINTIC

FASHION = Path(__file__).parents[1] / "configs" / "fashion-cnn.yaml"
TIMED_STEPS, WARM_STEPS = 200, 10


def usual_recipe(path, epochs):
    """Two blocks of convolution, batch norm, ReLU and pooling, then 128 units, under Adam."""
    norm, layers = {"type": "batchnorm", "activation": "relu"}, []
    for channels in (32, 64):
        layers += [{"type": "conv", "channels": channels, "activation": "none"}, norm, "maxpool"]
    optimizer = {"type": "adam", "lr": 1e-3}
    training = {"optimizer": optimizer, "schedule": "constant", "epochs": epochs, "batch_size": 128}
    data, model = {"path": path, "validation": 0}, {"layers": [*layers, {"units": 128}]}
    return config_from({"data": data, "model": model, "training": training})


class Muon(torch.optim.Optimizer):
    """nncli's, since PyTorch's own takes no convolutions."""

    def __init__(self, weights, settings):
        super().__init__(weights, {"lr": settings.lr})
        self.settings = settings

    @torch.no_grad()
    def step(self):
        (group,), settings = self.param_groups, self.settings
        for weight in group["params"]:
            gradient, beta = weight.grad.flatten(1), settings.betas[0]
            mean = self.state[weight].setdefault("mean", torch.zeros_like(gradient))
            x = gradient.add(mean.mul_(beta).add_(gradient), alpha=beta)
            x = x.T if (is_tall := len(x) > x.shape[1]) else x
            for iteration in range(settings.iterations):
                gram = x @ x.T
                if not iteration:
                    norm = gram.norm() + 1e-30
                    x, gram = x / norm.sqrt(), gram / norm
                x = torch.addmm(x, CUBIC * gram + QUINTIC * gram @ gram, x, beta=LINEAR)
            gain = settings.gain * math.sqrt(max(1, len(gradient) / gradient.shape[1]))
            weight.mul_(1 - group["lr"] * settings.weight_decay)
            weight.sub_((x.T if is_tall else x).reshape(weight.shape), alpha=group["lr"] * gain)


def optimizers(module, settings):
    parameters = list(module.parameters())
    if settings.type == "adam":
        return [torch.optim.Adam(parameters, settings.lr, fused=True)]
    hidden = [each for each in parameters if each.ndim > 1][:-1]
    others = [each for each in parameters if all(each is not weight for weight in hidden)]
    options = {"weight_decay": settings.weight_decay, "fused": True}
    return [
        Muon(hidden, settings),
        torch.optim.AdamW(others, settings.lr, settings.betas, **options),
    ]


def tensors(rows, shape):
    x, y = (np.concatenate(part) for part in list(zip(*rows.blocks(), strict=True))[:2])
    images = torch.from_numpy(x).reshape(-1, *shape)
    return images.contiguous(memory_format=torch.channels_last), torch.from_numpy(y)


def augmented(x, settings):
    """One flip and one shift for the whole batch, which is the quickest way."""
    if settings.flip and torch.rand(()) < 0.5:
        x = x.flip(3)
    top, left = torch.randint(2 * settings.shift + 1, (2,))
    padded = functional.pad(x, [settings.shift] * 4, "replicate")
    moved = padded[..., top : top + x.shape[2], left : left + x.shape[3]]
    return moved.contiguous(memory_format=torch.channels_last)


def with_pytorch(config, timed_steps):
    """The seconds of all steps, and the test accuracy if all were taken."""
    torch.manual_seed(0)
    experiment = load_experiment(config)
    model, training = experiment.config.model, experiment.config.training
    module = torch_module(model.place(experiment.layout)[1:]).to(memory_format=torch.channels_last)
    x, y = tensors(experiment.data.train, model.input.shape)
    rules, steps = optimizers(module, training.optimizer), experiment.steps_per_epoch
    schedule = training.schedule.bind(experiment.epochs, steps)
    orders = (torch.randperm(len(x)) for _ in range(experiment.epochs))
    batches = (batch for order in orders for batch in order.split(experiment.batch_size))
    ends = [time.perf_counter()]
    for step, batch in enumerate(itertools.islice(batches, timed_steps)):
        images = augmented(x[batch], training.augment) if training.augment else x[batch]
        module.zero_grad()
        smoothing = training.label_smoothing
        functional.cross_entropy(module(images), y[batch], label_smoothing=smoothing).backward()
        for rule in rules:
            rule.param_groups[0]["lr"] = experiment.lr * schedule(step)
            rule.step()
        ends.append(time.perf_counter())
    if len(ends) <= steps * experiment.epochs:
        return np.diff(ends[WARM_STEPS:]).mean() * steps * experiment.epochs, None
    x, y = tensors(experiment.data.test, model.input.shape)
    with torch.no_grad():
        answers = torch.cat([module.eval()(part).argmax(1) for part in x.split(256)])
    return ends[-1] - ends[0], float((answers == y).float().mean())


def compare(title, config_path, settings, usual_epochs, options, folder):
    heading(title, "Recipe", "Test accuracy", "Seconds", "Timed")
    sets = [word for setting in settings for word in ("--set", setting)]
    ours = run([*NNCLI, "train", config_path, *sets, "--json"], folder)
    accuracy = ours.json["metrics"]["test"]["accuracy"]
    row("nncli", f"{accuracy:.1%}", ours.seconds, "the whole command")
    config = load_config(config_path, settings)
    recipes = {"the usual recipe": usual_recipe(config.data.path, usual_epochs), "ours": config}
    for name, recipe in recipes.items():
        seconds, accuracy = with_pytorch(recipe, None if options.full else TIMED_STEPS)
        how = f"{TIMED_STEPS} steps, scaled" if accuracy is None else "all steps"
        row(f"PyTorch, {name}", "" if accuracy is None else f"{accuracy:.1%}", seconds, how)


def toy_folder(folder):
    rng = np.random.default_rng(0)
    for part, label, number in itertools.product(("train", "test"), range(2), range(10)):
        (path := folder / part / str(label)).mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(128, size=(16, 16, 3), dtype=np.uint8) + 99 * label
        Image.fromarray(pixels).save(path / f"{number}.png")
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cifar", type=Path, help="CIFAR-10 images in train/ and test/ folders")
    parser.add_argument("--full", action="store_true", help="train PyTorch's networks whole")
    parser.add_argument("--toy", action="store_true", help="tiny sizes, only to see that it runs")
    options = parser.parse_args()
    torch.set_num_threads(machine.threads())
    print(hardware())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if options.toy:
            options.cifar = toy_folder(folder / "toy")
        else:
            compare("Fashion-MNIST", FASHION, [], 6, options, folder)
        if options.cifar:
            (default := folder / "default.yaml").write_text("data: {path: .}")
            settings = [
                f"data.path={options.cifar.resolve()}",
                *["training.epochs=5"] * options.toy,
            ]
            compare("The default model on CIFAR-10", default, settings, 12, options, folder)


if __name__ == "__main__":
    main()
