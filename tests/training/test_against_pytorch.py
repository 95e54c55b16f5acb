"""Three epochs from the same start end at PyTorch's weights, compiled or not."""

import numpy as np
import pytest
from networks import experiment

from nncli.training.ensemble import new_trainer

torch = pytest.importorskip("torch")
nn = torch.nn

LAYERS = [{"units": 12, "activation": "tanh"}, {"units": 7, "activation": "relu"}]


class Reference(nn.Module):
    """Its parameters have the names that a model file uses."""

    def __init__(self, layers, activations, output):
        super().__init__()
        self.layers, self.activations, self.output = nn.ModuleList(layers), activations, output

    def forward(self, x):
        for layer, activation in zip(self.layers, self.activations, strict=True):
            x = activation(layer(x))
        return self.output(x)


def plain_reference():
    return Reference(
        [nn.Linear(8, 12), nn.Linear(12, 7)], [torch.tanh, torch.relu], nn.Linear(7, 3)
    )


def compare(ours, reference, make_optimizer, clip_norm=None, **loss_options):
    start = {name: torch.tensor(array) for name, array in ours.new_network().tensors().items()}
    assert not reference.load_state_dict(start, strict=False).unexpected_keys
    optimizer = make_optimizer(reference)
    (block,) = ours.dataset.train.blocks()
    x, y = torch.tensor(block.x), torch.tensor(block.y).long()
    epoch_losses = []
    for _ in range(3):
        epoch_losses.append(0)
        for batch, labels in zip(x.split(ours.batch_size), y.split(ours.batch_size), strict=True):
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(reference(batch), labels, **loss_options)
            loss.backward()
            if clip_norm:
                nn.utils.clip_grad_norm_(reference.parameters(), clip_norm)
            optimizer.step()
            epoch_losses[-1] += loss.item() * len(batch) / len(x)
    for is_compiled in (False, True):
        trainer = new_trainer(ours)
        trainer.settings = trainer.settings.replace(compile=is_compiled)
        trainer.run()
        for name, array in trainer.network.tensors().items():
            np.testing.assert_allclose(array, reference.state_dict()[name], atol=1e-4, err_msg=name)
        assert np.abs(trainer.network.values - ours.new_network().values).max() > 1e-2
        # The short last batch counts for its rows only.
        assert [row["train_loss"] for row in trainer.progress.history] == pytest.approx(
            epoch_losses, rel=1e-4
        )
    return trainer


def in_order(layers=LAYERS, **training):
    settings = {"epochs": 3, "batch_size": 13, "shuffle": False, "schedule": "constant"}
    return experiment(
        layers=layers, model={"init": {"weights": "he_normal"}}, **settings | training
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SGD", {"lr": 0.05}),
        ("SGD", {"lr": 0.05, "momentum": 0.9, "weight_decay": 0.01}),
        ("SGD", {"lr": 0.05, "momentum": 0.8, "nesterov": True}),
        ("Adam", {"lr": 0.01}),
        ("Adam", {"lr": 0.01, "betas": (0.8, 0.95), "eps": 1e-3, "weight_decay": 0.1}),
        ("AdamW", {"lr": 0.01}),
        ("AdamW", {"lr": 0.01, "weight_decay": 0.5}),
        ("RMSprop", {"lr": 0.003}),
        ("RMSprop", {"lr": 0.003, "alpha": 0.9, "weight_decay": 0.1}),
    ],
    ids=str,
)
def test_optimizer(name, options):
    ours = in_order(optimizer={"type": name, **options})
    compare(
        ours, plain_reference(), lambda net: getattr(torch.optim, name)(net.parameters(), **options)
    )


def sgd(net):
    return torch.optim.SGD(net.parameters(), lr=0.1)


def test_clipping_and_label_smoothing():
    ours = in_order(optimizer={"type": "sgd", "lr": 0.1}, clip_norm=0.5, label_smoothing=0.1)
    compare(ours, plain_reference(), sgd, clip_norm=0.5, label_smoothing=0.1)


