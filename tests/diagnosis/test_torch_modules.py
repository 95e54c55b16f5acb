"""`nncli.torch` on the modules, data and mistakes that people bring."""

import json
import random
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest

import nncli
from nncli.errors import InputError

torch = pytest.importorskip("torch")
nn, functional = torch.nn, torch.nn.functional
DataLoader, TensorDataset = torch.utils.data.DataLoader, torch.utils.data.TensorDataset


@pytest.fixture
def table():
    torch.manual_seed(0)
    x = torch.randn(320, 8)
    return x, x[:, :3].argmax(1)


def mlp(*ending, outputs=3):
    return nn.Sequential(nn.Linear(8, 32), nn.ReLU(inplace=True), nn.Linear(32, outputs), *ending)


class Custom(nn.Module):
    def __init__(self, forward, **members):
        super().__init__()
        self.run = forward
        for name, member in members.items():
            setattr(self, name, member)

    def forward(self, *inputs, **named):
        return self.run(self, *inputs, **named)


def two_layers(between):
    return Custom(lambda m, x: m.b(between(m.a, x)), a=nn.Linear(8, 32), b=nn.Linear(32, 3))


def kinds(report):
    return [finding["kind"] for finding in report["findings"]]


def quick(model, data, **arguments):
    return nncli.torch.inspect_init(model, data, quick=True, **arguments)


def accuracy_after_training(model, optimizer, x, y):
    for rows in torch.randint(len(x), (100, 32)):
        optimizer.zero_grad()
        functional.cross_entropy(model(x[rows]), y[rows]).backward()
        optimizer.step()
    return float((model(x).argmax(1) == y).float().mean())


def test_the_document_is_that_of_a_config(table):
    report, own = nncli.torch.inspect_init(mlp(), table, steps=300), nncli.inspect_init()
    assert (report["verdict"], report["findings"]) == ("healthy", [])
    assert report.keys() == own.keys()
    assert report["rehearsal"]["of"] == 300
    for part in ("weights", "biases", "activations", "gradients"):
        assert report["layers"][0][part].keys() == own["layers"][0][part].keys()
    assert json.dumps(report)


def test_the_measurements_are_pytorchs(table):
    (x, y), model = table, mlp()
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    report = quick(model, (x, y), optimizer=optimizer, batch_size=len(x))
    (loss := functional.cross_entropy(model(x), y)).backward()
    first, gradient = report["layers"][0], model[0].weight.grad.square().mean().sqrt().item()
    assert (first["activation"], first["weights"]["init"]) == ("relu", "pytorch")
    assert report["network"]["loss"] == pytest.approx(loss.item(), 1e-4)
    assert first["activations"]["mean"] == pytest.approx(model[:2](x).mean().item(), 1e-4)
    assert first["gradients"]["rms"] == pytest.approx(gradient, 1e-4)
    size = model[0].weight.square().mean().sqrt().item()
    assert first["gradients"]["update_ratio"] == pytest.approx(0.1 * gradient / size, 1e-3)


def test_nothing_of_the_users_changes_and_the_answer_repeats(table):
    model = nn.Sequential(nn.BatchNorm1d(8), nn.Dropout(0.1), mlp())
    optimizer, generator = torch.optim.Adam(model.parameters()), torch.Generator().manual_seed(1)
    torch.optim.lr_scheduler.StepLR(optimizer, 10)
    loader = DataLoader(TensorDataset(*table), 32, shuffle=True, generator=generator)

    def loss(outputs, y):
        penalty = sum(each.square().sum() for each in model.parameters())
        return functional.cross_entropy(outputs, y) + 1e-4 * penalty

    loss(model(table[0]), table[1]).backward()
    optimizer.step()
    model.eval()

    def state():
        own = (
            model.state_dict(),
            optimizer.state_dict()["state"],
            [p.grad for p in model.parameters()],
        )
        others = torch.get_rng_state(), generator.get_state(), random.getstate()[1]
        return deepcopy((own, others, np.random.get_state()[1]))  # noqa: NPY002

    before = state()
    with torch.no_grad():
        reports = [nncli.torch.inspect_init(model, loader, loss, optimizer, 40) for _ in range(2)]
    torch.testing.assert_close(state(), before, rtol=0, atol=0)
    assert not any(each.training or each._forward_hooks for each in model.modules())
    assert json.dumps(reports[0]) == json.dumps(reports[1])


def test_convolutions_attention_and_recurrence_are_followed():
    torch.manual_seed(0)
    tokens, images = torch.randint(9, (64, 5)), torch.randn(64, 1, 6, 6)
    resnet = Custom(
        lambda m, x: m.head((x := m.stem(x).relu_()).add(m.branch(x)).mean((2, 3))),
        stem=nn.Conv2d(1, 8, 3),
        branch=nn.Sequential(
            nn.Conv2d(8, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8), nn.GELU()
        ),
        head=nn.Linear(8, 9),
    )
    transformer = Custom(
        lambda m, x: m.block(m.tokens(x)) @ m.tokens.weight.T / 16,
        tokens=nn.Embedding(9, 16),
        block=nn.TransformerEncoderLayer(16, 2, 32, batch_first=True),
    )
    lstm = Custom(
        lambda m, x: (m.head((out := m.rnn(m.tokens(x)))[0]), out[1]),
        tokens=nn.Embedding(9, 8),
        rnn=nn.LSTM(8, 16, batch_first=True),
        head=nn.Linear(16, 9),
        spare=nn.Linear(2, 2),
    )
    attention = ["block.self_attn.in_proj", "block.self_attn.out_proj"]
    for model, data, names in (
        (resnet, (images, tokens[:, 0]), ["stem", "branch.0", "head"]),
        (
            transformer,
            (tokens, tokens),
            ["tokens", *attention, "block.linear1", "block.linear2", "tokens (tied)"],
        ),
        (lstm, (tokens, tokens), ["tokens", "rnn.ih_l0", "rnn.hh_l0", "head"]),
    ):
        report = quick(model, data, loss=nn.CrossEntropyLoss())
        assert [layer["name"] for layer in report["layers"]] == names
        assert all(layer["gradients"]["rms"] > 0 for layer in report["layers"])
        assert report["verdict"] != "failing"
    assert "The loss does not depend on spare." in report["notes"]


def test_data_comes_in_many_forms(table):
    x, y = table
    pair = Custom(lambda m, a, b: m.net(a + b), net=mlp())
    for model, data in (
        (mlp(), (x.double().numpy(), y.int().numpy())),
        (mlp(), TensorDataset(x, y)),
        (mlp(), [(x[:100], y[:100]), (x[100:], y[100:])]),
        (mlp(outputs=1), (x, y > 0)),
        (mlp(outputs=1), (x, x[:, 0])),
        (pair, DataLoader(TensorDataset(x, x, y), 16)),
        (pair, [{"a": x, "b": x, "labels": y}]),
    ):
        assert quick(model, data)["verdict"] == "healthy"


@pytest.mark.parametrize(
    ("between", "cause"),
    [
        (lambda a, x: a(x).relu().detach(), "detach"),
        (lambda a, x: a(x).data, ".data"),
        (lambda a, x: torch.no_grad()(a)(x), "no_grad"),
        (lambda a, x: functional.one_hot(a(x).argmax(1), 32).float(), "argmax"),
        (lambda a, x: a(x).round(), "round"),
        (lambda a, x: torch.from_numpy(a(x).detach().numpy()), "numpy"),
    ],
)
def test_a_cut_gradient_is_named(table, between, cause):
    first = quick(two_layers(between), table)["findings"][0]
    assert (first["kind"], first["layers"]) == ("gradient_cut", ["a"])
    assert cause in first["message"]


def test_a_straight_through_estimator_cuts_nothing(table):
    model = two_layers(lambda a, x: (z := a(x)) + (z.sign() - z).detach())
    assert "gradient_cut" not in kinds(quick(model, table))


def test_parameters_that_the_optimiser_lacks(table):
    model, listed = mlp(), Custom(lambda m, x: m.b(m.a[0](x)), a=[nn.Linear(8, 8)], b=mlp())
    foreign = quick(model, table, optimizer=torch.optim.Adam(mlp().parameters()))
    assert (foreign["verdict"], kinds(foreign)) == ("failing", ["missing_from_optimizer"])
    partial = quick(model, table, optimizer=torch.optim.Adam(model[2].parameters()))
    assert partial["findings"][0]["layers"] == ["0"]
    assert quick(listed, table)["findings"][0]["layers"] == ["a.0"]


def test_freezing_is_a_fault_only_where_it_stops_the_learning(table):
    model = mlp()
    model[2].bias.requires_grad_(False)
    assert quick(model, table)["verdict"] == "healthy"
    report = nncli.torch.inspect_init(model.requires_grad_(False), table, steps=40)
    assert (report["verdict"], kinds(report)) == ("failing", ["frozen"])


def test_mistakes_at_the_loss(table):
    x, y = table
    for model, targets, loss, kind in (
        (mlp(nn.Softmax(1)), y, nn.CrossEntropyLoss(), "unsuited_output"),
        (mlp(), y, nn.NLLLoss(), "unsuited_output"),
        (mlp(nn.ReLU(), outputs=1), x[:, :1], nn.MSELoss(), "unsuited_output"),
        (mlp(outputs=1), x[:, 0], nn.MSELoss(), "broadcast_targets"),
        (mlp(outputs=1), x[:, 0], lambda a, b: ((a - b) ** 2).mean(), "broadcast_targets"),
        (mlp(nn.LogSoftmax(0)), y, nn.CrossEntropyLoss(), "mixed_rows"),
        (mlp(nn.LogSoftmax(1)), y, nn.NLLLoss(), None),
        (mlp(nn.Softmax(1)), y, lambda a, b: functional.nll_loss(a.log(), b), None),
    ):
        assert next(iter(kinds(quick(model, (x, targets), loss=loss))), None) == kind