def test_class_weights_on_the_full_batch():
    weights = {"0": 5, "2": 0.5}
    ours = in_order(optimizer={"type": "sgd", "lr": 0.1}, batch_size="full", class_weights=weights)
    compare(ours, plain_reference(), sgd, weight=torch.tensor([5, 1, 0.5]))


def test_lr_scale_is_a_parameter_group():
    ours = in_order(
        [LAYERS[0] | {"lr_scale": 0.1}, LAYERS[1]], optimizer={"type": "adamw", "lr": 0.01}
    )

    def adamw(net):
        first, rest = [*net.parameters()][:2], [*net.parameters()][2:]
        return torch.optim.AdamW([{"params": first, "lr": 0.001}, {"params": rest}], lr=0.01)

    compare(ours, plain_reference(), adamw)


def test_normalisation_in_training_and_in_prediction():
    layers = [LAYERS[0], {"type": "batchnorm", "activation": "gelu"}, "layernorm"]
    reference = Reference(
        [nn.Linear(8, 12), nn.BatchNorm1d(12), nn.LayerNorm(12)],
        [torch.tanh, nn.GELU(), nn.Identity()],
        nn.Linear(12, 3),
    )
    trainer = compare(
        in_order(layers, optimizer={"type": "sgd", "lr": 0.1}, batch_size=25), reference, sgd
    )
    x = np.random.default_rng(0).normal(size=(9, 8)).astype(np.float32)
    expected = reference.eval()(torch.tensor(x)).detach()
    np.testing.assert_allclose(trainer.network.logits(x), expected, atol=1e-4)


class Block(nn.Module):
    def __init__(self, layers, shortcut):
        super().__init__()
        self.layers, self.shortcut = nn.Sequential(*layers), nn.Sequential(*shortcut)

    def forward(self, x):
        return self.layers(x) + self.shortcut(x)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("optimizer", ["SGD", "Adam"])
def test_convolutions(tmp_path, optimizer):
    rng, conv = np.random.default_rng(0), {"type": "conv", "activation": "none", "biases": "none"}
    np.savez(tmp_path / "x.npz", x=rng.normal(size=(70, 2, 12, 9)), y=np.arange(70) % 3)
    layers = [
        conv | {"channels": 4, "kernel": 4},
        {"type": "batchnorm", "activation": "relu"},
        "maxpool",
        {"type": "residual", "layers": [conv | {"channels": 6, "stride": 2}], "activation": "relu"},
        "layernorm",
        {"type": "conv", "channels": 5, "padding": 2, "activation": "softsign"},
        {"type": "rmsnorm"},
        "avgpool",
        {"units": 7, "biases": "none"},
    ]
    modules = [
        (nn.Conv2d(2, 4, 4, padding="same", bias=False), nn.Identity()),
        (nn.BatchNorm2d(4), torch.relu),
        (nn.MaxPool2d(2), nn.Identity()),
        (Block([nn.Conv2d(4, 6, 3, 2, 1, bias=False)], [nn.Conv2d(4, 6, 1, 2)]), torch.relu),
        (nn.LayerNorm([6, 3, 2]), nn.Identity()),
        (nn.Conv2d(6, 5, 3, padding=2), nn.Softsign()),
        (nn.RMSNorm([5, 5, 4]), nn.Identity()),
        (nn.AvgPool2d(2), nn.Flatten()),
        (nn.Linear(20, 7, bias=False), torch.relu),
    ]
    reference = Reference(*zip(*modules, strict=True), nn.Linear(7, 3))
    reference.register_forward_pre_hook(lambda _, inputs: inputs[0].view(-1, 2, 12, 9))
    lr, data = {"SGD": 0.02, "Adam": 0.002}[optimizer], {"path": tmp_path / "x.npz"}
    ours = in_order(layers, data=data, optimizer={"type": optimizer, "lr": lr})
    trainer = compare(
        ours, reference, lambda m: getattr(torch.optim, optimizer)(m.parameters(), lr)
    )
    x = rng.normal(size=(9, 216)).astype(np.float32)
    expected = reference.eval()(torch.tensor(x)).detach()
    np.testing.assert_allclose(trainer.network.logits(x), expected, atol=1e-4)