@pytest.mark.parametrize(("lr", "zeros"), [(1e-6, False), (300.0, False), (0.1, True)])
def test_fix_cures_in_place(table, lr, zeros):
    model = mlp()
    for each in model.parameters() if zeros else ():
        nn.init.zeros_(each)
    optimizer, before = torch.optim.SGD(model.parameters(), lr), deepcopy(model.state_dict())
    fixed = nncli.torch.fix(model, table, optimizer=optimizer, steps=100)
    assert (fixed["verdict_before"], fixed["verdict"]) == ("failing", "healthy")
    changed = {f"model.{k}" for k, v in model.state_dict().items() if not v.equal(before[k])}
    changed |= {"optimizer.lr"} if optimizer.param_groups[0]["lr"] != lr else set()
    assert {change["key"] for change in fixed["changes"]} == changed
    assert accuracy_after_training(model, optimizer, *table) > 0.8


def test_fix_leaves_a_sound_model_alone(table):
    model = mlp()
    optimizer, before = torch.optim.Adam(model.parameters(), 0.01), deepcopy(model.state_dict())
    assert nncli.torch.fix(model, table, optimizer=optimizer, steps=100)["changes"] == []
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


def test_bad_input_gets_a_short_error(table):
    x, y = table
    for arguments, words in (
        ({"model": nn.Linear}, "not the class Linear"),
        ({"model": nn.ReLU()}, "no parameters"),
        ({"model": nn.Linear(5, 3)}, r"fails on inputs of \(32, 8\)"),
        ({"data": x}, r"\(x, y\) or a DataLoader"),
        ({"data": (x, y[:9])}, "same number of rows"),
        ({"data": (x, y + 5)}, "out of bounds"),
        ({"data": (x.log(), y)}, "NaN"),
        ({"data": (x, ["a"] * len(x))}, "only numbers"),
        ({"loss": nn.MSELoss}, "not the class MSELoss"),
        ({"optimizer": "adam"}, "not a str"),
        ({"steps": 0}, "above 0"),
    ):
        with pytest.raises(InputError, match=words):
            nncli.torch.inspect_init(**{"model": mlp(), "data": table} | arguments)


def test_unscaled_targets_are_not_taken_for_noise(table):
    x, _ = table
    report = nncli.torch.inspect_init(mlp(outputs=1), (x, 1e4 * x[:, :1] + 1e5), steps=60)
    assert (report["verdict"], kinds(report)[0]) == ("failing", "unscaled_inputs")
    assert "no_signal" not in kinds(report)


def test_fix_rehearses_where_the_verdict_could_not_afford_to(table):
    from nncli.workflows.torch_inspection import SECOND, TorchInspection

    model = mlp()
    inspection = TorchInspection(
        model, table, True, optimizer=torch.optim.Adam(model.parameters(), 1e-7), steps=70
    )
    inspection.subject = replace(inspection.subject, step_cost=SECOND / 10)
    fixed = inspection.fix()
    assert fixed["rehearsal"]["skill"] > 0.5
    assert [change["key"] for change in fixed["changes"]] == ["optimizer.lr"]


def test_a_momentum_of_one_is_named(table):
    model = mlp()
    report = quick(model, table, optimizer=torch.optim.SGD(model.parameters(), 0.5, momentum=1))
    assert any("for ever" in finding["message"] for finding in report["findings"])


class TakesPair(nn.Linear):
    def forward(self, pair):
        return super().forward(pair[0] + pair[1])


class TakesDict(nn.Linear):
    def forward(self, batch):
        return super().forward(batch["a"] + batch["b"])


class GivesLoss(nn.Linear):
    def forward(self, x):
        return super().forward(x).mean()


def test_several_inputs_may_be_one_argument():
    x = torch.randn(64, 4)
    for kind, inputs in ((TakesPair, (x, x)), (TakesDict, {"a": x, "b": x})):
        report = nncli.torch.inspect_init(kind(4, 4), (inputs, x.argmax(1)), quick=True)
        assert len(report["layers"]) == 1


def test_a_model_that_gives_its_loss_is_refused():
    x = torch.randn(64, 4)
    with pytest.raises(InputError, match="it gives one number"):
        nncli.torch.inspect_init(GivesLoss(4, 4), (x, x.argmax(1)), quick=True)
